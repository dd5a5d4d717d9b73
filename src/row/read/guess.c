/*
 * guess.c
 *		Telling change events from plain records, by keys that only they have together.
 */
#include "postgres.h"

#include "row/read/guess.h"

static const Variant *
member(const Variant *record, const char *name)
{
	return variant_member(record, bytes_of(name));
}

static bool
is_one_of(const Variant *value, const char *letters)
{
	return value->kind == VALUE_STRING && value->bytes.len == 1 &&
		   value->bytes.data[0] != '\0' && strchr(letters, value->bytes.data[0]) != NULL;
}

/* MongoDB's connector sends a document as a string. */
static bool
may_be_row(const Variant *value, bool may_be_string)
{
	return value == NULL || value->kind == VALUE_NULL || value->kind == VALUE_OBJECT ||
		   value->kind == VALUE_JSON ||
		   (may_be_string && (value->kind == VALUE_STRING || value->kind == VALUE_TEXT));
}

/* Debezium's and GoldenGate's events have an operation, and the row before and after. */
static bool
has_sides(const Variant *record, const Variant *op, const char *letters,
		  const char *context, bool is_outline)
{
	const Variant *before = member(record, "before");
	const Variant *after = member(record, "after");
	bool names_connector = member(member(record, "source"), "connector") != NULL ||
						   (is_outline && member(record, "source") != NULL &&
							variant_is_nested(member(record, "source")));

	if (op == NULL || !may_be_row(before, names_connector) ||
		!may_be_row(after, names_connector))
		return false;
	if (is_outline)
		return op->kind == VALUE_STRING && after != NULL;
	return is_one_of(op, letters) &&
		   (before != NULL || after != NULL ||
			(is_one_of(op, "tT") && member(record, context) != NULL));
}

Envelope
guess_envelope(const Variant *record, bool is_outline)
{
	const Variant *data = member(record, "data");

	if (has_sides(record, member(record, "op"), "cudrt", "source", is_outline))
		return ENVELOPE_DEBEZIUM;
	if (member(record, "table") != NULL &&
		has_sides(record, member(record, "op_type"), "IUDT", "table", is_outline))
		return ENVELOPE_GOLDENGATE;
	if (member(record, "type") == NULL)
		return ENVELOPE_AUTO;
	if (member(record, "isDdl") != NULL)
		return ENVELOPE_CANAL;
	if (member(record, "database") != NULL && member(record, "ts") != NULL &&
		(data != NULL ? member(record, "table") != NULL && may_be_row(data, false)
					  : member(record, "sql") != NULL))
		return ENVELOPE_MAXWELL;
	return ENVELOPE_AUTO;
}
