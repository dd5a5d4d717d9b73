/*
 * plan.c
 *		Makes a topic's table ready, and works out how its messages are to be applied.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/lsyscache.h"

#include "compat/catalog.h"
#include "connector/ddl.h"
#include "connector/fields.h"
#include "connector/mapping.h"
#include "connector/naming.h"
#include "connector/sink.h"
#include "connector/task_lock.h"
#include "util/guard.h"
#include "util/sql.h"
#include "util/strings.h"

/* Where deletes cascade, each takes statements that read the whole stage. */
#define MAX_CASCADING_BATCH 1000

#define TABLE_MADE_AGAIN                                                                 \
	"its table was missing and was created anew, without the earlier rows; to load those, reset the offsets"
#define GUESSED_TYPES                                                                    \
	"its columns' types were guessed, since its change events have no schema; dates and decimals may be wrong"

static const Config *
config_of(const TopicPlan *plan)
{
	return &plan->sink->connector->config;
}

static bool
is_made_up(const TopicPlan *plan)
{
	return !OidIsValid(plan->pair->foreign_table);
}

static bool
upserts(const TopicPlan *plan)
{
	return config_is(config_of(plan), "insert.mode", "upsert");
}

typedef struct Naming
{
	const Config *config;
	const char *topic;
	RangeVar *table;
} Naming;

static void
name_table(void *arg)
{
	Naming *naming = arg;

	naming->table = table_for_topic(naming->config, naming->topic);
}

/* The sink's other topics that have the same table.  One with a bad name fails alone. */
static List *
topics_of_table(const TopicPlan *plan)
{
	List *topics = NIL;

	for (int i = 0; i < plan->sink->ntopics; i++)
	{
		SinkTopic *other = plan->sink->topics[i];
		Naming naming = {config_of(plan), other->record.topic};

		if (strcmp(other->record.topic, plan->record->topic) != 0 &&
			run_check(name_table, &naming) == NULL &&
			equal(naming.table, plan->pair->table_name))
			topics = lappend(topics, other);
	}
	return topics;
}

/* Of topics whose names come to the same table's, the first to be loaded keeps it. */
static void
refuse_collision(const TopicPlan *plan)
{
	const TablePair *pair = plan->pair;
	ListCell *cell;

	if (OidIsValid(pair->table) && plan->record->table != NULL &&
		strcmp(plan->record->table, qualified_name(pair->table)) == 0)
		return;
	foreach(cell, topics_of_table(plan))
	{
		const SinkTopic *other = lfirst(cell);

		if (topics_share_table(config_of(plan), plan->record->topic,
							   other->record.topic) ||
			(other->record.table == NULL &&
			 (!other->has_positions || plan->has_positions)))
			continue;
		ereport(
			ERROR,
			(errcode(ERRCODE_DUPLICATE_TABLE),
			 errmsg(
				 "topic \"%s\" would be merged into table %s, which is that of topic \"%s\"",
				 plan->record->topic, quote_identifier(pair->table_name->relname),
				 other->record.topic),
			 errhint(
				 "Choose a table.name.format that tells them apart, or load one of them with another sink.")));
	}
}

/* Whether a foreign key leads from the table back to it, and acts on a delete. */
static bool
deletes_cascade(Oid table)
{
	Relation rel = relation_open(table, AccessShareLock);
	bool has_triggers = rel->trigdesc != NULL;

	relation_close(rel, AccessShareLock);
	return has_triggers && !mpp_is_coordinator() &&
		   run_query(psprintf(
			   "WITH RECURSIVE reached (relid) AS (SELECT conrelid FROM pg_catalog.pg_constraint"
			   " WHERE confrelid = %u AND confdeltype IN ('c', 'n', 'd') UNION SELECT conrelid"
			   " FROM pg_catalog.pg_constraint, reached WHERE confrelid = relid AND confdeltype IN ('c', 'n', 'd'))"
			   " SELECT FROM reached WHERE relid = %u",
			   table, table)) != NIL;
}

/* Finds a topic's two tables.  The plan works on the record that it is given. */
TopicPlan *
begin_topic_plan(const Sink *sink, SinkTopic *topic)
{
	TopicPlan *plan = palloc0(sizeof(TopicPlan));
	TableOptions *options;

	plan->sink = sink;
	plan->record = &topic->record;
	plan->has_positions = topic->has_positions;
	plan->layout = layout_parse(topic->record.layout);
	plan->source = kafka_table_for(sink, plan->record, plan->layout);
	plan->pair = add_mapped_columns(plan->source, config_of(plan));
	plan->target.filter = parse_filter(plan->source, config_of(plan));
	find_table(plan->pair, sink->connector);
	refuse_collision(plan);

	options = plan->pair->options;
	plan->target.deletes_cascade = config_is(config_of(plan), "delete.enabled", "true") &&
								   OidIsValid(plan->pair->table) &&
								   deletes_cascade(plan->pair->table);
	if (plan->target.deletes_cascade)
		options->max_messages = Min(options->max_messages, MAX_CASCADING_BATCH);
	return plan;
}

static bool
has_seen_rows(const TopicPlan *plan)
{
	return !is_made_up(plan) || plan->layout->row.kind != VALUE_NULL ||
		   plan->pair->options->format == FORMAT_RAW;
}

/* Fails unless both tables have a column that the configuration names, or will have. */
static void
require_column(const TopicPlan *plan, const char *key, const char *name)
{
	const TablePair *pair = plan->pair;
	bool takes_columns =
		!OidIsValid(pair->table) || config_is(config_of(plan), "auto.evolve", "true");

	if (takes_columns
			? column_named(pair->foreign_columns, name) != NULL || !has_seen_rows(plan)
			: list_has_string(pair->paired, name))
		return;
	refuse_key(key, ERRCODE_INVALID_PARAMETER_VALUE,
			   psprintf("names column \"%s\", which both %s must have", name,
						is_made_up(plan) ? "the table and the messages" : "tables"));
}

static void
require_deleted_column(const TopicPlan *plan)
{
	const Column *column = column_named(plan->pair->table_columns, DELETED_COLUMN);

	if (column != NULL ? getBaseType(column->type) != BOOLOID
					   : OidIsValid(plan->pair->table) &&
							 !config_is(config_of(plan), "auto.evolve", "true"))
		refuse_key("delete.mode", ERRCODE_INVALID_PARAMETER_VALUE,
				   psprintf("soft needs a column " DELETED_COLUMN
							" of type boolean in %s",
							qualified_name(plan->pair->table)));
}

/* Pairs the columns as they are now, and checks those that the configuration names. */
void
plan_columns(TopicPlan *plan, const Layout *earlier)
{
	const Config *config = config_of(plan);
	Envelope envelope = plan->pair->options->envelope;
	ListCell *cell;

	if (config_is(config, "pk.mode", "record_key") &&
		(envelope == ENVELOPE_CANAL || envelope == ENVELOPE_MAXWELL))
		refuse_key(
			"pk.mode", ERRCODE_INVALID_PARAMETER_VALUE,
			psprintf(
				"cannot be record_key for envelope %s, whose messages' keys are not their rows'; use record_value and pk.fields",
				option_keyword("envelope", envelope)));
	if (is_made_up(plan))
		make_up_columns(plan->pair, config, plan->layout, earlier);
	check_mapped_columns(plan->pair, config);
	pair_columns(plan->pair, plan->sink->connector);
	plan->keys = find_key_columns(plan->pair, config, plan->layout);

	foreach(cell, plan->keys)
		require_column(plan, config_key_columns(config) != NIL ? "pk.fields" : "pk.mode",
					   lfirst(cell));
	if (config_given(config, "version.field") != NULL)
		require_column(plan, "version.field", config_given(config, "version.field"));
	if (config_is(config, "delete.mode", "soft"))
		require_deleted_column(plan);
}

/* Notes the columns that the table is to get.  Returns whether any type is a guess. */
static bool
note_new_columns(TopicPlan *plan)
{
	bool has_guess = false;
	ListCell *cell;

	foreach(cell, plan->pair->foreign_columns)
	{
		const Column *column = lfirst(cell);

		if (column->field == NULL ||
			column_named(plan->pair->table_columns, column->name) != NULL)
			continue;
		has_guess |= column->is_guessed;
		if (!list_has_string(plan->layout->made_columns, column->name))
			plan->layout->made_columns =
				lappend(plan->layout->made_columns, column->name);
	}
	return has_guess;
}

/* Without a schema, Debezium's date is just a number, and its decimal a string. */
static void
check_may_guess(TopicPlan *plan)
{
	if (plan->layout->lacks_schema)
		ereport(
			ERROR,
			(errcode(ERRCODE_DATA_EXCEPTION),
			 errmsg(
				 "the events of topic \"%s\" have no schema, so the types of its columns cannot be known",
				 plan->record->topic),
			 errdetail(
				 "Debezium sends dates and times as plain numbers, and decimals as base64."),
			 errhint(
				 "Set key.converter.schemas.enable and value.converter.schemas.enable to true at the source, or use Avro."
				 " For the events that are there, use a foreign table with the epoch and decimal options.")));
	add_warning(plan->record, GUESSED_TYPES);
}

static bool
has_all_columns(const TopicPlan *plan, const List *names)
{
	ListCell *cell;

	foreach(cell, names)
		if (!list_has_string(plan->pair->paired, lfirst(cell)))
			return false;
	return true;
}

static void
refuse_truncates(Target *target, const char *problem, const char *hint)
{
	target->truncates = TRUNCATE_REFUSED;
	target->truncate_problem = problem;
	target->truncate_hint = hint;
}

/* Call it once the stage is known to have any. */
void
plan_truncates(TopicPlan *plan)
{
	Target *target = &plan->target;

	require_connector_alone(plan->sink->connector);
	target->has_truncates = true;
	if (!config_is(config_of(plan), "truncate.enabled", "true"))
	{
		/* Kafka Connect's JDBC sinks pass over them, so their classes only warn. */
		if (config_is(config_of(plan), "delete.enabled", "true") &&
			!config_is_jdbc(config_of(plan)))
			refuse_truncates(target, "truncate.enabled is not set",
							 "Set truncate.enabled to true.");
	}
	else if (topics_of_table(plan) != NIL)
		refuse_truncates(
			target, "the table has other topics' rows too",
			"Give each topic a table of its own, or set errors.tolerance to all and delete the rows yourself.");
	else if (plan->npartitions == 1)
		target->truncates = TRUNCATE_IN_ORDER;
	else if (target->version != NULL)
		target->truncates = TRUNCATE_BY_VERSION;
	else if (target->is_replay)
		refuse_truncates(target, "as a dead letter it has no order among the rows",
						 "Delete the letter, and the rows from before it.");
	else
		refuse_truncates(
			target, "it has no order among the topic's partitions",
			"Set version.field to a column that has the change's place in the source's log.");
}

/* Under envelope 'auto', a table with a column for either flag just stores them. */
static bool
obeys_delete_flag(const TopicPlan *plan)
{
	const List *columns = plan->pair->table_columns;

	return plan->target.applies_deletes && column_named(columns, "__op") == NULL &&
		   (plan->target.marks_deletes || column_named(columns, DELETED_COLUMN) == NULL);
}

/* Works out the request and the target, from the columns as they are. */
void
plan_request(TopicPlan *plan)
{
	const Config *config = config_of(plan);
	TablePair *pair = plan->pair;
	Target *target = &plan->target;
	const char *version = config_given(config, "version.field");
	bool has_key =
		upserts(plan) && plan->keys != NIL && has_all_columns(plan, plan->keys);
	List *stored_inputs;
	bool logs_changes;

	target->pair = pair;
	target->source = plan->source;
	target->keeps_rows = config_given(config, "after.batch") != NULL;
	target->keys = has_key ? plan->keys : NIL;
	target->version = version && list_has_string(pair->paired, version) ? version : NULL;
	target->truncated_version = target->version ? plan->record->truncated_version : NULL;
	target->applies_deletes = config_is(config, "delete.enabled", "true");
	target->marks_deletes = config_is(config, "delete.mode", "soft");

	stored_inputs = source_columns(target, pair->paired, NIL);
	logs_changes = !upserts(plan) && list_has_string(stored_inputs, "__op");
	plan->source->paired = source_columns(target, pair->paired,
										  target->filter ? target->filter->inputs : NIL);
	if (has_key && source_columns(target, target->keys, NIL) == NIL)
		refuse_key("pk.fields", ERRCODE_INVALID_PARAMETER_VALUE,
				   "must name a column whose value depends on the message");

	plan->request = (StageRequest){
		plan->source,
		{.key_columns = source_columns(target, target->keys, NIL),
		 .keys_from_message = has_key && config_is(config, "pk.mode", "record_key"),
		 .wants_deletes = target->applies_deletes,
		 .obeys_delete_flag = obeys_delete_flag(plan),
		 .distrusts_bare_keys = plan->layout->has_foreign_bare_key,
		 .keys_are_whole =
			 learns_key_from_messages(pair, config) && config_key_columns(config) == NIL,
		 .refuses_events = plan->layout->options != NIL &&
						   pair->options->envelope == ENVELOPE_AUTO &&
						   config_given(config, "reader.envelope") == NULL,

		 /*
		  * Only within one partition are the two halves of a change of key in order, and
		  * a filter might reject the second.
		  */
		 .wants_new_keys = has_key && target->applies_deletes && plan->npartitions == 1 &&
						   target->filter == NULL,
		 .placeholder =
			 upserts(plan) ? config_text(config, "unavailable.value.placeholder") : NULL},
		.version = target->version,
		.records_deletes =
			logs_changes || (!target->applies_deletes &&
							 pair->options->envelope == ENVELOPE_DEBEZIUM_FLAT &&
							 list_has_string(stored_inputs, DELETED_COLUMN)),
		.records_truncates =
			logs_changes && !config_is(config, "truncate.enabled", "true"),
		.is_tolerant = target->is_replay || config_is(config, "errors.tolerance", "all"),
		.layout = plan->layout,
		.outlines_rows = is_made_up(plan),
		.outlines_keys = learns_key_from_messages(pair, config)};
}

/* A table is not created before its columns and key are known. */
bool
is_ready_for_ddl(const TopicPlan *plan)
{
	return has_seen_rows(plan) &&
		   (OidIsValid(plan->pair->table) || (plan->pair->foreign_columns != NIL &&
											  (plan->keys != NIL || !upserts(plan))));
}

/*
 * Carries out auto.create and auto.evolve as far as the layout allows, and then plans
 * the rest.  "earlier" is the layout that the table has followed so far.
 */
void
plan_topic(TopicPlan *plan, const Layout *earlier)
{
	List *statements = NIL;
	ListCell *cell;

	plan_columns(plan, earlier);
	if (is_ready_for_ddl(plan))
		statements = table_ddl(plan->pair, plan->sink->connector, plan->keys);

	if (statements != NIL)
	{
		require_connector_alone(plan->sink->connector);
		if (note_new_columns(plan) && is_debezium_envelope(plan->pair->options->envelope))
			check_may_guess(plan);
		if (!OidIsValid(plan->pair->table) && plan->record->table != NULL &&
			plan->record->layout.len > 0)
			add_warning(plan->record, TABLE_MADE_AGAIN);
		foreach(cell, statements)
			run_ddl(lfirst(cell));
		find_table(plan->pair, plan->sink->connector);
		plan_columns(plan, plan->layout);
	}
	plan_request(plan);
}
