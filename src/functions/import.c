/*
 * import.c
 *		IMPORT FOREIGN SCHEMA, where the server has it.
 */
#include "postgres.h"

#include "compat/executor.h"
#include "functions/functions.h"
#include "functions/infer.h"

#ifdef HAVE_IMPORT_FOREIGN_SCHEMA

static bool
is_named(const List *names, const char *topic)
{
	ListCell *cell;

	foreach(cell, names)
	{
		if (strncmp(((RangeVar *) lfirst(cell))->relname, topic, NAMEDATALEN - 1) == 0)
			return true;
	}
	return false;
}

/* The RangeVars are those of LIMIT TO or of EXCEPT.  Returns the statements. */
static List *
import_topics(const char *server_name, const List *only, const List *except)
{
	ServerOptions *server = usable_server(server_name);
	Client *client = client_lease(CLIENT_READER, server, NULL, CurrentResourceOwner);
	const rd_kafka_metadata_t *metadata = cluster_metadata(client, server);
	List *topics = NIL;
	ListCell *cell;

	for (int i = 0; i < metadata->topic_cnt; i++)
	{
		const char *topic = metadata->topics[i].topic;

		/* By custom, Kafka's and its tools' own topics begin with an underscore. */
		if (only != NIL ? is_named(only, topic)
						: topic[0] != '_' && !is_named(except, topic))
			topics = lappend(topics, pstrdup(topic));
	}
	client_release(client);

	foreach(cell, topics)
		lfirst(cell) = infer_table(server, lfirst(cell));
	return topics;
}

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
set_import_routine(FdwRoutine *routine)
{
#ifdef HAVE_IMPORT_FOREIGN_SCHEMA
	routine->ImportForeignSchema = import_schema;
#endif
}
