/*
 * proposal_trial.c
 *		Reading a sample through a proposed table, by the code that a scan runs.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "parser/parse_type.h"

#include "compat/compat.h"
#include "functions/proposal.h"
#include "option/catalog.h"
#include "row/column.h"
#include "row/read/reader.h"
#include "util/arena.h"

typedef struct Trial
{
	MemoryContext context;	   /* has the rest */
	MemoryContext row_context; /* has a row, or the last message's problem */
	RowReader *reader;
	Datum *values;
	bool *nulls;
} Trial;

static TableColumn *
describe_proposed(const ProposedColumn *column, int index, const TableOptions *options,
				  Arena *arena)
{
	ColumnOptions *own = default_column_options();
	Oid type;
	int32 typmod;

	/* The last argument is a flag or a pointer, by version; zero raises errors. */
	parseTypeString(column->type, &type, &typmod, 0);
	parse_options(proposed_column_options(column), LEVEL_COLUMN, own);
	return describe_column(index, column->name, type, typmod, own, options, arena);
}

/* Begins anew, with these ProposedColumns. */
static void
restart_trial(Trial *trial, const Proposal *proposal, const List *columns)
{
	MemoryContext caller = CurrentMemoryContext;
	int count = 0;
	Bitmapset *used = NULL;
	List *described = NIL;
	TableOptions *options;
	Arena *arena;
	ListCell *cell;

	if (trial->context != NULL)
		MemoryContextDelete(trial->context);
	trial->context =
		AllocSetContextCreate(caller, "kafka_fdw proposal", ALLOCSET_DEFAULT_SIZES);
	trial->row_context = AllocSetContextCreate(trial->context, "kafka_fdw sample row",
											   ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(trial->context);

	options = parse_table_options(proposed_table_options(proposal));
	options->error_action = ON_ERROR_FAIL;
	options->returns_bad_messages = true;
	arena = arena_create();
	foreach(cell, columns)
	{
		described =
			lappend(described, describe_proposed(lfirst(cell), count, options, arena));
		used = bms_add_member(used, ++count);
	}
	trial->reader =
		row_reader_for_columns(described, count, proposal->server, options, used);
	trial->values = palloc(count * sizeof(Datum));
	trial->nulls = palloc(count * sizeof(bool));
	MemoryContextSwitchTo(caller);
}

static bool
next_row(Trial *trial)
{
	MemoryContext caller = MemoryContextSwitchTo(trial->row_context);
	bool found;

	CHECK_FOR_INTERRUPTS();
	MemoryContextReset(trial->row_context);
	found = row_reader_next(trial->reader, trial->values, trial->nulls);
	MemoryContextSwitchTo(caller);
	return found;
}

void
visit_values(const Proposal *proposal, const List *messages, ValueVisitor visit,
			 void *arg)
{
	Trial trial = {NULL};
	List *columns = NIL;
	ListCell *cell;

	/* These types take nearly any value, so that few messages are bad. */
	foreach(cell, proposal->payload)
	{
		ProposedColumn *column = palloc(sizeof(ProposedColumn));

		*column = *(ProposedColumn *) lfirst(cell);
		column->type = proposal->inference->format == FORMAT_CSV ? "text" : "json";
		columns = lappend(columns, column);
	}
	restart_trial(&trial, proposal, columns);

	foreach(cell, messages)
	{
		row_reader_open(trial.reader, lfirst(cell));
		while (next_row(&trial))
		{
			for (int i = 0; i < list_length(columns); i++)
			{
				Variant space;
				const Variant *value = row_reader_value(trial.reader, i, &space);

				if (value != NULL)
					visit(i, value, arg);
			}
		}
	}
	MemoryContextDelete(trial.context);
}

static const Problem *
problem_with(Trial *trial, const Message *message)
{
	row_reader_open(trial->reader, message);
	while (next_row(trial))
		continue;
	return row_reader_problem(trial->reader);
}

/* The payload column that cannot take its value, or NULL. */
static ProposedColumn *
column_at_fault(const Proposal *proposal, const Problem *problem)
{
	ListCell *cell;

	if (problem == NULL || problem->column == NULL)
		return NULL;
	foreach(cell, proposal->payload)
	{
		if (strcmp(((ProposedColumn *) lfirst(cell))->name, problem->column) == 0)
			return lfirst(cell);
	}
	return NULL;
}

/* Gives a column the next type that takes more values.  False if there is none. */
static bool
loosen(ProposedColumn *column)
{
	if (strcmp(column->type, "text") == 0 || strcmp(column->type, "json") == 0)
		return false;
	if (strcmp(column->type, "jsonb") == 0)
		column->type = "json";
	else if (strchr(column->type, '[') != NULL)
		column->type = "jsonb";
	else
	{
		column->type = "text";
		column->null_if = column->time_format = NULL;
	}
	return true;
}

/* Loosens columns until a message is good.  Returns why it stays bad, or NULL. */
static const Problem *
fit_to_message(Proposal *proposal, Trial *trial, const Message *message)
{
	const Problem *problem = problem_with(trial, message);
	ProposedColumn *column;

	while ((column = column_at_fault(proposal, problem)) != NULL)
	{
		ProposedColumn before = *column;

		while (column_at_fault(proposal, problem) == column && loosen(column))
		{
			restart_trial(trial, proposal, proposed_columns(proposal));
			problem = problem_with(trial, message);
		}
		if (column_at_fault(proposal, problem) != column)
			continue;

		/*
		 * A nested field's column is not worth a bad message: its object's has the
		 * value.
		 */
		if (column->is_nested)
		{
			proposal->payload = list_delete_ptr(proposal->payload, column);
			restart_trial(trial, proposal, proposed_columns(proposal));
			problem = problem_with(trial, message);
			continue;
		}

		/* No type takes this value, so the column stays as the others need it. */
		if (column->type != before.type)
		{
			*column = before;
			restart_trial(trial, proposal, proposed_columns(proposal));
		}
		return problem_with(trial, message);
	}
	return problem;
}

void
fit_to_messages(Proposal *proposal, const List *messages)
{
	Trial trial = {NULL};
	bool has_told = false;
	ListCell *cell;

	restart_trial(&trial, proposal, proposed_columns(proposal));
	foreach(cell, messages)
	{
		const Problem *problem = fit_to_message(proposal, &trial, lfirst(cell));

		if (problem == NULL || has_told)
			continue;
		has_told = proposal->inference->has_misfits = true;
		ereport(
			NOTICE,
			(errmsg(
				 "some messages in topic \"%s\" do not fit, so the table keeps them with an __error",
				 proposal->topic),
			 errdetail("%s", problem->message),
			 problem->hint != NULL ? errhint("%s", problem->hint) : 0));
	}
	MemoryContextDelete(trial.context);
}
