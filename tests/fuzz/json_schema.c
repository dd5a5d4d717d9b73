/*
 * json_schema.c
 *		Fuzzes writing by a JSON Schema.  The input is a schema, then a row.
 */
#include "fuzz.h"

#include "format/json_schema/json_schema.h"

/* A table's objects and arrays have no text. */
static void
drop_texts(Variant *value)
{
	if (value->kind != VALUE_OBJECT && value->kind != VALUE_ARRAY)
		return;
	value->bytes = (Bytes){NULL, 0};
	for (Variant *child = value->first; child; child = child->next)
		drop_texts(child);
}

void
fuzz(Bytes input)
{
	Bytes text = take_section(&input);
	ByteBuf written = {.arena = arena};
	ByteBuf again = {.arena = arena};
	Variant row = {.kind = VALUE_NULL};
	Variant document = {.kind = VALUE_JSON};
	Encoder *encoder;
	Fault fault;

	if (!is_utf8(text) || !is_utf8(input) || !json_parse(input, &row, arena, &fault) ||
		(encoder = json_schema_encoder_create(text, arena, &fault)) == NULL)
		return;
	drop_texts(&row);
	if (!encoder->encode(encoder, &row, &written, &fault))
		return;

	/* What was written keeps to the schema as it stands. */
	document.bytes = buf_bytes(&written);
	CHECK(encoder->encode(encoder, &document, &again, &fault) ||
		  fault.code == FAULT_LIMIT);
}
