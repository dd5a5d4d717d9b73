/*
 * tables.c
 *		A connector's Kafka table and ordinary table, and the columns that they share.
 */
#include "postgres.h"

#include "catalog/catalog.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "compat/catalog.h"
#include "compat/executor.h"
#include "connector/naming.h"
#include "connector/owner.h"
#include "connector/tables.h"
#include "option/catalog.h"
#include "util/sql.h"

const Column *
column_named(const List *columns, const char *name)
{
	ListCell *cell;

	foreach(cell, columns)
		if (strncmp(((Column *) lfirst(cell))->name, name, NAMEDATALEN - 1) == 0)
			return lfirst(cell);
	return NULL;
}

ColumnOptions *
column_options(const Column *column)
{
	ColumnOptions *options = default_column_options();

	parse_options(column->options, LEVEL_COLUMN, options);
	return options;
}

char *
name_and_type(const Column *column)
{
	return psprintf("%s %s", quote_identifier(column->name),
					format_type_with_typemod(column->type, column->typmod));
}

/*
 * For a function's result, so that a user's expression treats it as the table's
 * column.
 */
char *
query_column_definition(const Column *column)
{
	if (!OidIsValid(column->collation))
		return name_and_type(column);
	return psprintf("%s COLLATE %s", name_and_type(column),
					generate_collation_name(column->collation));
}

char *
qualified_name(Oid relid)
{
	return quote_qualified_identifier(get_namespace_name(get_rel_namespace(relid)),
									  get_rel_name(relid));
}

/* Two sinks that kept their locks on a table and then both altered it would deadlock. */
List *
list_table_columns(Oid relid)
{
	Relation rel = relation_open(relid, AccessShareLock);
	List *partitioning = mpp_partition_columns(relid);
	List *columns = NIL;

	for (int i = 0; i < RelationGetNumberOfAttributes(rel); i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(rel), i);
		Column *column;

		if (attribute->attisdropped)
			continue;
		column = palloc(sizeof(Column));
		*column = (Column){pstrdup(NameStr(attribute->attname)),
						   i + 1,
						   attribute->atttypid,
						   attribute->atttypmod,
						   attribute->attnotnull && !attribute->atthasdef &&
							   !attribute_is_identity(attribute) &&
							   get_typdefault(attribute->atttypid) == NULL,
						   list_member_int(partitioning, i + 1)};
		if (attribute->attcollation != get_typcollation(attribute->atttypid))
			column->collation = attribute->attcollation;
		columns = lappend(columns, column);
	}
	relation_close(rel, AccessShareLock);
	return columns;
}

/* The key of the configuration that names the ordinary table. */
const char *
table_key(const Config *config)
{
	return config_given(config, "table.name") != NULL ? "table.name"
													  : "table.name.format";
}

/* Along the connector's search path.  A temporary table is as good as none. */
static Oid
find_relation(const Connector *connector, const RangeVar *name)
{
	Oid relid = RangeVarGetRelid(name, NoLock, true);

	Assert(is_running_as(connector));
	return OidIsValid(relid) && !isAnyTempNamespace(get_rel_namespace(relid))
			   ? relid
			   : InvalidOid;
}

static RangeVar *
parse_table_name(const char *name)
{
	return makeRangeVarFromNameList(textToQualifiedNameList(cstring_to_text(name)));
}

/*
 * For a name from another configuration: invalid if the current role finds no such
 * table.
 */
Oid
find_table_named(const char *name)
{
	RangeVar *table = parse_table_name(name);

	if (table->schemaname != NULL)
	{
		Oid schema = get_namespace_oid(table->schemaname, true);

		return OidIsValid(schema) ? get_relname_relid(table->relname, schema)
								  : InvalidOid;
	}
	return RelnameGetRelid(table->relname);
}

/*
 * Locks a Kafka table on which the current role has a privilege, and reads its
 * definition.
 */
TablePair *
open_foreign_table(Oid relid, AclMode privilege)
{
	TablePair *pair = palloc0(sizeof(TablePair));
	ListCell *cell;

	if (!is_kafka_table(relid))
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
						errmsg("relation %u is no kafka_fdw table", relid)));
	if (pg_class_aclcheck(relid, GetUserId(), privilege) != ACLCHECK_OK)
		refuse_key("foreign.table", ERRCODE_INSUFFICIENT_PRIVILEGE,
				   psprintf("names %s: permission denied, role \"%s\" needs %s",
							qualified_name(relid), GetUserNameFromId(GetUserId(), false),
							privilege == ACL_SELECT ? "SELECT" : "INSERT"));

	LockRelationOid(relid, AccessShareLock);
	pair->foreign_table = relid;
	pair->foreign_columns = list_table_columns(relid);
	foreach(cell, pair->foreign_columns)
	{
		Column *column = lfirst(cell);

		column->options = GetForeignColumnOptions(relid, (AttrNumber) column->attnum);
	}
	mpp_check_table(relid);
	pair->server = get_server_options(GetForeignTable(relid)->serverid, GetUserId());
	pair->options = get_table_options(relid);
	return pair;
}

/* Finds the connector's Kafka table, which is all that offsets and lag need. */
TablePair *
find_foreign_table(const Connector *connector)
{
	const char *name = config_text(&connector->config, "foreign.table");
	Oid relid = find_relation(connector, parse_table_name(name));

	if (!OidIsValid(relid) || !is_kafka_table(relid))
		refuse_key("foreign.table", ERRCODE_INVALID_PARAMETER_VALUE,
				   psprintf("names %s, which is no kafka_fdw table", name));
	return open_foreign_table(relid,
							  connector_is_sink(connector) ? ACL_SELECT : ACL_INSERT);
}

/* Whoever can create a topic chooses such a name, and it must not reach a catalog. */
static void
check_not_system_table(const TablePair *pair)
{
	const char *schema = get_namespace_name(get_rel_namespace(pair->table));

	if (IsReservedName(schema) || strcmp(schema, "information_schema") == 0 ||
		strcmp(schema, "kafka") == 0)
		refuse_key("table.name.format", ERRCODE_INVALID_PARAMETER_VALUE,
				   psprintf("names %s, which is in a system's schema",
							qualified_name(pair->table)));
}

/* Finds the ordinary table and its columns.  Call it again after any DDL. */
void
find_table(TablePair *pair, const Connector *connector)
{
	const Config *config = &connector->config;
	RangeVar *name = table_for_topic(config, pair->options->topic);

	pair->table_name = name;
	pair->table = find_relation(connector, name);
	pair->table_columns = NIL;
	if (!OidIsValid(pair->table))
	{
		if (config_is(config, "auto.create", "true"))
			return;
		refuse_key(table_key(config), ERRCODE_INVALID_PARAMETER_VALUE,
				   psprintf("names %s, which does not exist",
							quote_qualified_identifier(name->schemaname, name->relname)));
	}

	if (pair->table == pair->foreign_table)
		refuse_key("table.name", ERRCODE_INVALID_PARAMETER_VALUE,
				   "names the same table as \"foreign.table\"");
	if (config_given(config, "table.name") == NULL)
		check_not_system_table(pair);
	pair->table_columns = list_table_columns(pair->table);
}

/* The mark of a soft delete is the sink's to set, and so is never paired. */
void
pair_columns(TablePair *pair, const Connector *connector)
{
	const Config *config = &connector->config;
	bool marks_deletes = config_is(config, "delete.mode", "soft");
	ListCell *cell;

	pair->paired = NIL;
	foreach(cell, pair->foreign_columns)
	{
		char *name = ((Column *) lfirst(cell))->name;

		if (column_named(pair->table_columns, name) != NULL &&
			!(marks_deletes && strcmp(name, DELETED_COLUMN) == 0))
			pair->paired = lappend(pair->paired, name);
	}
	if (pair->paired == NIL && OidIsValid(pair->table) &&
		OidIsValid(pair->foreign_table) && !config_is(config, "auto.evolve", "true"))
		refuse_key("table.name", ERRCODE_INVALID_PARAMETER_VALUE,
				   psprintf("names %s, which has no column in common with %s",
							qualified_name(pair->table),
							qualified_name(pair->foreign_table)));
}

/* Has the server check a statement's types and privileges, without running it. */
void
check_statement(const char *sql)
{
	run_statement(psprintf("EXPLAIN %s", sql));
}
