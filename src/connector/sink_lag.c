/*
 * sink_lag.c
 *		Checks how far a sink is behind in each of its topics: in offsets, and in time.
 *
 * The offsets come with each batch.  The time takes a *sample*, a fetch of the first
 * unread message of each partition, so a sink that is at work takes few of them.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "connector/lag_store.h"
#include "connector/sink.h"
#include "kafka/topic.h"
#include "util/guard.h"

#define SAMPLE_TIMEOUT_MS 2000

/* For each moment of sampling, an idle task rests for this many. */
#define REST_PER_SAMPLE 10

#define MIN_SAMPLE_PAUSE_MS 1000
#define MAX_SAMPLE_PAUSE_MS 30000
#define MAX_SAMPLING_MS 500

#define OTHER_CLUSTER                                                                    \
	"its position belongs to another Kafka cluster, so its lag is unknown; see kafka.set_connector_offsets()"

/* Where the sink stands in a topic. */
typedef struct Standing
{
	const TopicRecord *record;
	int npartitions;
	const int64 *next; /* for each partition; not below the log's start */
	const int64 *ends;
	bool lacks_leader;
	bool is_of_other_cluster;
} Standing;

/* One task's part of that. */
typedef struct Backlog
{
	const Sink *sink;
	Standing standing;
	const Lag *stored; /* or NULL */
	Lag lag;
	int64 offsets; /* a digest of those of its partitions that are behind */
} Backlog;

static Standing
foreign_standing(const Sink *sink, const SinkTopic *topic)
{
	TablePair *pair = kafka_table_for(sink, &topic->record, NULL);
	Positions *positions = read_sink_positions(pair, false);
	GroupOffsets *group = group_offsets(positions);
	int64 *next = next_sink_offsets(pair, group);
	const char *cluster = server_cluster_id(sink->server, pair->options);
	Standing standing = {&topic->record, group->npartitions, next, group->highs};

	for (int p = 0; p < group->npartitions; p++)
	{
		next[p] = Max(next[p], group->lows[p]);
		standing.is_of_other_cluster |=
			ids_differ(positions->at[p].fingerprint.cluster_id, cluster);
	}
	return standing;
}

static Standing
listed_standing(SinkTopic *topic, const char *cluster)
{
	const ListedTopic *listed = topic->listed;
	Standing standing = {&topic->record};

	if (listed == NULL || listed->lacks_leader)
		return (Standing){&topic->record, .lacks_leader = listed != NULL};
	for (int p = 0; p < listed->npartitions; p++)
	{
		topic->positions[p] = Max(topic->positions[p], listed->log_starts[p]);
		standing.is_of_other_cluster |=
			topic->clusters[p] != NULL && ids_differ(topic->clusters[p], cluster);
	}
	standing.npartitions = listed->npartitions;
	standing.next = topic->positions;
	standing.ends = listed->ends;
	return standing;
}

static bool
has_unread(const Backlog *backlog, int partition)
{
	return task_has_partition(backlog->lag.task, backlog->sink->connector->ntasks,
							  partition) &&
		   backlog->standing.next[partition] < backlog->standing.ends[partition];
}

/* Brings all of the stored lag up to date that needs no sample. */
static void
count_backlog(const Batch *batch, Backlog *backlog)
{
	const Standing *standing = &backlog->standing;
	TimestampTz last_check = batch->connector->tasks[backlog->lag.task].checked_at;
	Lag *lag = &backlog->lag;
	uint64 digest = 1;

	if (standing->lacks_leader || standing->is_of_other_cluster)
	{
		if (lag->checked_at == 0)
			lag->checked_at =
				backlog->stored != NULL && last_check != 0 ? last_check : TIME_UNKNOWN;
		if (standing->is_of_other_cluster)
			*lag =
				(Lag){lag->task, lag->topic, LAG_UNKNOWN, TIME_UNKNOWN, lag->checked_at};
		backlog->offsets = lag->sampled_offsets;
		return;
	}

	lag->checked_at = 0;
	lag->count = 0;
	for (int p = 0; p < standing->npartitions; p++)
		if (has_unread(backlog, p))
		{
			lag->count += standing->ends[p] - standing->next[p];
			digest = ((digest * 1000003 + p) * 1000003 + standing->next[p]) * 1000003 +
					 standing->ends[p];
		}
	backlog->offsets = (int64) (digest | 1); /* 0 stands for a failed sample */

	/* Until it is sampled, a new backlog is taken to have just come. */
	if (lag->count == 0)
	{
		lag->oldest_at = NONE_WAITING;
		lag->sampled_offsets = backlog->offsets;
	}
	else if (lag->oldest_at == NONE_WAITING && lag->sampled_offsets != backlog->offsets)
		lag->oldest_at = batch->checked_at;
}

static void
fetch_oldest_time(void *arg)
{
	Backlog *backlog = arg;
	const Standing *standing = &backlog->standing;
	TableOptions options =
		*kafka_table_for(backlog->sink, standing->record, NULL)->options;
	ServerOptions server = *backlog->sink->server;
	int64 *next = palloc(standing->npartitions * sizeof(int64));

	for (int p = 0; p < standing->npartitions; p++)
		next[p] = has_unread(backlog, p) ? standing->next[p] : UNLIMITED;
	options.batch_timeout_ms = server.connect_timeout_ms =
		server.offset_fetch_timeout_ms = SAMPLE_TIMEOUT_MS;
	backlog->lag.oldest_at =
		oldest_of(first_unread_times(&server, &options, standing->npartitions, next,
									 READ_TO_END_IN_TIME),
				  standing->npartitions);
	backlog->lag.sampled_offsets = backlog->offsets;
}

/* If it fails, as under a quota, the age is unknown and the batch goes on. */
static void
take_sample(Backlog *backlog)
{
	TimestampTz start = GetCurrentTimestamp();
	TimestampTz end;
	int64 pause;

	if (run_check(fetch_oldest_time, backlog) != NULL)
	{
		backlog->lag.oldest_at = TIME_UNKNOWN;
		backlog->lag.sampled_offsets = 0;
	}
	end = GetCurrentTimestamp();
	pause = Max((end - start) * WORK_PER_SAMPLE, MIN_SAMPLE_PAUSE_MS * INT64CONST(1000));
	backlog->lag.sample_after = end + Min(pause, MAX_SAMPLE_PAUSE_MS * INT64CONST(1000));
}

static int
by_next_sample(const void *a, const void *b)
{
	TimestampTz first = ((const Backlog *) a)->lag.sample_after;
	TimestampTz second = ((const Backlog *) b)->lag.sample_after;

	return (first > second) - (first < second);
}

/* In microseconds.  The next check goes on with the topics that this leaves out. */
static int64
time_for_samples(const Batch *batch, TimestampTz now)
{
	int64 most = MAX_SAMPLING_MS * INT64CONST(1000);

	if (batch->task == ALL_TASKS)
		return most;
	if (batch->totals.messages > 0)
		return Min((now - batch->totals.last_run_at) / WORK_PER_SAMPLE, most);
	return Min((now - batch->connector->tasks[batch->task].checked_at) / REST_PER_SAMPLE,
			   most);
}

/* Samples those whose offsets have changed, as time allows; the longest due first. */
static void
sample_backlogs(const Batch *batch, Backlog *backlogs, int count)
{
	/*
	 * After kafka.run_connector there may be no further check, so only a failure
	 * delays one.
	 */
	bool is_loading = batch->task != ALL_TASKS && batch->totals.messages > 0;
	TimestampTz start = GetCurrentTimestamp();
	TimestampTz stop = start + time_for_samples(batch, start);

	qsort(backlogs, count, sizeof(Backlog), by_next_sample);
	for (int i = 0; i < count; i++)
	{
		const Lag *lag = &backlogs[i].lag;

		if (lag->sampled_offsets == backlogs[i].offsets ||
			((is_loading || lag->sampled_offsets == 0) && start < lag->sample_after))
			continue;
		take_sample(&backlogs[i]);
		if (GetCurrentTimestamp() >= stop)
			break;
	}
}

/*
 * For each of the sink's topics in turn, a place for each task's stored lag.
 * Others go.
 */
static const Lag **
stored_lags(Batch *batch, Sink *sink)
{
	int ntasks = sink->connector->ntasks;
	const Lag **stored = palloc0(sizeof(Lag *) * sink->ntopics * ntasks);
	ListCell *cell;

	foreach(cell, read_lags(sink->connector))
	{
		const Lag *lag = lfirst(cell);
		int i = sink_topic_index(sink, lag->topic);

		if (i >= 0 && lag->task < ntasks)
			stored[i * ntasks + lag->task] = lag;
		else if (batch_has_task(batch, lag->task))
			delete_lag(batch, lag);
	}
	return stored;
}

/* Notes each topic's record and lag.  Named topics must have been listed. */
void
record_sink_topics(Batch *batch, Sink *sink)
{
	int ntasks = batch->connector->ntasks;
	const Lag **stored = stored_lags(batch, sink);
	Backlog *backlogs =
		palloc(sizeof(Backlog) * sink->ntopics * (batch->task == ALL_TASKS ? ntasks : 1));
	int count = 0;

	/* Named topics' ends are from before the batch, but these are looked up now. */
	if (sink->foreign != NULL)
		batch->checked_at = GetCurrentTimestamp();
	refresh_positions(sink);
	for (int i = 0; i < sink->ntopics; i++)
	{
		SinkTopic *topic = sink->topics[i];
		Standing standing = sink->foreign != NULL ? foreign_standing(sink, topic)
												  : listed_standing(topic, sink->cluster);

		if (standing.is_of_other_cluster)
			add_warning(&topic->record, OTHER_CLUSTER);
		else if (!standing.lacks_leader)
			remove_warning(&topic->record, OTHER_CLUSTER);
		record_topic(&batch->changes, batch->connector, &topic->record);

		for (int task = 0; task < ntasks; task++)
		{
			const Lag *old = stored[i * ntasks + task];
			Lag none = {task, topic->record.topic, LAG_UNKNOWN, TIME_UNKNOWN};

			if (!batch_has_task(batch, task))
				continue;
			backlogs[count] = (Backlog){sink, standing, old, old != NULL ? *old : none};
			count_backlog(batch, &backlogs[count++]);
		}
	}

	sample_backlogs(batch, backlogs, count);
	for (int i = 0; i < count; i++)
		store_lag(batch, &backlogs[i].lag, backlogs[i].stored);
}

/* All that a paused or failed task does. */
void
sink_watch(Batch *batch)
{
	Sink *sink = open_sink(batch->connector);

	if (sink->foreign == NULL)
		(void) list_sink_topics(sink);
	record_sink_topics(batch, sink);
}
