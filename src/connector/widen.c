/*
 * widen.c
 *		The type that a column should have for a field.
 *
 * A column's type only ever changes to one that holds all of its values.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "parser/parse_type.h"
#include "utils/lsyscache.h"

#include "connector/widen.h"
#include "functions/infer.h"
#include "row/column.h"
#include "row/convert/numeric.h"

/* How many digits a number type has before its point and after it. */
typedef struct Digits
{
	int whole;
	int scale;
} Digits;

static ColumnType
type_named(const char *name)
{
	ColumnType result;

	parseTypeString(name, &result.type, &result.typmod, 0);
	return result;
}

ColumnType
type_for_outline(const Variant *outline)
{
	if (outline->kind == VALUE_INT && outline_width(outline) <= 16)
		return type_named("smallint");
	return type_named(outline_type_name(outline));
}

/* False for a type that sets no limit to its digits. */
static bool
get_digits(ColumnType type, Digits *digits)
{
	if (!get_declared_scale(type.type, type.typmod, &digits->scale))
		return false;
	digits->whole = type.type == INT2OID   ? 5
					: type.type == INT4OID ? 10
					: type.type == INT8OID
						? 19
						: ((type.typmod - VARHDRSZ) >> 16) - digits->scale;
	return true;
}

static ColumnType
widened_number(ColumnType column, ColumnType field)
{
	Digits has;
	Digits needs;

	if (column.type == FLOAT4OID && field.type == FLOAT8OID)
		return field;
	if (!get_digits(column, &has))
		return column;
	if (!get_digits(field, &needs))
		return type_named("numeric");
	if (needs.whole <= has.whole && needs.scale <= has.scale &&
		!(needs.whole == has.whole && column.type != NUMERICOID &&
		  field.type == NUMERICOID))
		return column;
	if (column.type != NUMERICOID && field.type != NUMERICOID)
		return field;

	needs = (Digits){Max(needs.whole, has.whole), Max(needs.scale, has.scale)};
	if (needs.whole + needs.scale > OUTLINE_MAX_DIGITS)
		return type_named("numeric");
	return type_named(
		psprintf("numeric(%d, %d)", needs.whole + needs.scale, needs.scale));
}

static ColumnType
wider_of(ColumnType column, ColumnType field)
{
	ColumnType has = {array_element_type(column.type), column.typmod};
	ColumnType needs = {array_element_type(field.type), field.typmod};

	if (OidIsValid(has.type) && OidIsValid(needs.type))
	{
		needs = wider_of(has, needs);
		return (ColumnType){get_array_type(needs.type), needs.typmod};
	}
	if (is_number_type(column.type) && is_number_type(field.type))
		return widened_number(column, field);

	/* A value with a zone then lands there in UTC. */
	if (column.type == DATEOID &&
		(field.type == TIMESTAMPOID || field.type == TIMESTAMPTZOID))
		return type_named("timestamp");
	return column;
}

/* A time has many spellings, and as a key's text each would be another row. */
static bool
may_become_text(const Variant *earlier, bool is_key)
{
	if (is_key)
		return earlier->kind == VALUE_INT || earlier->kind == VALUE_UUID;
	return earlier->kind < VALUE_OBJECT && earlier->kind != VALUE_BYTES &&
		   earlier->kind != VALUE_TEXT;
}

/*
 * "earlier" is the field's outline before the latest messages, or NULL.  A column that
 * the sink has not made itself has the type that a user chose, which only a schema
 * overrules.
 */
ColumnType
widened_type(ColumnType column, const Variant *outline, const Variant *earlier,
			 bool is_own, bool is_key)
{
	ColumnType field = type_for_outline(outline);
	bool has_followed = earlier != NULL && type_for_outline(earlier).type == column.type;

	if (!outline->declared && !(is_own && has_followed))
		return column;
	if (has_followed && (outline->kind == VALUE_STRING || outline->kind == VALUE_JSON) &&
		may_become_text(earlier, is_key))
		return type_named("text");
	if (has_followed && field.type == NUMERICOID &&
		(column.type == FLOAT4OID || column.type == FLOAT8OID))
		return field;
	return wider_of(column, field);
}
