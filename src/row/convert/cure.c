/*
 * cure.c
 *		Hints for the errors of input functions, which know nothing of our options.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "format/text/binary.h"
#include "format/text/cursor.h"
#include "row/column.h"
#include "row/convert/cure.h"

const char *
null_if_hint(Bytes text)
{
	static const char *const spellings[] = {
		"",		" ",   "-",			"null", "NULL",		  "Null",
		"None", "nil", "NaN",		"nan",	"NaT",		  "NA",
		"N/A",	"n/a", "undefined", "\\N",	"0000-00-00", "0000-00-00 00:00:00"};

	for (int i = 0; i < lengthof(spellings); i++)
		if (bytes_are(text, spellings[i]))
			return psprintf(
				"If it stands for NULL, set the column's null_if option to '%s'.",
				spellings[i]);
	return NULL;
}

static bool
is_in_local_number(char c)
{
	return is_digit(c) || memchr("+-., '", c, 6) != NULL;
}

static const char *
number_hint(Oid type, Bytes text, Arena *arena)
{
	Cursor rest = cursor_at(text);
	Scientific number;
	int64_t whole;

	if (bytes_are(text, "Infinity") || bytes_are(text, "-Infinity"))
		return "Declare the column as float8.";
	if (parse_scientific(text, &number))
		return is_integer_type(type) && parse_whole(text, &whole)
				   ? "Declare the column as bigint."
			   : type == NUMERICOID
				   ? "Declare the column as numeric with no precision, or as text."
				   : "Nothing is rounded. Declare the column as numeric.";
	if (take_while(&rest, is_in_local_number).len == text.len &&
		memchr(text.data, ',', text.len) != NULL)
		return "For a decimal comma, declare the column as text, and use replace(column, ',', '.')::numeric.";
	if (bytes_are(text, "true") || bytes_are(text, "false"))
		return "Declare the column as boolean.";
	if (text.data[text.len - 1] == '=' && parse_base64(text, arena, &text))
		return "If it is a decimal in base64, set the column's decimal option to 'base64'.";
	return NULL;
}

static bool
begins_as_json(Bytes text)
{
	Cursor rest = cursor_at(text);

	if (take_char(&rest, '['))
		return true;
	return take_char(&rest, '{') && memchr(text.data, ':', text.len) != NULL;
}

const char *
conversion_hint(Oid type, bool has_parts, bool is_nested, Bytes text, Arena *arena)
{
	const char *hint = null_if_hint(text);
	int64_t count;

	text = trim_space(text);
	if (hint != NULL || text.len == 0 || type == JSONOID || type == JSONBOID)
		return hint;
	if (is_nested)
		return "Use jsonb for the column, or a path to a value inside.";
	if (has_parts)
		return begins_as_json(text)
				   ? "If the string holds JSON, set the column's decode option to 'json'."
				   : NULL;
	if (is_number_type(type))
		return number_hint(type, text, arena);
	if ((type == TIMEOID || type == INTERVALOID) && parse_integer(text, &count))
		return "If it is a count, set the column's epoch option to its unit: 's', 'ms', 'us' or 'ns'.";
	if (type == TIMEOID || type == TIMETZOID)
		return "Set the column's time_format option to the text's pattern, such as 'HH24.MI.SS'.";
	if (is_moment_type(type))
		return "Set the column's time_format option to the text's pattern, such as 'DD.MM.YYYY HH24:MI:SS'.";
	if (type == INTERVALOID)
		return AS_TEXT_HINT;
	if (type == BYTEAOID || (type == UUIDOID && text.data[text.len - 1] == '='))
		return "If the string is in base64 or hex, set the column's decode option.";
	return NULL;
}
