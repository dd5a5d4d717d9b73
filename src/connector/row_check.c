/*
 * row_check.c
 *		Finds the staged messages that a table would refuse, without writing any.
 *
 * A statement stops at its first bad row.  So we pass each row through the executor's own
 * steps, up to where it would be stored: casts, routing, NOT NULL and CHECK.  We catch
 * their errors, which are those that the statement would give.  This runs on the
 * coordinator, which alone knows Greenplum 6's partitions.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "utils/resowner.h"

#include "compat/insert.h"
#include "compat/query.h"
#include "connector/plain.h"
#include "connector/refusal.h"
#include "connector/row_check.h"
#include "connector/statements.h"
#include "util/assign.h"
#include "util/guard.h"
#include "util/sql.h"
#include "util/strings.h"

/* Where one of the table's columns gets its value. */
typedef struct ColumnSource
{
	const char *name;
	int index;			 /* among the query's columns, or -1 */
	ExprState *cast;	 /* of that, or NULL */
	ExprState *fallback; /* its default, if the messages do not give it */
	bool is_key;
} ColumnSource;

typedef struct RowCheck
{
	const Target *target;
	QueryDesc *insert; /* started, but never run */
	ResourceOwner owner;
	ExprContext *context;
	TupleTableSlot *row;
	ColumnSource *sources; /* for each of the table's attributes */
	const char *column;	   /* that is being cast */
	bool is_settled;	   /* a later change of this key may be written */
	MemoryContext caller;
	List **refusals;
} RowCheck;

/* NULL if its errors cannot be caught. */
static Node *
cast_to_column(const Target *target, Form_pg_attribute attribute, int index)
{
	const Column *from =
		column_named(target->pair->foreign_columns, NameStr(attribute->attname));
	Node *value = (Node *) makeVar(1, (AttrNumber) (index + 1), from->type, from->typmod,
								   InvalidOid, 0);

	if (needs_cast(target, from->name))
	{
		int32 typmod;
		Oid type = find_rounding_type(target, from->name, &typmod);

		value = coerce_to_target_type(NULL, value, from->type, type, typmod,
									  COERCION_EXPLICIT, COERCE_EXPLICIT_CAST, -1);
	}
	value = assign_to(attribute, value);
	return IsA(value, Var) || calls_only_plain_functions(value) ? value : NULL;
}

static ExprState *
prepare(RowCheck *check, Node *expression)
{
	assign_expr_collations(NULL, expression);
	return ExecPrepareExpr((Expr *) expression, check->insert->estate);
}

/* In the order of checked_rows_sql.  Returns false if a cast stands in the way. */
static bool
plan_sources(RowCheck *check, Relation table)
{
	const Target *target = check->target;
	int index = CHECKED_COLUMNS;

	check->sources = palloc(RelationGetNumberOfAttributes(table) * sizeof(ColumnSource));
	for (int i = 0; i < RelationGetNumberOfAttributes(table); i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(table), i);
		const char *name = NameStr(attribute->attname);
		ColumnSource *source = &check->sources[i];
		Node *cast;

		*source = (ColumnSource){name, -1, .is_key = list_has_string(target->keys, name)};
		if (!attribute->attisdropped && is_checked_column(target, name))
			source->index = index++;
		if (target->marks_deletes && strcmp(name, DELETED_COLUMN) == 0)
			continue;
		if (!list_has_string(target->pair->paired, name))
			source->fallback = prepare(check, default_value(table, i));
		else if ((cast = cast_to_column(target, attribute, source->index)) == NULL)
			return false;
		else if (!IsA(cast, Var))
			source->cast = prepare(check, cast);
	}
	return true;
}

/* All but the casts.  A default may be anything, so its errors must not be caught. */
static void
fill_row(RowCheck *check, const Datum *given, const bool *is_null)
{
	Datum *values = slot_values(check->row);
	bool *nulls = slot_nulls(check->row);
	bool is_stored = DatumGetBool(given[CHECKED_IS_STORED]);

	for (int i = 0; i < check->row->tts_tupleDescriptor->natts; i++)
	{
		const ColumnSource *source = &check->sources[i];

		if (source->fallback != NULL && (!is_stored || source->index < 0))
			values[i] =
				ExecEvalExprSwitchContext(source->fallback, check->context, &nulls[i]);
		else
		{
			values[i] = given[source->index];
			nulls[i] = is_null[source->index];
		}
	}
}

static void
require_key(void *arg)
{
	RowCheck *check = arg;

	for (int i = 0; i < check->row->tts_tupleDescriptor->natts; i++)
		if (check->sources[i].is_key &&
			slot_nulls(check->context->ecxt_scantuple)[check->sources[i].index])
			refuse_missing_key(check->target);
}

static void
judge_row(void *arg)
{
	RowCheck *check = arg;
	TupleTableSlot *row = check->row;
	ResourceOwner guard = CurrentResourceOwner;
	ResultRelInfo *table;

	for (int i = 0; i < row->tts_tupleDescriptor->natts; i++)
	{
		if (check->sources[i].cast == NULL)
			continue;
		check->column = check->sources[i].name;
		slot_values(row)[i] = ExecEvalExprSwitchContext(
			check->sources[i].cast, check->context, &slot_nulls(row)[i]);
	}
	check->column = NULL;
	ExecStoreVirtualTuple(row);

	/* A partition stays open for later rows. */
	CurrentResourceOwner = check->owner;
	table = route_row(check->insert, &row);
	CurrentResourceOwner = guard;
	set_slot_table(row, table);
	if (RelationGetDescr(table->ri_RelationDesc)->constr != NULL)
		ExecConstraints(table, row, check->insert->estate);
}

static void
add_refusal(RowCheck *check, const Datum *given, ErrorData *error)
{
	const char *column = check->column != NULL ? check->column : error->column_name;
	int category = ERRCODE_TO_CATEGORY(error->sqlerrcode);
	const char *text;
	Refusal *refusal;

	if (category != ERRCODE_DATA_EXCEPTION &&
		category != ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION)
		ReThrowError(error);
	text = error_with_advice(
		refusal_reason(column != NULL ? column_part(column) : NULL, error), error);

	MemoryContextSwitchTo(check->caller);
	refusal = palloc(sizeof(Refusal));
	*refusal = (Refusal){{DatumGetInt64(given[STAGE_TIME]),
						  DatumGetInt64(given[STAGE_PARTITION]),
						  DatumGetInt64(given[STAGE_OFFSET])},
						 DatumGetInt64(given[STAGE_ORDINAL]),
						 pstrdup(text)};
	*check->refusals = lappend(*check->refusals, refusal);
}

/*
 * An upsert writes only a key's last state.  So its changes come newest first, and each
 * counts only if all after it were refused.
 */
static void
check_row(TupleTableSlot *staged, void *arg)
{
	RowCheck *check = arg;
	MemoryContext caller = MemoryContextSwitchTo(check->context->ecxt_per_tuple_memory);
	ErrorData *error = NULL;
	const Datum *given;

	slot_getallattrs(staged);
	given = slot_values(staged);
	check->context->ecxt_scantuple = staged;
	check->column = NULL;
	check->is_settled &= !DatumGetBool(given[CHECKED_IS_NEWEST]);

	if (check->target->keys != NIL)
		error = run_guarded(require_key, check, false);
	if (error == NULL && !check->is_settled && DatumGetBool(given[CHECKED_IS_WHOLE]))
	{
		ExecClearTuple(check->row);
		fill_row(check, given, slot_nulls(staged));
		error = run_guarded(judge_row, check, false);
	}
	if (error != NULL)
		add_refusal(check, given, error);
	check->is_settled |= error == NULL;

	MemoryContextSwitchTo(caller);
	ResetExprContext(check->context);
}

/*
 * Adds a Refusal for each row that it finds, in no order.  Call it in a subtransaction:
 * it fails where an expression does, and the refusals so far are then still good.
 */
void
check_staged_rows(const Target *target, List **refusals)
{
	RowCheck check = {target, .owner = CurrentResourceOwner,
					  .caller = CurrentMemoryContext, .refusals = refusals};
	const char *query = checked_rows_sql(target);
	const char *insert = empty_insert_sql(target);
	SqlSession session;
	PlannedStmt *query_plan;
	PlannedStmt *insert_plan;
	bool is_pushed;

	sql_begin(&session);
	query_plan = sql_plan(query);
	insert_plan = sql_plan(insert);

	/* Defaults and mappings may call functions that use SPI themselves. */
	is_pushed = SPI_push_conditional();
	check.insert = start_plan(insert_plan, insert, None_Receiver, EXEC_FLAG_EXPLAIN_ONLY);
	check.context = GetPerTupleExprContext(check.insert->estate);
	check.row = make_target_slot(check.insert);
	if (plan_sources(&check, insert_target(check.insert)->ri_RelationDesc))
		run_plan_as_write(query_plan, query, check_row, &check);
	end_plan(check.insert);
	SPI_pop_conditional(is_pushed);
	(void) is_pushed; /* newer servers have no use for it */
	sql_end(&session);
}
