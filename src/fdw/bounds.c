/*
 * bounds.c
 *		Conditions on __partition, __offset and __timestamp, as bounds on reading.
 *
 * The executor still tests every condition on every row, so a window may be
 * too wide but never too narrow.  Whether it is exact matters only to positions.
 */
#include "postgres.h"

#include <math.h>

#include "access/nbtree.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/timestamp.h"
#include "utils/typcache.h"

#include "compat/executor.h"
#include "fdw/bound_terms.h"
#include "trace/trace.h"

const char *const bound_column_names[] = {"__partition", "__offset", "__timestamp"};

static const Window everything = {NO_LOWER_BOUND, UNLIMITED, NO_TIMESTAMP, UNLIMITED,
								  true};
static const Window anything = {NO_LOWER_BOUND, UNLIMITED, NO_TIMESTAMP, UNLIMITED,
								false};
static const Window nothing = {0, 0, NO_TIMESTAMP, UNLIMITED, true};

static BoundColumn
column_of(const Bounds *bounds, Node *node)
{
	/* A time in milliseconds is often compared with the result of extract(). */
	if (IsA(node, FuncExpr) && ((FuncExpr *) node)->funcformat == COERCE_IMPLICIT_CAST &&
		(exprType(node) == FLOAT8OID || exprType(node) == NUMERICOID) &&
		column_of(bounds, linitial(((FuncExpr *) node)->args)) == COLUMN_TIMESTAMP)
		return COLUMN_TIMESTAMP;

	for (BoundColumn column = 0; IsA(node, Var) && column < COLUMN_OTHER; column++)
		if (((Var *) node)->varattno == bounds->attnums[column] &&
			bounds->attnums[column] != 0)
			return column;
	return COLUMN_OTHER;
}

static bool
mentions_a_column(Node *node, void *bounds)
{
	if (node == NULL)
		return false;
	return column_of(bounds, node) != COLUMN_OTHER ||
		   expression_tree_walker(node, mentions_a_column, bounds);
}

static bool
has_late_parameter(Node *node, void *estate)
{
	if (node == NULL)
		return false;

	/* A generic plan can be explained with no values at all. */
	if (IsA(node, Param))
		return ((Param *) node)->paramkind != PARAM_EXTERN ||
			   ((EState *) estate)->es_param_list_info == NULL;
	return expression_tree_walker(node, has_late_parameter, estate);
}

static bool
is_integer(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID;
}

static bool
is_time(Oid type)
{
	return type == TIMESTAMPTZOID || type == TIMESTAMPOID || type == DATEOID ||
		   type == FLOAT8OID || type == NUMERICOID;
}

/* Fills in the term if the operator compares a column with something fixed. */
static bool
compile_comparison(Bounds *bounds, Term *term, Oid opno, List *args)
{
	Node *column = linitial(args);
	Node *operand = llast(args);
	Oid family;

	if (!term->is_array && column_of(bounds, column) == COLUMN_OTHER)
	{
		column = llast(args);
		operand = linitial(args);
		opno = get_commutator(opno);
	}
	term->column = column_of(bounds, column);
	if (term->column == COLUMN_OTHER || contain_var_clause(operand) ||
		contain_subplans(operand) || contain_volatile_functions(operand))
		return false;

	family = lookup_type_cache(exprType(column), TYPECACHE_BTREE_OPFAMILY)->btree_opf;
	term->strategy = get_op_opfamily_strategy(opno, family);
	term->type = term->is_array ? get_element_type(exprType(operand)) : exprType(operand);
	if (term->strategy == InvalidStrategy)
		return false;
	if (term->column == COLUMN_TIMESTAMP
			? (term->strategy < BTEqualStrategyNumber && !bounds->may_end_by_time) ||
				  !(is_integer(term->type) || is_time(term->type))
			: !is_integer(term->type))
		return false;

	term->operand = ExecInitExpr((Expr *) operand, &bounds->node->ss.ps);
	term->is_late = has_late_parameter(operand, bounds->node->ss.ps.state);
	bounds->are_late |= term->is_late;
	bounds->call_user_function |= calls_user_function(operand, NULL);
	bounds->comparisons = lappend(bounds->comparisons, term);
	return true;
}

static Term *
compile_term(Bounds *bounds, Node *node)
{
	Term *term = palloc0(sizeof(Term));

	if (IsA(node, BoolExpr) && ((BoolExpr *) node)->boolop != NOT_EXPR)
	{
		ListCell *cell;

		check_stack_depth();
		term->is_or = ((BoolExpr *) node)->boolop == OR_EXPR;
		foreach(cell, ((BoolExpr *) node)->args)
			term->terms = lappend(term->terms, compile_term(bounds, lfirst(cell)));
	}
	else if (IsA(node, OpExpr) && list_length(((OpExpr *) node)->args) == 2)
		term->is_opaque = !compile_comparison(bounds, term, ((OpExpr *) node)->opno,
											  ((OpExpr *) node)->args);
	else if (IsA(node, ScalarArrayOpExpr))
	{
		ScalarArrayOpExpr *expression = (ScalarArrayOpExpr *) node;

		term->is_array = true;
		term->is_or = expression->useOr;
		term->is_opaque =
			!compile_comparison(bounds, term, expression->opno, expression->args);
	}
	else
		term->is_opaque = true;
	return term;
}

/* A condition on the payload alone is the user's choice of rows, and no bound. */
Bounds *
bounds_compile(ForeignScanState *node, const TableOptions *table)
{
	Bounds *bounds = palloc0(sizeof(Bounds));
	ListCell *cell;

	bounds->node = node;
	bounds->may_end_by_time = table->timestamp_skew_ms >= 0;
	for (BoundColumn column = 0; column < COLUMN_OTHER; column++)
		bounds->attnums[column] = get_attnum(
			RelationGetRelid(node->ss.ss_currentRelation), bound_column_names[column]);

	foreach(cell, node->ss.ps.plan->qual)
		if (mentions_a_column(lfirst(cell), bounds))
			bounds->root.terms =
				lappend(bounds->root.terms, compile_term(bounds, lfirst(cell)));
	return bounds;
}

bool
bounds_are_late(const Bounds *bounds)
{
	return bounds->are_late;
}

bool
bounds_call_user_function(const Bounds *bounds)
{
	return bounds->call_user_function;
}

/* A time that is no integer may come out up to two milliseconds early. */
static int64
number_from(Datum value, Oid type)
{
	switch (type)
	{
		case INT2OID:
			return DatumGetInt16(value);
		case INT4OID:
			return DatumGetInt32(value);
		case INT8OID:
			return DatumGetInt64(value);
		case NUMERICOID:
			return number_from(DirectFunctionCall1(numeric_float8_no_overflow, value),
							   FLOAT8OID);
		case FLOAT8OID:
			/* In this order NaN is the highest, as it is to the server. */
			return (int64) fmax(fmin(DatumGetFloat8(value) - 1, 0x1p53), 0);
		case DATEOID:
			return number_from(DirectFunctionCall1(date_timestamptz, value),
							   TIMESTAMPTZOID);
		case TIMESTAMPOID:
			return number_from(DirectFunctionCall1(timestamp_timestamptz, value),
							   TIMESTAMPTZOID);
		default:
			return first_millisecond_from(DatumGetTimestampTz(value));
	}
}

static Window
compare_with(const Term *term, int64 value)
{
	Window window = everything;
	int64 after = value < UNLIMITED ? value + 1 : value;

	if (term->strategy <= BTEqualStrategyNumber)
		window.high = term->strategy == BTLessStrategyNumber ? value : after;
	if (term->strategy >= BTEqualStrategyNumber)
		window.low = term->strategy == BTGreaterStrategyNumber ? after : value;
	return window;
}

static Window
compare_time_with(const Term *term, int64 value)
{
	Window window = anything;
	int margin = term->type == FLOAT8OID || term->type == NUMERICOID ? 2 : 0;

	if (term->strategy <= BTEqualStrategyNumber)
		window.until = Max(compare_with(term, value + margin).high, 0);
	if (term->strategy >= BTEqualStrategyNumber)
		window.since = Max(value, 0);
	return window;
}

static void
evaluate_comparison(Term *term, ExprContext *context)
{
	bool isnull;
	Datum value = ExecEvalExprSwitchContext(term->operand, context, &isnull);
	Datum *values = &value;
	bool *nulls = &isnull;

	term->nwindows = 1;
	if (term->is_array && !isnull)
	{
		int16 length;
		bool by_value;
		char alignment;

		get_typlenbyvalalign(term->type, &length, &by_value, &alignment);
		deconstruct_array(DatumGetArrayTypeP(value), term->type, length, by_value,
						  alignment, &values, &nulls, &term->nwindows);
	}

	term->windows = palloc(term->nwindows * sizeof(Window));
	for (int i = 0; i < term->nwindows; i++)
	{
		if (nulls[i])
			term->windows[i] = nothing;
		else if (term->column == COLUMN_TIMESTAMP)
			term->windows[i] =
				compare_time_with(term, number_from(values[i], term->type));
		else
			term->windows[i] = compare_with(term, number_from(values[i], term->type));
	}
}

/* The results last as long as the current memory context. */
void
bounds_evaluate(Bounds *bounds, bool is_running)
{
	/* The node's own context may hold the row that is being fetched. */
	ExprContext context = *bounds->node->ss.ps.ps_ExprContext;
	ListCell *cell;

	context.ecxt_per_tuple_memory = CurrentMemoryContext;
	foreach(cell, bounds->comparisons)
	{
		Term *term = lfirst(cell);

		term->is_evaluated = is_running || !term->is_late;
		if (term->is_evaluated)
			evaluate_comparison(term, &context);
	}
}

static int
compare_lows(const void *a, const void *b)
{
	int64 x = ((const Window *) a)->low;
	int64 y = ((const Window *) b)->low;

	return (x > y) - (x < y);
}

static Window
unite(Window *windows, int count)
{
	Window all = nothing;

	qsort(windows, count, sizeof(Window), compare_lows);
	for (int i = 0; i < count; i++)
	{
		const Window *next = &windows[i];

		if (next->low >= next->high)
			continue;
		if (all.low >= all.high)
			all = *next;
		all.is_exact &= next->is_exact && next->low <= all.high;
		all.high = Max(all.high, next->high);
		all.since = Min(all.since, next->since);
		all.until = Max(all.until, next->until);
	}
	return all;
}

static Window
intersect(const Window *windows, int count)
{
	Window all = everything;

	for (int i = 0; i < count; i++)
	{
		all.low = Max(all.low, windows[i].low);
		all.high = Min(all.high, windows[i].high);
		all.since = Max(all.since, windows[i].since);
		all.until = Min(all.until, windows[i].until);
		all.is_exact &= windows[i].is_exact;
	}
	return all;
}

static Window
window_of(const Term *term, int partition)
{
	Window *windows;
	Window result;
	int count = 0;
	ListCell *cell;

	if (term->is_opaque)
		return anything;
	if (term->operand != NULL && !term->is_evaluated)
		return everything;

	CHECK_FOR_INTERRUPTS();
	windows = palloc((list_length(term->terms) + term->nwindows) * sizeof(Window));
	foreach(cell, term->terms)
		windows[count++] = window_of(lfirst(cell), partition);
	for (int i = 0; i < term->nwindows; i++)
	{
		Window window = term->windows[i];

		if (term->column == COLUMN_PARTITION)
			window =
				window.low <= partition && partition < window.high ? everything : nothing;
		windows[count++] = window;
	}

	result = term->is_or ? unite(windows, count) : intersect(windows, count);
	pfree(windows);
	return result;
}

Window *
bounds_windows(const Bounds *bounds, const Range *ranges, int count)
{
	Window *windows = palloc(count * sizeof(Window));

	for (int i = 0; i < count; i++)
		windows[i] = window_of(&bounds->root, ranges[i].span.partition);
	return windows;
}
