/*
 * refusal.c
 *		What is said of a message that could be read, but whose rows the table refuses.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "parser/parse_coerce.h"
#include "utils/lsyscache.h"

#include "compat/executor.h"
#include "connector/mapping.h"
#include "connector/refusal.h"
#include "util/guard.h"
#include "util/sql.h"
#include "util/strings.h"

/* The look for the filter or column that is to blame. */
typedef struct Blame
{
	const Target *target;
	MessageRange range;
	const char *part; /* that is being tried */
} Blame;

/* Some types report bad input so, but it is as likely a fault in some code. */
bool
is_doubtful(int sqlstate)
{
	return sqlstate == ERRCODE_SYNTAX_ERROR || sqlstate == ERRCODE_INTERNAL_ERROR;
}

/*
 * Whether an error may be about a row, and not about the session, the server or the
 * table's definition.  Triggers may raise any code.
 */
bool
may_be_refusal(int sqlstate)
{
	static const char *const other_classes[] = {"08", "0A", "25", "28", "3D",
												"3F", "40", "42", "53", "55",
												"57", "58", "F0", "HV", "XX"};

	for (int i = 0; i < lengthof(other_classes); i++)
		if (strncmp(unpack_sql_state(sqlstate), other_classes[i], 2) == 0)
			return is_doubtful(sqlstate);
	return true;
}

/*
 * Whether an error would come however a batch were written: from Kafka, a lock, a cancel
 * or the cluster.  Any other may be a message's, whatever its code.
 */
bool
would_fail_again(int sqlstate)
{
	switch (ERRCODE_TO_CATEGORY(sqlstate))
	{
		case ERRCODE_CONNECTION_EXCEPTION:
		case ERRCODE_TRANSACTION_ROLLBACK:
		case ERRCODE_INSUFFICIENT_RESOURCES:
		case ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE:
		case ERRCODE_OPERATOR_INTERVENTION:
		case ERRCODE_SYSTEM_ERROR:
			return true;
		default:
			return sqlstate == ERRCODE_FDW_ERROR ||
				   sqlstate == ERRCODE_FDW_UNABLE_TO_ESTABLISH_CONNECTION;
	}
}

/* Converts a value as an INSERT would, or text by the type's input function. */
static void
assign(Datum value, bool isnull, const Column *from, const Column *to)
{
	EState *estate = CreateExecutorState();
	Const *constant =
		makeConst(from->type, from->typmod, get_typcollation(from->type),
				  get_typlen(from->type), value, isnull, get_typbyval(from->type));
	Node *cast =
		coerce_to_target_type(NULL, (Node *) constant, from->type, to->type, to->typmod,
							  COERCION_ASSIGNMENT, COERCE_IMPLICIT_CAST, -1);

	if (cast == NULL)
		cast = coerce_to_target_type(NULL, (Node *) constant, from->type, to->type,
									 to->typmod, COERCION_EXPLICIT, COERCE_IMPLICIT_CAST,
									 -1);
	if (cast != NULL)
		(void) ExecEvalExprSwitchContext(ExecPrepareExpr((Expr *) cast, estate),
										 GetPerTupleExprContext(estate), &isnull);
	FreeExecutorState(estate);
}

const char *
column_part(const char *name)
{
	return psprintf("column \"%s\"", name);
}

/* Filters and maps a message, and converts it to the table's types, a part at a time. */
static void
assign_columns(void *arg)
{
	Blame *blame = arg;
	const TablePair *pair = blame->target->pair;
	ListCell *cell;

	if (blame->target->filter != NULL)
	{
		blame->part = "filter";
		run_statement(
			psprintf("SELECT FROM %s", mapped_from(blame->target, blame->range)));
	}
	foreach(cell, pair->table_columns)
	{
		const Column *to = lfirst(cell);
		const Column *from = column_named(pair->foreign_columns, to->name);
		SPITupleTable *values;
		SqlSession session;
		uint64 count;
		bool is_pushed;

		if (!list_has_string(pair->paired, to->name) ||
			(from->type == to->type && from->typmod == to->typmod &&
			 from->mapping == NULL))
			continue;
		blame->part = column_part(from->name);
		sql_begin(&session);
		count = sql_command(psprintf("SELECT %s FROM %s", quote_identifier(from->name),
									 mapped_from(blame->target, blame->range)));
		values = SPI_tuptable;

		/* A cast or a domain may run queries of its own. */
		is_pushed = SPI_push_conditional();
		for (uint64 row = 0; row < count; row++)
		{
			bool isnull;
			Datum value = SPI_getbinval(values->vals[row], values->tupdesc, 1, &isnull);

			assign(value, isnull, from, to);
		}
		if (is_pushed)
			SPI_pop_conditional(true);
		sql_end(&session);
	}
}

/*
 * The column or filter that a refused message's error is about, or NULL.  The server
 * names none when an expression fails or a value does not fit, so we try each in turn.
 */
const char *
refused_part(const Target *target, MessageId id, const ErrorData *refusal)
{
	Blame blame = {target, {id, id}};
	ErrorData *error;

	if (refusal->column_name != NULL)
		return column_part(refusal->column_name);
	error = run_in_subtransaction(assign_columns, &blame);
	if (error != NULL && !may_be_refusal(error->sqlerrcode))
		ReThrowError(error);
	return error != NULL && error->sqlerrcode == refusal->sqlerrcode ? blame.part : NULL;
}

static char *
optional_line(const char *text)
{
	return text != NULL && text[0] != '\0' ? psprintf("\n%s", text) : "";
}

/* A message, and then the error's detail and hint on lines of their own. */
char *
error_with_advice(const char *message, const ErrorData *error)
{
	return psprintf("%s%s%s", message, optional_line(error->detail),
					optional_line(error->hint));
}

/* "part" may be NULL. */
const char *
refusal_reason(const char *part, const ErrorData *error)
{
	return part != NULL ? psprintf("%s: %s", part, error->message) : error->message;
}

void
refuse_missing_key(const Target *target)
{
	ereport(ERROR, (errcode(ERRCODE_NOT_NULL_VIOLATION),
					errmsg("the message has no value for the key (%s)",
						   join_identifiers(target->keys, "", ", "))));
	pg_unreachable();
}

static int
compare_refusals(const void *a, const void *b)
{
	const Refusal *x = *(const Refusal *const *) a;
	const Refusal *y = *(const Refusal *const *) b;
	int order = compare_message_ids(&x->id, &y->id);

	return order != 0 ? order : (x->ordinal > y->ordinal) - (x->ordinal < y->ordinal);
}

/* Returns the first of each message's, in the messages' order. */
List *
sort_refusals(List *refusals)
{
	Refusal **all = palloc(list_length(refusals) * sizeof(Refusal *));
	List *sorted = NIL;
	int count = 0;
	ListCell *cell;

	foreach(cell, refusals)
		all[count++] = lfirst(cell);
	qsort(all, count, sizeof(Refusal *), compare_refusals);
	for (int i = 0; i < count; i++)
		if (i == 0 || compare_message_ids(&all[i - 1]->id, &all[i]->id) != 0)
			sorted = lappend(sorted, all[i]);
	return sorted;
}

/* As an array of MessageIds. */
Bytes
refused_ids(const List *refusals)
{
	StringInfoData ids;
	ListCell *cell;

	initStringInfo(&ids);
	foreach(cell, refusals)
		appendBinaryStringInfo(&ids, (char *) &((Refusal *) lfirst(cell))->id,
							   sizeof(MessageId));
	return (Bytes){ids.data, ids.len};
}
