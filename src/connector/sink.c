/*
 * sink.c
 *		A sink's batches: which of its topics each takes, and what their failures stop.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "connector/active_topics.h"
#include "connector/letters.h"
#include "connector/sink.h"
#include "connector/task_lock.h"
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
		if (turn.batch.totals.messages > batch->totals.messages)
			note_active_topic(&turn.batch, topic->record.topic);
		*batch = turn.batch;
		*topic = turn.topic;
		topic->record.error = NULL;
		topic->record.has_failed = false;
		return NULL;
	}
	if (!is_topics_own(error->sqlerrcode) || must_run_alone(batch->connector, error))
		ReThrowError(error);
	note_failure(batch, &topic->record, error);
	return error;
}

static bool
is_behind(const SinkTopic *topic, int task, int ntasks)
{
	const ListedTopic *listed = topic->listed;

	for (int p = 0; p < listed->npartitions; p++)
		if (task_has_partition(task, ntasks, p) &&
			listed->ends[p] != (topic->positions[p] != NO_POSITION
									? topic->positions[p]
									: listed->log_starts[p]))
			return true;
	return false;
}

/* Notes what the list of topics has shown of one.  Returns whether it can be read. */
static bool
note_listing(SinkTopic *topic)
{
	TopicRecord *record = &topic->record;

	remove_warning(record, TOPIC_IS_MISSING);
	remove_warning(record, TOPIC_LACKS_LEADER);
	if (topic->listed == NULL || topic->listed->lacks_leader)
	{
		add_warning(record,
					topic->listed == NULL ? TOPIC_IS_MISSING : TOPIC_LACKS_LEADER);
		return false;
	}
	if (!record->has_failed && !is_behind(topic, ALL_TASKS, 1))
		record->error = NULL;
	return true;
}

static List *
rotate(List *list, int64 count)
{
	int first = list != NIL ? (int) (count % list_length(list)) : 0;
	List *rest = list_copy_tail(list, first);

	return list_concat(rest, list_truncate(list, first));
}

/*
 * Each batch begins with another of them, so that a long backlog starves no topic.
 * Those with an error come last, since they may take long to fail again.  Workers leave
 * a failed one alone, but kafka.run_connector tries it, as it would after a failed call.
 */
static List *
topics_with_work(const Batch *batch, const Sink *sink)
{
	const Connector *connector = batch->connector;
	List *healthy = NIL;
	List *troubled = NIL;

	for (int i = 0; i < sink->ntopics; i++)
	{
		SinkTopic *topic = sink->topics[i];

		if (!note_listing(topic) ||
			!(topic->record.has_failed
				  ? batch->task == ALL_TASKS
				  : is_behind(topic, batch->task, connector->ntasks)))
			continue;
		if (topic->record.error == NULL)
			healthy = lappend(healthy, topic);
		else
			troubled = lappend(troubled, topic);
	}
	return list_concat(
		rotate(healthy, connector->tasks[Max(batch->task, 0)].totals.batches),
		rotate(troubled, batch->totals.last_run_at));
}

/* A batch with no messages and nothing to retry tells its caller that all is done. */
static bool
is_full(const Batch *batch, int ntopics, bool will_retry)
{
	int64 messages = batch->totals.messages;

	if (TimestampDifferenceExceeds(batch->totals.last_run_at, GetCurrentTimestamp(),
								   MAX_BATCH_MS))
		return messages > 0 || will_retry;
	return messages >= config_int(&batch->connector->config, "batch.size") ||
		   (messages > 0 && ntopics >= MAX_TOPICS_IN_BATCH);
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
	const char *idle_test = topics_idle_test(sink, list_sink_topics(sink));
	bool will_retry = false;
	List *errors = NIL;
	int ntopics = 0;
	ListCell *cell;

	pin_initial_offsets(sink);
	foreach(cell, topics_with_work(batch, sink))
	{
		SinkTopic *topic = lfirst(cell);
		ErrorData *error;

		if (is_full(batch, ntopics++, will_retry))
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
		batch->idle_test =
			table_idle_test(sink, load_topic(batch, sink, sink->topics[0]));
	if (sink->foreign != NULL && batch->totals.messages > 0)
		note_active_topic(batch, sink->foreign->options->topic);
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
