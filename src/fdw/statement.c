/*
 * statement.c
 *		Follows each statement that scans Kafka, to learn whether it consumed
 *		its rows.
 *
 * A scan is told nothing of that, so we hook the executor.  Planning a scan has
 * always loaded this library by then, so it needs no preloading.
 */
#include "postgres.h"

#include "access/xact.h"
#include "tcop/pquery.h"

#include "compat/stack.h"
#include "fdw/function_reads.h"
#include "mpp/cluster.h"

static dlist_head statements = DLIST_STATIC_INIT(statements);

/* Grows as a query that writes begins to run, and as it stops. */
static uint64 nwrites = 0;

static ExecutorStart_hook_type next_start;
static ExecutorRun_hook_type next_run;
static ExecutorFinish_hook_type next_finish;
static ExecutorEnd_hook_type next_end;

static Statement *
find_statement(const QueryDesc *query)
{
	dlist_iter iter;

	dlist_foreach(iter, &statements)
		if (dlist_container(Statement, node, iter.cur)->query == query)
			return dlist_container(Statement, node, iter.cur);
	return NULL;
}

static void
forget_statement(Statement *statement)
{
	function_reads_forget(statement);
	dlist_delete(&statement->node);
	MemoryContextDelete(statement->context);
}

static bool
has_kafka_table(const PlannedStmt *plan)
{
	ListCell *cell;

	foreach(cell, plan->rtable)
	{
		RangeTblEntry *entry = lfirst(cell);

		/* ORCA leaves the entry's own relkind unset. */
		if (entry->rtekind == RTE_RELATION && is_kafka_table(entry->relid))
			return true;
	}
	return false;
}

static Statement *
follow_statement(QueryDesc *query, PlannedStmt *plan)
{
	MemoryContext context = AllocSetContextCreate(
		TopTransactionContext, "kafka_fdw statement", ALLOCSET_DEFAULT_SIZES);
	Statement *statement = MemoryContextAllocZero(context, sizeof(Statement));

	statement->context = context;
	statement->query = query;
	statement->plan = plan;
	statement->portal = ActivePortal;
	statement->start_level = statement->fetch_level = GetCurrentTransactionNestLevel();
	statement->earlier_writes = nwrites;
	dlist_push_head(&statements, &statement->node);
	return statement;
}

/*
 * A scan's request travels in the plan, and a cached plan must not keep it.  After an
 * error the executor may outlast the Statement, so the copy is the query's.
 */
static void
follow_with_own_plan(QueryDesc *query)
{
	MemoryContext caller = MemoryContextSwitchTo(AllocSetContextCreate(
		GetMemoryChunkContext(query), "kafka_fdw plan", ALLOCSET_DEFAULT_SIZES));
	PlannedStmt *copy = copy_plan(query->plannedstmt);

	MemoryContextSwitchTo(caller);
	follow_statement(query, copy)->original_plan = query->plannedstmt;
	query->plannedstmt = copy;
}

/* Makes a query answer for what its functions have read.  Returns any Statement of it. */
static Statement *
take_function_reads(QueryDesc *query, uint64 earlier_reads, bool is_starting)
{
	Statement *statement = find_statement(query);

	if (!function_reads_are_new(earlier_reads, is_starting))
		return statement;
	if (statement == NULL)
		statement = follow_statement(query, query->estate->es_plannedstmt);
	function_reads_give(statement, earlier_reads, is_starting);
	return statement;
}

/*
 * For a query that has already run unseen.  If a function fetches from it, what has been
 * written since may have been written by that function, from only some of its rows.
 */
static Statement *
take_unhooked_reads(QueryDesc *query, bool is_cursor)
{
	Statement *statement;

	if (is_cursor)
		function_reads_reopen();
	statement = take_function_reads(query, 0, false);
	if (statement != NULL)
		statement->calls_a_writer |= is_cursor && nwrites > 0;
	return statement;
}

static void
start_statement(QueryDesc *query, int flags)
{
	Statement *statement = find_statement(query);
	uint64 earlier_reads = function_reads_count();

	if (mpp_is_segment())
	{
		next_start(query, flags);
		return;
	}

	/* A cursor that failed is never ended, and its address can come again. */
	if (statement != NULL)
		forget_statement(statement);

	unhooked_take(query, false);
	rules_start_query(query);
	function_reads_start_query(query);
	if (has_kafka_table(query->plannedstmt) && !(flags & EXEC_FLAG_EXPLAIN_ONLY))
		follow_with_own_plan(query);
	next_start(query, flags);

	statement = take_function_reads(query, earlier_reads, true);
	if (statement != NULL)
		statement->is_suspended = true;
}

static Portal
portal_of(const QueryDesc *query)
{
	return ActivePortal != NULL && ActivePortal->queryDesc == query ? ActivePortal : NULL;
}

/* Whether a run that asked for "count" rows has shown that its caller took them all. */
static bool
has_reached_end(QueryDesc *query, ScanDirection direction, uint64 count)
{
	Portal portal = portal_of(query);

	if (ScanDirectionIsBackward(direction))
		return false;

	/* A PL/pgSQL loop fetches ahead, and has used its rows only when it asks again. */
	if (portal != NULL && portal->portalPinned)
		return query->estate->es_processed == 0;

	/* Its SELECT count(*) INTO asks for one row, and never for the end. */
	return ScanDirectionIsForward(direction) &&
		   (count == 0 || query->estate->es_processed < count ||
			plan_state_gives_one_row(query->planstate));
}

/* Notes where a statement's rows go.  "portal" is the one that fetches them, if any. */
static void
note_destination(Statement *statement, Portal portal)
{
	QueryDesc *query = statement->query;

	statement->writes = statement_writes_rows(query);
	statement->feeds_function |=
		destination_is_function(query->dest) &&
		(portal == NULL || query->dest->mydest != DestTuplestore);
	statement->is_function_result =
		statement->feeds_function && query->dest->mydest != DestSPI;
	if (!statement->writes && destination_discards_rows(query->dest))
		statement->stay_reason = STAY_DISCARDED;
}

static void
note_fetch(Statement *statement, ScanDirection direction, uint64 count)
{
	QueryDesc *query = statement->query;
	Portal portal = portal_of(query);

	/* A cursor that outlives a commit is run to its end, though nobody has those rows. */
	if (portal != NULL && portal->holdStore != NULL)
	{
		if (portal->portalPinned)
			statement->stay_reason = STAY_COMMIT;
		return;
	}

	note_destination(statement, portal);
	statement->fetch_level =
		Max(statement->fetch_level, GetCurrentTransactionNestLevel());
	statement->is_consumed = has_reached_end(query, direction, count);
	statement->is_suspended = count != 0;
}

static bool
is_write(QueryDesc *query)
{
	return statement_writes_rows(query) || query->plannedstmt->hasModifyingCTE;
}

static void
fetch_from_statement(RUN_PARAMETERS)
{
	Statement *statement = unhooked_take(query, false) ? take_unhooked_reads(query, true)
													   : find_statement(query);
	uint64 earlier_reads = function_reads_count();
	bool writes = is_write(query);
	uint64 earlier_writes;

	if (statement != NULL)
		statement->is_suspended = false;
	if (writes)
		function_reads_note_write(statement);
	nwrites += writes;
	earlier_writes = nwrites;
	next_run(RUN_ARGUMENTS);

	statement = take_function_reads(query, earlier_reads, false);
	if (statement != NULL && !statement->is_consumed)
	{
		statement->calls_a_writer |= nwrites != earlier_writes;
		note_fetch(statement, direction, count);

		/* A driver's query stays open after its last row, until the next one comes. */
		if (statement->is_consumed && !writes)
			end_scans_progress(statement->scans);
	}

	/* An SQL function that this query has left unfinished must see that it wrote. */
	nwrites += writes;
}

/* A CTE that writes is run to its end here, if the main query has left some of it. */
static void
run_remaining_writes(QueryDesc *query)
{
	uint64 earlier_reads = function_reads_count();

	next_finish(query);
	if (query->plannedstmt->hasModifyingCTE)
		(void) take_function_reads(query, earlier_reads, false);
}

/* A trigger may write a row elsewhere, and keep it out of the count. */
static bool
may_divert_rows(const QueryDesc *query)
{
	const TriggerDesc *triggers =
		IsA(query->planstate, ModifyTableState)
			? ((ModifyTableState *) query->planstate)->resultRelInfo->ri_TrigDesc
			: NULL;

	return triggers != NULL &&
		   (triggers->trig_insert_before_row || triggers->trig_insert_instead_row);
}

/* The lowest serial of any scan whose statement has not ended. */
static uint32
oldest_open_serial(void)
{
	uint32 oldest = UINT32_MAX;
	dlist_iter iter;

	dlist_foreach(iter, &statements)
	{
		List *scans = dlist_container(Statement, node, iter.cur)->scans;

		if (scans != NIL)
			oldest = Min(oldest, ((TrackedScan *) linitial(scans))->request->id.serial);
	}
	return oldest;
}

/* Adds the reports that readers in other processes have left for a scan. */
void
statement_collect_reports(TrackedScan *tracked)
{
	collect_reports(tracked, oldest_open_serial());
}

/* "has_rows" says that it processed some, or may have. */
static void
finish(Statement *statement, bool has_rows)
{
	MemoryContext caller = MemoryContextSwitchTo(statement->context);
	bool wrote_rows = statement->writes ? has_rows
										: statement->feeds_function &&
											  nwrites != statement->earlier_writes;
	ListCell *cell;

	statement->is_finished = true;
	foreach(cell, statement->scans)
	{
		TrackedScan *tracked = lfirst(cell);

		if (tracked->outcome.state->may_move || skips_by_registry(tracked))
			statement_collect_reports(tracked);
		check_id_answers(tracked);
	}
	finish_statement(statement, wrote_rows || statement->calls_a_writer ||
									statement->plan->hasModifyingCTE);
	MemoryContextSwitchTo(caller);
}

static void
end_statement(QueryDesc *query)
{
	bool is_unhooked = unhooked_take(query, true);
	Statement *statement = is_unhooked
							   ? take_unhooked_reads(query, unhooked_is_cursor(query))
							   : find_statement(query);
	bool has_rows;

	/* No hook has seen it run.  A portal's query has no destination by now. */
	if (is_unhooked && !is_closing_portal())
	{
		nwrites += is_write(query);
		if (statement != NULL)
			note_destination(statement, NULL);
	}

	if (statement == NULL)
	{
		rules_end_query(query, query->plannedstmt->canSetTag);
		next_end(query);
		return;
	}

	if (is_unhooked)
		unhooked_describe(statement);
	if (statement_wants_no_rows(query->estate))
		statement->stay_reason = STAY_DISCARDED;
	has_rows = may_divert_rows(query);
	has_rows |= end_executor(next_end, query) > 0;
	if (!statement->is_finished && IsTransactionState())
		finish(statement, has_rows);

	/* Greenplum may have freed the plan that the query now points to. */
	rules_end_query(query, statement->plan->canSetTag);

	/* An SQL function's queries share one memory context, however often it is called. */
	if (statement->original_plan != NULL)
	{
		query->plannedstmt = statement->original_plan;
		MemoryContextDelete(GetMemoryChunkContext(statement->plan));
	}
	forget_statement(statement);
}

/*
 * A cursor may have given its last row and still be open.  Its positions advance
 * before another scan starts, so that the new one goes on from there.  A CTE that
 * writes is never a cursor's, and may go on reading after its query's last row.
 */
static void
finish_consumed_statements(void)
{
	dlist_iter iter;

	dlist_reverse_foreach(iter, &statements)
	{
		Statement *statement = dlist_container(Statement, node, iter.cur);

		if (statement->is_consumed && !statement->is_finished &&
			!statement->plan->hasModifyingCTE)
			finish(statement, true);
	}
}

static Statement *
statement_of(const ForeignScanState *node)
{
	dlist_iter iter;

	dlist_foreach(iter, &statements)
		if (dlist_container(Statement, node, iter.cur)->plan ==
			node->ss.ps.state->es_plannedstmt)
			return dlist_container(Statement, node, iter.cur);
	return NULL;
}

/* Called before a scan's bounds are evaluated. */
void
statement_note_bounds(ForeignScanState *node, const Bounds *bounds)
{
	Statement *statement = statement_of(node);

	if (statement != NULL)
		statement->has_function_bound |= bounds_call_user_function(bounds);
}

/* A bound's function is called for every row, and must say the same each time. */
static bool
may_compute_a_bound(const Statement *statement)
{
	dlist_iter iter;

	dlist_foreach(iter, &statements)
	{
		const Statement *outer = dlist_container(Statement, node, iter.cur);

		if (outer != statement && outer->has_function_bound && !outer->is_suspended)
			return true;
	}
	return false;
}

/* Why a scan must not move its positions, if that is known before it starts. */
static StayReason
hold_reason_of(const Statement *statement, const TableOptions *table)
{
	if (is_planning())
		return STAY_PLANNING;
	if (is_write(statement->query))
		return STAY_NONE;
	if (table->consume == CONSUME_WRITES)
		return STAY_PEEK;
	return may_compute_a_bound(statement) ? STAY_ONLY_A_BOUND : STAY_NONE;
}

/*
 * Called as the executor starts a scan whose plan has no request yet.  Sets
 * "progress".
 */
TrackedScan *
statement_track_scan(ForeignScanState *node, const TableOptions *table, Bounds *bounds,
					 Progress *progress)
{
	Statement *statement = statement_of(node);
	PositionUse use = peek_only ? POSITIONS_PEEK : POSITIONS_STAY;
	StayReason hold_reason = STAY_NONE;
	TrackedScan *tracked;
	MemoryContext caller;

	if (statement == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("a Kafka table cannot be read from a function on a segment"),
				 errhint("Read it in the main query instead.")));

	if (table->offset_storage != STORAGE_NONE && !peek_only &&
		!statement_wants_no_rows(node->ss.ps.state) && !is_estimating())
	{
		hold_reason = hold_reason_of(statement, table);
		if (hold_reason == STAY_NONE || hold_reason == STAY_PEEK)
			use = hold_reason == STAY_NONE ? POSITIONS_MOVE : POSITIONS_PEEK;
	}

	finish_consumed_statements();
	*progress = progress_begin(table->topic);
	caller = MemoryContextSwitchTo(statement->context);
	tracked = track_scan(statement->query, node, bounds, progress, statement->scans, use);
	tracked->hold_reason = hold_reason;
	statement->scans = lappend(statement->scans, tracked);
	MemoryContextSwitchTo(caller);

	if (use == POSITIONS_MOVE || hold_reason != STAY_NONE)
		rules_check_read(statement, tracked->outcome.state->positions);
	return tracked;
}

void
statements_end_subtransaction(int nest_level, bool is_commit)
{
	dlist_mutable_iter iter;

	function_reads_end_subtransaction(nest_level, is_commit);
	dlist_foreach_modify(iter, &statements)
	{
		Statement *statement = dlist_container(Statement, node, iter.cur);

		/* An older cursor that has failed is never ended, and CLOSE frees its plan. */
		if (statement->portal != NULL && statement->portal->status == PORTAL_FAILED &&
			statement->start_level < nest_level)
		{
			function_reads_take_back(statement);
			forget_statement(statement);
			continue;
		}

		if (!is_commit && statement->start_level >= nest_level)
		{
			/* An SQL function under an older cursor is ended later, without its lock. */
			statement->is_finished = true;
			statement->portal = NULL;
			if (!statement->is_suspended)
			{
				forget_statement(statement);
				continue;
			}
		}

		/* A cursor keeps its place, but what was done with its rows is undone. */
		if (!is_commit && statement->fetch_level >= nest_level)
			statement->stay_reason = STAY_SAVEPOINT;
		statement->start_level = Min(statement->start_level, nest_level - 1);
		statement->fetch_level = Min(statement->fetch_level, nest_level - 1);
	}
}

/* Forgets all statements.  Their memory is freed with the transaction's. */
void
statements_end_transaction(void)
{
	dlist_init(&statements);
	function_reads_end_transaction();
	rules_end_transaction();
	unhooked_end_transaction();
}

void
install_executor_hooks(void)
{
	next_start = ExecutorStart_hook ? ExecutorStart_hook : standard_ExecutorStart;
	next_run = ExecutorRun_hook ? ExecutorRun_hook : standard_ExecutorRun;
	next_finish = ExecutorFinish_hook ? ExecutorFinish_hook : standard_ExecutorFinish;
	next_end = ExecutorEnd_hook ? ExecutorEnd_hook : standard_ExecutorEnd;
	ExecutorStart_hook = start_statement;
	ExecutorRun_hook = fetch_from_statement;
	ExecutorFinish_hook = run_remaining_writes;
	ExecutorEnd_hook = end_statement;
	unhooked_init();
}
