/*
 * custom_node.c
 *		A server module that puts a plan node of its own on top of every SELECT.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/extensible.h"
#include "nodes/makefuncs.h"
#include "optimizer/planner.h"

PG_MODULE_MAGIC;

void _PG_init(void);

static void
begin_node(CustomScanState *node, EState *estate, int flags)
{
	Plan *input = linitial(((CustomScan *) node->ss.ps.plan)->custom_plans);

	node->custom_ps = list_make1(ExecInitNode(input, estate, flags));
}

static TupleTableSlot *
next_row(CustomScanState *node)
{
	return ExecProcNode(linitial(node->custom_ps));
}

static void
end_node(CustomScanState *node)
{
	ExecEndNode(linitial(node->custom_ps));
}

static Node *
create_state(CustomScan *plan)
{
	static const CustomExecMethods methods = {"Custom", begin_node, next_row, end_node};
	CustomScanState *node = makeNode(CustomScanState);

	node->methods = &methods;
	return (Node *) node;
}

static PlannedStmt *
plan_with_node(Query *query, const char *text, int options, ParamListInfo parameters)
{
	static const CustomScanMethods methods = {"Custom", create_state};
	PlannedStmt *statement = standard_planner(query, text, options, parameters);
	CustomScan *node = makeNode(CustomScan);
	ListCell *cell;

	if (statement->commandType != CMD_SELECT)
		return statement;

	node->methods = &methods;
	node->custom_plans = list_make1(statement->planTree);
	node->custom_scan_tlist = statement->planTree->targetlist;
	foreach(cell, node->custom_scan_tlist)
	{
		TargetEntry *entry = flatCopyTargetEntry(lfirst(cell));

		entry->expr = (Expr *) makeVarFromTargetEntry(INDEX_VAR, entry);
		node->scan.plan.targetlist = lappend(node->scan.plan.targetlist, entry);
	}
	statement->planTree = (Plan *) node;
	return statement;
}

void
_PG_init(void)
{
	planner_hook = plan_with_node;
}
