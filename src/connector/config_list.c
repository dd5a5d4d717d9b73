/*
 * config_list.c
 *		The parts of a connector's configuration that are lists.
 */
#include "postgres.h"

#include <ctype.h>

#include "mb/pg_wchar.h"

#include "connector/config.h"
#include "format/json/json.h"
#include "option/option.h"
#include "util/arena.h"
#include "util/encoding.h"
#include "util/json.h"

static char *
trimmed(const char *start, const char *end)
{
	while (start < end && isspace((unsigned char) *start))
		start++;
	while (start < end && isspace((unsigned char) end[-1]))
		end--;
	return pnstrdup(start, end - start);
}

char *
config_trimmed(const char *value)
{
	return trimmed(value, value + strlen(value));
}

/* The items of a JSON array of strings, or NIL if the text is anything else. */
static List *
array_items(const char *text)
{
	Variant array = {0};
	List *items = NIL;
	Fault fault;

	if (!json_parse(to_utf8(bytes_of(text)), &array, arena_create(), &fault))
		return NIL;
	for (const Variant *item = array.first; item != NULL; item = item->next)
	{
		if (item->kind != VALUE_STRING)
			return NIL;
		items = lappend(items, json_text(item));
	}
	return items;
}

List *
config_list(const Config *config, const char *key)
{
	const char *next = config_given(config, key);
	List *items = NIL;

	if (next == NULL || next[strspn(next, " ")] == '\0' || strcmp(next, "[]") == 0)
		return NIL;
	if (next[0] == '[' && (items = array_items(next)) != NIL)
		return items;
	for (const char *end; *(end = next + strcspn(next, ",")) == ','; next = end + 1)
		items = lappend(items, trimmed(next, end));
	return lappend(items, config_trimmed(next));
}

List *
config_key_columns(const Config *config)
{
	List *names = config_list(config, "pk.fields");
	ListCell *cell;

	/* As SQL cuts a column's name. */
	foreach(cell, names)
	{
		char *name = lfirst(cell);

		name[pg_mbcliplen(name, (int) strlen(name), NAMEDATALEN - 1)] = '\0';
	}
	return names;
}

List *
config_topics(const Config *config)
{
	return config_list(config, "topics");
}

List *
config_reader_options(const Config *config)
{
	List *options = NIL;
	ListCell *key;
	ListCell *value;

	forboth(key, config->keys, value, config->values)
		if (key_suffix(lfirst(key), READER_PREFIX) != NULL)
			options = lappend(options, make_option(key_suffix(lfirst(key), READER_PREFIX),
												   lfirst(value)));
	return options;
}

List *
config_expression_keys(const Config *config)
{
	List *keys = NIL;
	ListCell *key;

	foreach(key, config->keys)
		if (key_suffix(lfirst(key), MAPPING_PREFIX) != NULL ||
			strcmp(lfirst(key), "filter") == 0)
			keys = lappend(keys, lfirst(key));
	return keys;
}
