/*
 * load.c
 *		Loads one topic's next messages, or its dead letters, into its table.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "connector/after_batch.h"
#include "connector/apply.h"
#include "connector/direct.h"
#include "connector/letters.h"
#include "connector/plain.h"
#include "connector/sink.h"
#include "connector/task_lock.h"

/*
 * A batch is staged again after the table has changed.  It may then reach more
 * messages.
 */
#define MAX_STAGINGS 10

/* A batch that is still young may take a further part, larger than its last. */
#define MAX_PARTS 3
#define PART_GROWTH 3
#define MAX_EXTENDED_MS 1000

/* Returns false if the stage can be applied.  Otherwise it makes the table follow. */
static bool
follow_layout(TopicPlan *plan, const StageResult *staged, int stagings)
{
	const Layout *earlier = plan->layout;

	Assert(plan->request.layout == earlier);
	if (layouts_equal(staged->layout, earlier))
		return false;
	if (stagings >= MAX_STAGINGS ||
		(earlier->options == NIL && staged->layout->row.kind != VALUE_NULL))
		ereport(
			ERROR,
			(errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			 errmsg("topic \"%s\" has messages unlike those that were looked at",
					plan->record->topic),
			 errhint(
				 "Try again. If that is no help, set reader.format and reader.envelope.")));
	plan->layout = staged->layout;
	plan_topic(plan, earlier);
	return true;
}

/* Fails if the staged messages have changes that would go nowhere. */
static void
check_applicable(const TopicPlan *plan, const StageResult *staged)
{
	const TablePair *pair = plan->pair;
	const Config *config = &plan->sink->connector->config;
	bool has_changes =
		staged->rows > 0 || (plan->target.applies_deletes && OidIsValid(pair->table) &&
							 staged->messages > staged->bad_messages + staged->truncates);

	if (has_changes && plan->target.keys == NIL &&
		config_is(config, "insert.mode", "upsert"))
		ereport(
			ERROR,
			(errcode(ERRCODE_DATA_EXCEPTION),
			 errmsg("the messages of topic \"%s\" have no key whose fields can be read",
					plan->record->topic),
			 errhint(
				 "%s",
				 plan->layout->key.kind != VALUE_NULL
					 ? "The key is one bare value. Name its column in pk.fields."
					 : "Give the source's table a primary key, or set key_format; or name the key's columns in pk.fields, under pk.mode record_value.")));
	if (staged->truncates > 0 && !OidIsValid(pair->table) && plan->npartitions > 1 &&
		config_is(config, "truncate.enabled", "true") &&
		config_given(config, "version.field") != NULL)
		ereport(
			ERROR,
			(errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			 errmsg(
				 "topic \"%s\" begins with a truncate, whose version cannot be kept without a table",
				 plan->record->topic),
			 errhint("It is applied once the topic has a row. Or create the table.")));
	if (staged->rows > 0 && pair->paired == NIL)
		ereport(
			ERROR,
			(errcode(ERRCODE_DATA_EXCEPTION),
			 errmsg("the messages of topic \"%s\" have no field for a column of table %s",
					plan->record->topic, quote_identifier(pair->table_name->relname)),
			 errhint(
				 "Check what the messages have, the names of the columns, reader.envelope and auto.evolve.")));
}

/* Call it before writing. */
static void
wait_for_other_writers(const TopicPlan *plan)
{
	if (plan->sink->connector->is_shared && !may_write_beside_others(&plan->target))
		take_connectors_turn(plan->sink->connector);
}

static void
finish_applying(TopicPlan *plan, const StageResult *staged, bool has_applied)
{
	/* Each run of after.batch sees what the last has done. */
	if (has_applied && plan->target.keeps_rows)
		take_connectors_turn(plan->sink->connector);
	if (has_applied)
		run_after_batch(&plan->target, &plan->sink->connector->config);
	update_topic_record(plan, staged);
}

/* How many of the staged messages may become dead letters, by errors.max.ratio. */
static int64
max_dead_letters(const TopicPlan *plan, const StageResult *staged)
{
	const char *ratio = config_text(&plan->sink->connector->config, "errors.max.ratio");

	if (plan->target.is_replay)
		return staged->messages;

	/* In floating point 0.29 * 100 is less than 29. */
	return (int64) (strtod(ratio, NULL) * (double) staged->messages + 1e-6);
}

static void
refuse_bad_batch(const TopicPlan *plan, const StageResult *staged)
{
	const Connector *connector = plan->sink->connector;

	ereport(
		ERROR,
		(errcode(ERRCODE_DATA_EXCEPTION),
		 errmsg("more than " INT64_FORMAT " of a batch's " INT64_FORMAT
				" messages of topic \"%s\" are bad, and errors.max.ratio is %s",
				max_dead_letters(plan, staged), staged->messages, plan->record->topic,
				config_text(&connector->config, "errors.max.ratio")),
		 errdetail("One is at %s", describe_new_letter(connector, plan->record->topic)),
		 errhint(
			 "Nothing of them was kept. Remove the cause, or raise errors.max.ratio to keep them as dead letters.")));
}

/*
 * Applies what was staged, and adds its rows to the batch's totals.  Returns the number
 * of dead letters.
 */
static int64
apply(Batch *batch, TopicPlan *plan, const StageResult *staged)
{
	int64 max_refusals = max_dead_letters(plan, staged) - staged->bad_messages;
	bool applies = staged->messages > staged->bad_messages && max_refusals >= 0 &&
				   OidIsValid(plan->pair->table);
	List *refusals = NIL;
	int64 letters = 0;

	check_applicable(plan, staged);
	if (applies)
	{
		if (staged->truncates > 0)
			plan_truncates(plan);
		wait_for_other_writers(plan);
		begin_keeping_rows(&plan->target);
		batch->totals.rows += apply_stage(
			&plan->target, plan->request.is_tolerant ? max_refusals : NO_TOLERANCE,
			&refusals);
	}
	if (staged->bad_messages > 0 || refusals != NIL)
		letters = keep_dead_letters(batch->connector, plan->record->topic, refusals,
									plan->target.is_replay);
	if (list_length(refusals) > max_refusals)
		refuse_bad_batch(plan, staged);

	/*
	 * The positions have passed these messages, so a letter that is missing would be
	 * a lost row.
	 */
	if (letters < staged->bad_messages + list_length(refusals))
		elog(ERROR, "a sink has kept fewer dead letters than it set aside");
	finish_applying(plan, staged, applies);
	return letters;
}

static int64
sum_of(const int64 *offsets, int count)
{
	int64 sum = 0;

	for (int p = 0; p < count; p++)
		sum += offsets[p];
	return sum;
}

/* With what this transaction has done to them. */
static int64
position_sum(const TopicState *state)
{
	const Positions *positions = positions_refresh(state->positions);
	int64 sum = 0;

	for (int p = 0; p < positions->npartitions; p++)
		sum += Max(positions->at[p].offset, 0);
	return sum;
}

static void
count_messages(Batch *batch, const TopicFetch *fetch, const StageResult *result)
{
	batch->totals.messages += result->messages;
	batch->has_more |= fetch->is_short || result->messages >= fetch->max_messages;
}

/*
 * Beginning and ending a batch of the default size can take as long as its rows do.  But
 * where bad messages are expected, each would roll more rows back.
 */
static bool
may_extend(const Batch *batch, const TopicPlan *plan)
{
	return batch->task != ALL_TASKS && plan->target.keys == NIL &&
		   !plan->target.keeps_rows && !plan->request.is_tolerant &&
		   config_given(&batch->connector->config, "batch.size") == NULL &&
		   !TimestampDifferenceExceeds(batch->totals.last_run_at, GetCurrentTimestamp(),
									   MAX_EXTENDED_MS);
}

/*
 * Returns false, with nothing changed, if the messages must be staged.  A later part that
 * must be is left for the next batch.
 */
static bool
load_directly(Batch *batch, TopicPlan *plan, TopicFetch *fetch)
{
	StageResult result;
	int parts = 0;
	int64 rows;

	if (!topic_fetch_has_work(fetch) || !should_write_directly(plan))
		return false;
	wait_for_other_writers(plan);
	while (try_direct_write(plan, fetch, &result, &rows))
	{
		topic_fetch_end(fetch);
		batch->totals.rows += rows;
		finish_applying(plan, &result, result.messages > 0);
		count_messages(batch, fetch, &result);
		fetch->max_messages *= PART_GROWTH;
		if (++parts == MAX_PARTS || !may_extend(batch, plan) ||
			!topic_fetch_go_on(fetch, batch->connector, batch->task))
			break;
	}
	return parts > 0;
}

static void
load_through_stage(Batch *batch, TopicPlan *plan, TopicFetch *fetch)
{
	StageResult staged;
	int stagings = 0;
	int64 letters;

	do
		staged = topic_fetch_stage(fetch, &plan->request);
	while (follow_layout(plan, &staged, ++stagings));
	topic_fetch_end(fetch);
	letters = apply(batch, plan, &staged);
	batch->totals.dead_letters += letters;
	count_messages(batch, fetch, &staged);
	expect_distinct_rows(&plan->target, plan->target.had_distinct_rows && letters == 0 &&
											staged.messages >= fetch->max_messages);
}

/* Returns the sum of the topic's ends before the batch, which grows with any message. */
int64
load_topic(Batch *batch, const Sink *sink, SinkTopic *topic)
{
	TopicPlan *plan = begin_topic_plan(sink, topic);
	TopicFetch *fetch = topic_fetch_begin(plan->pair, sink->connector, batch->task);
	const TopicState *state = fetch->outcome.state;

	/* After a truncate, the record has the sum of every task's positions. */
	if (topic->record.truncated_version != NULL)
		require_connector_alone(sink->connector);

	/* kafka.reset_offsets and kafka.set_offset move the positions without telling us. */
	if (topic->record.position_sum != 0 &&
		position_sum(state) != topic->record.position_sum)
		forget_truncate(&topic->record);

	plan->npartitions = state->npartitions;
	infer_topic_options(plan);
	plan_topic(plan, plan->layout);
	if (!load_directly(batch, plan, fetch))
		load_through_stage(batch, plan, fetch);
	topic->record.position_sum =
		topic->record.truncated_version != NULL ? position_sum(state) : 0;
	return sum_of(state->ends, state->npartitions);
}

/* The batch counts the letters that go through. */
void
replay_topic(Batch *batch, const Sink *sink, SinkTopic *topic)
{
	TopicPlan *plan = begin_topic_plan(sink, topic);
	StageResult staged;
	int stagings = 0;

	plan->target.is_replay = true;
	infer_topic_options(plan);
	plan_topic(plan, plan->layout);

	do
		staged = stage_dead_letters(sink->connector, &plan->request);
	while (follow_layout(plan, &staged, ++stagings));
	batch->totals.messages += staged.messages - apply(batch, plan, &staged);
}
