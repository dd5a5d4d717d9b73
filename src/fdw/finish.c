/*
 * finish.c
 *		Moves the positions of a statement that will give no more rows, if it may.
 */
#include "postgres.h"

#include "fdw/function_reads.h"
#include "position/stay.h"

/* Why rows that the plan has dealt with in this way may not all have been used. */
static StayReason
stay_reason_of(const Statement *statement, const ScanUse *use)
{
	if (use->stay_reason != STAY_NONE || use->feeds_a_write)
		return use->stay_reason;
	if (statement->stay_reason != STAY_NONE)
		return statement->stay_reason;
	return statement->is_consumed ? STAY_NONE : STAY_FETCH;
}

static bool
has_positions(const Statement *statement)
{
	ListCell *cell;

	foreach(cell, statement->scans)
		if (((TrackedScan *) lfirst(cell))->outcome.state->may_move ||
			((TrackedScan *) lfirst(cell))->hold_reason != STAY_NONE)
			return true;
	return false;
}

static ScanOutcome *
outcome_of(const Statement *statement, TrackedScan *tracked, const PlanUse *use)
{
	ScanOutcome *outcome = &tracked->outcome;
	const ScanUse *scan = &use->scans[tracked->place];
	ListCell *cell;

	outcome->stay_reason = stay_reason_of(statement, scan);
	outcome->gives_values = scan->gives_values;
	foreach(cell, statement->scans)
	{
		TrackedScan *other = lfirst(cell);

		if (other != tracked && bms_is_member(other->place, scan->restricted_by))
			outcome->restricted_by = lappend(outcome->restricted_by, &other->outcome);
	}
	return outcome;
}

/* For a scan that was known from its start to move nothing. */
static void
finish_held_scan(const Statement *statement, const TrackedScan *tracked, bool wrote_rows)
{
	Advance advance = {tracked->outcome.state->positions, tracked->hold_reason};

	if (wrote_rows)
		refuse_stay(advance.before, advance.stay_reason);
	if (statement->feeds_function)
		function_reads_add(statement, &advance, NULL);
}

/* "wrote_rows" covers what its functions, and one that loops over it, have written. */
void
finish_statement(Statement *statement, bool wrote_rows)
{
	const ScanUse *functions;
	Bitmapset *function_marks = NULL;
	List *outcomes = NIL;
	List *advances;
	PlanUse *use;
	ListCell *cell;

	if (!function_reads_belong_to(statement, &function_marks) &&
		!has_positions(statement))
		return;
	use = trace_plan(statement->plan, function_marks);

	/* Reads by a trigger, say, give the plan no rows that it could drop. */
	functions = &use->scans[FUNCTION_SCANS];
	function_reads_judge(statement, use,
						 functions->is_reached ? stay_reason_of(statement, functions)
											   : STAY_NONE,
						 wrote_rows);

	foreach(cell, statement->scans)
	{
		TrackedScan *tracked = lfirst(cell);

		if (tracked->outcome.state->may_move)
			outcomes = lappend(outcomes, outcome_of(statement, tracked, use));
		else if (tracked->hold_reason != STAY_NONE)
			finish_held_scan(statement, tracked, wrote_rows);
	}

	advances = advance_positions(outcomes, statement->plan->commandType, wrote_rows,
								 statement->fetch_level);
	foreach(cell, advances)
		if (statement->feeds_function && !wrote_rows)
			function_reads_add(statement, lfirst(cell), use->marks);
}
