/*
 * subquery_test.c
 *		Whether a query tests a Kafka table's __offset or __partition with IN or EXISTS.
 *
 * Such a test holds the position, and an equality join does not.  The finished plan
 * may spell both alike, so we ask while the planner still has the query.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "trace/trace.h"

typedef struct Table
{
	Index place; /* in the range table */
	Oid relid;
} Table;

static bool
uses_offsets(Node *expression, const Table *table)
{
	static const char *const names[] = {"__offset", "__partition"};
	Bitmapset *used = NULL;

	pull_varattnos(expression, table->place, &used);
	for (size_t i = 0; i < lengthof(names); i++)
	{
		AttrNumber number = get_attnum(table->relid, names[i]);

		if (number > 0 && bms_is_member(number - FirstLowInvalidHeapAttributeNumber, used))
			return true;
	}
	return false;
}

static bool
joins_table(Node *node, const Table *table)
{
	if (node != NULL && IsA(node, RangeTblRef))
		return ((RangeTblRef *) node)->rtindex == (int) table->place;
	return expression_tree_walker(node, joins_table, (void *) table);
}

static bool
has_semi_join_on_offsets(Node *node, const Table *table)
{
	const JoinExpr *join = (JoinExpr *) node;

	if (node != NULL && IsA(node, JoinExpr) && join->jointype == JOIN_SEMI &&
		joins_table(join->larg, table) && uses_offsets(join->quals, table))
		return true;
	return expression_tree_walker(node, has_semi_join_on_offsets, (void *) table);
}

static bool
has_sublinks(const Query *query)
{
	ListCell *cell;

	if (query == NULL)
		return false;
	check_stack_depth();
	foreach(cell, query->rtable)
		if (has_sublinks(((RangeTblEntry *) lfirst(cell))->subquery))
			return true;
	foreach(cell, query->cteList)
		if (has_sublinks((Query *) ((CommonTableExpr *) lfirst(cell))->ctequery))
			return true;
	return query->hasSubLinks;
}

/*
 * The answer is exact for the table's own level of the query.  Where its offsets go on
 * to another, or to a parent table, any subquery in the statement counts.
 */
bool
may_meet_subquery_test(PlannerInfo *root, RelOptInfo *rel, Oid relid)
{
	Table table = {rel->relid, relid};
	PlannerInfo *top = root;

	while (top->parent_root != NULL)
		top = top->parent_root;
	if (rel->reloptkind != RELOPT_BASEREL ||
		(root != top && uses_offsets((Node *) root->parse->targetList, &table)))
		return has_sublinks(top->parse);
	return has_semi_join_on_offsets((Node *) root->parse->jointree, &table);
}
