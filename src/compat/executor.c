/*
 * executor.c
 *		One spelling for the planner, executor and storage calls that we use.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_relation.h"
#include "parser/parsetree.h"

#include "compat/executor.h"

/* Greenplum 6's ORCA leaves foreign tables to the other planner. */
#if defined(GP_VERSION_NUM) && PG_VERSION_NUM >= 120000
#define ORCA_PLANS_SCANS
#endif

Path *
make_scan_path(PlannerInfo *root, RelOptInfo *rel, double rows, Cost startup, Cost total)
{
	Relids outer = rel->lateral_relids;

#if PG_VERSION_NUM >= 180000
	return (Path *) create_foreignscan_path(root, rel, NULL, rows, 0, startup, total, NIL,
											outer, NULL, NIL, NIL);
#elif PG_VERSION_NUM >= 170000
	return (Path *) create_foreignscan_path(root, rel, NULL, rows, startup, total, NIL,
											outer, NULL, NIL, NIL);
#elif PG_VERSION_NUM >= 90600
	return (Path *) create_foreignscan_path(root, rel, NULL, rows, startup, total, NIL,
											outer, NULL, NIL);
#elif PG_VERSION_NUM >= 90500
	return (Path *) create_foreignscan_path(root, rel, rows, startup, total, NIL, outer,
											NULL, NIL);
#else
	return (Path *) create_foreignscan_path(root, rel, rows, startup, total, NIL, outer,
											NIL);
#endif
}

ForeignScan *
make_scan_plan(List *targets, List *quals, Index relid, List *private)
{
#ifdef ORCA_PLANS_SCANS
	/* ORCA gives one AND, but bounds are drawn from each condition by itself. */
	if (list_length(quals) == 1)
		quals = make_ands_implicit(linitial(quals));
#endif

#if PG_VERSION_NUM >= 90500
	return make_foreignscan(targets, quals, relid, NIL, private, NIL, NIL, NULL);
#else
	return make_foreignscan(targets, quals, relid, NIL, private);
#endif
}

/*
 * Greenplum 6's scans cannot run a set-returning function.  It adds a Result node for
 * that above all but foreign scans, so we get one by a condition that is always true.
 */
void
allow_set_returning_targets(PlannerInfo *root, RelOptInfo *rel)
{
#if defined(GP_VERSION_NUM) && PG_VERSION_NUM < 120000
	if (!expression_returns_set((Node *) root->parse->targetList))
		return;
	root->hasPseudoConstantQuals = true;
	rel->baserestrictinfo =
		lappend(rel->baserestrictinfo,
				make_restrictinfo((Expr *) makeBoolConst(true, false), true, false, true,
								  rel->relids, NULL, NULL));
#endif
}

PlannedStmt *
copy_plan(const PlannedStmt *plan)
{
	PlannedStmt *copy = copyObject((PlannedStmt *) plan);

#ifdef GP_VERSION_NUM
	/* Greenplum's copy leaves out the WITH NO DATA of a REFRESH. */
	if (plan->refreshClause != NULL)
		copy->refreshClause->skipData = plan->refreshClause->skipData;
#endif
	return copy;
}

/* Whose user mapping applies: through a view, the view's owner's. */
Oid
scan_user(ForeignScanState *node)
{
	ForeignScan *plan = (ForeignScan *) node->ss.ps.plan;
#if PG_VERSION_NUM >= 160000 && defined(ORCA_PLANS_SCANS)
	/* ORCA does not copy the user into the plan's node. */
	EState *estate = node->ss.ps.state;
	RangeTblEntry *entry = exec_rt_fetch(plan->scan.scanrelid, estate);
	Oid user = entry->perminfoindex != 0
				   ? getRTEPermissionInfo(estate->es_rteperminfos, entry)->checkAsUser
				   : plan->checkAsUser;
#elif PG_VERSION_NUM >= 160000
	Oid user = plan->checkAsUser;
#else
	Oid user =
		rt_fetch(plan->scan.scanrelid, node->ss.ps.state->es_range_table)->checkAsUser;
#endif

	return OidIsValid(user) ? user : GetUserId();
}

Oid
modify_user(ModifyTableState *node, ResultRelInfo *target)
{
#if PG_VERSION_NUM >= 160000
	return ExecGetResultRelCheckAsUser(target, node->ps.state);
#else
	Index index = target->ri_RangeTableIndex;
	Oid user;

#if PG_VERSION_NUM >= 120006
	/* A partition that rows are routed to has no entry of its own. */
	if (index == 0)
		index = target->ri_RootResultRelInfo->ri_RangeTableIndex;
#endif
	user = rt_fetch(index, node->ps.state->es_range_table)->checkAsUser;
	return OidIsValid(user) ? user : GetUserId();
#endif
}

bool
modify_has_on_conflict(const ModifyTable *plan)
{
#if PG_VERSION_NUM >= 90500
	return plan != NULL && plan->onConflictAction != ONCONFLICT_NONE;
#else
	return false;
#endif
}

bool
plan_state_gives_one_row(PlanState *node)
{
	Plan *plan = node->plan;

	if (expression_returns_set((Node *) plan->targetlist))
		return false;
	if (IsA(plan, Result))
		return outerPlan(plan) == NULL || plan_state_gives_one_row(outerPlanState(node));
#if PG_VERSION_NUM >= 90500
	if (IsA(plan, Agg) && ((Agg *) plan)->groupingSets != NIL)
		return false;
#endif
	return IsA(plan, Agg) && ((Agg *) plan)->aggstrategy == AGG_PLAIN;
}

bool
destination_discards_rows(const DestReceiver *destination)
{
#if PG_VERSION_NUM >= 170000
	if (destination->mydest == DestExplainSerialize)
		return true;
#endif
	return destination->mydest == DestNone;
}

/* A portal's own store counts too, which the caller must tell apart. */
bool
destination_is_function(const DestReceiver *destination)
{
	return destination->mydest == DestSPI || destination->mydest == DestSQLFunction ||
		   destination->mydest == DestTuplestore;
}

/* Whether it is for WITH NO DATA or a plain EXPLAIN.  The executor must have begun. */
bool
statement_wants_no_rows(const EState *estate)
{
#ifdef GP_VERSION_NUM
	const PlannedStmt *plan = estate->es_plannedstmt;

	if ((plan->intoClause != NULL && plan->intoClause->skipData) ||
		(plan->refreshClause != NULL && plan->refreshClause->skipData))
		return true;
#endif
	return (estate->es_top_eflags & (EXEC_FLAG_EXPLAIN_ONLY | EXEC_FLAG_WITH_NO_DATA)) !=
		   0;
}

/* Whether the rows that the statement counts as processed go into a table. */
bool
statement_writes_rows(QueryDesc *query)
{
	if (statement_wants_no_rows(query->estate))
		return false;
#ifdef GP_VERSION_NUM
	if (query->plannedstmt->intoClause != NULL ||
		query->plannedstmt->refreshClause != NULL)
		return true;
#endif
	return query->operation != CMD_SELECT || query->dest->mydest == DestIntoRel ||
		   query->dest->mydest == DestTransientRel;
}

/* Returns the count of processed rows, which Greenplum learns only now. */
uint64
end_executor(ExecutorEnd_hook_type end, QueryDesc *query)
{
#ifdef GP_VERSION_NUM
	end(query);
	return query->es_processed;
#else
	uint64 processed = query->estate->es_processed;

	end(query);
	return processed;
#endif
}

/* Greenplum 6's tuplestore_puttuple counts no memory, and so would never spill. */
void
store_tuple(Tuplestorestate *store, TupleDesc columns, HeapTuple row)
{
#if defined(GP_VERSION_NUM) && PG_VERSION_NUM < 120000
	Datum values[MaxTupleAttributeNumber];
	bool nulls[MaxTupleAttributeNumber];

	heap_deform_tuple(row, columns, values, nulls);
	tuplestore_putvalues(store, columns, values, nulls);
#else
	tuplestore_puttuple(store, row);
#endif
}

/* For COPY FROM, and for rows routed to a partition. */
void
set_routed_insert(FdwRoutine *routine, void (*begin)(ModifyTableState *, ResultRelInfo *),
				  void (*end)(EState *, ResultRelInfo *))
{
#if PG_VERSION_NUM >= 110000
	routine->BeginForeignInsert = begin;
	routine->EndForeignInsert = end;
#endif
}
