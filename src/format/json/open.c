/*
 * open.c
 *		Making trees of values that hold JSON text.
 */
#include "format/json/json.h"

#include "format/text/cursor.h"

const Variant *
json_expand(const Variant *value, Arena *arena)
{
	Variant *tree;
	Fault fault;

	if (value == NULL || value->kind != VALUE_JSON)
		return value;
	tree = arena_alloc(arena, sizeof(Variant));
	if (!json_parse(value->bytes, tree, arena, &fault))
		variant_set_bytes(tree, VALUE_INVALID, bytes_of("a value is nested too deep"));
	return tree;
}

void
json_declare_strings(Variant *value)
{
	value->declared = true;
	if (value->kind == VALUE_OBJECT || value->kind == VALUE_ARRAY)
		for (Variant *child = value->first; child; child = child->next)
			json_declare_strings(child);
}

const Variant *
json_open_string(const Variant *value, Arena *arena)
{
	Bytes text = value->bytes;
	Cursor start;
	Variant *tree;
	Fault fault;

	if ((value->kind != VALUE_STRING && value->kind != VALUE_TEXT) ||
		(value->escaped && !json_unescape(value->bytes, arena, &text)))
		return value;
	start = cursor_at(trim_space(text));
	if (peek_char(&start) != '{' && peek_char(&start) != '[')
		return value;
	tree = arena_alloc(arena, sizeof(Variant));
	if (!json_parse(text, tree, arena, &fault))
		return value;
	json_declare_strings(tree);
	return tree;
}
