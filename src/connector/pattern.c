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
#include "mb/pg_wchar.h"
#include "utils/builtins.h"

#include "connector/pattern.h"
#include "util/guard.h"

#define IGNORE_CASE "(?i)"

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

/* The server keeps the patterns that it compiled last.  Under "C", classes are ASCII's.
 */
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
