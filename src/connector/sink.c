/*
 * sink.c
 *		A sink's batches: which of its topics each takes, and what their failures stop.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "connector/apply.h"
#include "connector/letters.h"
#include "connector/sink.h"
#include "kafka/admin.h"
#include "util/guard.h"
#include "util/sql.h"
#include "util/strings.h"

/* A batch holds its locks, and hides its rows, until its last topic is done. */
#define MAX_TOPICS_IN_BATCH 50
#define MAX_BATCH_MS 5000

#define TOPIC_IS_MISSING "Kafka has no such topic"
#define TOPIC_LACKS_LEADER "a partition has no leader, so the topic is waiting"

/* One topic's part in a batch.  It works on copies, so that a failure leaves no trace. */
typedef struct Turn
{
	const Sink *sink;
	Batch batch;
	SinkTopic topic;
} Turn;

static void
take_turn(void *arg)
{
	Turn *turn = arg;

	(void) load_topic(&turn->batch, turn->sink, &turn->topic);
}

/* False for an error that would meet any topic, such as a cancel or a lost segment. */
static bool
is_topics_own(int sqlstate)
{
	int category = ERRCODE_TO_CATEGORY(sqlstate);

	return category != ERRCODE_CONNECTION_EXCEPTION &&
		   category != ERRCODE_INSUFFICIENT_RESOURCES &&
		   category != ERRCODE_OPERATOR_INTERVENTION && category != ERRCODE_SYSTEM_ERROR;
}

/* Whether an error passes with nobody's help.  An internal one may, but only once. */
static bool
may_pass(int sqlstate, bool is_repeated)
{
	return ERRCODE_TO_CATEGORY(sqlstate) == ERRCODE_TRANSACTION_ROLLBACK ||
		   sqlstate == ERRCODE_OBJECT_IN_USE || sqlstate == ERRCODE_LOCK_NOT_AVAILABLE ||
		   sqlstate == ERRCODE_FDW_UNABLE_TO_ESTABLISH_CONNECTION ||
		   sqlstate == ERRCODE_FDW_ERROR ||
		   (sqlstate == ERRCODE_INTERNAL_ERROR && !is_repeated);
}

static void
note_failure(Batch *batch, TopicRecord *record, const ErrorData *error)
{
	const char *named = psprintf("topic \"%s\"", record->topic);
	const char *text = error_with_advice(strstr(error->message, named)
											 ? error->message
											 : psprintf("%s: %s", named, error->message),
										 error);
	bool is_repeated = record->error != NULL && strcmp(record->error, text) == 0;

	record->error = text;
	record->has_failed = !may_pass(error->sqlerrcode, is_repeated);
	if (!is_repeated)
		batch->topic_errors = lappend(batch->topic_errors, (char *) text);
}

/* Returns the error that has stopped the topic, or NULL. */
static ErrorData *
try_topic(Batch *batch, const Sink *sink, SinkTopic *topic)
{
	Turn turn = {sink, *batch, *topic};
	ErrorData *error = run_in_subtransaction(take_turn, &turn);

	if (error == NULL)
	{
		*batch = turn.batch;
		*topic = turn.topic;
		topic->record.error = NULL;
		topic->record.has_failed = false;
		return NULL;
	}
	if (!is_topics_own(error->sqlerrcode))
		ReThrowError(error);
	note_failure(batch, &topic->record, error);
	return error;
}

/* kafka.run_connector tries a failed topic too, as it would have if the call had failed.
 */
static bool
has_work(const Batch *batch, SinkTopic *topic)
{
	const ListedTopic *listed = topic->listed;
	TopicRecord *record = &topic->record;
	bool is_behind = false;

	(listed == NULL ? add_warning : remove_warning)(record, TOPIC_IS_MISSING);
	(listed != NULL && listed->lacks_leader ? add_warning
											: remove_warning)(record, TOPIC_LACKS_LEADER);
	if (listed == NULL || listed->lacks_leader ||
		(record->has_failed && batch->task != ALL_TASKS))
		return false;

	for (int p = 0; p < listed->npartitions; p++)
		if (task_has_partition(batch->task, batch->connector->ntasks, p))
			is_behind |= listed->ends[p] != (topic->positions[p] != NO_POSITION
												 ? topic->positions[p]
												 : listed->log_starts[p]);
	return is_behind || record->error != NULL;
}

/* Each batch begins with another of them, so that a long backlog starves no topic. */
static List *
topics_with_work(const Batch *batch, const Sink *sink)
{
	const Task *task = &batch->connector->tasks[Max(batch->task, 0)];
	List *topics = NIL;

	for (int i = 0; i < sink->ntopics; i++)
		if (has_work(batch, sink->topics[i]))
			topics = lappend(topics, sink->topics[i]);
	for (int64 i = topics != NIL ? task->totals.batches % list_length(topics) : 0; i > 0;
		 i--)
	{
		void *first = linitial(topics);

		topics = lappend(list_delete_first(topics), first);
	}
	return topics;
}

/* One with no messages is never full, since to its caller that means there are none. */
static bool
is_full(const Batch *batch, int ntopics)
{
	return batch->totals.messages > 0 &&
		   (batch->totals.messages >=
				config_int(&batch->connector->config, "batch.size") ||
			ntopics >= MAX_TOPICS_IN_BATCH ||
			TimestampDifferenceExceeds(batch->totals.last_run_at, GetCurrentTimestamp(),
									   MAX_BATCH_MS));
}

/* Tells the caller of kafka.run_connector: by an error, if no topic is left to commit. */
static void
report_failures(const Sink *sink, const List *errors)
{
	int nlisted = 0;

	for (int i = 0; i < sink->ntopics; i++)
		nlisted += sink->topics[i]->listed != NULL;
	if (errors != NIL && list_length(errors) == nlisted)
		ReThrowError(linitial(errors));
	for (int i = 0; i < sink->ntopics; i++)
		if (sink->topics[i]->record.error != NULL)
			ereport(WARNING,
					(errmsg("connector \"%s\" could not load a topic: %s",
							sink->connector->name, sink->topics[i]->record.error)));
}

static void
load_named_topics(Batch *batch, Sink *sink)
{
	const char *idle_test = list_sink_topics(sink);
	bool will_retry = false;
	List *errors = NIL;
	int ntopics = 0;
	ListCell *cell;

	pin_initial_offsets(sink);
	foreach(cell, topics_with_work(batch, sink))
	{
		SinkTopic *topic = lfirst(cell);
		ErrorData *error;

		if (is_full(batch, ntopics++))
		{
			batch->has_more = true;
			break;
		}
		if ((error = try_topic(batch, sink, topic)) == NULL)
			continue;
		errors = lappend(errors, error);
		will_retry |= !topic->record.has_failed;
	}
	if (batch->task == ALL_TASKS)
		report_failures(sink, errors);
	batch->idle_test = will_retry ? NULL : idle_test;
}

/* Loads a task's next messages from the sink's topics. */
void
sink_load(Batch *batch)
{
	Sink *sink = open_sink(batch->connector);

	if (sink->foreign == NULL)
		load_named_topics(batch, sink);
	else
		batch->idle_test = psprintf(
			"SELECT kafka._topic_end_sum(%s, '%u') OPERATOR(pg_catalog.=) " INT64_FORMAT,
			quote_literal_cstr(batch->connector->owner), sink->foreign->foreign_table,
			load_topic(batch, sink, sink->topics[0]));
	record_sink_topics(batch, sink);

	/* Only an empty batch shows that all before the ends is read. */
	if (batch->totals.messages > 0 || batch->has_more)
		batch->idle_test = NULL;
}

/* Tries the sink's dead letters again. */
void
sink_replay(Batch *batch)
{
	Sink *sink = open_sink(batch->connector);
	List *with_letters = dead_letter_topics(batch->connector);

	for (int i = 0; i < sink->ntopics; i++)
		if (list_has_string(with_letters, sink->topics[i]->record.topic))
		{
			replay_topic(batch, sink, sink->topics[i]);
			record_topic(&batch->changes, batch->connector, &sink->topics[i]->record);
		}
}
