/*
 * plan.c
 *		The plan nodes that we know, each taken apart in one way on every server.
 *
 * A position never moves over rows that pass through a node that is missing here.
 */
#include "postgres.h"

#include "nodes/parsenodes.h"

#include "compat/plan.h"

#ifdef GP_VERSION_NUM
#include "optimizer/walkers.h"

#include "compat/greenplum.h"

typedef struct ShareSearch
{
	plan_tree_base_prefix base;
	int share_id;
	Plan *input;
} ShareSearch;

/* Of the nodes that share an input, only one has it as its child. */
static bool
find_shared_input(Node *node, ShareSearch *search)
{
	if (node == NULL)
		return false;
	if (IsA(node, ShareInputScan) &&
		((ShareInputScan *) node)->share_id == search->share_id)
		search->input = outerPlan(node);
	return search->input != NULL || walk_plan(node, find_shared_input, search);
}

static PlanKind
take_greenplum_node_apart(PlannedStmt *statement, Plan *plan, PlanParts *parts)
{
	ShareSearch search = {.input = NULL};

	switch (nodeTag(plan))
	{
		case T_ShareInputScan:
			exec_init_plan_tree_base(&search.base, statement);
			search.share_id = ((ShareInputScan *) plan)->share_id;
			if (!find_shared_input((Node *) statement->planTree, &search))
				return PLAN_UNKNOWN;
			parts->inputs = list_make1(search.input);
			return PLAN_SHARED;
		case T_Sequence:
			parts->inputs = ((Sequence *) plan)->subplans;
			return PLAN_PLAIN;
		case T_AssertOp:
		case T_DynamicSeqScan:
		case T_Motion:
		case T_PartitionSelector:
		case T_SplitUpdate:
#if PG_VERSION_NUM >= 120000
		case T_TupleSplit:
			return PLAN_PLAIN;
#else
		case T_ExternalScan:
		case T_Repeat:
		case T_RowTrigger:
			return PLAN_PLAIN;
		case T_DML:
			return PLAN_WRITE;
#endif
		default:
			return PLAN_UNKNOWN;
	}
}
#else
#define take_greenplum_node_apart(statement, plan, parts) PLAN_UNKNOWN
#endif

/* The result is a new list. */
static List *
join_lists(List *first, List *second)
{
	return list_concat(list_copy(first), list_copy(second));
}

static PlanKind
take_join_apart(const Join *join, List *clauses, PlanParts *parts)
{
	parts->conditions = join_lists(clauses, join->joinqual);
	switch (join->jointype)
	{
		case JOIN_INNER:
			return PLAN_INNER_JOIN;
		case JOIN_LEFT:
			return PLAN_LEFT_JOIN;
		case JOIN_FULL:
			return PLAN_FULL_JOIN;
		case JOIN_SEMI:
			return PLAN_SEMI_JOIN;
		case JOIN_ANTI:
			return PLAN_ANTI_JOIN;
		case JOIN_RIGHT:
			parts->is_reversed = true;
			return PLAN_LEFT_JOIN;
#if PG_VERSION_NUM >= 160000
		case JOIN_RIGHT_ANTI:
			parts->is_reversed = true;
			return PLAN_ANTI_JOIN;
#endif
#if PG_VERSION_NUM >= 180000
		case JOIN_RIGHT_SEMI:
			parts->is_reversed = true;
			return PLAN_SEMI_JOIN;
#endif
#ifdef GP_VERSION_NUM
		case JOIN_LASJ_NOTIN:
			return PLAN_NOT_IN_JOIN;
#endif
		default:
			return PLAN_UNKNOWN;
	}
}

static void
take_write_apart(const ModifyTable *plan, PlanParts *parts)
{
#if PG_VERSION_NUM >= 150000
	ListCell *actions;
	ListCell *action;

	foreach(actions, plan->mergeActionLists)
		foreach(action, (List *) lfirst(actions))
		{
			parts->conditions =
				lappend(parts->conditions, ((MergeAction *) lfirst(action))->qual);
			parts->arguments =
				lappend(parts->arguments, ((MergeAction *) lfirst(action))->targetList);
		}
#elif PG_VERSION_NUM < 140000
	parts->inputs = plan->plans;
#endif
#if PG_VERSION_NUM >= 90500
	parts->conditions = lappend(parts->conditions, plan->onConflictWhere);
	parts->arguments = lappend(parts->arguments, plan->onConflictSet);
#endif
	parts->arguments = lappend(parts->arguments, plan->returningLists);
}

/* What another wrapper does with its parameters is unknown, unless it says. */
static List *
remote_conditions(const ForeignScan *plan)
{
#if PG_VERSION_NUM >= 90500
	if (plan->fdw_recheck_quals != NIL)
		return plan->fdw_recheck_quals;
#endif
	return plan->fdw_exprs;
}

/* Returns false unless the node is one whose rows come from outside the plan. */
static bool
take_scan_apart(Plan *plan, PlanParts *parts)
{
	switch (nodeTag(plan))
	{
		case T_IndexScan:
			parts->conditions = ((IndexScan *) plan)->indexqualorig;
			break;
		case T_IndexOnlyScan:
			parts->conditions = ((IndexOnlyScan *) plan)->indexqual;
			break;
		case T_BitmapHeapScan:
			parts->conditions = ((BitmapHeapScan *) plan)->bitmapqualorig;
			break;
		case T_TidScan:
			parts->conditions = ((TidScan *) plan)->tidquals;
			break;
		case T_ForeignScan:
			parts->conditions = remote_conditions((ForeignScan *) plan);
			break;
		case T_FunctionScan:
			parts->arguments = ((FunctionScan *) plan)->functions;
			break;
		case T_ValuesScan:
			parts->arguments = ((ValuesScan *) plan)->values_lists;
			break;
#if PG_VERSION_NUM >= 100000
		case T_TableFuncScan:
			parts->arguments = list_make1(((TableFuncScan *) plan)->tablefunc);
			break;
		case T_NamedTuplestoreScan:
#endif
		case T_SeqScan:
		case T_WorkTableScan:
			break;
		default:
			return false;
	}
	parts->inputs = NIL;
	return true;
}

static PlanKind
take_node_apart(PlannedStmt *statement, Plan *plan, PlanParts *parts)
{
	switch (nodeTag(plan))
	{
		case T_NestLoop:
			return take_join_apart((Join *) plan, NIL, parts);
		case T_HashJoin:
			return take_join_apart((Join *) plan, ((HashJoin *) plan)->hashclauses,
								   parts);
		case T_MergeJoin:
			return take_join_apart((Join *) plan, ((MergeJoin *) plan)->mergeclauses,
								   parts);
		case T_ModifyTable:
			take_write_apart((ModifyTable *) plan, parts);
			return PLAN_WRITE;
		case T_Limit:
			parts->arguments =
				list_make2(((Limit *) plan)->limitOffset, ((Limit *) plan)->limitCount);
			return PLAN_LIMIT;
		case T_SetOp:
			return PLAN_SET_OPERATION;
		case T_CteScan:
			parts->inputs = list_make1(
				list_nth(statement->subplans, ((CteScan *) plan)->ctePlanId - 1));
			return PLAN_SHARED;
		case T_SubqueryScan:
			parts->inputs = list_make1(((SubqueryScan *) plan)->subplan);
			return PLAN_PLAIN;
		case T_Append:
			parts->inputs = ((Append *) plan)->appendplans;
			return PLAN_PLAIN;
		case T_MergeAppend:
			parts->inputs = ((MergeAppend *) plan)->mergeplans;
			return PLAN_PLAIN;
		case T_Result:
			parts->conditions = list_make1(((Result *) plan)->resconstantqual);
			return PLAN_PLAIN;
		case T_Agg:
			parts->keys =
				(ColumnList){((Agg *) plan)->numCols, ((Agg *) plan)->grpColIdx};
			return PLAN_PLAIN;
		case T_WindowAgg:
			parts->keys = (ColumnList){((WindowAgg *) plan)->partNumCols,
									   ((WindowAgg *) plan)->partColIdx};
			parts->order = (ColumnList){((WindowAgg *) plan)->ordNumCols,
										((WindowAgg *) plan)->ordColIdx};
#if PG_VERSION_NUM >= 150000
			parts->conditions = ((WindowAgg *) plan)->runConditionOrig;
#endif
			return PLAN_PLAIN;
#if PG_VERSION_NUM >= 90500
		case T_CustomScan:
			parts->inputs =
				join_lists(parts->inputs, ((CustomScan *) plan)->custom_plans);
			parts->conditions = ((CustomScan *) plan)->custom_exprs;
			return PLAN_UNKNOWN;
#endif
#if PG_VERSION_NUM >= 100000
		case T_Gather:
		case T_GatherMerge:
		case T_ProjectSet:
#endif
#if PG_VERSION_NUM >= 130000
		case T_IncrementalSort:
#endif
#if PG_VERSION_NUM >= 140000
		case T_Memoize:
#endif
#ifndef GP_VERSION_NUM
		case T_Group:
#endif
		case T_Hash:
		case T_LockRows:
		case T_Material:
		case T_RecursiveUnion:
		case T_Sort:
		case T_Unique:
			return PLAN_PLAIN;
		default:
			return take_scan_apart(plan, parts)
					   ? PLAN_PLAIN
					   : take_greenplum_node_apart(statement, plan, parts);
	}
}

/* The lists of expressions may hold NULLs and further lists. */
PlanParts
take_plan_apart(PlannedStmt *statement, Plan *plan)
{
	PlanParts parts = {PLAN_UNKNOWN};

	if (outerPlan(plan) != NULL)
		parts.inputs = lappend(parts.inputs, outerPlan(plan));
	if (innerPlan(plan) != NULL)
		parts.inputs = lappend(parts.inputs, innerPlan(plan));
	parts.kind = take_node_apart(statement, plan, &parts);
	return parts;
}
