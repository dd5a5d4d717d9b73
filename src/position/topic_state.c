/*
 * topic_state.c
 *		Finds where a statement's scans of a table start and end.
 */
#include "postgres.h"

#include "access/xact.h"

#include "kafka/topic.h"
#include "position/topic_state.h"

bool peek_only = false;

static void
report_position_past_end(const TableOptions *table, int partition, int64 position,
						 int64 log_end)
{
	ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("position " INT64_FORMAT
						   " is past the end of topic \"%s\" partition %d",
						   position, table->topic, partition),
					errdetail("The log ends at " INT64_FORMAT
							  ". The topic may have been recreated or truncated.",
							  log_end),
					errhint("Choose where to go on with kafka.reset_offsets().")));
}

PositionSource
position_source(const TableOptions *table)
{
	if (table->offset_storage != STORAGE_TABLE)
		return FROM_KAFKA;
	return table->ignores_kafka_offsets ? FROM_TABLE : FROM_TABLE_OR_KAFKA;
}

static void
read_positions(TopicState *state)
{
	const TableOptions *table = state->table;

	state->positions =
		positions_read(state->server, table->consumer_group, table->topic,
					   state->npartitions, position_source(table), state->may_move);
	state->npartitions = state->positions->npartitions;
	if (state->may_move && !state->positions->in_table)
		kafka_store_check_members(state->positions);
}

static void
find_starts(TopicState *state, Client *client, const Deadline *deadline)
{
	const Positions *positions = state->positions;
	int64 point = parse_start_point(state->table->start_offset);
	const int64 *defaults;

	if (point == OFFSET_EARLIEST || (positions != NULL && positions->is_pinned))
		defaults = state->log_starts;
	else if (point == OFFSET_LATEST)
		defaults = state->ends;
	else
		defaults = topic_seek(client, state->table->topic, state->npartitions, point,
							  state->ends, deadline);

	state->starts = palloc(state->npartitions * sizeof(int64));
	for (int p = 0; p < state->npartitions; p++)
	{
		bool has_position = positions != NULL && positions->at[p].offset != NO_POSITION;

		state->starts[p] = Max(has_position ? positions->at[p].offset : defaults[p],
							   state->log_starts[p]);
	}
}

/*
 * Fails if a position is past the log's end.  An open Kafka transaction keeps our
 * ends below the true one, so only the high watermark can tell.
 */
static void
check_within_log(const TopicState *state, const Deadline *deadline)
{
	const int64 *highs = NULL;

	for (int p = 0; p < state->npartitions; p++)
	{
		int64 position = state->positions->at[p].offset;

		if (position <= state->ends[p])
			continue;
		if (highs == NULL)
		{
			Client *admin =
				client_lease(CLIENT_ADMIN, state->server, NULL, CurrentResourceOwner);

			topic_count_partitions(admin, state->server, state->table->topic);
			highs = topic_offsets_at(admin, state->table->topic, state->npartitions,
									 OFFSET_LATEST, deadline);
			client_release(admin);
		}
		if (position > highs[p])
			report_position_past_end(state->table, p, position, highs[p]);
	}
}

/*
 * Asks Kafka for a table's offsets, and reads and checks its group's positions.
 * If those may move, the group stays locked until the transaction ends.
 */
TopicState *
read_topic_state(const ServerOptions *server, const TableOptions *table, PositionUse use)
{
	TopicState *state = palloc0(sizeof(TopicState));
	const char *topic = table->topic;
	Deadline deadline;
	Client *client;

	state->server = server;
	state->table = table;
	state->may_move = table->offset_storage != STORAGE_NONE &&
					  (use == POSITIONS_MOVE || use == POSITIONS_MOVE_SOME);
	state->may_replay = use == POSITIONS_PEEK;

	if (state->may_move && table->offset_storage == STORAGE_TABLE && XactReadOnly)
		ereport(
			ERROR,
			(errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
			 errmsg("cannot keep the position of group \"%s\" in a read-only transaction",
					table->consumer_group),
			 errhint("To read without moving it, SET kafka_fdw.peek = on.")));
	if (state->may_move)
		positions_lock(server, table->consumer_group, topic,
					   use == POSITIONS_MOVE_SOME ? ShareLock : ExclusiveLock);

	client = client_lease(CLIENT_READER, server, table, CurrentResourceOwner);
	state->npartitions = topic_count_partitions(client, server, topic);
	if (table->offset_storage != STORAGE_NONE)
		read_positions(state);
	if (use == POSITIONS_MOVE_SOME)
		state->positions->is_shared = true;

	/* In this order, each is at or before the next. */
	deadline = lookup_deadline(server);
	state->log_starts =
		topic_offsets_at(client, topic, state->npartitions, OFFSET_EARLIEST, &deadline);
	state->ends =
		topic_offsets_at(client, topic, state->npartitions, OFFSET_LATEST, &deadline);
	state->end_marks = topic_last_marks(client, state->npartitions);

	if (table->offset_storage == STORAGE_TABLE)
	{
		state->fingerprints =
			take_fingerprints(client, topic, state->npartitions, state->ends, &deadline);
		check_fingerprints(client, state->positions, state->fingerprints, &deadline);
	}
	if (state->positions != NULL)
		check_within_log(state, &deadline);

	find_starts(state, client, &deadline);
	client_release(client);
	return state;
}

/*
 * A range for each partition, from its start to its end, or on past it under
 * end_offset 'none'.
 */
Range *
unbounded_ranges(const TopicState *state)
{
	Range *ranges = palloc(state->npartitions * sizeof(Range));

	for (int p = 0; p < state->npartitions; p++)
		ranges[p] = (Range){
			.span = {.partition = p,
					 .start = state->starts[p],
					 .end = state->table->end_offset == END_LATEST ? state->ends[p]
																   : UNLIMITED,
					 .log_end = Max(state->ends[p], state->starts[p]),
					 .quota = UNLIMITED,
					 .known = state->end_marks[p]},
			.floor = state->may_replay ? state->log_starts[p] : state->starts[p]};
	for (int p = 0; state->positions != NULL && p < state->npartitions; p++)
		ranges[p].span.position = state->positions->at[p].mark;
	return ranges;
}

/*
 * Replaces each partition's time with its first offset that is not older, or with
 * UNLIMITED.  Every earlier message is older, in whatever order their timestamps are.
 */
static void
seek_times(const ServerOptions *server, const TableOptions *table, int64 *points,
		   int npartitions)
{
	bool any = false;

	for (int p = 0; p < npartitions; p++)
		any |= points[p] != OFFSET_NOT_ASKED;
	if (any)
	{
		Deadline deadline = lookup_deadline(server);
		Client *client = client_lease(CLIENT_READER, server, table, CurrentResourceOwner);

		topic_count_partitions(client, server, table->topic);
		topic_list_offsets(client, table->topic, npartitions, points, &deadline);
		client_release(client);
	}
	for (int p = 0; p < npartitions; p++)
		if (points[p] == OFFSET_NOT_FOUND)
			points[p] = UNLIMITED;
}

/* Cuts each range to its window.  The ranges must be in order of partition. */
void
narrow_ranges(const ServerOptions *server, const TableOptions *table, Range *ranges,
			  const Window *windows, int count)
{
	int npartitions = count > 0 ? ranges[count - 1].span.partition + 1 : 0;
	int64 *firsts = palloc(npartitions * sizeof(int64));
	int64 *ends = palloc(npartitions * sizeof(int64));
	int skew = table->timestamp_skew_ms;

	for (int p = 0; p < npartitions; p++)
		firsts[p] = ends[p] = OFFSET_NOT_ASKED;
	for (int i = 0; i < count; i++)
	{
		if (window_is_empty(&windows[i]))
			continue;
		if (windows[i].since != NO_TIMESTAMP)
			firsts[ranges[i].span.partition] = windows[i].since;

		/* After a message that is too late by the skew, all are too late. */
		if (skew >= 0 && windows[i].until < UNLIMITED - skew)
			ends[ranges[i].span.partition] = windows[i].until + skew;
	}
	seek_times(server, table, firsts, npartitions);
	seek_times(server, table, ends, npartitions);

	for (int i = 0; i < count; i++)
	{
		Span *span = &ranges[i].span;
		int64 first = firsts[span->partition];

		narrow_range(&ranges[i], &windows[i],
					 first != OFFSET_NOT_ASKED ? first : NO_LOWER_BOUND);
		if (ends[span->partition] != OFFSET_NOT_ASKED)
			span->end = Min(span->end, ends[span->partition]);
	}
}

/* Warns or fails, by on_data_loss, where retention has removed messages not yet read. */
void
report_lost_messages(const TopicState *state, const Range *ranges)
{
	for (int p = 0; state->positions != NULL && p < state->npartitions; p++)
	{
		int64 position = state->positions->at[p].offset;

		if (position != NO_POSITION && position < state->log_starts[p] &&
			!ranges[p].is_excluded)
			report_data_loss(state->table, p, position, state->log_starts[p]);
	}
}
