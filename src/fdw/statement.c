/*
 * statement.c
 *		Follows each statement that scans Kafka, to learn whether it consumed
 *		its rows.
 *
 * A scan is told nothing of that, so we hook the executor.  Planning has always
 * loaded this library by then, so it needs no preloading.
 */
#include "postgres.h"

#include "access/xact.h"
#include "tcop/pquery.h"

#include "fdw/fdw.h"
#include "mpp/cluster.h"

typedef struct Statement
{
	dlist_node node;
	MemoryContext context;
	QueryDesc *query; /* these three may dangle after an error */
	PlannedStmt *plan;
	PlannedStmt *original_plan;
	List *scans;
	int start_level; /* of the subtransaction that it dies with */
	int fetch_level; /* of the deepest that has taken rows from it */
	bool writes;
	bool is_suspended; /* between fetches */
	bool is_consumed;  /* its caller has taken the last row */
	bool has_advanced; /* its positions are dealt with */
	StayReason stay_reason;
} Statement;

static dlist_head statements = DLIST_STATIC_INIT(statements);

static ExecutorStart_hook_type next_start;
static ExecutorRun_hook_type next_run;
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

/* Gives the query a copy of its plan, until end_statement. */
static Statement *
follow_statement(QueryDesc *query)
{
	MemoryContext context = AllocSetContextCreate(
		TopTransactionContext, "kafka_fdw statement", ALLOCSET_DEFAULT_SIZES);
	Statement *statement = MemoryContextAllocZero(context, sizeof(Statement));
	MemoryContext caller;

	statement->context = context;
	statement->query = query;
	statement->start_level = statement->fetch_level = GetCurrentTransactionNestLevel();

	/*
	 * A scan's request travels in the plan, and a cached plan must not keep it.
	 * After an error the executor may outlast the Statement, so the copy is the query's.
	 */
	statement->original_plan = query->plannedstmt;
	caller = MemoryContextSwitchTo(AllocSetContextCreate(
		GetMemoryChunkContext(query), "kafka_fdw plan", ALLOCSET_DEFAULT_SIZES));
	statement->plan = query->plannedstmt = copyObject(query->plannedstmt);
	MemoryContextSwitchTo(caller);

	dlist_push_head(&statements, &statement->node);
	return statement;
}

static void
start_statement(QueryDesc *query, int flags)
{
	Statement *statement = find_statement(query);

	/* A cursor that failed is never ended, and its address can come again. */
	if (statement != NULL)
		forget_statement(statement);

	if (mpp_is_segment() || (flags & EXEC_FLAG_EXPLAIN_ONLY) ||
		!has_kafka_table(query->plannedstmt))
	{
		next_start(query, flags);
		return;
	}

	statement = follow_statement(query);
	next_start(query, flags);
	if (statement->scans != NIL)
		locate_scans(query->planstate, statement->scans);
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

	/* A cursor WITH HOLD is run to its end at commit, though nobody has those rows. */
	if (ScanDirectionIsBackward(direction) ||
		(portal != NULL && portal->holdStore != NULL))
		return false;

	/* A PL/pgSQL loop fetches ahead, and has used its rows only when it asks again. */
	if (portal != NULL && portal->portalPinned)
		return query->estate->es_processed == 0;

	/* Its SELECT count(*) INTO asks for one row, and never for the end. */
	return ScanDirectionIsForward(direction) &&
		   (count == 0 || query->estate->es_processed < count ||
			plan_state_gives_one_row(query->planstate));
}

static void
fetch_from_statement(RUN_PARAMETERS)
{
	Statement *statement = find_statement(query);

	if (statement != NULL)
		statement->is_suspended = false;
	next_run(RUN_ARGUMENTS);
	if (statement == NULL || statement->is_consumed)
		return;

	statement->writes = statement_writes_rows(query);
	statement->fetch_level =
		Max(statement->fetch_level, GetCurrentTransactionNestLevel());
	if (!statement->writes && destination_discards_rows(query->dest))
		statement->stay_reason = STAY_DISCARDED;
	statement->is_consumed = has_reached_end(query, direction, count);
	statement->is_suspended = count != 0;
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

static StayReason
stay_reason_of(const Statement *statement, const TrackedScan *tracked)
{
	if (!tracked->was_found)
		return STAY_UNFINISHED;
	if (tracked->is_limited)
		return STAY_LIMIT;
	if (tracked->feeds_a_write)
		return STAY_NONE;
	if (statement->stay_reason != STAY_NONE)
		return statement->stay_reason;
	return statement->is_consumed ? STAY_NONE : STAY_FETCH;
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

/* Advances the positions of a statement that will give no more rows. */
static void
advance_statement(Statement *statement, bool wrote_rows)
{
	MemoryContext caller = MemoryContextSwitchTo(statement->context);
	List *outcomes = NIL;
	ListCell *cell;

	statement->has_advanced = true;
	foreach(cell, statement->scans)
	{
		TrackedScan *tracked = lfirst(cell);

		if (!tracked->outcome.state->may_move)
			continue;
		statement_collect_reports(tracked);
		tracked->outcome.stay_reason = stay_reason_of(statement, tracked);
		wrote_rows |= tracked->feeds_a_write;
		outcomes = lappend(outcomes, &tracked->outcome);
	}
	advance_positions(outcomes, wrote_rows, statement->fetch_level);
	MemoryContextSwitchTo(caller);
}

static void
end_statement(QueryDesc *query)
{
	Statement *statement = find_statement(query);
	bool wrote_rows;

	if (statement == NULL)
	{
		next_end(query);
		return;
	}

	wrote_rows = may_divert_rows(query);
	wrote_rows |= end_executor(next_end, query) > 0 && statement->writes;
	if (!statement->has_advanced && IsTransactionState())
		advance_statement(statement, wrote_rows);

	/*
	 * An SQL function's queries all share one memory context, however often it is
	 * called.
	 */
	query->plannedstmt = statement->original_plan;
	MemoryContextDelete(GetMemoryChunkContext(statement->plan));
	forget_statement(statement);
}

/*
 * A cursor may have given its last row and still be open.  Its positions advance
 * before another scan starts, so that the new one goes on from there.
 */
static void
advance_finished_statements(void)
{
	dlist_iter iter;

	dlist_reverse_foreach(iter, &statements)
	{
		Statement *statement = dlist_container(Statement, node, iter.cur);

		if (statement->is_consumed && !statement->has_advanced)
			advance_statement(statement, statement->writes);
	}
}

/* Called as the executor starts a scan whose plan has no request yet. */
TrackedScan *
statement_track_scan(ForeignScanState *node, Bounds *bounds)
{
	Statement *statement = NULL;
	MemoryContext caller;
	dlist_iter iter;

	dlist_foreach(iter, &statements)
		if (statement == NULL && dlist_container(Statement, node, iter.cur)->plan ==
									 node->ss.ps.state->es_plannedstmt)
			statement = dlist_container(Statement, node, iter.cur);
	if (statement == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("a Kafka table cannot be read from a function on a segment"),
				 errhint("Read it in the main query instead.")));

	advance_finished_statements();
	caller = MemoryContextSwitchTo(statement->context);
	statement->scans = lappend(
		statement->scans, track_scan(statement->query, node, bounds, statement->scans));
	MemoryContextSwitchTo(caller);
	return llast(statement->scans);
}

void
statements_end_subtransaction(int nest_level, bool is_commit)
{
	dlist_mutable_iter iter;

	dlist_foreach_modify(iter, &statements)
	{
		Statement *statement = dlist_container(Statement, node, iter.cur);

		if (!is_commit && statement->start_level >= nest_level)
		{
			/* An SQL function under an older cursor is ended later, without its lock. */
			statement->has_advanced = true;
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
}

void
install_executor_hooks(void)
{
	next_start = ExecutorStart_hook ? ExecutorStart_hook : standard_ExecutorStart;
	next_run = ExecutorRun_hook ? ExecutorRun_hook : standard_ExecutorRun;
	next_end = ExecutorEnd_hook ? ExecutorEnd_hook : standard_ExecutorEnd;
	ExecutorStart_hook = start_statement;
	ExecutorRun_hook = fetch_from_statement;
	ExecutorEnd_hook = end_statement;
}
