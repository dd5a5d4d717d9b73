/*
 * settle.c
 *		Decides how far a finished statement moves a group's positions.
 *
 * A position moves only over an unbroken run that starts at it, that a reader
 * says it has read, and that the statement consumed whole.
 */
#include "postgres.h"

#include "position/range.h"

static const char *const hold_reasons[] = {
	[HOLD_LIMIT] = "a LIMIT, OFFSET or EXISTS may leave rows out",
	[HOLD_FETCH] = "the cursor or client stopped before the last row",
	[HOLD_DISCARDED] = "the rows were discarded, as by EXPLAIN ANALYZE or MOVE",
	[HOLD_SAVEPOINT] = "rows were fetched in a savepoint that was rolled back",
	[HOLD_LOWER_BOUND] = "a lower bound on __offset lies above it",
	[HOLD_FILTER] =
		"a filter on __offset, __timestamp or __partition may leave messages out",
	[HOLD_UNFINISHED] = "the query did not read the topic to its end",
	[HOLD_OVERTAKEN] = "another statement has moved it meanwhile",
};

/* What all of a statement's scans did with one partition. */
typedef struct Verdict
{
	int64 consumed_to; /* or NO_POSITION */
	int64 touched_to;  /* by scans that stopped early, or NO_POSITION */
	bool was_wanted;
	bool gave_rows;
	Hold hold;
} Verdict;

static void
hear_range(Verdict *verdict, const Range *range, Hold hold)
{
	if (range->is_excluded)
		return;
	if (hold == HOLD_NONE)
		hold = range->hold;

	verdict->was_wanted |=
		!span_is_empty(&range->span) ||
		(range->hold != HOLD_NONE && range->floor < range->span.log_end);
	verdict->gave_rows |= range->span.messages > 0;
	if (hold != HOLD_NONE)
		verdict->hold = hold;
	else if (range->is_finished)
		verdict->consumed_to = Max(verdict->consumed_to, range->span.next);
	else if (range->span.messages > 0)
		verdict->touched_to = Max(verdict->touched_to, range->span.next);
}

static void
hear_claim(Verdict *verdicts, const Claim *claim)
{
	int npartitions = claim->extent->npartitions;
	bool *is_reported = palloc0(npartitions * sizeof(bool));
	ListCell *cell;

	foreach(cell, claim->reported)
	{
		const Range *range = lfirst(cell);

		is_reported[range->span.partition] = true;
		hear_range(&verdicts[range->span.partition], range, claim->hold);
	}

	for (int p = 0; p < npartitions; p++)
	{
		Range range = claim->planned[p];

		if (is_reported[p])
			continue;

		/* An empty range needs no reader.  Of any other, we must assume the worst. */
		range.is_finished = span_is_empty(&range.span);
		range.span.next = range.is_finished ? range.span.start : UNLIMITED;
		range.span.messages = !range.is_finished;
		hear_range(&verdicts[p], &range, claim->hold);
	}
}

static Hold
final_hold(const Verdict *verdict, int64 started_at, int64 now_at)
{
	if (verdict->hold != HOLD_NONE)
		return verdict->hold;
	if (verdict->touched_to > verdict->consumed_to ||
		(verdict->was_wanted && verdict->consumed_to == NO_POSITION))
		return HOLD_UNFINISHED;
	return now_at != started_at ? HOLD_OVERTAKEN : HOLD_NONE;
}

static void
report_hold(const Positions *positions, Hold hold, bool would_repeat)
{
	if (would_repeat)
		ereport(
			ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("cannot move the position of group \"%s\" in topic \"%s\": %s",
					positions->group, positions->topic, hold_reasons[hold]),
			 errdetail(
				 "With offset_storage 'table', the next load would write the same rows again."),
			 errhint(
				 "Cap a load with max_messages or an upper bound on __offset. To copy rows without moving the position, SET kafka_fdw.peek = on.")));
	ereport(NOTICE, (errmsg("the position of group \"%s\" in topic \"%s\" stays: %s",
							positions->group, positions->topic, hold_reasons[hold])));
}

/* Fixes what start_offset came to, so that no later load starts after it. */
static void
pin_starts(Positions *positions, const Extent *extent)
{
	if (positions->is_pinned ||
		parse_start_point(extent->table->start_offset) == OFFSET_EARLIEST)
		return;

	for (int p = 0; p < extent->npartitions; p++)
		if (positions->at[p].offset == NO_POSITION)
			positions->at[p].offset = positions->at[p].pin = extent->starts[p];
	positions->is_changed = true;
}

static void
sign_positions(Positions *positions, const Extent *extent)
{
	for (int p = 0; p < extent->npartitions; p++)
	{
		Position *position = &positions->at[p];

		if (position->offset == NO_POSITION)
			continue;
		if (extent->fingerprints != NULL)
			position->fingerprint = extent->fingerprints[p];
		positions->is_pinned = true;

		/* What was taken over from Kafka is the table's to keep from now on. */
		positions->is_changed |= positions->in_table && !positions->has_rows;
	}
}

/* The claims must all be on the same positions. */
static void
settle_group(List *claims, bool wrote_rows, int nest_level)
{
	const Extent *extent = ((Claim *) linitial(claims))->extent;
	Positions *positions;
	Verdict *verdicts;
	Hold reason = HOLD_NONE;
	ListCell *cell;

	/* A partition may have been added between the surveys of two tables. */
	foreach(cell, claims)
		if (((Claim *) lfirst(cell))->extent->npartitions > extent->npartitions)
			extent = ((Claim *) lfirst(cell))->extent;

	verdicts = palloc(extent->npartitions * sizeof(Verdict));
	for (int p = 0; p < extent->npartitions; p++)
		verdicts[p] = (Verdict){.consumed_to = NO_POSITION, .touched_to = NO_POSITION};
	foreach(cell, claims)
		hear_claim(verdicts, lfirst(cell));

	positions = positions_refresh(extent->positions);
	for (int p = 0; p < extent->npartitions; p++)
		verdicts[p].hold = final_hold(&verdicts[p], extent->positions->at[p].offset,
									  positions->at[p].offset);
	pin_starts(positions, extent);

	for (int p = 0; p < extent->npartitions; p++)
	{
		const Verdict *verdict = &verdicts[p];

		if (verdict->hold == HOLD_NONE && verdict->consumed_to > positions->at[p].offset)
		{
			positions->at[p].offset = verdict->consumed_to;
			positions->is_changed = true;
		}
		else if (verdict->hold != HOLD_NONE && verdict->was_wanted)
		{
			reason = verdict->hold;
			if (positions->in_table && wrote_rows && verdict->gave_rows)
				report_hold(positions, reason, true);
		}
	}
	if (reason != HOLD_NONE)
		report_hold(positions, reason, false);

	sign_positions(positions, extent);
	if (positions->is_pinned)
		positions_defer(positions, nest_level);
}

void
settle_claims(List *claims, bool wrote_rows, int nest_level)
{
	while (claims != NIL)
	{
		const Positions *first = ((Claim *) linitial(claims))->extent->positions;
		List *same = list_make1(linitial(claims));
		ListCell *cell;

		foreach(cell, claims)
			if (positions_are_same(((Claim *) lfirst(cell))->extent->positions, first))
				same = list_append_unique_ptr(same, lfirst(cell));
		settle_group(same, wrote_rows, nest_level);
		claims = list_difference_ptr(claims, same);
	}
}
