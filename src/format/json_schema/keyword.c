/*
 * keyword.c
 *		The keywords of JSON Schema that judge one value by itself.
 *
 * Both the schema and the value are trees of parsed JSON.  Numbers are compared as
 * doubles.
 */
#include <math.h>
#include <stdlib.h>

#include "format/json/json.h"
#include "format/json_schema/json_schema.h"
#include "format/text/number.h"

static const struct
{
	const char *name;
	ValueKind kind;
} types[] = {{"null", VALUE_NULL},	   {"boolean", VALUE_BOOL},
			 {"number", VALUE_NUMBER}, {"integer", VALUE_NUMBER},
			 {"string", VALUE_STRING}, {"array", VALUE_ARRAY},
			 {"object", VALUE_OBJECT}};

static const struct
{
	const char *name;
	ValueKind kind;
	bool is_upper;
	bool is_exclusive;
} bounds[] = {{"minimum", VALUE_NUMBER, false, false},
			  {"maximum", VALUE_NUMBER, true, false},
			  {"exclusiveMinimum", VALUE_NUMBER, false, true},
			  {"exclusiveMaximum", VALUE_NUMBER, true, true},
			  {"minLength", VALUE_STRING, false, false},
			  {"maxLength", VALUE_STRING, true, false},
			  {"minItems", VALUE_ARRAY, false, false},
			  {"maxItems", VALUE_ARRAY, true, false}};

static double
number_of(const Variant *number, Arena *arena)
{
	ByteBuf text = {.arena = arena};
	double result;

	if (parse_double(number->bytes, &result))
		return result;
	buf_add(&text, number->bytes.data, number->bytes.len);
	buf_add_char(&text, '\0');
	return strtod(text.data, NULL);
}

/* A string with half a surrogate pair keeps its escapes. */
static Bytes
text_of(const Variant *string, Arena *arena)
{
	Bytes text;

	return json_string_text(string, arena, &text) ? text : string->bytes;
}

static bool
has_type(const Variant *value, const Variant *type, Arena *arena)
{
	for (size_t i = 0; type->kind == VALUE_STRING && i < sizeof(types) / sizeof(types[0]);
		 i++)
	{
		if (value->kind == types[i].kind && bytes_are(type->bytes, types[i].name))
			return !bytes_are(type->bytes, "integer") ||
				   floor(number_of(value, arena)) == number_of(value, arena);
	}
	return false;
}

/* Objects and arrays are compared only by their kind. */
static bool
may_equal(const Variant *value, const Variant *other, Arena *arena)
{
	if (value->kind != other->kind)
		return false;
	if (value->kind == VALUE_NUMBER)
		return number_of(value, arena) == number_of(other, arena);
	if (value->kind == VALUE_STRING)
		return bytes_equal(text_of(value, arena), text_of(other, arena));
	return value->kind != VALUE_BOOL || value->integer == other->integer;
}

static bool
matches_any(const Variant *value, const Variant *list,
			bool (*matches)(const Variant *, const Variant *, Arena *), Arena *arena)
{
	for (const Variant *item = variant_element(list, 0); item; item = item->next)
		if (matches(value, item, arena))
			return true;
	return false;
}

/* A number's value, a string's characters or an array's elements. */
static double
size_of(const Variant *value, Arena *arena)
{
	size_t characters = 0;
	Bytes text;

	if (value->kind != VALUE_STRING)
		return value->kind == VALUE_ARRAY ? value->count : number_of(value, arena);
	text = text_of(value, arena);
	for (size_t i = 0; i < text.len; i++)
		characters += (text.data[i] & 0xC0) != 0x80;
	return (double) characters;
}

bool
json_schema_allows(const Variant *keyword, const Variant *value, Arena *arena)
{
	if (bytes_are(keyword->name, "type"))
		return has_type(value, keyword, arena) ||
			   matches_any(value, keyword, has_type, arena);
	if (bytes_are(keyword->name, "const"))
		return may_equal(value, keyword, arena);
	if (bytes_are(keyword->name, "enum"))
		return matches_any(value, keyword, may_equal, arena);

	for (size_t i = 0;
		 keyword->kind == VALUE_NUMBER && i < sizeof(bounds) / sizeof(bounds[0]); i++)
	{
		if (value->kind == bounds[i].kind && bytes_are(keyword->name, bounds[i].name))
		{
			double size = size_of(value, arena);
			double bound = number_of(keyword, arena);

			return size == bound ? !bounds[i].is_exclusive
								 : (size < bound) == bounds[i].is_upper;
		}
	}
	return true;
}

const Variant *
json_schema_follow(const Variant *root, const Variant *reference, Arena *arena)
{
	const Variant *target = root;
	const char *p;
	const char *end;
	Bytes pointer;

	if (!json_string_text(reference, arena, &pointer) || pointer.len == 0 ||
		pointer.data[0] != '#')
		return NULL;
	end = pointer.data + pointer.len;
	for (p = pointer.data + 1; target != NULL && p < end && *p == '/';)
	{
		const char *step = ++p;

		while (p < end && *p != '/')
			p++;
		target = variant_member(target, bytes_between(step, p));
	}
	return p == end ? target : NULL;
}
