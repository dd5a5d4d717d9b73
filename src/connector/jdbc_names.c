/*
 * jdbc_names.c
 *		The names that a JDBC sink gives tables and columns.
 *
 * They must be the very names that it gave under Kafka Connect, or a sink that takes
 * over would go on in a new table.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "utils/formatting.h"

#include "connector/jdbc.h"
#include "connector/pattern.h"
#include "util/strings.h"

const char *
jdbc_routed_topic(const Jdbc *jdbc, const char *topic)
{
	ListCell *cell;

	foreach(cell, jdbc->routes)
	{
		const Route *route = lfirst(cell);

		topic = pattern_replace(route->regex, route->replacement, topic);
	}
	return topic;
}

/*
 * Debezium's sink lowers every letter.  Confluent's leaves it to SQL, which lowers A to
 * Z.
 */
char *
jdbc_folded_name(const Jdbc *jdbc, const char *name)
{
	char *folded;

	if (jdbc->keeps_case)
		return pstrdup(name);
	folded = asc_tolower(name, strlen(name));
	return jdbc->is_debezium ? str_tolower(folded, strlen(folded), DEFAULT_COLLATION_OID)
							 : folded;
}

bool
jdbc_takes_field(const Jdbc *jdbc, const char *field)
{
	if (list_has_string(jdbc->key_fields, field))
		return true;
	return jdbc->included_fields != NIL ? list_has_string(jdbc->included_fields, field)
										: !list_has_string(jdbc->excluded_fields, field);
}

/* NULL if the format has an unknown placeholder. */
static char *
fill_format(const Jdbc *jdbc, const char *topic)
{
	const char *last_dot = strrchr(topic, '.');
	StringInfoData text;

	initStringInfo(&text);
	for (const char *at = jdbc->table_format; *at != '\0'; at++)
	{
		if (key_suffix(at, "${") == NULL)
		{
			appendStringInfoChar(&text, *at);
			continue;
		}
		if (key_suffix(at, "${table}") != NULL)
			appendStringInfoString(&text, last_dot != NULL ? last_dot + 1 : topic);
		else if (key_suffix(at, "${topic}") != NULL)
			for (const char *c = topic; *c != '\0'; c++)
				appendStringInfoChar(&text, *c == '.' && jdbc->is_debezium ? '_' : *c);
		else
			return NULL;
		at = strchr(at, '}');
	}
	return text.data;
}

/*
 * Both sinks part a name at its dots.  Quotes protect a dot, but not the case.  The
 * first of three parts is the database.  NIL if the text is no table's name.
 */
static List *
split_name(const Jdbc *jdbc, const char *text)
{
	List *names = NIL;

	for (const char *at = text;; at++)
	{
		bool is_quoted = *at == '"';
		const char *start = at + is_quoted;
		int length = (int) strcspn(start, is_quoted ? "\"" : ".\"");

		at = start + length;
		if (length == 0 || (is_quoted && *at++ != '"') || (*at != '.' && *at != '\0'))
			return NIL;
		start = jdbc_folded_name(jdbc, pnstrdup(start, length));
		names = lappend(names, pnstrdup(start, pg_mbcliplen(start, (int) strlen(start),
															NAMEDATALEN - 1)));
		if (*at == '\0')
			break;
	}
	if (list_length(names) == 3)
		return list_delete_first(names);
	return list_length(names) < 3 ? names : NIL;
}

const char *
jdbc_format_problem(const Jdbc *jdbc)
{
	const char *text = fill_format(jdbc, "topic");

	if (text == NULL)
		return "has an unknown placeholder; there are ${topic} and, in place of "
			   "${source.table}, ${table} for the topic's last dotted part";
	if (split_name(jdbc, text) == NIL)
		return "must be a table's name, or a schema's and a table's with a dot between "
			   "them";
	return NULL;
}

/* The table's name, after its schema's if it has one. */
List *
jdbc_table_names(const Jdbc *jdbc, const char *topic)
{
	const char *text = fill_format(jdbc, jdbc_routed_topic(jdbc, topic));
	List *names = text != NULL ? split_name(jdbc, text) : NIL;

	if (names == NIL)
		refuse_key("table.name.format", ERRCODE_INVALID_PARAMETER_VALUE,
				   psprintf("makes \"%s\" of topic \"%s\", which is no table's name; use "
							"${table} or a RegexRouter",
							text != NULL ? text : jdbc->table_format, topic));
	return names;
}
