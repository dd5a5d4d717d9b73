/*
 * advance.c
 *		Decides how far a finished statement moves a group's positions.
 *
 * A position moves to offset N only if a reader says that it has read every
 * message from the position up to N, and the statement used all their rows.
 */
#include "postgres.h"

#include "position/advance.h"

static const char *const stay_reasons[] = {
	[STAY_LIMIT] = "a LIMIT, OFFSET or EXISTS may leave rows out",
	[STAY_FETCH] = "the cursor or client stopped before the last row",
	[STAY_DISCARDED] = "the rows were discarded, as by EXPLAIN ANALYZE or MOVE",
	[STAY_SAVEPOINT] = "rows were fetched in a savepoint that was rolled back",
	[STAY_LOWER_BOUND] = "a lower bound on __offset lies above it",
	[STAY_FILTER] =
		"a filter on __offset, __timestamp or __partition may leave messages out",
	[STAY_UNFINISHED] = "the query did not read the topic to its end",
	[STAY_OVERTAKEN] = "another statement has moved it meanwhile",
};

/* What all of a statement's scans did with one partition. */
typedef struct PartitionOutcome
{
	int64 consumed_to; /* by scans that finished, or NO_POSITION */
	EpochMark mark;	   /* for consumed_to */
	int64 touched_to;  /* by scans that stopped early, or NO_POSITION */
	bool was_wanted;   /* a scan had, or passed over, something to read */
	bool gave_rows;
	StayReason stay_reason;
} PartitionOutcome;

static void
consume_span(PartitionOutcome *partition, const Span *span)
{
	if (span->next <= partition->consumed_to)
		return;
	partition->consumed_to = span->next;
	partition->mark = mark_at(span->known, span->next);
}

/* Adds what one reader did with the partition.  "stay_reason" is its scan's. */
static void
add_range(PartitionOutcome *partition, const Range *range, StayReason stay_reason)
{
	if (range->is_excluded)
		return;
	if (stay_reason == STAY_NONE)
		stay_reason = range->stay_reason;

	partition->was_wanted |=
		!span_is_empty(&range->span) ||
		(range->stay_reason != STAY_NONE && range->floor < range->span.log_end);
	partition->gave_rows |= range->span.messages > 0;
	if (stay_reason != STAY_NONE)
		partition->stay_reason = stay_reason;
	else if (range->is_finished)
		consume_span(partition, &range->span);
	else if (range->span.messages > 0)
		partition->touched_to = Max(partition->touched_to, range->span.next);
}

static void
add_scan(PartitionOutcome *partitions, const ScanOutcome *outcome)
{
	int npartitions = outcome->state->npartitions;
	bool *is_reported = palloc0(npartitions * sizeof(bool));
	ListCell *cell;

	foreach(cell, outcome->reported)
	{
		const Range *range = lfirst(cell);

		Assert(range->span.partition >= 0 && range->span.partition < npartitions);
		Assert(range->span.next >= range->span.start || range->span.messages == 0);
		is_reported[range->span.partition] = true;
		add_range(&partitions[range->span.partition], range, outcome->stay_reason);
	}

	for (int p = 0; p < npartitions; p++)
	{
		Range range = outcome->planned[p];

		if (is_reported[p])
			continue;

		/* An empty range needs no reader.  Of any other, we must assume the worst. */
		range.is_finished = span_is_empty(&range.span);
		range.span.next = range.is_finished ? range.span.start : UNLIMITED;
		range.span.messages = !range.is_finished;
		add_range(&partitions[p], &range, outcome->stay_reason);
	}
}

/* The last two are the position when the statement began, and now. */
static StayReason
final_stay_reason(const PartitionOutcome *partition, int64 started_at, int64 now_at)
{
	if (partition->stay_reason != STAY_NONE)
		return partition->stay_reason;
	if (partition->touched_to > partition->consumed_to ||
		(partition->was_wanted && partition->consumed_to == NO_POSITION))
		return STAY_UNFINISHED;
	return now_at != started_at ? STAY_OVERTAKEN : STAY_NONE;
}

static void
report_stay(const Positions *positions, StayReason stay_reason, bool would_repeat)
{
	if (would_repeat)
		ereport(
			ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("cannot move the position of group \"%s\" in topic \"%s\": %s",
					positions->group, positions->topic, stay_reasons[stay_reason]),
			 errdetail(
				 "With offset_storage 'table', the next load would write the same rows again."),
			 errhint(
				 "Cap a load with max_messages or an upper bound on __offset. To copy rows without moving the position, SET kafka_fdw.peek = on.")));
	ereport(NOTICE,
			(errmsg("the position of group \"%s\" in topic \"%s\" stays: %s",
					positions->group, positions->topic, stay_reasons[stay_reason])));
}

/* Fixes what start_offset came to, so that no later load starts after it. */
static void
pin_starts(Positions *positions, const TopicState *state)
{
	if (positions->is_pinned ||
		parse_start_point(state->table->start_offset) == OFFSET_EARLIEST)
		return;

	for (int p = 0; p < state->npartitions; p++)
		if (positions->at[p].offset == NO_POSITION)
		{
			positions->at[p].offset = positions->at[p].pin = state->starts[p];
			positions->at[p].mark = mark_at(state->end_marks[p], state->starts[p]);
		}
	positions->is_changed = true;
}

/* Makes the positions ready to be stored. */
static void
attach_fingerprints(Positions *positions, const TopicState *state)
{
	for (int p = 0; p < state->npartitions; p++)
	{
		Position *position = &positions->at[p];

		if (position->offset == NO_POSITION)
			continue;
		if (state->fingerprints != NULL)
			position->fingerprint = state->fingerprints[p];
		positions->is_pinned = true;

		/* What was taken over from Kafka is the table's to keep from now on. */
		positions->is_changed |= positions->in_table && !positions->has_rows;
	}
}

/* The outcomes must all be on the same positions. */
static void
advance_group(List *outcomes, bool wrote_rows, int nest_level)
{
	const TopicState *state = ((ScanOutcome *) linitial(outcomes))->state;
	Positions *positions;
	PartitionOutcome *partitions;
	StayReason reason = STAY_NONE;
	ListCell *cell;

	/* A partition may have been added between the look-ups for two tables. */
	foreach(cell, outcomes)
		if (((ScanOutcome *) lfirst(cell))->state->npartitions > state->npartitions)
			state = ((ScanOutcome *) lfirst(cell))->state;

	partitions = palloc(state->npartitions * sizeof(PartitionOutcome));
	for (int p = 0; p < state->npartitions; p++)
		partitions[p] =
			(PartitionOutcome){.consumed_to = NO_POSITION, .touched_to = NO_POSITION};
	foreach(cell, outcomes)
		add_scan(partitions, lfirst(cell));

	Assert(state->may_move);
	positions = positions_refresh(state->positions);
	for (int p = 0; p < state->npartitions; p++)
		partitions[p].stay_reason = final_stay_reason(
			&partitions[p], state->positions->at[p].offset, positions->at[p].offset);
	pin_starts(positions, state);

	for (int p = 0; p < state->npartitions; p++)
	{
		const PartitionOutcome *partition = &partitions[p];

		if (partition->stay_reason == STAY_NONE &&
			partition->consumed_to > positions->at[p].offset)
		{
			Assert(partition->consumed_to != UNLIMITED);
			Assert(partition->touched_to <= partition->consumed_to);
			positions->at[p].offset = partition->consumed_to;
			positions->at[p].mark = partition->mark;
			positions->at[p].is_left_alone = false;
			positions->is_changed = true;
		}
		else if (partition->stay_reason != STAY_NONE && partition->was_wanted)
		{
			reason = partition->stay_reason;
			if (positions->in_table && wrote_rows && partition->gave_rows)
				report_stay(positions, reason, true);
		}
	}
	if (reason != STAY_NONE)
		report_stay(positions, reason, false);

	attach_fingerprints(positions, state);
	if (positions->is_pinned)
		positions_defer(positions, nest_level);
}

/*
 * Takes the ScanOutcomes of all of a statement's scans.  The new positions are
 * stored at commit, unless the subtransaction at "nest_level" is rolled back.
 * If the statement wrote rows, an exactly-once position that cannot move is an error.
 */
void
advance_positions(List *outcomes, bool wrote_rows, int nest_level)
{
	while (outcomes != NIL)
	{
		const Positions *first = ((ScanOutcome *) linitial(outcomes))->state->positions;
		List *same = list_make1(linitial(outcomes));
		ListCell *cell;

		foreach(cell, outcomes)
			if (positions_are_same(((ScanOutcome *) lfirst(cell))->state->positions,
								   first))
				same = list_append_unique_ptr(same, lfirst(cell));
		advance_group(same, wrote_rows, nest_level);
		outcomes = list_difference_ptr(outcomes, same);
	}
}
