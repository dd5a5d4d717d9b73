/*
 * outline.c
 *		Outlines that cover sample values, and each other.
 */
#include "format/outline.h"

#include "format/json/json.h"
#include "format/text/binary.h"
#include "format/text/calendar.h"
#include "format/text/number.h"

#define DATE_LENGTH 10

#define ZERO_UUID "00000000-0000-0000-0000-000000000000"

static Bytes
copy_bytes(Bytes bytes, Arena *arena)
{
	return (Bytes){memcpy(arena_zero(arena, bytes.len + 1), bytes.data, bytes.len),
				   bytes.len};
}

Variant *
outline_member(Variant *object, Bytes name, Arena *arena)
{
	Variant *last = NULL;

	for (Variant *member = object->first; member; last = member, member = member->next)
		if (bytes_equal(member->name, name))
			return member;
	last = variant_append(object, last, arena);
	last->name = copy_bytes(name, arena);
	return last;
}

void
outline_set_decimal(Variant *outline, int64_t digits, int64_t scale)
{
	if (digits <= 0 || digits > OUTLINE_MAX_DIGITS || scale < 0 || scale > digits)
		digits = scale = 0;
	variant_set_integer(outline, VALUE_DECIMAL, digits, (int) scale);
}

static bool
begins_with(Bytes text, const char *prefix)
{
	return text.len >= strlen(prefix) && memcmp(text.data, prefix, strlen(prefix)) == 0;
}

/* Debezium cannot evaluate now() or gen_random_uuid(), and declares a zero instead. */
static bool
stands_for_function(ValueKind kind, Bytes text)
{
	if (kind == VALUE_UUID)
		return bytes_are(text, ZERO_UUID);
	if (kind == VALUE_TIME || kind == VALUE_TIMETZ)
		return begins_with(text, "00:00:00");
	return kind >= VALUE_DATE && kind <= VALUE_TIMESTAMPTZ &&
		   begins_with(text, "1970-01-01");
}

void
outline_set_default(Variant *outline, const Variant *value, Arena *arena)
{
	Bytes text;

	if (variant_is_nested(outline) || variant_is_nested(value) ||
		value->kind == VALUE_NULL || value->kind == VALUE_INVALID)
		return;
	text = variant_text(value, arena);
	if ((!value->escaped || json_unescape(text, arena, &text)) &&
		memchr(text.data, '\0', text.len) == NULL &&
		!stands_for_function(outline->kind, text))
		outline->bytes = text;
}

static bool
is_number(ValueKind kind)
{
	return (kind >= VALUE_INT && kind <= VALUE_DOUBLE) || kind == VALUE_DECIMAL;
}

static bool
is_float(ValueKind kind)
{
	return kind == VALUE_FLOAT || kind == VALUE_DOUBLE;
}

/* The digits before a number's point; negative if there may be any number of them. */
static int64_t
whole_digits(const Variant *outline)
{
	int64_t width = outline_width(outline);

	if (outline->kind == VALUE_INT)
		return width <= 16 ? 5 : width <= 32 ? 10 : 19;
	return outline->kind == VALUE_DECIMAL && width > 0 ? width - outline->scale : -1;
}

static void
widen_to_decimal(Variant *outline, const Variant *other)
{
	int64_t own = whole_digits(outline);
	int64_t others = whole_digits(other);
	int64_t scale = outline->scale > other->scale ? outline->scale : other->scale;

	outline_set_decimal(outline,
						own < 0 || others < 0 ? 0 : (own > others ? own : others) + scale,
						scale);
}

static bool
is_local_time(ValueKind kind)
{
	return kind == VALUE_DATE || kind == VALUE_TIMESTAMP;
}

static bool
is_on_calendar(ValueKind kind)
{
	return is_local_time(kind) || kind == VALUE_TIMESTAMPTZ;
}

/* Makes it of a kind that covers the other's too; the caller sees to any children. */
static void
widen(Variant *outline, const Variant *other)
{
	if (other->kind == VALUE_NULL)
		return;
	if (outline->kind == VALUE_NULL)
	{
		outline->kind = other->kind;
		outline->declared = other->declared;
		if (!variant_is_nested(other))
			variant_set_integer(outline, other->kind, outline_width(other), other->scale);
		return;
	}

	outline->declared &= other->declared;
	if (outline->kind == other->kind && other->kind != VALUE_DECIMAL)
	{
		if (other->kind == VALUE_INT && outline_width(other) > outline_width(outline))
			outline_width(outline) = outline_width(other);
	}
	else if (variant_is_nested(outline) || variant_is_nested(other))
	{
		variant_set_integer(outline, VALUE_JSON, 0, 0);
		outline->bytes = (Bytes){NULL, 0};
	}
	else if (is_float(outline->kind) && is_float(other->kind))
		outline->kind = VALUE_DOUBLE;
	else if (is_number(outline->kind) && is_number(other->kind))
		widen_to_decimal(outline, other);
	else if (is_local_time(outline->kind) && is_local_time(other->kind))
		outline->kind = VALUE_TIMESTAMP;
	else if (outline->declared && is_on_calendar(outline->kind) &&
			 is_on_calendar(other->kind))
		outline->kind = VALUE_TIMESTAMPTZ;
	else
		variant_set_integer(outline, VALUE_STRING, 0, 0);
}

/* The outline of a child of what the outline covers; NULL if it keeps none. */
static Variant *
child_for(Variant *outline, const Variant *child, Arena *arena)
{
	if (outline->kind == VALUE_OBJECT && outline->count > OUTLINE_MAX_MEMBERS)
		variant_set_integer(outline, VALUE_JSON, 0, 0);
	if (outline->kind == VALUE_OBJECT)
		return outline_member(outline, child->name, arena);
	if (outline->kind != VALUE_ARRAY)
		return NULL;
	return outline->first ? outline->first : variant_append(outline, NULL, arena);
}

bool
outline_has_same_members(const Variant *outline, const Variant *other)
{
	if (outline->kind != VALUE_OBJECT || other->kind != VALUE_OBJECT)
		return outline->kind != VALUE_OBJECT && other->kind != VALUE_OBJECT;
	for (const Variant *member = other->first; member; member = member->next)
		if (variant_member(outline, member->name) == NULL)
			return false;
	return outline->count == other->count;
}

void
outline_merge(Variant *outline, const Variant *other, Arena *arena)
{
	Variant *place;

	widen(outline, other);
	if (outline->bytes.data == NULL && other->bytes.data != NULL &&
		!variant_is_nested(outline))
		outline->bytes = copy_bytes(other->bytes, arena);
	if (other->kind != VALUE_OBJECT && other->kind != VALUE_ARRAY)
		return;
	for (const Variant *child = other->first;
		 child && (place = child_for(outline, child, arena)); child = child->next)
		outline_merge(place, child, arena);
}

/* Leading zeros and plus signs are part of a code, such as a telephone number. */
static bool
spells_number(Bytes text)
{
	size_t first = text.len > 0 && text.data[0] == '-';
	Scientific number;

	return parse_scientific(text, &number) && is_digit(text.data[first]) &&
		   !(text.data[first] == '0' && text.len > first + 1 &&
			 is_digit(text.data[first + 1]));
}

static ValueKind
kind_of_text(const Variant *value)
{
	Bytes text = value->bytes;
	uint8_t uuid[UUID_BYTES];
	int64_t integer;
	CivilTime time;

	if (value->kind == VALUE_NUMBER || (value->kind == VALUE_TEXT && spells_number(text)))
		return parse_integer(text, &integer) ? VALUE_INT : VALUE_DECIMAL;
	if (value->kind == VALUE_TEXT &&
		(bytes_are(text, "true") || bytes_are(text, "false")))
		return VALUE_BOOL;
	if (!parse_civil_time(text, &time))
		return parse_uuid(text, uuid) ? VALUE_UUID : VALUE_STRING;
	if (text.len == DATE_LENGTH)
		return VALUE_DATE;
	return time.has_zone ? VALUE_TIMESTAMPTZ : VALUE_TIMESTAMP;
}

void
outline_observe(Variant *outline, const Variant *value, int depth, Arena *arena)
{
	Variant own = {.kind = variant_is_textual(value) ? kind_of_text(value) : value->kind};
	Variant *place;

	if (own.kind == VALUE_INVALID)
		return;
	if (own.kind == VALUE_UINT)
		own.kind = VALUE_DECIMAL;
	if (own.kind == VALUE_INT)
		outline_width(&own) = 64;
	if (outline_ends(&own, depth))
		own.kind = VALUE_JSON;
	widen(outline, &own);
	if (own.kind != VALUE_OBJECT && own.kind != VALUE_ARRAY)
		return;
	for (const Variant *child = value->first;
		 child && (place = child_for(outline, child, arena)); child = child->next)
		outline_observe(place, child,
						own.kind == VALUE_ARRAY ? depth + 1
												: outline_depth_of(child->name, depth),
						arena);
}
