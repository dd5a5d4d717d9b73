/*
 * function_reads.c
 *		Rows that a query has given to a function, until it is known what became of them.
 *
 * A function, procedure or DO block may store such rows or return them.  If anything
 * is written after a read that left its position, the next load could write it again,
 * so that is refused.  If the query that called the function drops rows of a read that
 * moved its position, they would be lost, so the move is taken back.
 */
#include "postgres.h"

#include "access/xact.h"
#include "tcop/tcopprot.h"
#include "utils/fmgroids.h"

#include "compat/stack.h"
#include "fdw/function_reads.h"
#include "position/stay.h"

typedef struct FunctionRead
{
	dlist_node node;
	MemoryContext context;
	Advance advance;
	Bitmapset *marks;
	uint64 number;
	uint64 command; /* the client's statement that made it */
	int nest_level;
	int trigger_depth;
	bool is_returned; /* its rows are the function's result, and not in its variables */
	bool is_in_plan;  /* the planner made it, so its rows are constants in a plan */
	bool is_stored;	  /* by its function; kept in case an unhooked cursor called that */
	const Statement *owner; /* that called the function, once that has returned */
} FunctionRead;

#define read_at(iter) dlist_container(FunctionRead, node, (iter).cur)
#define has_moved(read) ((read)->advance.stay_reason == STAY_NONE)

static dlist_head reads = DLIST_STATIC_INIT(reads); /* the newest first */
static uint64 nreads = 0;
static uint64 command = 0;

static void
forget_read(FunctionRead *read)
{
	dlist_delete(&read->node);
	MemoryContextDelete(read->context);
}

static int
trigger_depth(void)
{
	return DatumGetInt32(OidFunctionCall0(F_PG_TRIGGER_DEPTH));
}

/* A retry stands for the read that was rolled back, and one peek for any number. */
static void
forget_replaced_reads(const Advance *advance)
{
	dlist_mutable_iter iter;

	dlist_foreach_modify(iter, &reads)
	{
		FunctionRead *read = read_at(iter);
		StayReason reason = read->advance.stay_reason;

		if (read->owner == NULL &&
			positions_are_same(read->advance.before, advance->before) &&
			(reason == STAY_SAVEPOINT ||
			 (reason == STAY_PEEK && advance->stay_reason == STAY_PEEK)))
			forget_read(read);
	}
}

/* A procedure keeps its variables over a COMMIT, so this is not the transaction's. */
void
function_reads_add(const Statement *reader, const Advance *advance,
				   const Bitmapset *marks)
{
	MemoryContext context = AllocSetContextCreate(
		TopMemoryContext, "kafka_fdw function read", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	FunctionRead *read = palloc(sizeof(FunctionRead));

	*read =
		(FunctionRead){.context = context,
					   .advance = {positions_keep(advance->before), advance->stay_reason,
								   bms_copy(advance->wanted), bms_copy(advance->moved)},
					   .marks = bms_copy(marks),
					   .number = ++nreads,
					   .command = command,
					   .nest_level = GetCurrentTransactionNestLevel(),
					   .trigger_depth = trigger_depth(),
					   .is_returned = reader->is_function_result,
					   .is_in_plan = advance->stay_reason == STAY_PLANNING};
	forget_replaced_reads(advance);
	dlist_push_head(&reads, &read->node);
	MemoryContextSwitchTo(caller);
}

/* What a function has read is gone once the client sends another statement. */
void
function_reads_start_query(const QueryDesc *query)
{
	static TimestampTz command_start;
	dlist_mutable_iter iter;

	if (command_start == GetCurrentStatementStartTimestamp() &&
		query->sourceText != debug_query_string)
		return;
	command_start = GetCurrentStatementStartTimestamp();
	command++;

	/* A move may still be claimed by a cursor that started before our hooks did. */
	dlist_foreach_modify(iter, &reads)
		if (read_at(iter)->owner == NULL && !read_at(iter)->is_in_plan &&
			!has_moved(read_at(iter)))
			forget_read(read_at(iter));
}

static bool
may_move_same_positions(const Statement *statement, const FunctionRead *read)
{
	ListCell *cell;

	foreach(cell, statement != NULL ? statement->scans : NIL)
	{
		const TopicState *state = ((TrackedScan *) lfirst(cell))->outcome.state;

		if (state->may_move && positions_are_same(state->positions, read->advance.before))
			return true;
	}
	return false;
}

/*
 * Called before a query writes, with its Statement if it has one.  We take it to store
 * what its function has read, unless it is a load that will read those messages itself.
 */
void
function_reads_note_write(const Statement *writer)
{
	dlist_mutable_iter iter;

	dlist_foreach_modify(iter, &reads)
	{
		FunctionRead *read = read_at(iter);

		if (read->owner != NULL || read->command != command)
			continue;
		if (!has_moved(read) && (read->advance.stay_reason == STAY_PEEK ||
								 !may_move_same_positions(writer, read)))
			refuse_stay(read->advance.before, read->advance.stay_reason);

		/* This writer cannot have those rows, so the query that gets them must answer. */
		if (has_moved(read) &&
			(read->is_returned || trigger_depth() > read->trigger_depth))
			continue;
		if (has_moved(read) && unhooked_may_exist())
			read->is_stored = true;
		else
			forget_read(read);
	}
}

/* Lets a query claim those that we took for stored. */
void
function_reads_reopen(void)
{
	dlist_iter iter;

	dlist_foreach(iter, &reads)
		read_at(iter)->is_stored = false;
}

uint64
function_reads_count(void)
{
	return nreads;
}

static bool
is_new(const FunctionRead *read, uint64 count, bool is_starting)
{
	if (read->owner != NULL || read->is_stored)
		return false;
	return read->number > count || (is_starting && read->is_in_plan && !is_planning());
}

/* Whether there are any after the first "count", or any for a plan that is starting. */
bool
function_reads_are_new(uint64 count, bool is_starting)
{
	dlist_iter iter;

	dlist_foreach(iter, &reads)
		if (is_new(read_at(iter), count, is_starting))
			return true;
	return false;
}

void
function_reads_give(const Statement *owner, uint64 count, bool is_starting)
{
	dlist_iter iter;

	dlist_foreach(iter, &reads)
		if (is_new(read_at(iter), count, is_starting))
			read_at(iter)->owner = owner;
}

/* Whether the statement answers for any reads.  Adds their columns' marks to the set. */
bool
function_reads_belong_to(const Statement *owner, Bitmapset **marks)
{
	bool any = false;
	dlist_iter iter;

	dlist_foreach(iter, &reads)
	{
		if (read_at(iter)->owner != owner)
			continue;
		*marks = bms_add_members(*marks, read_at(iter)->marks);
		any = true;
	}
	return any;
}

static void
refuse_second_read(const Positions *positions)
{
	ereport(ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("a function makes this statement read topic \"%s\" more than once",
					positions->topic),
			 errdetail("The reads would not see the same messages."),
			 errhint("Load the batch into a temporary table first, and use that.")));
}

/* Refuses a statement if one of its reads wanted messages that an earlier one took. */
static void
check_reads_apart(const Statement *owner)
{
	dlist_iter earlier;
	dlist_iter later;

	dlist_reverse_foreach(earlier, &reads)
	{
		const Advance *first = &read_at(earlier)->advance;

		if (read_at(earlier)->owner != owner || bms_is_empty(first->moved))
			continue;
		dlist_foreach(later, &reads)
			if (read_at(later)->owner == owner &&
				read_at(later)->number > read_at(earlier)->number &&
				positions_are_same(first->before, read_at(later)->advance.before) &&
				bms_overlap(first->moved, read_at(later)->advance.wanted))
				refuse_second_read(first->before);
	}
}

/* Returns whether its rows must not be written. */
static bool
take_move_back(FunctionRead *read, StayReason reason, bool wrote_rows)
{
	const Positions *before = read->advance.before;
	bool must_not_repeat = before->in_table && reason != STAY_ONLY_A_BOUND;

	if (bms_is_empty(read->advance.moved))
		return false;
	positions_rewind(before, read->nest_level);
	read->advance.stay_reason = reason;
	if (reason != STAY_ONLY_A_BOUND && !(must_not_repeat && wrote_rows))
		announce_stay(before, reason);
	return must_not_repeat;
}

/* Returns whether it still matters what the statement's own caller does with the rows. */
static bool
judge_read(FunctionRead *read, StayReason reason, bool wrote_rows)
{
	bool is_scanned_too = may_move_same_positions(read->owner, read);

	if (is_scanned_too && reason != STAY_ONLY_A_BOUND && !read->is_in_plan)
		refuse_second_read(read->advance.before);
	rules_check_read(read->owner, read->advance.before);

	if (has_moved(read))
	{
		if (reason == STAY_NONE)
			return !wrote_rows;
		if (!take_move_back(read, reason, wrote_rows))
			return false;
	}
	else if (reason == STAY_ONLY_A_BOUND || (read->is_in_plan && is_scanned_too))
		return false;

	if (wrote_rows)
		refuse_stay(read->advance.before, read->advance.stay_reason);
	return true;
}

/*
 * Deals with the reads of a statement that has ended.  "reason" is why rows that its
 * functions return may be dropped, if they may.
 */
void
function_reads_judge(const Statement *owner, const PlanUse *use, StayReason reason,
					 bool wrote_rows)
{
	dlist_mutable_iter iter;

	/* One call may well read batch after batch. */
	if (use->may_call_twice)
		check_reads_apart(owner);

	dlist_foreach_modify(iter, &reads)
	{
		FunctionRead *read = read_at(iter);
		MemoryContext caller;

		if (read->owner != owner)
			continue;
		if (!judge_read(read, reason, wrote_rows) || !owner->feeds_function)
		{
			forget_read(read);
			continue;
		}
		read->owner = NULL;
		read->command = command;
		read->is_returned = owner->is_function_result;
		read->is_in_plan &= is_planning();
		caller = MemoryContextSwitchTo(read->context);
		read->marks = bms_copy(use->marks);
		MemoryContextSwitchTo(caller);
	}
}

/* For a cursor that has failed, and so will never end. */
void
function_reads_take_back(const Statement *owner)
{
	dlist_iter iter;

	dlist_foreach(iter, &reads)
		if (read_at(iter)->owner == owner && has_moved(read_at(iter)))
			take_move_back(read_at(iter), STAY_FETCH, false);
}

void
function_reads_forget(const Statement *owner)
{
	dlist_mutable_iter iter;

	dlist_foreach_modify(iter, &reads)
		if (read_at(iter)->owner == owner)
			forget_read(read_at(iter));
}

void
function_reads_end_subtransaction(int nest_level, bool is_commit)
{
	dlist_mutable_iter iter;

	dlist_foreach_modify(iter, &reads)
	{
		FunctionRead *read = read_at(iter);

		if (read->nest_level < nest_level)
			continue;
		read->nest_level = nest_level - 1;
		if (is_commit || !(has_moved(read) || read->is_in_plan))
			continue;

		/* The move is undone, but a function's variables keep the rows. */
		if (read->owner == NULL && !read->is_stored && !read->is_returned &&
			read->advance.before->in_table && !bms_is_empty(read->advance.moved))
			read->advance.stay_reason = STAY_SAVEPOINT;
		else
			forget_read(read);
	}
}

void
function_reads_end_transaction(void)
{
	dlist_mutable_iter iter;

	dlist_foreach_modify(iter, &reads)
		if (read_at(iter)->owner != NULL || read_at(iter)->is_in_plan ||
			has_moved(read_at(iter)))
			forget_read(read_at(iter));
}
