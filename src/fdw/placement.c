/*
 * placement.c
 *		Finds what stands between each scan and the top of its plan.
 *
 * That a reader reached its end does not show that its rows were used: a sort
 * or a Motion may have taken them all for a LIMIT that wanted five.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "fdw/fdw.h"

typedef struct Walk
{
	PlanState *root;
	List *scans;
	List *seen; /* scans of CTEs, lest we walk a chain of them over and over */
	List *seen_limited;
} Walk;

static void visit(Walk *walk, PlanState *node, bool is_limited, bool feeds_a_write);

static void
visit_subqueries(Walk *walk, List *subplans, bool is_limited, bool feeds_a_write)
{
	ListCell *cell;

	foreach(cell, subplans)
	{
		SubPlanState *subplan = lfirst(cell);
		SubLinkType type = subplan_of(subplan)->subLinkType;

		/* A CTE that only reads is reached through the nodes that scan it. */
		if (type != CTE_SUBLINK || IsA(subplan->planstate, ModifyTableState))
			visit(walk, subplan->planstate, is_limited || type == EXISTS_SUBLINK,
				  feeds_a_write);
	}
}

static void
visit(Walk *walk, PlanState *node, bool is_limited, bool feeds_a_write)
{
	ListCell *cell;

	if (node == NULL)
		return;
	check_stack_depth();

	if (IsA(node, ModifyTableState) && node != walk->root)
	{
		is_limited = false;
		feeds_a_write = true;
	}
	else if (IsA(node, LimitState))
		is_limited = true;
	else if (IsA(node, CteScanState))
	{
		List **seen = is_limited ? &walk->seen_limited : &walk->seen;

		if (list_member_ptr(*seen, node))
			return;
		*seen = lappend(*seen, node);
	}

	foreach(cell, walk->scans)
	{
		TrackedScan *tracked = lfirst(cell);

		if (tracked->node != node)
			continue;
		tracked->is_limited = is_limited || (tracked->was_found && tracked->is_limited);
		tracked->feeds_a_write |= feeds_a_write;
		tracked->was_found = true;
	}

	foreach(cell, plan_state_children(node))
		visit(walk, lfirst(cell), is_limited, feeds_a_write);
	visit_subqueries(walk, node->initPlan, is_limited, feeds_a_write);
	visit_subqueries(walk, node->subPlan, is_limited, feeds_a_write);
}

/* Notes in each TrackedScan whether a LIMIT or a write stands above it. */
void
locate_scans(PlanState *root, List *scans)
{
	Walk walk = {root, scans, NIL, NIL};

	visit(&walk, root, false, false);
}
