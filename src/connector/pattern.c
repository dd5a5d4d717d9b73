/*
 * pattern.c
 *		Regular expressions for topics' names, as Kafka Connect reads them.
 *
 * They are written for Java and run by the server's engine, so only what means the
 * same to both is allowed.
 */
#include "postgres.h"

#include <ctype.h>

#include "catalog/pg_collation.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "nodes/pg_list.h"
#include "utils/builtins.h"

#include "connector/pattern.h"
#include "util/guard.h"

#define IGNORE_CASE "(?i)"
#define MAX_GROUPS 9
#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

static bool
starts_with(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

static const char *
without_flag(const char *pattern)
{
	return starts_with(pattern, IGNORE_CASE) ? pattern + strlen(IGNORE_CASE) : pattern;
}

static Datum
whole_pattern(const char *pattern)
{
	const char *body = without_flag(pattern);

	return CStringGetTextDatum(
		psprintf("%s^(?:%s)$", body != pattern ? IGNORE_CASE : "", body));
}

/* The server caches compiled patterns.  Under "C", classes are ASCII's. */
bool
pattern_matches(const char *pattern, const char *name)
{
	return DatumGetBool(DirectFunctionCall2Coll(
		textregexeq, C_COLLATION_OID, CStringGetTextDatum(name), whole_pattern(pattern)));
}

static bool
is_one_of(char c, const char *set)
{
	return c != '\0' && strchr(set, c) != NULL;
}

static bool
is_shared_escape(const char *at, const char *classes)
{
	return is_one_of(at[1], classes) ||
		   (!IS_HIGHBIT_SET(at[1]) && ispunct((unsigned char) at[1]));
}

/* Moves to the bracket that ends a class, or fails where the dialects part. */
static bool
skip_class(const char **cursor)
{
	const char *at = *cursor + ((*cursor)[1] == '^' ? 2 : 1);

	if (*at == ']')
		return false;
	for (; *at != ']'; at++)
	{
		if (*at == '\0')
			return false;
		*cursor = at;
		if (*at == '[' || starts_with(at, "&&"))
			return false;
		if (*at != '\\')
			continue;

		/* Some servers take a letter of \w for the end of a range. */
		if (!is_shared_escape(at, "dsw") ||
			(is_one_of(at[1], "dsw") &&
			 ((at[2] == '-' && at[3] != ']') || (at[-1] == '-' && at[-2] != '['))))
			return false;
		at++;
	}
	*cursor = at;
	return true;
}

/* Where the first thing is that the two dialects may not read alike, or NULL. */
static const char *
find_unshared(const char *pattern)
{
	int depth = 0;

	for (const char *at = without_flag(pattern); *at != '\0'; at++)
	{
		if (*at == '\\')
		{
			if (!is_shared_escape(at, "dDsSwW"))
				return at;
			at++;
		}
		else if (*at == '[')
		{
			if (!skip_class(&at))
				return at;
		}
		else if (*at == '(')
		{
			if (at[1] == '?' && !is_one_of(at[2], ":=!"))
				return at;
			depth++;
		}
		else if ((*at == ')' && --depth < 0) ||
				 (*at == '{' && !isdigit((unsigned char) at[1])) ||
				 (is_one_of(*at, "*+?}") && at[1] == '+'))
			return at;
	}
	return NULL;
}

static void
try_pattern(void *pattern)
{
	(void) pattern_matches(pattern, "");
}

const char *
pattern_problem(const char *pattern)
{
	const char *at = find_unshared(pattern);
	ErrorData *error;

	if (pattern[0] == '\0')
		return "must not be empty";
	if (at != NULL)
		return psprintf("is invalid or not supported at \"%s\"; use plain characters, "
						"escaped punctuation, ., [...], \\d, \\w, groups, lookahead, |, "
						"?, *, + and {m,n}, with (?i) only at the start",
						pnstrdup(at, pg_mbcliplen(at, (int) strlen(at), 12)));
	error = run_check(try_pattern, (void *) pattern);
	return error != NULL ? psprintf("is not valid: %s", error->message) : NULL;
}

/* Whether a group is like (orders|items): plain words, of which none begins another. */
static bool
is_word_choice(const char *group)
{
	List *words = NIL;
	const char *at = group + (starts_with(group, "(?:") ? 3 : 1);

	do
	{
		size_t length = strspn(at, WORD_CHARACTERS);
		ListCell *cell;

		foreach(cell, words)
			if (pg_strncasecmp(lfirst(cell), at, Min(length, strlen(lfirst(cell)))) == 0)
				return false;
		words = lappend(words, pnstrdup(at, length));
		at += length;
	} while (*at++ == '|');
	return at[-1] == ')';
}

/*
 * Java takes the first way in which a name matches, and the server the longest.  They
 * are the same way if only single characters repeat, greedily, and if no two words of a
 * choice can overlap: so it begins at a fixed place, or after a dot.
 *
 * Takes a valid pattern.  Returns the number of groups, or -1 if they might differ.
 */
static int
count_groups(const char *pattern)
{
	bool has_repeat = false;
	bool follows_dot = false;
	int groups = 0;

	for (const char *at = without_flag(pattern); *at != '\0'; at++)
	{
		bool is_dot = starts_with(at, "\\.") || starts_with(at, "[.]");

		if (*at == '\\')
			at++;
		else if (*at == '[')
			skip_class(&at);
		else if (*at == '(')
		{
			if (at[1] == '?' && at[2] != ':')
				return -1;
			groups += at[1] != '?';
			if ((follows_dot || !has_repeat) && is_word_choice(at))
				at = strchr(at, ')') - 1;
			else if (at[1] == '?')
				at += 2;
		}
		else if (*at == '|' || (*at == ')' && is_one_of(at[1], "*+?{")) ||
				 (is_one_of(*at, "*+?}") && at[1] == '?'))
			return -1;
		else if (is_one_of(*at, "*+?{"))
			has_repeat = true;
		follows_dot = is_dot;
	}
	return groups;
}

const char *
pattern_capture_problem(const char *pattern)
{
	const char *problem = pattern_problem(pattern);

	if (problem == NULL && count_groups(pattern) < 0)
		return "might capture other text than in Java; repeat only single characters, "
			   "write [^.]* for .*?, use no lookahead, and use | only between whole "
			   "words, as in \\.(orders|items)";
	if (problem == NULL && count_groups(pattern) > MAX_GROUPS)
		return "has more than 9 groups; begin those that are not used with (?:";
	return problem;
}

/* Java's replacement as the server spells it, or NULL. */
static char *
server_replacement(const char *replacement, int groups)
{
	StringInfoData text;

	initStringInfo(&text);
	for (const char *at = replacement; *at != '\0'; at++)
	{
		if (*at == '$')
		{
			at++;
			if (*at < '0' || *at > '0' + groups ||
				(*at == '0' && isdigit((unsigned char) at[1])))
				return NULL;
			appendStringInfo(&text, "\\%c", *at == '0' ? '&' : *at);
			continue;
		}
		at += *at == '\\';
		if (!is_one_of(*at, WORD_CHARACTERS "."))
			return NULL;
		appendStringInfoChar(&text, *at);
	}
	return text.data;
}

const char *
replacement_problem(const char *pattern, const char *replacement)
{
	if (server_replacement(replacement, count_groups(pattern)) != NULL)
		return NULL;
	return "must be made of a topic's characters, and of $1 to $9 for groups that the "
		   "regex has";
}

char *
pattern_replace(const char *pattern, const char *replacement, const char *name)
{
	return TextDatumGetCString(DirectFunctionCall3Coll(
		textregexreplace_noopt, C_COLLATION_OID, CStringGetTextDatum(name),
		whole_pattern(pattern),
		CStringGetTextDatum(server_replacement(replacement, MAX_GROUPS))));
}
