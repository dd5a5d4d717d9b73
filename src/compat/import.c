/*
 * import.c
 *		IMPORT FOREIGN SCHEMA, where the server has it.
 */
#include "postgres.h"

#include "compat/import.h"

#if PG_VERSION_NUM >= 90500

static ImportTopics import_topics;

/* Kafka has no schemas, so any name stands for all topics. */
static List *
import_schema(ImportForeignSchemaStmt *statement, Oid serverid)
{
	bool only = statement->list_type == FDW_IMPORT_SCHEMA_LIMIT_TO;

	if (statement->options != NIL)
		ereport(ERROR, (errcode(ERRCODE_FDW_INVALID_OPTION_NAME),
						errmsg("IMPORT FOREIGN SCHEMA takes no options for kafka_fdw"),
						errhint("Set them afterwards, with ALTER FOREIGN TABLE.")));
	return import_topics(statement->server_name, only ? statement->table_list : NIL,
						 only ? NIL : statement->table_list);
}

#endif

void
set_import_routine(FdwRoutine *routine, ImportTopics import)
{
#if PG_VERSION_NUM >= 90500
	import_topics = import;
	routine->ImportForeignSchema = import_schema;
#endif
}
