/*
 * outline.c
 *		Avro types to outlines.
 */
#include "format/outline.h"
#include "format/avro/avro.h"
#include "format/json/json.h"
#include "format/text/unicode.h"

/* The one type that a union allows besides null; any other type itself. */
static const AvroType *
without_null(const AvroType *type)
{
	if (type->kind == AVRO_DEFAULT)
		type = type->items;
	if (type->kind == AVRO_UNION && type->count == 1)
		return type->parts[0].type;
	if (type->kind == AVRO_UNION && type->count == 2 &&
		(type->parts[0].type->kind == AVRO_NULL ||
		 type->parts[1].type->kind == AVRO_NULL))
		return type->parts[type->parts[0].type->kind == AVRO_NULL].type;
	return type;
}

static void
outline_field_default(const AvroPart *field, Variant *outline, Arena *arena)
{
	const AvroType *type = without_null(field->type);
	Variant value;
	int64_t integer;
	Bytes text;

	if (field->fallback == NULL || variant_is_nested(field->fallback))
		return;
	value = *field->fallback;
	if (type->kind == AVRO_INT || type->kind == AVRO_LONG)
	{
		if (value.kind != VALUE_NUMBER || !parse_integer(value.bytes, &integer) ||
			(type->kind == AVRO_INT && integer != (int32_t) integer))
			return;
		variant_set_integer(&value, type->yields, integer, type->scale);
	}
	else if (type->kind == AVRO_BYTES || type->kind == AVRO_FIXED)
	{
		/* Avro spells each byte as the character of that number. */
		if (!json_string_text(&value, arena, &text) || !parse_latin1(text, arena, &text))
			return;
		value = (Variant){.kind = VALUE_BYTES, .bytes = text};
		if (type->yields == VALUE_DECIMAL && type->scale != AVRO_ANY_SCALE)
			variant_set_decimal(&value, text, type->scale);
		else if (type->yields != VALUE_BYTES)
			return;
	}
	if (type->connect != NULL)
		connect_apply(type->connect, &value, arena);
	outline_set_default(outline, &value, arena);
}

static void
outline_type(const AvroType *type, Variant *outline, int depth, Arena *arena)
{
	Variant *member = NULL;
	int rows = 0;

	type = without_null(type);
	if (type->kind == AVRO_MISMATCH)
		return;
	outline->declared = true;
	outline->kind = type->connect_kind != VALUE_NULL ? type->connect_kind : type->yields;
	if (type->kind == AVRO_MAP || outline_ends(outline, depth))
		outline->kind = VALUE_JSON;

	if (outline->kind == VALUE_INT)
		outline_width(outline) = type->precision > 0	  ? type->precision
								 : type->kind == AVRO_INT ? 32
														  : 64;
	else if (outline->kind == VALUE_DECIMAL)
		outline_set_decimal(outline, type->precision, type->scale);
	else if (outline->kind == VALUE_ARRAY)
		outline_type(type->items, variant_append(outline, NULL, arena), depth + 1, arena);

	for (size_t i = 0; outline->kind == VALUE_OBJECT && i < type->count; i++)
	{
		int member_depth = outline_depth_of(type->parts[i].name, depth);

		/* An event has two rows.  A schema that repeats their names gets no more. */
		if (member_depth == 1 && ++rows > 2)
			member_depth = OUTLINE_DEPTH - 1;
		member = variant_append(outline, member, arena);
		member->name = type->parts[i].name;
		outline_type(type->parts[i].type, member, member_depth, arena);
		outline_field_default(&type->parts[i], member, arena);
	}
}

void
avro_outline(const AvroType *type, Variant *outline, Arena *arena)
{
	outline_type(type, outline, 0, arena);
}
