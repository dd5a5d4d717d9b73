/*
 * tables.c
 *		A connector's Kafka table and ordinary table, and the columns that they share.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "compat/catalog.h"
#include "compat/executor.h"
#include "connector/owner.h"
#include "connector/tables.h"
#include "util/sql.h"
#include "util/strings.h"

const Column *
column_named(const List *columns, const char *name)
{
	ListCell *cell;

	foreach(cell, columns)
		if (strncmp(((Column *) lfirst(cell))->name, name, NAMEDATALEN - 1) == 0)
			return lfirst(cell);
	return NULL;
}

char *
qualified_name(Oid relid)
{
	return quote_qualified_identifier(get_namespace_name(get_rel_namespace(relid)),
									  get_rel_name(relid));
}

static List *
list_columns(Relation rel)
{
	List *partitioning = mpp_partition_columns(RelationGetRelid(rel));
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
		columns = lappend(columns, column);
	}
	return columns;
}

static RangeVar *
configured_name(const Connector *connector, const char *key)
{
	return makeRangeVarFromNameList(
		textToQualifiedNameList(cstring_to_text(config_text(&connector->config, key))));
}

/* Along the connector's search path.  A temporary table is as good as none. */
static Oid
find_relation(const Connector *connector, const char *key)
{
	Oid relid = RangeVarGetRelid(configured_name(connector, key), NoLock, true);

	Assert(is_running_as(connector));
	return OidIsValid(relid) && !isAnyTempNamespace(get_rel_namespace(relid))
			   ? relid
			   : InvalidOid;
}

/*
 * Locks a Kafka table on which the current role has a privilege, and reads its
 * definition.
 */
TablePair *
open_foreign_table(Oid relid, AclMode privilege)
{
	TablePair *pair = palloc0(sizeof(TablePair));
	Relation rel;

	if (!is_kafka_table(relid))
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
						errmsg("relation %u is no kafka_fdw table", relid)));
	if (pg_class_aclcheck(relid, GetUserId(), privilege) != ACLCHECK_OK)
		refuse_key("foreign.table", ERRCODE_INSUFFICIENT_PRIVILEGE,
				   psprintf("names %s: permission denied, role \"%s\" needs %s",
							qualified_name(relid), GetUserNameFromId(GetUserId(), false),
							privilege == ACL_SELECT ? "SELECT" : "INSERT"));

	rel = table_open(relid, AccessShareLock);
	pair->foreign_table = relid;
	pair->foreign_columns = list_columns(rel);
	table_close(rel, NoLock);
	mpp_check_table(relid);
	pair->server = get_server_options(GetForeignTable(relid)->serverid, GetUserId());
	pair->options = get_table_options(relid);
	return pair;
}

/* Finds the connector's Kafka table, which is all that offsets and lag need. */
TablePair *
find_foreign_table(const Connector *connector)
{
	Oid relid = find_relation(connector, "foreign.table");

	if (!OidIsValid(relid) || !is_kafka_table(relid))
		refuse_key("foreign.table", ERRCODE_INVALID_PARAMETER_VALUE,
				   psprintf("names %s, which is no kafka_fdw table",
							config_text(&connector->config, "foreign.table")));
	return open_foreign_table(relid,
							  connector_is_sink(connector) ? ACL_SELECT : ACL_INSERT);
}

/*
 * Finds the ordinary table and pairs the columns.  Call it again after table_ddl's
 * statement.
 */
void
pair_table(TablePair *pair, const Connector *connector)
{
	const Config *config = &connector->config;
	Relation rel;
	ListCell *cell;

	pair->table = find_relation(connector, "table.name");
	if (!OidIsValid(pair->table))
	{
		if (config_is(config, "auto.create", "true"))
			return;
		refuse_key("table.name", ERRCODE_INVALID_PARAMETER_VALUE,
				   psprintf("names %s, which does not exist",
							config_text(config, "table.name")));
	}

	if (pair->table == pair->foreign_table)
		refuse_key("table.name", ERRCODE_INVALID_PARAMETER_VALUE,
				   "names the same table as \"foreign.table\"");

	/* Two sinks that kept this lock and then both added a column would deadlock. */
	rel = relation_open(pair->table, AccessShareLock);
	pair->table_columns = list_columns(rel);
	relation_close(rel, AccessShareLock);

	pair->paired = NIL;
	foreach(cell, pair->foreign_columns)
		if (column_named(pair->table_columns, ((Column *) lfirst(cell))->name) != NULL)
			pair->paired = lappend(pair->paired, ((Column *) lfirst(cell))->name);
	if (pair->paired == NIL && !config_is(config, "auto.evolve", "true"))
		refuse_key("table.name", ERRCODE_INVALID_PARAMETER_VALUE,
				   psprintf("names %s, which has no column in common with %s",
							qualified_name(pair->table),
							qualified_name(pair->foreign_table)));
}

/* The definitions of the foreign table's columns that the ordinary one lacks. */
static List *
missing_columns(const TablePair *pair)
{
	List *definitions = NIL;
	ListCell *cell;

	foreach(cell, pair->foreign_columns)
	{
		const Column *column = lfirst(cell);

		if (strcmp(column->name, "__error") != 0 &&
			!list_has_string(pair->paired, column->name))
			definitions =
				lappend(definitions,
						psprintf("%s %s", quote_identifier(column->name),
								 format_type_with_typemod(column->type, column->typmod)));
	}
	return definitions;
}

/*
 * The statement that auto.create or auto.evolve asks for, or NULL if there is
 * nothing to do.  Fails if the owner may not run it.
 */
char *
table_ddl(const TablePair *pair, const Connector *connector)
{
	List *missing = missing_columns(pair);

	if (!OidIsValid(pair->table))
	{
		RangeVar *name = configured_name(connector, "table.name");
		Oid schema = RangeVarGetCreationNamespace(name);
		List *keys = config_key_columns(&connector->config);

		if (isAnyTempNamespace(schema))
			refuse_key("table.name", ERRCODE_INVALID_PARAMETER_VALUE,
					   "would be a temporary table; give it a schema that exists");
		if (schema_aclcheck(schema, GetUserId(), ACL_CREATE) != ACLCHECK_OK)
			refuse_key(
				"auto.create", ERRCODE_INSUFFICIENT_PRIVILEGE,
				psprintf(
					"cannot work: permission denied, role \"%s\" needs CREATE on schema %s",
					connector->owner, get_namespace_name(schema)));
		if (keys != NIL)
			missing = lappend(
				missing, psprintf("PRIMARY KEY (%s)", join_identifiers(keys, "", ", ")));

		/* Greenplum's default may be a storage that cannot have a primary key. */
		return psprintf(
			"CREATE TABLE %s (%s)%s%s",
			quote_qualified_identifier(get_namespace_name(schema), name->relname),
			join_strings(missing, ", "),
			mpp_is_coordinator() ? " WITH (appendonly = false)" : "",
			keys == NIL && mpp_is_coordinator() ? " DISTRIBUTED RANDOMLY" : "");
	}

	if (missing == NIL || !config_is(&connector->config, "auto.evolve", "true"))
		return NULL;
	if (!pg_class_ownercheck(pair->table, GetUserId()))
		refuse_key("auto.evolve", ERRCODE_INSUFFICIENT_PRIVILEGE,
				   psprintf("cannot work: permission denied, role \"%s\" must own %s",
							connector->owner, qualified_name(pair->table)));
	return psprintf("ALTER TABLE %s ADD %s", qualified_name(pair->table),
					join_strings(missing, ", ADD "));
}

/* Has the server check a statement's types and privileges, without running it. */
void
check_statement(const char *sql)
{
	run_statement(psprintf("EXPLAIN %s", sql));
}
