/*
 * advance.c
 *		Decides how far a finished statement moves a group's positions.
 *
 * A position moves to offset N only if a reader says that it has read every
 * message from the position up to N, and the statement used all their rows.
 */
#include "postgres.h"

#include "position/advance.h"
#include "position/stay.h"

/* What all of a statement's scans did with one partition. */
typedef struct PartitionOutcome
{
	int64 consumed_to; /* by scans that finished, or NO_POSITION */
	EpochMark mark;	   /* for consumed_to */
	int64 touched_to;  /* by scans that stopped early, or NO_POSITION */
	bool is_included;  /* the bounds of some scan allow it */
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

	partition->is_included = true;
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

static PartitionOutcome *
new_partitions(int count)
{
	PartitionOutcome *partitions = palloc(count * sizeof(PartitionOutcome));

	for (int p = 0; p < count; p++)
		partitions[p] =
			(PartitionOutcome){.consumed_to = NO_POSITION, .touched_to = NO_POSITION};
	return partitions;
}

static void
add_scan(PartitionOutcome *partitions, const ScanOutcome *outcome)
{
	int npartitions = outcome->state->npartitions;
	bool *is_reported = palloc0(npartitions * sizeof(bool));
	ListCell *cell;

	if (outcome->stay_reason == STAY_ONLY_A_BOUND)
		return;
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

/*
 * Whether a scan would pass messages that another has left for the next load.  A
 * partition that the other leaves out counts only if the two are joined, and unless the
 * other reads different partitions altogether.
 */
static bool
has_read_further(const ScanOutcome *scan, const ScanOutcome *other)
{
	int count = Max(scan->state->npartitions, other->state->npartitions);
	PartitionOutcome *ours = new_partitions(count);
	PartitionOutcome *theirs = new_partitions(count);
	bool overlaps = false;
	bool reads_nothing = true;
	bool has_more_partitions = false;

	add_scan(ours, scan);
	add_scan(theirs, other);
	for (int p = 0; p < count; p++)
	{
		overlaps |= ours[p].is_included && theirs[p].is_included;
		reads_nothing &= !theirs[p].is_included;
		has_more_partitions |= ours[p].gave_rows && !theirs[p].is_included;
		if (ours[p].gave_rows && theirs[p].consumed_to != NO_POSITION &&
			ours[p].consumed_to > theirs[p].consumed_to)
			return true;
	}
	return (overlaps || reads_nothing) && has_more_partitions &&
		   list_member_ptr(scan->restricted_by, other);
}

/* The outcomes must all be on the same positions. */
static PartitionOutcome *
add_scans(List *outcomes, int npartitions)
{
	PartitionOutcome *partitions = new_partitions(npartitions);
	ListCell *cell;
	ListCell *other;

	foreach(cell, outcomes)
	{
		ScanOutcome scan = *(ScanOutcome *) lfirst(cell);

		foreach(other, outcomes)
			if (other != cell && scan.stay_reason == STAY_NONE &&
				has_read_further(&scan, lfirst(other)))
				scan.stay_reason = STAY_UNEVEN;
		add_scan(partitions, &scan);
	}
	return partitions;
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

/*
 * An upsert written as DELETE or UPDATE and then INSERT, or the other way round, means
 * both to get the same messages.  The second would get none.
 */
static void
check_not_split_upsert(const Positions *positions, CmdType command)
{
	CmdType earlier = positions->moved_by;

	if (earlier == command || earlier == CMD_UNKNOWN || earlier == CMD_SELECT ||
		command == CMD_SELECT)
		return;
	if (earlier == CMD_UPDATE || earlier == CMD_DELETE || command == CMD_UPDATE ||
		command == CMD_DELETE)
		ereport(
			ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg(
				 "another kind of write in this transaction has already taken the messages of topic \"%s\"",
				 positions->topic),
			 errdetail(
				 "Each statement goes on where the one before ended, so this one would miss them."),
			 errhint(
				 "Load the batch into a temporary table first, and use that in both statements.")));
}

/* The outcomes must all be on the same positions. */
static Advance *
advance_group(List *outcomes, CmdType command, bool wrote_rows, int nest_level)
{
	const TopicState *state = ((ScanOutcome *) linitial(outcomes))->state;
	Advance *advance = palloc0(sizeof(Advance));
	Positions *positions;
	PartitionOutcome *partitions;
	StayReason reason = STAY_NONE;
	bool gives_values = false;
	ListCell *cell;

	foreach(cell, outcomes)
	{
		const ScanOutcome *outcome = lfirst(cell);

		/* A partition may have been added between the look-ups for two tables. */
		if (outcome->state->npartitions > state->npartitions)
			state = outcome->state;
		gives_values |= outcome->gives_values;
	}
	partitions = add_scans(outcomes, state->npartitions);
	advance->before = state->positions;

	Assert(state->may_move);
	positions = positions_refresh(state->positions);
	for (int p = 0; p < state->npartitions; p++)
		partitions[p].stay_reason = final_stay_reason(
			&partitions[p], state->positions->at[p].offset, positions->at[p].offset);
	pin_starts(positions, state);

	for (int p = 0; p < state->npartitions; p++)
	{
		const PartitionOutcome *partition = &partitions[p];

		if (partition->is_included)
			advance->wanted = bms_add_member(advance->wanted, p);
		if (partition->stay_reason == STAY_NONE &&
			partition->consumed_to > positions->at[p].offset)
		{
			Assert(partition->consumed_to != UNLIMITED);
			Assert(partition->touched_to <= partition->consumed_to);
			positions->at[p].offset = partition->consumed_to;
			positions->at[p].mark = partition->mark;
			positions->at[p].is_left_alone = false;
			positions->is_changed = true;
			if (partition->gave_rows)
				advance->moved = bms_add_member(advance->moved, p);
		}
		else if (partition->stay_reason != STAY_NONE && partition->was_wanted)
		{
			reason = partition->stay_reason;

			/* Kafka's store allows repeats, but not a load that can never advance. */
			if ((positions->in_table || reason == STAY_COMMIT) && partition->gave_rows &&
				(wrote_rows || gives_values))
				advance->stay_reason = reason;
		}
	}
	check_not_split_upsert(positions, command);
	if (!bms_is_empty(advance->moved))
		positions->moved_by = command;
	if (wrote_rows && advance->stay_reason != STAY_NONE)
		refuse_stay(positions, advance->stay_reason);
	if (reason != STAY_NONE)
		announce_stay(positions, reason);

	attach_fingerprints(positions, state);
	if (positions->is_pinned)
		positions_defer(positions, nest_level);
	return advance;
}

/*
 * Takes the ScanOutcomes of all of a statement's scans.  The new positions are
 * stored at commit, unless the subtransaction at "nest_level" is rolled back.
 * If the statement wrote rows, an exactly-once position that cannot move is an error.
 * Returns an Advance for each group and topic.
 */
List *
advance_positions(List *outcomes, CmdType command, bool wrote_rows, int nest_level)
{
	List *advances = NIL;

	while (outcomes != NIL)
	{
		const Positions *first = ((ScanOutcome *) linitial(outcomes))->state->positions;
		List *same = list_make1(linitial(outcomes));
		ListCell *cell;

		foreach(cell, outcomes)
			if (positions_are_same(((ScanOutcome *) lfirst(cell))->state->positions,
								   first))
				same = list_append_unique_ptr(same, lfirst(cell));
		advances =
			lappend(advances, advance_group(same, command, wrote_rows, nest_level));
		outcomes = list_difference_ptr(outcomes, same);
	}
	return advances;
}
