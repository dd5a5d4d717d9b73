/*
 * sink.c
 *		A sink's batches: staging each topic's messages, and applying them to its table.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "foreign/foreign.h"
#include "miscadmin.h"

#include "compat/catalog.h"
#include "connector/apply.h"
#include "connector/letters.h"
#include "connector/sink.h"
#include "kafka/topic.h"
#include "util/role.h"
#include "util/sql.h"
#include "util/strings.h"

SQL_FUNCTION(kafka_fdw_topic_end_sum);

/* Finds a topic's table, and checks that it has the key, or will have. */
static void
find_table(TablePair *pair, const Connector *connector)
{
	bool takes_columns;
	ListCell *cell;

	pair_table(pair, connector);
	takes_columns =
		!OidIsValid(pair->table) || config_is(&connector->config, "auto.evolve", "true");
	foreach(cell, config_key_columns(&connector->config))
		if (takes_columns ? column_named(pair->foreign_columns, lfirst(cell)) == NULL
						  : !list_has_string(pair->paired, lfirst(cell)))
			refuse_key("pk.fields", ERRCODE_INVALID_PARAMETER_VALUE,
					   psprintf("names column \"%s\", which both tables must have",
								(char *) lfirst(cell)));
}

/* Also carries out auto.create and auto.evolve. */
static void
prepare_table(TablePair *pair, const Connector *connector)
{
	const char *ddl;

	find_table(pair, connector);
	ddl = table_ddl(pair, connector);
	if (ddl == NULL)
		return;
	run_statement(ddl);
	pair_table(pair, connector);
}

static Target
describe_target(const TablePair *pair, const Config *config)
{
	return (Target){.pair = pair,
					.keys = config_is(config, "insert.mode", "upsert")
								? config_key_columns(config)
								: NIL,
					.applies_deletes = config_is(config, "delete.enabled", "true")};
}

static DecodeRules
decode_rules(const Target *target, bool is_tolerant)
{
	/* Debezium's tombstone only repeats the delete event before it. */
	return (DecodeRules){.keeps_tombstones =
							 target->applies_deletes &&
							 target->pair->options->envelope != ENVELOPE_DEBEZIUM,
						 .is_tolerant = is_tolerant};
}

/*
 * Applies what was staged, and adds to the batch's totals.  Returns the number of
 * dead letters.
 */
static int64
apply(Batch *batch, const Target *target, bool is_tolerant, StagedCounts staged)
{
	List *refusals = NIL;
	int64 letters = 0;

	if (staged.messages > staged.bad_messages)
		batch->totals.rows += apply_stage(target, is_tolerant, &refusals);
	if (staged.bad_messages > 0 || refusals != NIL)
		letters =
			keep_dead_letters(batch->connector, target->pair->options->topic, refusals);

	/*
	 * The positions have passed these messages, so a letter that is missing would be
	 * a lost row.
	 */
	if (letters < staged.bad_messages + list_length(refusals))
		elog(ERROR, "a sink has kept fewer dead letters than it set aside");
	return letters;
}

/* Loads a task's next messages from each of the sink's topics. */
void
sink_load(Batch *batch)
{
	const Connector *connector = batch->connector;
	bool is_tolerant = config_is(&connector->config, "errors.tolerance", "all");
	List *idle_tests = NIL;
	ListCell *cell;

	foreach(cell, sink_topics(connector))
	{
		TablePair *pair = lfirst(cell);
		Target target = describe_target(pair, &connector->config);
		StagedCounts staged;

		prepare_table(pair, connector);
		staged = stage_next_messages(pair, decode_rules(&target, is_tolerant),
									 batch->task, connector->ntasks);
		batch->totals.dead_letters += apply(batch, &target, is_tolerant, staged);
		batch->totals.messages += staged.messages;
		batch->has_more |=
			staged.is_short || staged.messages >= pair->options->max_messages;
		record_sink_lag(batch, pair);
		idle_tests = lappend(
			idle_tests,
			psprintf(
				"kafka._topic_end_sum(%s, '%u') OPERATOR(pg_catalog.=) " INT64_FORMAT,
				quote_literal_cstr(connector->owner), pair->foreign_table,
				staged.end_sum));
	}

	/* Only an empty batch shows that all before the ends is read. */
	if (batch->totals.messages == 0 && !batch->has_more)
		batch->idle_test = psprintf("SELECT %s", join_strings(idle_tests, " AND "));
}

/* Tries the sink's dead letters again.  The batch counts those that go through. */
void
sink_replay(Batch *batch)
{
	const Connector *connector = batch->connector;
	ListCell *cell;

	foreach(cell, sink_topics(connector))
	{
		TablePair *pair = lfirst(cell);
		Target target = describe_target(pair, &connector->config);
		StagedCounts staged;

		target.is_replay = true;
		prepare_table(pair, connector);
		staged = stage_dead_letters(connector, pair, decode_rules(&target, true));
		batch->totals.messages += staged.messages - apply(batch, &target, true, staged);
	}
}

/* Fails if a plain table would refuse every row for want of a column. */
static void
check_required_columns(const TablePair *pair)
{
	Relation table = relation_open(pair->table, AccessShareLock);
	bool may_fill_columns = table->rd_rel->relkind != RELKIND_RELATION ||
							table->trigdesc != NULL || table->rd_rules != NULL;
	ListCell *cell;

	relation_close(table, AccessShareLock);
	foreach(cell, pair->table_columns)
	{
		const Column *column = lfirst(cell);

		if (!may_fill_columns && column->needs_value &&
			!list_has_string(pair->paired, column->name))
			refuse_key(
				"table.name", ERRCODE_INVALID_PARAMETER_VALUE,
				psprintf(
					"names %s, whose column \"%s\" is NOT NULL, has no default and is not in %s",
					qualified_name(pair->table), column->name,
					qualified_name(pair->foreign_table)));
	}
}

static void
check_statements(const Target *target)
{
	const char *update;

	if (target->keys == NIL)
	{
		check_required_columns(target->pair);
		check_statement(insert_sql(target, all_messages));
		return;
	}

	/* On Greenplum 6 these take a stronger lock than the INSERT, so they come first. */
	if (target->applies_deletes)
		check_statement(delete_sql(target, all_messages));
	update = update_sql(target, all_messages, NIL);
	if (update != NULL)
		check_statement(update);
	check_statement(insert_new_sql(target, all_messages, NIL));
}

/*
 * Fails if the sink could not apply any message.  It changes nothing, and needs no
 * broker.
 */
void
sink_check(const Connector *connector)
{
	ListCell *cell;

	foreach(cell, sink_topics(connector))
	{
		TablePair *pair = lfirst(cell);
		Target target = describe_target(pair, &connector->config);

		find_table(pair, connector);
		check_decodable(pair);

		/* The statements cannot be planned before the table has its columns. */
		if (table_ddl(pair, connector) == NULL)
			check_statements(&target);
	}
}

/*
 * The sum of a topic's ends, under a role's user mapping.  A worker asks for it while
 * a sink is idle, since it touches no table and so no segment.
 */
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

	if (!may_act_as(GetUserId(), role) || !is_kafka_table(relid) ||
		pg_class_aclcheck(relid, roleid, ACL_SELECT) != ACLCHECK_OK)
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("permission denied to read relation %u as role \"%s\"",
							   relid, role)));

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
