/*
 * sublinks.c
 *		Whether a query tests a Kafka table's __offset or __partition with IN or EXISTS.
 *
 * Such a test holds the position, and an equality join does not.  The finished plan
 * may spell both alike, so we ask while the planner still has the query.
 */
#include "postgres.h"

#include "access/sysattr.h"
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

		if (number > 0 &&
			bms_is_member(number - FirstLowInvalidHeapAttributeNumber, used))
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

/* Whether a query, at any stage of its planning, has what may become a plain join. */
static bool
has_subquery_test(Node *node, void *unused)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, has_subquery_test, NULL, 0);
	if (IsA(node, JoinExpr) && ((JoinExpr *) node)->jointype == JOIN_SEMI)
		return true;
	if (IsA(node, BoolExpr) && ((BoolExpr *) node)->boolop == NOT_EXPR &&
		IsA(linitial(((BoolExpr *) node)->args), SubLink))
		node = linitial(((BoolExpr *) node)->args);
	else if (IsA(node, SubLink) && (((SubLink *) node)->subLinkType == ANY_SUBLINK ||
									((SubLink *) node)->subLinkType == EXISTS_SUBLINK))
		return true;
	return expression_tree_walker(node, has_subquery_test, NULL);
}

/*
 * The answer is exact for the table's own level of the query.  Where its offsets go on
 * to another, or to a parent table, any IN or EXISTS at or above that level counts.
 */
static bool
may_meet_subquery_test(PlannerInfo *root, RelOptInfo *rel, const Table *table)
{
	if (rel->reloptkind == RELOPT_BASEREL &&
		(root->parent_root == NULL ||
		 !uses_offsets((Node *) root->parse->targetList, table)))
		return has_semi_join_on_offsets((Node *) root->parse->jointree, table);

	for (; root != NULL; root = root->parent_root)
		if (has_subquery_test((Node *) root->parse, NULL))
			return true;
	return false;
}

/* The most values that equal one constant; with a table, its offsets among them. */
static int
count_fixed_values(const PlannerInfo *root, const Table *table)
{
	int most = 0;
	ListCell *cell;
	ListCell *member;

	foreach(cell, root->eq_classes)
	{
		const EquivalenceClass *equal = lfirst(cell);

		foreach(member, equal->ec_has_const ? equal->ec_members : NIL)
			if (table == NULL ||
				uses_offsets((Node *) ((EquivalenceMember *) lfirst(member))->em_expr,
							 table))
				most = Max(most, list_length(equal->ec_members) - 1);
	}
	return most;
}

/* Beside "__partition = 1", the planner compares the subquery's column with 1 instead. */
SubqueryTest
find_subquery_test(PlannerInfo *root, RelOptInfo *rel, Oid relid)
{
	Table table = {rel->relid, relid};
	int fixed;

	if (!may_meet_subquery_test(root, rel, &table))
		return SUBQUERY_TEST_NONE;

	/* If only the table's own column is fixed here, the other may be further out. */
	fixed = count_fixed_values(root, &table);
	while (fixed == 1 && (root = root->parent_root) != NULL)
		fixed = Max(fixed, count_fixed_values(root, NULL));
	return fixed > 1 ? SUBQUERY_TEST_HIDDEN : SUBQUERY_TEST_POSSIBLE;
}
