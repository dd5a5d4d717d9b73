/*
 * sink_idle.c
 *		The *idle tests*: cheap queries that are true while a sink has nothing to do.
 *
 * An empty batch gives the worker one, which it runs in place of batches until it fails.
 */
#include "postgres.h"

#include "access/hash.h"
#include "catalog/pg_foreign_server.h"
#include "catalog/pg_type.h"
#include "foreign/foreign.h"
#include "miscadmin.h"

#include "compat/catalog.h"
#include "compat/executor.h"
#include "connector/sink.h"
#include "functions/functions.h"
#include "option/catalog.h"
#include "option/json.h"
#include "util/json.h"
#include "util/role.h"
#include "util/strings.h"

SQL_FUNCTION(kafka_fdw_topics_digest);
SQL_FUNCTION(kafka_fdw_topic_end_sum);

/* A number that changes with any message, partition or topic. */
static int64
digest_of(const List *topics)
{
	uint64 digest = 0;
	ListCell *cell;

	foreach(cell, topics)
	{
		const ListedTopic *topic = lfirst(cell);
		uint64 name = DatumGetUInt32(
			hash_any((const unsigned char *) topic->name, (int) strlen(topic->name)));

		digest += name << 24;
		for (int p = 0; !topic->lacks_leader && p < topic->npartitions; p++)
			digest += (name << 16) + (uint64) topic->ends[p];
	}
	return (int64) (digest & PG_INT64_MAX);
}

/* For a sink that names its topics. */
char *
topics_idle_test(const Sink *sink, const List *listed)
{
	Subscription subscription = subscription_of(sink);
	const TablePair *any = kafka_table_for(sink, &(TopicRecord){"any"}, NULL);

	return psprintf(
		"SELECT kafka._topics_digest(%s, %s, %s, %s, %s) OPERATOR(pg_catalog.=) " INT64_FORMAT,
		quote_literal_cstr(sink->connector->owner),
		quote_literal_cstr(sink->server->name),
		quote_literal_cstr(options_to_json(any->made_up_options)),
		sql_literal(TEXTARRAYOID, text_array(subscription.topics)),
		quote_literal_cstr(subscription.regex != NULL ? subscription.regex : ""),
		digest_of(listed));
}

/* For a sink of a foreign table. */
char *
table_idle_test(const Sink *sink, int64 end_sum)
{
	return psprintf(
		"SELECT kafka._topic_end_sum(%s, '%u') OPERATOR(pg_catalog.=) " INT64_FORMAT,
		quote_literal_cstr(sink->connector->owner), sink->foreign->foreign_table,
		end_sum);
}

static void
require_reader(const char *role, bool may_read)
{
	if (!may_read || !may_act_as(GetUserId(), role))
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("permission denied to look at these topics as role \"%s\"",
							   role)));
}

/*
 * A worker asks for this or the next while a sink is idle, since they touch no table and
 * so no segment.  They use the role's user mapping.
 */
Datum
kafka_fdw_topics_digest(PG_FUNCTION_ARGS)
{
	const char *role = PG_GETARG_STRING(0);
	Oid roleid = get_role_oid(role, false);
	Oid server = GetForeignServerByName(PG_GETARG_STRING(1), false)->serverid;
	TableOptions *table =
		parse_table_options(options_from_json(json_tree(PG_GETARG_STRING(2))));
	Subscription subscription = {text_array_items(PG_GETARG_DATUM(3))};

	require_reader(role, is_kafka_server(server) &&
							 server_aclcheck(server, roleid, ACL_USAGE) == ACLCHECK_OK);
	check_tuning(table->tuning, roleid);
	if (subscription.topics == NIL)
		subscription.regex = PG_GETARG_STRING(4);
	PG_RETURN_INT64(digest_of(list_topics(get_server_options(server, roleid), table,
										  is_subscribed, &subscription, false)));
}

/* The sum of the ends of a foreign table's topic. */
Datum
kafka_fdw_topic_end_sum(PG_FUNCTION_ARGS)
{
	const char *role = PG_GETARG_STRING(0);
	Oid roleid = get_role_oid(role, false);
	Oid relid = PG_GETARG_OID(1);
	ServerOptions *server;
	TableOptions *table;
	Client *client;
	Deadline deadline;
	int npartitions;
	int64 *ends;
	int64 sum = 0;

	require_reader(role, is_kafka_table(relid) &&
							 pg_class_aclcheck(relid, roleid, ACL_SELECT) == ACLCHECK_OK);
	server = get_server_options(GetForeignTable(relid)->serverid, roleid);
	table = get_table_options(relid);
	client = client_lease(CLIENT_READER, server, table, CurrentResourceOwner);
	npartitions = topic_count_partitions(client, server, table->topic);
	deadline = lookup_deadline(server);
	ends = topic_offsets_at(client, table->topic, npartitions, OFFSET_LATEST, &deadline);
	client_release(client);

	for (int p = 0; p < npartitions; p++)
		sum += ends[p];
	PG_RETURN_INT64(sum);
}
