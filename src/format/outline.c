/*
 * outline.c
 *		Outlines that cover sample values, and each other.
 */
#include "format/outline.h"

#include "format/text/binary.h"
#include "format/text/calendar.h"
#include "format/text/number.h"

#define DATE_LENGTH 10

Variant *
outline_member(Variant *object, Bytes name, Arena *arena)
{
	Variant *last = NULL;

	for (Variant *member = object->first; member; last = member, member = member->next)
		if (bytes_equal(member->name, name))
			return member;
	last = variant_append(object, last, arena);
	last->name =
		(Bytes){memcpy(arena_alloc(arena, name.len), name.data, name.len), name.len};
	return last;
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

/* Makes it of a kind that covers the other's too; the caller sees to any children. */
static void
widen(Variant *outline, const Variant *other)
{
	ValueKind kind = VALUE_STRING;

	if (other->kind == VALUE_NULL)
		return;
	if (outline->kind == VALUE_NULL)
	{
		outline->kind = other->kind;
		if (!variant_is_nested(other))
			variant_set_integer(outline, other->kind, outline_width(other), other->scale);
		return;
	}
	if (outline->kind == other->kind)
	{
		if (other->kind == VALUE_INT && outline_width(other) > outline_width(outline))
			outline_width(outline) = outline_width(other);
		if (other->kind == VALUE_DECIMAL &&
			(outline_width(other) != outline_width(outline) ||
			 other->scale != outline->scale))
			outline_width(outline) = 0;
		return;
	}

	if (variant_is_nested(outline) || variant_is_nested(other))
		kind = VALUE_JSON;
	else if (is_float(outline->kind) && is_float(other->kind))
		kind = VALUE_DOUBLE;
	else if (is_number(outline->kind) && is_number(other->kind))
		kind = VALUE_DECIMAL;
	variant_set_integer(outline, kind, 0, 0);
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

void
outline_merge(Variant *outline, const Variant *other, Arena *arena)
{
	Variant *place;

	widen(outline, other);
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
