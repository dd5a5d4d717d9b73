/*
 * values.c
 *		Finds what each expression of a plan node is computed from.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "trace/values.h"

typedef struct Parameter
{
	int id;
	Origin origin;
	ScanFlow flow; /* of the subquery that sets it, if one does */
} Parameter;

typedef struct Operands
{
	Scope *scope;
	Origin all;
} Operands;

/* Number 0 is the whole row. */
Origin
column_origin(const Rows *rows, int number)
{
	Origin all = {NULL};

	if (number > 0)
		return number <= rows->ncolumns ? rows->columns[number - 1] : all;
	for (int i = 0; i < rows->ncolumns; i++)
		all = origin_merge(all, rows->columns[i]);
	return all;
}

ScanFlow
flow_merge(ScanFlow a, ScanFlow b)
{
	return (ScanFlow){set_union(a.scans, b.scans), set_union(a.cut, b.cut),
					  set_union(a.probed, b.probed), set_union(a.bounds, b.bounds)};
}

/* Notes that rows of these scans may be dropped here.  Some may be further out. */
void
cut_scans(Trace *trace, Rows *rows, Bitmapset *scans, StayReason reason)
{
	Bitmapset *here = bms_intersect(scans, rows->flow.scans);

	for (int scan = -1; (scan = bms_next_member(here, scan)) >= 0;)
		trace->use->scans[scan].stay_reason = reason;
	rows->flow.cut = set_union(rows->flow.cut, here);
	rows->picked_by = set_union(rows->picked_by, bms_difference(scans, here));
}

/* Notes that rows of one flow count only together with rows of another. */
void
note_restriction(Trace *trace, const ScanFlow *flow, const ScanFlow *by)
{
	for (int scan = -1; (scan = bms_next_member(flow->scans, scan)) >= 0;)
	{
		ScanUse *use = &trace->use->scans[scan];

		use->restricted_by = set_union(use->restricted_by, by->scans);
	}
}

static void
add_parameter(Trace *trace, int id, Origin origin, ScanFlow flow)
{
	Parameter *parameter = palloc(sizeof(Parameter));

	*parameter = (Parameter){id, origin, flow};
	trace->parameters = lcons(parameter, trace->parameters);
}

void
bind_parameter(Trace *trace, int id, Origin origin, Match match)
{
	origin.match = match;
	add_parameter(trace, id, origin, (ScanFlow){NULL});
}

/* Adds a subquery's scans to those of the node that uses its result. */
static void
add_subquery_flow(Scope *scope, ScanFlow flow, Match match)
{
	ScanFlow *outer = &scope->result->flow;

	note_restriction(scope->trace, &flow, outer);
	if (match == MATCH_IN)
		note_restriction(scope->trace, outer, &flow);
	*outer = flow_merge(*outer, flow);
}

/* One that the plan does not set is as good as a constant. */
static Origin
trace_parameter(Scope *scope, const Param *param)
{
	ListCell *cell;

	foreach(cell, scope->trace->parameters)
	{
		const Parameter *bound = lfirst(cell);

		if (param->paramkind == PARAM_EXEC && bound->id == param->paramid)
		{
			add_subquery_flow(scope, bound->flow, MATCH_LOOK_UP);
			return bound->origin;
		}
	}
	return (Origin){NULL};
}

/* Of one column of a row of a Kafka table, or of any type with such columns. */
static Origin
field_origin(Origin row, Oid relid, int number)
{
	bool is_offset = number != 0 && number == get_attnum(relid, "__offset");

	if (is_offset || (number != 0 && number == get_attnum(relid, "__partition")))
	{
		row.offsets = set_union(row.offsets, row.scans);
		row.has_offset |= is_offset;
		row.has_key = false;
		return row;
	}
	if (number != 0 && number == get_attnum(relid, "__timestamp"))
		row.times = set_union(row.times, row.scans);
	row.has_key &= number == 0 || number != get_attnum(relid, "__topic");
	row.may_meet_subquery_test = false;
	return row;
}

/* Nothing shows whether the query tests such a column with IN or with a join. */
static Origin
function_column_origin(Origin row, const Bitmapset *marks, int number)
{
	Bitmapset *scans = bms_make_singleton(FUNCTION_SCANS);

	if (bms_is_member(column_mark(number, MARK_TIME), marks))
		row.times = set_union(row.times, scans);
	if (bms_is_member(column_mark(number, MARK_PLACE), marks))
	{
		row.offsets = set_union(row.offsets, scans);
		row.has_offset |= bms_is_member(column_mark(number, MARK_OFFSET), marks);
		row.has_key = false;
		row.may_meet_subquery_test = true;
	}
	return row;
}

static Origin
trace_column(const Scope *scope, const Var *column)
{
	int side = column->varno == INNER_VAR;
	Origin origin = scope->own;

	if (column->varno == OUTER_VAR || column->varno == INNER_VAR ||
		bms_is_empty(origin.relations))
		origin = column_origin(&scope->inputs[side], column->varattno);
	else if (OidIsValid(scope->relid))
		origin = field_origin(origin, scope->relid, column->varattno);
	else if (scope->is_function && column->varattno > 0)
		origin = function_column_origin(origin, scope->trace->function_marks,
										column->varattno);
	origin.match = scope->matches[side];
	return origin;
}

/*
 * A subquery that runs once leaves each column in a parameter.  That belongs to no
 * relation, since it is the same for every row, but may still show offsets.
 */
static void
set_parameter(Trace *trace, int id, Origin column, ScanFlow flow)
{
	if (bms_is_member(id, trace->bound_parameters))
		flow = (ScanFlow){.bounds =
							  set_union(flow.bounds, set_union(flow.scans, flow.probed))};
	add_parameter(trace, id,
				  (Origin){.scans = column.scans,
						   .offsets = bms_difference(column.offsets, flow.bounds),
						   .has_offset = column.has_offset,
						   .times = bms_difference(column.times, flow.bounds),
						   .is_tested = column.is_tested},
				  flow);
}

static Origin
trace_subquery(Scope *scope, const SubPlan *subquery, bool is_negated)
{
	Trace *trace = scope->trace;
	bool is_exists = subquery->subLinkType == EXISTS_SUBLINK;
	Scope test = *scope;
	Match match = MATCH_LOOK_UP;
	Origin result;
	Rows rows;
	ListCell *id;
	ListCell *argument;
	int number = 0;

	if (is_exists || subquery->subLinkType == ANY_SUBLINK)
		match = !is_negated ? MATCH_IN : is_exists ? MATCH_NOT_EXISTS : MATCH_NOT_IN;
	forboth(id, subquery->parParam, argument, subquery->args)
		bind_parameter(trace, lfirst_int(id), trace_value(scope, lfirst(argument)),
					   match);

	rows = trace->trace_node(trace,
							 list_nth(trace->statement->subplans, subquery->plan_id - 1));
	if (is_exists)
	{
		cut_scans(trace, &rows, rows.flow.scans, STAY_LIMIT);
		rows.ncolumns = 0;
	}
	if (subquery->subLinkType != ANY_SUBLINK && subquery->subLinkType != ALL_SUBLINK)
		rows.flow =
			(ScanFlow){bms_difference(rows.flow.scans, rows.flow.cut), NULL,
					   set_union(rows.flow.probed, rows.flow.cut), rows.flow.bounds};
	add_subquery_flow(scope, rows.flow, match);

	result = origin_of_test(rows.picked_by);
	if (subquery->testexpr == NULL)
	{
		foreach(id, subquery->setParam)
			set_parameter(trace, lfirst_int(id),
						  origin_merge(result, column_origin(&rows, ++number)),
						  rows.flow);
		return origin_merge(result, column_origin(&rows, 1));
	}

	foreach(id, subquery->paramIds)
		bind_parameter(trace, lfirst_int(id), column_origin(&rows, ++number),
					   MATCH_LOOK_UP);
	test.matches[0] = test.matches[1] = match;
	return origin_merge(result, trace_value(&test, subquery->testexpr));
}

static bool
add_operand(Node *node, Operands *operands)
{
	operands->all = origin_merge(operands->all, trace_value(operands->scope, node));
	return false;
}

static Origin
trace_operands(Scope *scope, Node *node)
{
	Operands operands = {scope};

	expression_tree_walker(node, add_operand, &operands);
	return operands.all;
}

static Origin
trace_operator(Scope *scope, Oid opno, void *left, void *right)
{
	Origin first = trace_value(scope, left);

	return origin_of_operator(&scope->trace->matched, get_opname(opno), first,
							  trace_value(scope, right));
}

static Origin
trace_aggregate(Scope *scope, Aggref *call)
{
	Origin origin = trace_operands(scope, (Node *) call);

	if (!origin.is_tested && strcmp(get_func_name(call->aggfnoid), "count") == 0)
		origin = origin_without_offsets(origin);
	origin.is_per_key = scope->is_per_key;
	return origin;
}

/* A row's number or running total, in the order of the log, is as good as its offset. */
static Origin
trace_window_function(Scope *scope, WindowFunc *call)
{
	Origin origin = trace_operands(scope, (Node *) call);
	bool is_ordered = !bms_is_empty(scope->order.relations);
	bool has_column = !bms_is_empty(origin.relations);

	origin.is_per_key = scope->is_per_key;
	if (!has_column)
		origin.relations = bms_make_singleton(scope->trace->nrelations++);
	if (scope->is_per_key || (has_column && !call->winagg))
		return origin;

	if (is_ordered)
		origin.offsets = set_union(origin.offsets,
								   set_union(scope->order.offsets, scope->order.times));
	else if (!call->winagg)
		origin.offsets = scope->result->flow.scans;
	return origin;
}

static Origin
mark_tested(Origin origin)
{
	return origin_merge(origin, origin_of_test(set_union(origin.offsets, origin.times)));
}

static Origin
trace_binary(Scope *scope, Node *node, Oid opno, List *args)
{
	Origin origin = list_length(args) == 2
						? trace_operator(scope, opno, linitial(args), lsecond(args))
						: trace_operands(scope, node);

	return exprType(node) == BOOLOID ? mark_tested(origin) : origin;
}

static Origin
trace_negation(Scope *scope, BoolExpr *negation)
{
	Node *operand = linitial(negation->args);

	return IsA(operand, SubPlan) ? trace_subquery(scope, (SubPlan *) operand, true)
								 : trace_value(scope, operand);
}

static Origin
trace_by_kind(Scope *scope, void *expression)
{
	Node *node = expression;
	Origin origin = {NULL};

	switch (nodeTag(node))
	{
		case T_Var:
			return trace_column(scope, expression);
		case T_Param:
			return trace_parameter(scope, expression);
		case T_SubPlan:
			return trace_subquery(scope, expression, false);
		case T_Aggref:
			return trace_aggregate(scope, expression);
		case T_WindowFunc:
			return trace_window_function(scope, expression);
		case T_FuncExpr:
			origin = trace_operands(scope, node);
			return exprType(node) == BOOLOID ? mark_tested(origin) : origin;
		case T_OpExpr:
		case T_DistinctExpr:
			return trace_binary(scope, node, ((OpExpr *) node)->opno,
								((OpExpr *) node)->args);
		case T_ScalarArrayOpExpr:
			return trace_binary(scope, node, ((ScalarArrayOpExpr *) node)->opno,
								((ScalarArrayOpExpr *) node)->args);
		case T_RowCompareExpr:
			return mark_tested(trace_operator(
				scope, linitial_oid(((RowCompareExpr *) node)->opnos),
				((RowCompareExpr *) node)->largs, ((RowCompareExpr *) node)->rargs));
		case T_BoolExpr:
			return ((BoolExpr *) node)->boolop == NOT_EXPR
					   ? trace_negation(scope, expression)
					   : trace_operands(scope, node);
		case T_FieldSelect:
			return field_origin(
				trace_operands(scope, node),
				get_typ_typrelid(exprType((Node *) ((FieldSelect *) node)->arg)),
				((FieldSelect *) node)->fieldnum);
		case T_NullTest:
			/* An offset is NULL only where an outer join has found no row. */
			origin = trace_operands(scope, node);
			return origin.is_tested ? origin : origin_without_offsets(origin);
		case T_NullIfExpr:
			return mark_tested(trace_operands(scope, node));
		case T_CaseExpr:
			return origin_merge(mark_tested(trace_value(scope, ((CaseExpr *) node)->arg)),
								trace_operands(scope, node));
		case T_TargetEntry:
			/* An aggregate's result is not computed from what it only sorts by. */
			return ((TargetEntry *) node)->resjunk ? origin : trace_operands(scope, node);
		default:
			return trace_operands(scope, node);
	}
}

/* Takes an expression, a list of them, or NULL. */
Origin
trace_value(Scope *scope, void *expression)
{
	Origin origin = {NULL};

	if (expression == NULL)
		return origin;
	check_stack_depth();

	origin = trace_by_kind(scope, expression);
	if (is_call_that_may_read(expression))
	{
		ScanFlow *flow = &scope->result->flow;

		scope->trace->use->may_call_twice |= ++scope->trace->ncalls > 1;
		origin.scans = set_union(origin.scans, bms_make_singleton(FUNCTION_SCANS));
		flow->scans = set_union(flow->scans, bms_make_singleton(FUNCTION_SCANS));
	}
	return origin;
}
