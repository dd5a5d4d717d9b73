/*
 * lookup.c
 *		Reads an object's options, and checks that they agree with each other.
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
#include "util/version.h"

#define MAX_BATCH_SIZE 100000

static void
require(bool condition, const char *message, const char *hint)
{
	if (!condition)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("%s", message),
						hint != NULL ? errhint("%s", hint) : 0));
}

static bool
uses_sasl(const ServerOptions *server)
{
	return server->security_protocol == PROTOCOL_SASL_PLAINTEXT ||
		   server->security_protocol == PROTOCOL_SASL_SSL;
}

/* What can be checked without a user mapping. */
void
check_server_options(const ServerOptions *server)
{
	require(
		!uses_sasl(server) || server->sasl_mechanism != MECHANISM_UNSET,
		"option \"sasl_mechanism\" is required with a SASL security_protocol",
		"Valid values are: PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, GSSAPI, OAUTHBEARER.");
	require(server->sasl_kerberos_principal == NULL ||
				server->sasl_kerberos_keytab != NULL,
			"option \"sasl_kerberos_principal\" needs sasl_kerberos_keytab",
			"Without either, the ticket in the cache of the database's OS user is used.");
	require(server->sasl_mechanism != MECHANISM_OAUTHBEARER ||
				server->oauth_token_url != NULL,
			"option \"oauth_token_url\" is required with sasl_mechanism 'OAUTHBEARER'",
			NULL);
}

/*
 * Every use of a server begins here, so this is where versions are checked.
 * The mechanism comes back unset where the protocol has no use for it.
 */
ServerOptions *
get_server_options(Oid serverid, Oid userid)
{
	ForeignServer *foreign = GetForeignServer(serverid);
	ServerOptions *server = palloc0(sizeof(ServerOptions));

	check_extension_version();
	server->serverid = serverid;
	server->userid = userid;
	server->name = foreign->servername;
	set_default_options(LEVEL_SERVER, server);
	server->tuning = parse_options(foreign->options, LEVEL_SERVER, server);
	parse_options(GetUserMapping(userid, serverid)->options, LEVEL_MAPPING, server);
	check_server_options(server);

	if (!uses_sasl(server))
		server->sasl_mechanism = MECHANISM_UNSET;
	else if (server->sasl_mechanism != MECHANISM_GSSAPI)
		require(
			server->sasl_username != NULL && server->sasl_password != NULL,
			"options \"sasl_username\" and \"sasl_password\" are required for this sasl_mechanism",
			"Set them in the user mapping.");
	return server;
}

static void
check_csv_options(List *options, const TableOptions *table)
{
	ListCell *cell;

	foreach(cell, options)
	{
		const OptionDef *def = option_by_name(((DefElem *) lfirst(cell))->defname);

		if (def != NULL && (def->flags & OPTION_CSV_ONLY) && table->format != FORMAT_CSV)
			require(false, psprintf("option \"%s\" needs format 'csv'", def->name), NULL);
	}

	require(strcmp(table->csv_delimiter, table->csv_quote) != 0 &&
				strcmp(table->csv_delimiter, table->csv_escape) != 0,
			"csv_delimiter must differ from csv_quote and csv_escape", NULL);
	require(strstr(table->csv_null, table->csv_delimiter) == NULL &&
				strstr(table->csv_null, table->csv_quote) == NULL &&
				strpbrk(table->csv_null, "\r\n") == NULL,
			"csv_null must not hold the delimiter, the quote or a line break", NULL);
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
	require(table->offset_storage == STORAGE_NONE || table->consumer_group != NULL,
			"option \"consumer_group\" is required unless offset_storage is 'none'",
			"The group is the name under which the position is kept.");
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
