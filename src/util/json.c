/*
 * json.c
 *		Reads and makes the jsonb values that functions take and return.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/jsonb.h"

#include "format/json/json.h"
#include "util/arena.h"
#include "util/encoding.h"
#include "util/json.h"
#include "util/strings.h"

char *
jsonb_to_string(Datum jsonb)
{
	return DatumGetCString(DirectFunctionCall1(jsonb_out, jsonb));
}

Datum
jsonb_from_string(const char *json)
{
	return DirectFunctionCall1(jsonb_in, CStringGetDatum(json));
}

const Variant *
json_tree(const char *json)
{
	Variant *tree = palloc0(sizeof(Variant));
	Fault fault;

	if (!json_parse(to_utf8(bytes_of(json)), tree, arena_create(), &fault))
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("could not read the JSON: %s", fault.message)));
	return tree;
}

const Variant *
json_member(const Variant *object, const char *name)
{
	const Variant *member = variant_member(object, bytes_of(name));

	return member != NULL && member->kind != VALUE_NULL ? member : NULL;
}

/* A string's own text, and any other value's JSON. */
char *
json_text(const Variant *value)
{
	Arena *arena;
	Bytes text;

	if (value == NULL || value->kind == VALUE_NULL)
		return NULL;
	if (variant_is_textual(value) && !value->escaped)
		return server_string(value->bytes);
	arena = arena_create();
	if (!json_string_text(value, arena, &text))
		text = variant_text(value, arena);
	return server_string(text);
}

/* A string as JSON spells it. */
char *
json_quote(const char *text)
{
	StringInfoData quoted;

	initStringInfo(&quoted);
	escape_json(&quoted, text);
	return quoted.data;
}

char *
strings_to_json(const List *strings)
{
	List *items = NIL;
	ListCell *cell;

	foreach(cell, strings)
		items = lappend(items, json_quote(lfirst(cell)));
	return psprintf("[%s]", join_strings(items, ","));
}

/* Anything but an array has none. */
List *
strings_from_json(const Variant *array)
{
	List *strings = NIL;

	for (const Variant *item = variant_element(array, 0); item; item = item->next)
		if (item->kind != VALUE_NULL)
			strings = lappend(strings, json_text(item));
	return strings;
}
