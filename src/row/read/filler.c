/*
 * filler.c
 *		The empty strings that Debezium puts in a delete's NOT NULL columns.
 *
 * PostgreSQL logs only a deleted row's key.  Debezium fills each other NOT NULL field
 * with a zero or an empty string, whatever the column's type.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "parser/parse_coerce.h"

#include "mpp/cluster.h"
#include "row/read/filler.h"

static bool
is_string_type(const Converter *converter)
{
	return TypeCategory(converter->type) == TYPCATEGORY_STRING;
}

bool
fillers_need_subtransactions(const RowPlan *plan)
{
	for (int i = 0; i < plan->per_record.count; i++)
	{
		const Converter *converter = plan->per_record.items[i].converter;

		if (OidIsValid(converter->domain) && is_string_type(converter))
			return is_debezium_envelope(envelope_of(&plan->conversion));
	}
	return false;
}

static bool
takes_empty_string(RowPlan *plan, const ColumnPlan *item, const Variant *value)
{
	ColumnPlan trial = *item;
	Datum datum;
	bool isnull;

	/* Where an error cannot be caught, the type must tell. */
	if (item->needs_subtransaction && !mpp_can_begin_subtransaction())
		return is_string_type(item->converter);
	trial.index = 0;
	return try_column(plan, &trial, value, plan->conversion.format, &datum, &isnull);
}

bool
is_refused_filler(RowPlan *plan, ColumnPlan *item, const Variant *value)
{
	Oid type = item->converter->type;

	if (!is_empty_string(value))
		return false;

	/* Text that a schema calls JSON must be a document; any other string is one. */
	if (value->kind == VALUE_TEXT && (type == JSONOID || type == JSONBOID))
		return true;
	if (item->filler == FILLER_UNTRIED)
		item->filler =
			takes_empty_string(plan, item, value) ? FILLER_TAKEN : FILLER_REFUSED;
	return item->filler == FILLER_REFUSED;
}

static bool
is_in_key(RowPlan *plan, const ColumnPlan *item)
{
	const MessageKey *key = key_read(&plan->keys, plan->conversion.place.message);

	return key_field(key, item->column, item->converter) != NULL;
}

void
mark_fillers(RowPlan *plan, bool spares_key)
{
	bool has_fillers = false;

	for (int i = 0; i < plan->per_record.count; i++)
	{
		ColumnPlan *item = &plan->per_record.items[i];
		Variant space;

		item->is_filler = item->column->role == ROLE_PAYLOAD && !item->is_key &&
						  is_refused_filler(plan, item, find_value(plan, item, &space)) &&
						  !(spares_key && is_in_key(plan, item));
		has_fillers |= item->is_filler;
	}
	plan->conversion.place.column = NULL;
	plan->has_fillers = has_fillers;
}
