/*
 * derive.c
 *		A JSON Schema for the records of an outline.
 */
#include "format/json/json.h"
#include "format/json_schema/json_schema.h"

static const char *
type_name(ValueKind kind)
{
	switch (kind)
	{
		case VALUE_BOOL:
			return "boolean";
		case VALUE_INT:
			return "integer";
		case VALUE_NUMBER:
		case VALUE_FLOAT:
		case VALUE_DOUBLE:
		case VALUE_DECIMAL:
			return "number";
		case VALUE_OBJECT:
			return "object";
		case VALUE_ARRAY:
			return "array";
		default:
			return "string";
	}
}

static void print_schema(const Variant *outline, ByteBuf *text);

/* Confluent's registry lets a later version add a property only to a closed object. */
static void
print_properties(const Variant *object, ByteBuf *text)
{
	buf_add_string(text, ",\"additionalProperties\":false,\"properties\":{");
	for (const Variant *member = object->first; member; member = member->next)
	{
		buf_add_string(text, member == object->first ? "" : ",");
		json_print_string(text, member->name);
		buf_add_char(text, ':');
		print_schema(member, text);
	}
	buf_add_char(text, '}');
}

static void
print_schema(const Variant *outline, ByteBuf *text)
{
	buf_add_char(text, '{');
	if (outline->kind != VALUE_JSON)
	{
		buf_add_string(text, "\"type\":[\"null\",\"");
		buf_add_string(text, type_name(outline->kind));
		buf_add_string(text, "\"]");
	}
	if (outline->kind == VALUE_OBJECT)
		print_properties(outline, text);
	else if (outline->kind == VALUE_ARRAY)
	{
		buf_add_string(text, ",\"items\":");
		print_schema(outline->first, text);
	}
	buf_add_char(text, '}');
}

void
json_schema_derive(const Variant *outline, ByteBuf *text)
{
	buf_add_string(text, "{\"$schema\":\"http://json-schema.org/draft-07/schema#\","
						 "\"title\":\"Row\",\"type\":\"object\"");
	print_properties(outline, text);
	buf_add_char(text, '}');
}
