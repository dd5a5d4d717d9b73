/*
 * lookup.c
 *		Reads a table's or a column's options, and checks that they agree with each other.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_foreign_data_wrapper.h"
#include "catalog/pg_foreign_server.h"
#include "catalog/pg_foreign_table.h"
#include "foreign/foreign.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "option/catalog.h"
#include "util/transcode.h"

#define MAX_BATCH_SIZE 100000

static void
check_csv_options(List *options, const TableOptions *table)
{
	ListCell *cell;

	foreach(cell, options)
	{
		const OptionDef *def = option_by_name(((DefElem *) lfirst(cell))->defname);

		if (def != NULL && (def->flags & OPTION_CSV_ONLY) && table->format != FORMAT_CSV)
			require_option(false, psprintf("option \"%s\" needs format 'csv'", def->name),
						   NULL);
	}

	require_option(strcmp(table->csv_delimiter, table->csv_quote) != 0 &&
					   strcmp(table->csv_delimiter, table->csv_escape) != 0,
				   "csv_delimiter must differ from csv_quote and csv_escape", NULL);
	require_option(strstr(table->csv_null, table->csv_delimiter) == NULL &&
					   strstr(table->csv_null, table->csv_quote) == NULL &&
					   strpbrk(table->csv_null, "\r\n") == NULL,
				   "csv_null must not hold the delimiter, the quote or a line break",
				   NULL);
}

static void
resolve_encoding(TableOptions *table)
{
	bool registers_json_keys = table->key_schema_subject != NULL &&
							   table->key_format != KEY_AVRO &&
							   table->key_format != KEY_PROTOBUF;

	table->wire_encoding = find_wire_encoding(table->encoding);
	if (table->wire_encoding == PG_UTF8)
		return;
	require_option(
		table->wire_encoding >= 0,
		psprintf("invalid value for option \"encoding\": \"%s\"", table->encoding),
		"Give an encoding that the server converts to UTF8, such as WIN1251, WIN1252, LATIN1, KOI8R, SJIS or GBK. UTF-16 is not among them.");
	require_option(table->format == FORMAT_JSON || table->format == FORMAT_CSV,
				   "option \"encoding\" needs format 'json' or 'csv'",
				   table->format == FORMAT_RAW
					   ? "Declare __value as bytea, and use convert_from()."
					   : "Text in Avro and Protobuf is always UTF-8.");
	require_option(table->schema_subject == NULL && !registers_json_keys,
				   "option \"encoding\" cannot be used with a subject for JSON",
				   "A registry's consumers read JSON as UTF-8.");
}

TableOptions *
parse_table_options(List *options)
{
	TableOptions *table = palloc0(sizeof(TableOptions));

	set_default_options(LEVEL_TABLE, table);
	table->tuning = parse_options(options, LEVEL_TABLE, table);

	table->batch_size = Min(table->batch_size, MAX_BATCH_SIZE);
	if (table->offset_storage == STORAGE_GP)
		table->offset_storage = STORAGE_KAFKA;
	if (table->csv_escape == NULL)
		table->csv_escape = table->csv_quote;
	if (table->tombstones == TOMBSTONES_UNSET)
		table->tombstones =
			table->envelope == ENVELOPE_DEBEZIUM ? TOMBSTONES_SKIP : TOMBSTONES_KEEP;
	if (table->key_format == KEY_AUTO && table->key_avro_schema != NULL)
		table->key_format = KEY_AVRO;

	check_csv_options(options, table);
	resolve_encoding(table);
	require_option(
		table->offset_storage == STORAGE_NONE || table->consumer_group != NULL,
		"option \"consumer_group\" is required unless offset_storage is 'none'",
		"The group is the name under which the position is kept.");
	require_option(
		table->idempotent || !table->transactional,
		"option \"transactional\" needs idempotent 'true'",
		"Kafka's transactions rest on idempotence. Drop one of the two options.");
	return table;
}

/* An OID column of a catalog's row, or InvalidOid if there is no such row. */
static Oid
catalog_oid(int cache, Oid key, AttrNumber column)
{
	HeapTuple row = SearchSysCache1(cache, ObjectIdGetDatum(key));
	bool isnull;
	Oid value;

	if (!HeapTupleIsValid(row))
		return InvalidOid;
	value = DatumGetObjectId(SysCacheGetAttr(cache, row, column, &isnull));
	ReleaseSysCache(row);
	return value;
}

/*
 * Whether a relation is a foreign table of a wrapper that has our handler.  Every
 * statement asks, so unlike GetForeignTable this allocates nothing.
 */
bool
is_kafka_table(Oid relid)
{
	Oid server;
	Oid wrapper;
	Oid handler;

	if (get_rel_relkind(relid) != RELKIND_FOREIGN_TABLE)
		return false;
	server = catalog_oid(FOREIGNTABLEREL, relid, Anum_pg_foreign_table_ftserver);
	wrapper = catalog_oid(FOREIGNSERVEROID, server, Anum_pg_foreign_server_srvfdw);
	handler = catalog_oid(FOREIGNDATAWRAPPEROID, wrapper,
						  Anum_pg_foreign_data_wrapper_fdwhandler);
	return OidIsValid(handler) &&
		   get_func_namespace(handler) == get_namespace_oid("kafka", true);
}

TableOptions *
get_table_options(Oid relid)
{
	return parse_table_options(GetForeignTable(relid)->options);
}

/* Those of a table that set nothing but its topic. */
TableOptions *
options_for_topic(const char *topic)
{
	return parse_table_options(list_make1(make_option("topic", topic)));
}

ColumnOptions *
default_column_options(void)
{
	ColumnOptions *column = palloc0(sizeof(ColumnOptions));

	set_default_options(LEVEL_COLUMN, column);
	return column;
}

ColumnOptions *
get_column_options(Oid relid, int attnum)
{
	ColumnOptions *column = default_column_options();

	parse_options(GetForeignColumnOptions(relid, (AttrNumber) attnum), LEVEL_COLUMN,
				  column);
	return column;
}
