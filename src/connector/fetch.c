/*
 * fetch.c
 *		The backend's side of reading a sink's next messages from Kafka.
 */
#include "postgres.h"

#include "access/hash.h"
#include "access/xact.h"
#include "catalog/pg_type.h"

#include "connector/fetch.h"
#include "connector/reading.h"
#include "connector/task_lock.h"
#include "row/convert/convert.h"
#include "util/sql.h"
#include "util/strings.h"

/* A sink's first batch stores where offsets.initial has put every partition. */
static bool
stores_all_starts(const TopicState *state)
{
	return !state->positions->has_rows &&
		   (!state->table->ignores_kafka_offsets ||
			parse_start_point(state->table->start_offset) != OFFSET_EARLIEST);
}

/* What a task is to read in its next batch. */
static Range *
task_ranges(const TopicState *state, int task, int ntasks, int64 max_messages)
{
	Range *ranges = unbounded_ranges(state);

	for (int p = 0; p < state->npartitions; p++)
	{
		if (task_has_partition(task, ntasks, p))
			continue;
		ranges[p].is_excluded = true;
		ranges[p].span.end = ranges[p].span.start;
		state->positions->at[p].is_left_alone = !stores_all_starts(state);
	}
	report_lost_messages(state, ranges);
	share_messages(ranges, state->npartitions, max_messages);
	return ranges;
}

static void
show_total(const TopicFetch *fetch)
{
	progress_set_total(
		&fetch->progress,
		count_waiting(fetch->outcome.planned, fetch->outcome.state->npartitions));
}

/*
 * Locks the task's positions, and fixes the offsets that it is to read.  The topic is in
 * kafka.progress from now until its batch ends.
 */
TopicFetch *
topic_fetch_begin(const TablePair *pair, const Connector *connector, int task)
{
	TopicFetch *fetch = palloc0(sizeof(TopicFetch));
	TopicState *state;

	fetch->progress = progress_begin(pair->options->topic);
	state = read_topic_state(pair->server, pair->options,
							 connector->is_shared ? POSITIONS_MOVE_SOME : POSITIONS_MOVE);
	fetch->stores_all_starts = stores_all_starts(state);
	if (fetch->stores_all_starts)
		require_connector_alone(connector);
	Assert(state->may_move && state->positions->in_table);
	fetch->outcome.state = state;
	fetch->max_messages = state->table->max_messages;
	fetch->outcome.planned =
		task_ranges(state, task, connector->ntasks, fetch->max_messages);
	show_total(fetch);
	return fetch;
}

/*
 * The reader of a topic's partition 0.  For a foreign table it is segment 0, as in a
 * scan.  A sink of many small topics would leave the other segments idle by that rule.
 */
static int
first_reader(const TablePair *pair, int nreaders)
{
	if (OidIsValid(pair->foreign_table))
		return 0;
	return (int) (DatumGetUInt32(DirectFunctionCall1(
					  hashvarlena, CStringGetTextDatum(pair->options->topic))) %
				  (uint32) nreaders);
}

/* The first partition with anything to read, or the number of partitions. */
static int
first_with_work(const TopicFetch *fetch)
{
	int p = 0;

	while (p < fetch->outcome.state->npartitions &&
		   span_is_empty(&fetch->outcome.planned[p].span))
		p++;
	return p;
}

bool
topic_fetch_has_work(const TopicFetch *fetch)
{
	return first_with_work(fetch) < fetch->outcome.state->npartitions;
}

/* The bytes of a ReadRequest for the partitions before "end". */
static Bytes
request_up_to(const TopicFetch *fetch, const TablePair *pair, int end)
{
	ReadRequest *reading = palloc(read_request_size(end));

	reading->progress_id = fetch->progress.id;
	reading->nreaders = OidIsValid(pair->foreign_table)
							? mpp_count_readers(pair->foreign_table)
							: mpp_count_server_readers(pair->server->serverid);
	reading->first_reader = first_reader(pair, reading->nreaders);
	for (int p = 0; p < end; p++)
		reading->spans[p] = fetch->outcome.planned[p].span;
	return (Bytes){(char *) reading, read_request_size(end)};
}

/* Returns a ReadRequest for all the messages, and forgets any earlier reading of them. */
Bytes
topic_fetch_restart(TopicFetch *fetch, const TablePair *pair)
{
	/* On Greenplum other processes may read them now, and their counts would add up. */
	if (fetch->readings++ > 0)
	{
		progress_end(&fetch->progress);
		fetch->progress = progress_begin(pair->options->topic);
		show_total(fetch);
	}
	fetch->outcome.reported = NIL;
	fetch->is_short = false;
	return request_up_to(fetch, pair, fetch->outcome.state->npartitions);
}

/*
 * Adds the readers' rows to the fetch and the result.  Returns whether any span advanced.
 */
bool
topic_fetch_add_results(TopicFetch *fetch, const StageRequest *request, const List *rows,
						StageResult *result)
{
	ScanOutcome *outcome = &fetch->outcome;
	bool has_advanced = false;
	ListCell *cell;

	foreach(cell, rows)
	{
		Bytes read = add_stage_result(result, request, lfirst(cell));

		for (size_t at = 0; at < read.len; at += sizeof(Span))
		{
			Range *range = palloc(sizeof(Range));
			Span span;

			memcpy(&span, read.data + at, sizeof(Span));
			*range = outcome->planned[span.partition];
			range->span.next = span.next;
			range->span.messages = span.messages;
			range->is_finished = true;
			outcome->reported = lappend(outcome->reported, range);
			fetch->is_short |= span_wants_more(&range->span, 0);
			has_advanced |= range->span.next > range->span.start;
		}
	}
	return has_advanced;
}

/* Whether the reader of every partition with work has said how far it came. */
bool
topic_fetch_is_reported(const TopicFetch *fetch)
{
	int wanted = 0;

	for (int p = 0; p < fetch->outcome.state->npartitions; p++)
		wanted += !span_is_empty(&fetch->outcome.planned[p].span);
	return list_length(fetch->outcome.reported) == wanted;
}

/* Has the readers stage what a ReadRequest asks for.  Returns whether any advanced. */
static bool
run_readers(TopicFetch *fetch, const StageRequest *request, Bytes reading,
			StageResult *result)
{
	SqlSession session;
	List *rows;

	sql_begin(&session);
	rows = sql_rows_everywhere(&session,
							   psprintf("SELECT * FROM kafka._stage_messages(%s, %s)",
										request_arguments(request),
										sql_literal(BYTEAOID, varlena_of(reading))));
	sql_end(&session);
	return topic_fetch_add_results(fetch, request, rows, result);
}

/*
 * Stages the messages, in place of what any earlier call has.  If none is counted,
 * there may be no stage.
 */
StageResult
topic_fetch_stage(TopicFetch *fetch, const StageRequest *request)
{
	StageResult result = empty_stage_result(request);
	Bytes reading = topic_fetch_restart(fetch, request->pair);

	if (!topic_fetch_has_work(fetch) || run_readers(fetch, request, reading, &result))
		return result;

	/*
	 * Each reader hoped that another had read something.  One that reads alone has a
	 * quota or a slow link to itself, and fails with the cause if that is no help.
	 */
	reading = request_up_to(fetch, request->pair, first_with_work(fetch) + 1);
	run_readers(fetch, request, reading, &result);
	return result;
}

/*
 * Advances the positions over what was last read.  The caller must apply every
 * message or make it a dead letter, or else roll back.
 */
void
topic_fetch_end(TopicFetch *fetch)
{
	advance_positions(list_make1(&fetch->outcome), CMD_SELECT, true,
					  GetCurrentTransactionNestLevel());
}

/*
 * After topic_fetch_end, fixes the offsets of the next "max_messages", up to the ends
 * that were looked up before.  Returns whether there are any.
 */
bool
topic_fetch_go_on(TopicFetch *fetch, const Connector *connector, int task)
{
	TopicState *state;

	/* From now on the other tasks' starts would be left alone, and so not stored. */
	if (fetch->stores_all_starts || fetch->is_short)
		return false;
	state = memcpy(palloc(sizeof(TopicState)), fetch->outcome.state, sizeof(TopicState));
	state->positions = positions_refresh(state->positions);
	for (int p = 0; p < state->npartitions; p++)
		state->starts[p] = Max(state->starts[p], state->positions->at[p].offset);
	fetch->outcome.state = state;
	fetch->outcome.planned =
		task_ranges(state, task, connector->ntasks, fetch->max_messages);
	return topic_fetch_has_work(fetch);
}
