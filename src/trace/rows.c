/*
 * rows.c
 *		Follows a plan's rows from each Kafka scan to where they end.
 *
 * A scan's position may move only if all that stands between it and the end is known
 * to pass every row on, or to drop only those that the user chose by their contents.
 * Conditions at the scan itself are judged with its bounds, and not here.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"

#include "compat/plan.h"
#include "option/option.h"
#include "trace/values.h"

typedef struct SharedInput
{
	Plan *plan;
	Rows rows;
} SharedInput;

static Rows trace_node(Trace *trace, Plan *plan);

/* Traces it only once, however long a chain of CTEs reads it. */
static Rows
trace_shared_input(Trace *trace, Plan *plan)
{
	SharedInput *input;
	ListCell *cell;

	foreach(cell, trace->shared_inputs)
		if (((SharedInput *) lfirst(cell))->plan == plan)
			return ((SharedInput *) lfirst(cell))->rows;

	input = palloc(sizeof(SharedInput));
	*input = (SharedInput){plan, trace_node(trace, plan)};
	trace->shared_inputs = lappend(trace->shared_inputs, input);
	return input->rows;
}

/* The rows of both, in new columns. */
static Rows
append_rows(const Rows *a, const Rows *b)
{
	Rows rows = {.ncolumns = Max(a->ncolumns, b->ncolumns),
				 .flow = flow_merge(a->flow, b->flow),
				 .picked_by = set_union(a->picked_by, b->picked_by)};

	rows.columns = palloc(rows.ncolumns * sizeof(Origin));
	for (int i = 0; i < rows.ncolumns; i++)
		rows.columns[i] = origin_merge(column_origin(a, i + 1), column_origin(b, i + 1));
	return rows;
}

static Origin
listed_origin(const Rows *rows, ColumnList list)
{
	Origin all = {NULL};

	for (int i = 0; i < list.count; i++)
		all = origin_merge(all, column_origin(rows, list.numbers[i]));
	return all;
}

/* Each call of a function that reads Kafka gets other messages than the one before. */
static void
note_calls_for_rows(Trace *trace, void *expression)
{
	trace->use->may_call_twice |= calls_user_function(expression, NULL);
}

static void
apply_conditions(Scope *scope, List *conditions)
{
	note_calls_for_rows(scope->trace, conditions);
	cut_scans(scope->trace, scope->result, trace_value(scope, conditions).offsets,
			  STAY_OFFSET_TEST);
}

static bool
add_bound_parameters(Node *node, Trace *trace)
{
	if (node == NULL)
		return false;
	if (IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXEC)
		trace->bound_parameters =
			bms_add_member(trace->bound_parameters, ((Param *) node)->paramid);
	return expression_tree_walker(node, add_bound_parameters, trace);
}

static void
trace_kafka_scan(Scope *scope, ForeignScan *plan)
{
	SubqueryTest test = intVal(list_nth(plan->fdw_private, PRIVATE_SUBQUERY_TEST));
	ListCell *cell;

	scope->own.scans = bms_make_singleton((int) plan->scan.scanrelid);
	scope->own.may_meet_subquery_test = test != SUBQUERY_TEST_NONE;
	scope->result->flow.scans = scope->own.scans;
	if (test == SUBQUERY_TEST_HIDDEN)
		cut_scans(scope->trace, scope->result, scope->own.scans, STAY_OFFSET_TEST);

	foreach(cell, plan->scan.plan.qual)
	{
		ScanFlow *flow = &scope->result->flow;
		Bitmapset *earlier = flow->scans;
		Bitmapset *offsets = trace_value(scope, lfirst(cell)).offsets;

		note_calls_for_rows(scope->trace, lfirst(cell));
		if (bms_overlap(offsets, scope->own.scans))
		{
			add_bound_parameters(lfirst(cell), scope->trace);
			flow->bounds = set_union(flow->bounds, bms_difference(flow->scans, earlier));
			flow->scans = earlier;
		}
		cut_scans(scope->trace, scope->result, bms_difference(offsets, scope->own.scans),
				  STAY_OFFSET_TEST);
	}
}

static Oid
scanned_kafka_table(const Trace *trace, const Plan *plan)
{
	Index place = IsA(plan, ForeignScan) ? ((Scan *) plan)->scanrelid : 0;
	Oid relid = place > 0 ? rt_fetch(place, trace->statement->rtable)->relid : InvalidOid;

	return OidIsValid(relid) && is_kafka_table(relid) ? relid : InvalidOid;
}

static void
trace_scan(Scope *scope, Plan *plan, const PlanParts *parts)
{
	Origin arguments = trace_value(scope, parts->arguments);

	if (!bms_is_empty(arguments.relations))
		note_calls_for_rows(scope->trace, parts->arguments);
	scope->own = arguments;
	scope->own.relations = bms_make_singleton(scope->trace->nrelations++);
	scope->own.has_key = true;
	scope->is_function = bms_is_member(FUNCTION_SCANS, arguments.scans);
	scope->relid = scanned_kafka_table(scope->trace, plan);

	/* A function may give no rows at all for some results of a test. */
	if (arguments.is_tested)
		cut_scans(scope->trace, scope->result, arguments.offsets, STAY_OFFSET_TEST);
	if (OidIsValid(scope->relid))
		trace_kafka_scan(scope, (ForeignScan *) plan);
	else
		apply_conditions(scope, list_make2(parts->conditions, plan->qual));
}

/* The rows of a side that an outer join may fill with NULLs now show its test. */
static void
add_test_to_columns(Rows *rows, Bitmapset *offsets)
{
	for (int i = 0; i < rows->ncolumns; i++)
		rows->columns[i] = origin_merge(rows->columns[i], origin_of_test(offsets));
}

static Match
left_match(PlanKind kind)
{
	switch (kind)
	{
		case PLAN_INNER_JOIN:
			return MATCH_JOIN;
		case PLAN_SEMI_JOIN:
			return MATCH_IN;
		case PLAN_ANTI_JOIN:
			return MATCH_NOT_EXISTS;
		case PLAN_NOT_IN_JOIN:
			return MATCH_NOT_IN;
		default:
			return MATCH_LOOK_UP;
	}
}

static void
trace_join(Scope *scope, Plan *plan, const PlanParts *parts)
{
	Trace *trace = scope->trace;
	int left_side = parts->is_reversed ? 1 : 0;
	Rows *left = &scope->inputs[left_side];
	Rows *right = &scope->inputs[1 - left_side];
	Match match = left_match(parts->kind);
	Bitmapset *tested;
	ListCell *cell;

	scope->inputs[0] = trace_node(trace, outerPlan(plan));
	foreach(cell, IsA(plan, NestLoop) ? ((NestLoop *) plan)->nestParams : NIL)
		bind_parameter(trace, ((NestLoopParam *) lfirst(cell))->paramno,
					   trace_value(scope, ((NestLoopParam *) lfirst(cell))->paramval),
					   match);
	scope->inputs[1] = trace_node(trace, innerPlan(plan));

	scope->result->flow = flow_merge(left->flow, right->flow);
	if (parts->kind != PLAN_FULL_JOIN)
		note_restriction(trace, &right->flow, &left->flow);
	if (parts->kind == PLAN_INNER_JOIN || parts->kind == PLAN_SEMI_JOIN)
		note_restriction(trace, &left->flow, &right->flow);

	note_calls_for_rows(trace, parts->conditions);
	scope->matches[left_side] = match;
	scope->matches[1 - left_side] = match == MATCH_JOIN ? match : MATCH_LOOK_UP;
	tested = set_union(trace_value(scope, parts->conditions).offsets, right->picked_by);
	scope->matches[0] = scope->matches[1] = MATCH_JOIN;

	if (parts->kind == PLAN_LEFT_JOIN || parts->kind == PLAN_FULL_JOIN)
	{
		add_test_to_columns(right, tested);
		if (parts->kind == PLAN_FULL_JOIN)
			add_test_to_columns(left, tested);
		tested = bms_intersect(tested, right->flow.scans);
	}
	cut_scans(trace, scope->result, set_union(tested, left->picked_by), STAY_OFFSET_TEST);
	apply_conditions(scope, plan->qual);
}

/* Each reader of a CTE is a relation of its own, which may be joined with the others. */
static Rows
read_shared_input(Trace *trace, Plan *input)
{
	Rows shared = trace_shared_input(trace, input);
	Rows rows = append_rows(&shared, &shared);
	Bitmapset *relation = bms_make_singleton(trace->nrelations++);

	for (int i = 0; i < rows.ncolumns; i++)
		rows.columns[i].relations = relation;
	return rows;
}

/* Values that no table supplies, but that differ from row to row, are no constants. */
static void
make_own_relation(Trace *trace, Origin *origin)
{
	if (!bms_is_empty(origin->relations) || !bms_is_empty(origin->scans))
		return;
	origin->relations = bms_make_singleton(trace->nrelations++);
	origin->has_key = true;
}

/* The planner puts such a node in place of a scan whose bounds allow nothing. */
static bool
starts_with_no_rows(const Trace *trace, Plan *plan)
{
	List *inputs = take_plan_apart(trace->statement, plan).inputs;
	List *tests = IsA(plan, Result) ? (List *) ((Result *) plan)->resconstantqual : NIL;

	if (inputs != NIL)
		return starts_with_no_rows(trace, linitial(inputs));
	return tests != NIL && IsA(tests, List) && IsA(linitial(tests), Const);
}

/* For any node that has inputs, and does not join them. */
static void
trace_inputs(Scope *scope, Plan *plan, const PlanParts *parts)
{
	Trace *trace = scope->trace;
	Rows *input = &scope->inputs[0];
	Rows *result = scope->result;
	Origin keys;
	ListCell *cell;

	foreach(cell, parts->inputs)
	{
		Rows rows = parts->kind == PLAN_SHARED ? read_shared_input(trace, lfirst(cell))
											   : trace_node(trace, lfirst(cell));

		*input = append_rows(input, &rows);
	}
	for (int i = 0; IsA(plan, Append) && i < input->ncolumns; i++)
		make_own_relation(trace, &input->columns[i]);
	result->flow = input->flow;
	result->picked_by = input->picked_by;

	keys = listed_origin(input, parts->keys);
	scope->is_per_key = keys.has_key || keys.has_offset;
	scope->order = listed_origin(input, parts->order);

	if (parts->kind == PLAN_UNKNOWN)
		cut_scans(trace, result, result->flow.scans, STAY_UNKNOWN_PLAN);
	else if (parts->kind == PLAN_LIMIT)
		cut_scans(trace, result, result->flow.scans, STAY_LIMIT);
	else if (parts->kind == PLAN_SET_OPERATION)
	{
		note_restriction(trace, &result->flow, &result->flow);
		if (starts_with_no_rows(trace, plan))
			cut_scans(trace, result, result->flow.scans, STAY_UNEVEN);
	}
	else if (parts->kind == PLAN_WRITE)
	{
		/* MERGE and ON CONFLICT compare the new row with the stored one of its key. */
		scope->inputs[1] = *input;
		scope->own = (Origin){.relations = column_origin(input, 0).relations,
							  .has_key = true,
							  .is_per_key = true};
	}
	trace_value(scope, parts->arguments);
	apply_conditions(scope, list_make2(parts->conditions, plan->qual));
}

static void
trace_targets(Scope *scope, List *targets)
{
	Rows *rows = scope->result;
	ListCell *cell;

	rows->columns = palloc(list_length(targets) * sizeof(Origin));
	foreach(cell, targets)
	{
		Node *expression = (Node *) ((TargetEntry *) lfirst(cell))->expr;
		Origin origin = trace_value(scope, expression);

		if (!bms_is_empty(origin.relations))
			note_calls_for_rows(scope->trace, expression);
		if (expression_returns_set(expression))
		{
			if (origin.is_tested)
				cut_scans(scope->trace, rows, origin.offsets, STAY_OFFSET_TEST);
			make_own_relation(scope->trace, &origin);
		}
		rows->columns[rows->ncolumns++] = origin;
	}
}

/*
 * A subquery's rows count where its parameters are used, and those of a CTE that only
 * reads where it is scanned.
 */
static void
trace_init_plans(Trace *trace, List *subqueries)
{
	ListCell *cell;

	foreach(cell, subqueries)
	{
		SubPlan *subquery = lfirst(cell);
		Plan *plan = list_nth(trace->statement->subplans, subquery->plan_id - 1);
		Rows unused = {0};
		Scope scope = {trace, &unused};

		if (subquery->subLinkType != CTE_SUBLINK)
			trace_value(&scope, subquery);
		else if (plan != NULL && IsA(plan, ModifyTable))
			trace_shared_input(trace, plan);
	}
}

/* A recursion's work table begins with the rows of its first term. */
static void
link_work_table(Trace *trace, Plan *plan, PlanParts *parts)
{
	ListCell *cell;

	if (IsA(plan, RecursiveUnion))
		trace->recursions = lappend(trace->recursions, plan);
	foreach(cell, IsA(plan, WorkTableScan) ? trace->recursions : NIL)
		if (((RecursiveUnion *) lfirst(cell))->wtParam ==
			((WorkTableScan *) plan)->wtParam)
			*parts = (PlanParts){.kind = PLAN_SHARED,
								 .inputs = list_make1(outerPlan(lfirst(cell)))};
}

static Rows
trace_node(Trace *trace, Plan *plan)
{
	PlanParts parts = take_plan_apart(trace->statement, plan);
	Rows rows = {0};
	Scope scope = {trace, &rows};

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	trace_init_plans(trace, plan->initPlan);
	link_work_table(trace, plan, &parts);
	if (plan_kind_is_join(parts.kind))
		trace_join(&scope, plan, &parts);
	else if (parts.inputs != NIL)
		trace_inputs(&scope, plan, &parts);
	else
		trace_scan(&scope, plan, &parts);

	/* What RETURNING gives has been stored, so nothing above can lose it. */
	if (parts.kind != PLAN_WRITE)
	{
		trace_targets(&scope, plan->targetlist);
		return rows;
	}

	trace->written = flow_merge(trace->written, rows.flow);
	if (plan != trace->statement->planTree)
		trace->written_apart =
			set_union(trace->written_apart, set_union(rows.flow.scans, rows.flow.probed));
	return (Rows){0};
}

/* Where a scan's rows are written, that decides; what is only returned does not. */
static void
judge_scan(const Trace *trace, int scan, const Rows *returned)
{
	ScanUse *use = &trace->use->scans[scan];
	ScanFlow flow = bms_is_member(scan, trace->written.scans)
						? trace->written
						: flow_merge(trace->written, returned->flow);

	use->is_reached = true;
	use->feeds_a_write = bms_is_member(scan, trace->written_apart) &&
						 (bms_is_member(scan, trace->written.scans) ||
						  !bms_is_member(scan, returned->flow.scans));
	if (bms_is_member(scan, flow.scans) ? bms_is_member(scan, flow.cut)
										: bms_is_member(scan, flow.probed))
		Assert(use->stay_reason != STAY_NONE);
	else if (bms_is_member(scan, flow.scans))
		use->stay_reason = STAY_NONE;
	else if (bms_is_member(scan, flow.bounds))
		use->stay_reason = STAY_ONLY_A_BOUND;
	else
		*use = (ScanUse){STAY_UNKNOWN_PLAN};
}

static Bitmapset *
mark_columns(const Rows *rows)
{
	Bitmapset *marks = NULL;

	for (int number = 1; number <= rows->ncolumns; number++)
	{
		Origin origin = column_origin(rows, number);

		if (!bms_is_empty(origin.offsets))
			marks = bms_add_member(marks, column_mark(number, MARK_PLACE));
		if (origin.has_offset)
			marks = bms_add_member(marks, column_mark(number, MARK_OFFSET));
		if (!bms_is_empty(origin.times))
			marks = bms_add_member(marks, column_mark(number, MARK_TIME));
	}
	return marks;
}

/*
 * Says what becomes of the rows of each Kafka scan in a plan.  "function_marks" are
 * those of the rows that users' functions have read for it.
 */
PlanUse *
trace_plan(PlannedStmt *statement, const Bitmapset *function_marks)
{
	int count = list_length(statement->rtable) + 1;
	Trace trace = {.matched = {NIL}};
	Bitmapset *given;
	Rows returned;

	for (int pass = 0; pass < 2; pass++)
	{
		trace =
			(Trace){.statement = statement,
					.function_marks = function_marks,
					.trace_node = trace_node,
					.matched = trace.matched,
					.bound_parameters = trace.bound_parameters,
					.use = palloc0(offsetof(PlanUse, scans) + count * sizeof(ScanUse))};
		returned = trace_node(&trace, statement->planTree);
	}

	given = column_origin(&returned, 0).scans;
	for (int scan = 0; scan < count; scan++)
	{
		judge_scan(&trace, scan, &returned);
		trace.use->scans[scan].gives_values = bms_is_member(scan, given);
	}
	trace.use->marks = mark_columns(&returned);
	return trace.use;
}
