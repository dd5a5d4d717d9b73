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
#include "catalog/pg_class.h"
#include "tcop/pquery.h"
#include "utils/lsyscache.h"

#include "fdw/fdw.h"
#include "mpp/cluster.h"

typedef struct Statement
{
	dlist_node node;
	MemoryContext context;
	QueryDesc *query; /* these two may dangle after an error */
	const PlannedStmt *plan;
	List *leads;
	int start_level; /* of the subtransaction that it dies with */
	int fetch_level; /* of the deepest that has taken rows from it */
	bool writes;
	bool is_suspended; /* between fetches */
	bool is_consumed;
	bool is_settled;
	Hold hold;
} Statement;

static dlist_head statements = DLIST_STATIC_INIT(statements);

static ExecutorStart_hook_type next_start;
static ExecutorRun_hook_type next_run;
static ExecutorEnd_hook_type next_end;

static void settle_finished_statements(void);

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
has_foreign_table(const PlannedStmt *plan)
{
	ListCell *cell;

	foreach(cell, plan->rtable)
	{
		RangeTblEntry *entry = lfirst(cell);

		/* ORCA leaves the entry's own relkind unset. */
		if (entry->rtekind == RTE_RELATION &&
			get_rel_relkind(entry->relid) == RELKIND_FOREIGN_TABLE)
			return true;
	}
	return false;
}

static Statement *
follow_statement(QueryDesc *query)
{
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(query));
	MemoryContext context;
	Statement *statement;

	/* Orders travel in the plan, and a cached plan must not keep one run's. */
	query->plannedstmt = copyObject(query->plannedstmt);
	MemoryContextSwitchTo(caller);

	context = AllocSetContextCreate(TopTransactionContext, "kafka_fdw statement",
									ALLOCSET_DEFAULT_SIZES);
	statement = MemoryContextAllocZero(context, sizeof(Statement));
	statement->context = context;
	statement->query = query;
	statement->plan = query->plannedstmt;
	statement->start_level = statement->fetch_level = GetCurrentTransactionNestLevel();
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
		!has_foreign_table(query->plannedstmt))
	{
		next_start(query, flags);
		return;
	}

	statement = follow_statement(query);
	next_start(query, flags);
	if (statement->leads != NIL)
		locate_scans(query->planstate, statement->leads);
	else
		forget_statement(statement);
}

/* Called as the executor starts a scan for which there are no orders yet. */
Lead *
statement_lead_scan(ForeignScanState *node, Bounds *bounds)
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

	settle_finished_statements();
	caller = MemoryContextSwitchTo(statement->context);
	statement->leads = lappend(
		statement->leads, lead_scan(statement->query, node, bounds, statement->leads));
	MemoryContextSwitchTo(caller);
	return llast(statement->leads);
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
run_statement(RUN_PARAMETERS)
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
		statement->hold = HOLD_DISCARDED;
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

static Hold
hold_on(const Statement *statement, const Lead *lead)
{
	if (!lead->was_found)
		return HOLD_UNFINISHED;
	if (lead->is_limited)
		return HOLD_LIMIT;
	if (lead->feeds_a_write)
		return HOLD_NONE;
	if (statement->hold != HOLD_NONE)
		return statement->hold;
	return statement->is_consumed ? HOLD_NONE : HOLD_FETCH;
}

static void
settle_statement(Statement *statement, bool wrote_rows)
{
	MemoryContext caller = MemoryContextSwitchTo(statement->context);
	List *claims = NIL;
	ListCell *cell;

	statement->is_settled = true;
	foreach(cell, statement->leads)
	{
		Lead *lead = lfirst(cell);

		if (!lead->claim.extent->may_move)
			continue;
		lead_collect_reports(lead);
		lead->claim.hold = hold_on(statement, lead);
		wrote_rows |= lead->feeds_a_write;
		claims = lappend(claims, &lead->claim);
	}
	settle_claims(claims, wrote_rows, statement->fetch_level);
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
	if (!statement->is_settled && IsTransactionState())
		settle_statement(statement, wrote_rows);
	forget_statement(statement);
}

/* A cursor may have given its last row and still be open; what follows goes on from
 * there. */
static void
settle_finished_statements(void)
{
	dlist_iter iter;

	dlist_reverse_foreach(iter, &statements)
	{
		Statement *statement = dlist_container(Statement, node, iter.cur);

		if (statement->is_consumed && !statement->is_settled)
			settle_statement(statement, statement->writes);
	}
}

/* Reports on any earlier scan are of no more use. */
uint32
oldest_open_serial(void)
{
	uint32 oldest = UINT32_MAX;
	dlist_iter iter;

	dlist_foreach(iter, &statements)
	{
		List *leads = dlist_container(Statement, node, iter.cur)->leads;

		if (leads != NIL)
			oldest = Min(oldest, ((Lead *) linitial(leads))->orders->id.serial);
	}
	return oldest;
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
			statement->is_settled = true;
			if (!statement->is_suspended)
			{
				forget_statement(statement);
				continue;
			}
		}

		/* A cursor keeps its place, but what was done with its rows is undone. */
		if (!is_commit && statement->fetch_level >= nest_level)
			statement->hold = HOLD_SAVEPOINT;
		statement->start_level = Min(statement->start_level, nest_level - 1);
		statement->fetch_level = Min(statement->fetch_level, nest_level - 1);
	}
}

/* Their memory goes with the transaction's. */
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
	ExecutorRun_hook = run_statement;
	ExecutorEnd_hook = end_statement;
}
