/*
 * naming.c
 *		Which topics a sink takes, and the names that their tables and columns get.
 */
#include "postgres.h"

#include <ctype.h>

#include "catalog/namespace.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"

#include "compat/catalog.h"
#include "connector/jdbc.h"
#include "connector/naming.h"
#include "connector/pattern.h"
#include "functions/infer.h"
#include "row/column.h"
#include "util/strings.h"

#define HASH_DIGITS 8

bool
topic_is_wanted(const char *topic, const List *topics, const char *regex)
{
	if (regex == NULL)
		return list_has_string(topics, topic);
	return key_suffix(topic, "__") == NULL && pattern_matches(regex, topic);
}

/* Stored tables have these names, so the hash may never change. */
static char *
hashed_name(const char *stem, const char *whole)
{
	int length = pg_mbcliplen(stem, (int) strlen(stem), NAMEDATALEN - 2 - HASH_DIGITS);
	char *hash =
		TextDatumGetCString(DirectFunctionCall1(md5_text, CStringGetTextDatum(whole)));

	return psprintf("%s_%s", pnstrdup(stem, length), pnstrdup(hash, HASH_DIGITS));
}

static char *
fitted_name(const char *name)
{
	return name[0] == '\0' || strlen(name) >= NAMEDATALEN ? hashed_name(name, name)
														  : pstrdup(name);
}

/* Appends what the placeholder at the cursor stands for, and moves to its last byte. */
static bool
put_placeholder(StringInfo name, const char **cursor, const char *topic)
{
	const char *last_dot = strrchr(topic, '.');

	if (key_suffix(*cursor, "${table}") != NULL)
		appendStringInfoString(name, last_dot != NULL ? last_dot + 1 : topic);
	else if (key_suffix(*cursor, "${topic}") != NULL)
		for (const char *c = topic; *c != '\0'; c++)
			appendStringInfoChar(name, *c == '.' ? '_' : *c);
	else
		return false;
	*cursor = strchr(*cursor, '}');
	return true;
}

/* Gives the schema's name, if any, and the table's.  Returns a problem or NULL. */
static const char *
expand_format(const char *format, const char *topic, List **names)
{
	const char *part = format;
	bool is_quoted = false;
	StringInfoData name;

	initStringInfo(&name);
	for (const char *at = format;; at++)
	{
		if (at[0] == '$' && at[1] == '{')
		{
			if (!put_placeholder(&name, &at, topic))
				return "has an unknown placeholder; there are ${topic} and ${table}";
		}
		else if (is_quoted && at[0] == '"' && at[1] == '"')
			appendStringInfoChar(&name, *at++);
		else if (*at == '"')
			is_quoted = !is_quoted;
		else if (*at == '\0' || (*at == '.' && !is_quoted))
		{
			if (is_quoted || list_length(*names) == 2 ||
				(name.len == 0 && part + strspn(part, "\"") == at))
				return "must be a table's name, or a schema's and a table's with a dot "
					   "between them";
			*names = lappend(*names, fitted_name(name.data));
			if (*at == '\0')
				return NULL;
			resetStringInfo(&name);
			part = at + 1;
		}
		else if (is_quoted || IS_HIGHBIT_SET(*at))
			appendStringInfoChar(&name, *at);
		else if (isalnum((unsigned char) *at) || *at == '_' || *at == '$')
			appendStringInfoChar(&name, (char) pg_ascii_tolower((unsigned char) *at));
		else
			return psprintf("must have \"%c\" in double quotes, as SQL would", *at);
	}
}

const char *
table_format_problem(const char *format)
{
	List *names = NIL;

	return expand_format(format, "topic", &names);
}

RangeVar *
table_for_topic(const Config *config, const char *topic)
{
	const char *table = config_given(config, "table.name");
	const char *problem = NULL;
	List *names = NIL;

	if (table != NULL)
		return makeRangeVarFromNameList(textToQualifiedNameList(cstring_to_text(table)));
	if (config_is_jdbc(config))
		names = jdbc_table_names(config->jdbc, topic);
	else
		problem = expand_format(config_text(config, "table.name.format"), topic, &names);
	if (problem != NULL)
		refuse_key("table.name.format", ERRCODE_INVALID_PARAMETER_VALUE, problem);
	return makeRangeVar(list_length(names) == 2 ? linitial(names) : NULL, llast(names),
						-1);
}

bool
topics_share_table(const Config *config, const char *a, const char *b)
{
	if (config_is_jdbc(config) && strcmp(jdbc_routed_topic(config->jdbc, a),
										 jdbc_routed_topic(config->jdbc, b)) == 0)
		return true;
	return config_given(config, "table.name") != NULL ||
		   strstr(config_text(config, "table.name.format"), "${") == NULL;
}

static bool
is_reserved(const char *name)
{
	return is_reserved_column_name(name) || is_system_column(name) ||
		   key_suffix(name, "__sink.") != NULL;
}

char *
column_for_key_field(const Config *config, const char *field)
{
	if (config_is_jdbc(config))
		field = jdbc_folded_name(config->jdbc, field);
	if (is_reserved(field))
		return hashed_name(field + strspn(field, "_"), field);
	return fitted_name(field);
}

char *
column_for_field(const Config *config, const char *field)
{
	if (config_is_jdbc(config) && !jdbc_takes_field(config->jdbc, field))
		return NULL;
	return column_for_key_field(config, field);
}
