/*
 * bounds_describe.c
 *		Spells a scan's bounds out for EXPLAIN.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "lib/stringinfo.h"

#include "fdw/bound_terms.h"

static const char *const operator_names[] = {NULL, "<", "<=", "=", ">=", ">"};

static void
describe_value(StringInfo text, const Term *term, const Window *window)
{
	if (window->low >= window->high)
		appendStringInfoString(text, "NULL");
	else if (term->column == COLUMN_TIMESTAMP)
		appendStringInfo(text, INT64_FORMAT,
						 window->since != NO_TIMESTAMP ? window->since : window->until);
	else if (term->strategy >= BTEqualStrategyNumber)
		appendStringInfo(text, INT64_FORMAT,
						 window->low - (term->strategy == BTGreaterStrategyNumber));
	else
		appendStringInfo(text, INT64_FORMAT,
						 window->high - (term->strategy != BTLessStrategyNumber));
}

static void
describe_comparison(StringInfo text, const Term *term)
{
	const char *symbol = operator_names[term->strategy];

	if (term->column == COLUMN_TIMESTAMP)
		symbol = term->strategy < BTEqualStrategyNumber ? "<" : ">=";
	appendStringInfo(text, "%s %s ", bound_column_names[term->column], symbol);
	if (term->is_array)
		appendStringInfoString(text, term->is_or ? "ANY (" : "ALL (");
	if (term->is_late)
		appendStringInfoString(text, "<parameter>");
	for (int i = 0; !term->is_late && i < term->nwindows; i++)
	{
		if (i > 0)
			appendStringInfoString(text, ", ");
		describe_value(text, term, &term->windows[i]);
	}
	if (term->is_array)
		appendStringInfoChar(text, ')');
}

static char *
describe_term(const Term *term, bool is_nested)
{
	StringInfoData text;
	int count = 0;
	ListCell *cell;

	if (term->is_opaque)
		return NULL;
	initStringInfo(&text);
	if (term->operand != NULL)
		describe_comparison(&text, term);

	foreach(cell, term->terms)
	{
		char *part = describe_term(lfirst(cell), true);

		if (part == NULL && term->is_or)
			return NULL;
		if (part != NULL)
			appendStringInfo(&text, "%s%s",
							 count++ == 0  ? ""
							 : term->is_or ? " OR "
										   : " AND ",
							 part);
	}
	if (text.len == 0)
		return NULL;
	return is_nested && count > 1 ? psprintf("(%s)", text.data) : text.data;
}

char *
bounds_describe(const Bounds *bounds)
{
	return describe_term(&bounds->root, false);
}
