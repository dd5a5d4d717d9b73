/*
 * duration_spelling.c
 *		Other languages' durations, respelt for the interval type's input function.
 *
 * In most languages a leading minus is the whole's.  In SQL it is the first part's
 * or the whole's, by IntervalStyle, unless each part has a sign; so we give each one.
 */
#include "format/text/cursor.h"
#include "format/text/time_spelling.h"

/* Each takes the text, less any sign, and may leave a part of its output if it fails. */
typedef bool (*Speller)(Cursor text, char sign, ByteBuf *out);

static bool
is_in_decimal(char c)
{
	return is_digit(c) || c == '.';
}

static bool
is_in_unit(char c)
{
	return is_letter(c) || (uint8_t) c >= 0x80;
}

static void
print_signed_part(ByteBuf *out, char sign, Bytes number, const char *unit)
{
	buf_add_char(out, sign);
	buf_add(out, number.data, number.len);
	buf_add_string(out, unit);
}

/* The rest of the text as h:mm[:ss[.f]], where some cultures have a comma for the dot. */
static bool
spell_clock(Cursor text, char sign, ByteBuf *out)
{
	const char *start = text.p;
	int number;

	if (!take_number(&text, 1, 2, &number) || !take_char(&text, ':') ||
		!take_number(&text, 1, 2, &number))
		return false;
	if (text.p < text.end &&
		!(take_char(&text, ':') && take_number(&text, 1, 2, &number)))
		return false;
	print_signed_part(out, sign, bytes_between(start, text.p), "");
	if (take_char(&text, '.') || take_char(&text, ','))
		print_signed_part(out, '.', take_while(&text, is_digit), "");
	return text.p == text.end;
}

/* .NET's TimeSpan: 1.02:03:04.5 or 1:02:03:04,5; but 1:02:03:04 may be a timecode. */
static bool
spell_dotnet(Cursor text, char sign, ByteBuf *out)
{
	Bytes days = take_while(&text, is_digit);
	size_t len = (size_t) (text.end - text.p);
	bool has_fraction = memchr(text.p, '.', len) || memchr(text.p, ',', len);

	if (days.len == 0 ||
		!take_char(&text, count_char((Bytes){text.p, len}, ':') == 3 && has_fraction
							  ? ':'
							  : '.'))
		return false;
	print_signed_part(out, sign, days, " days ");
	return spell_clock(text, sign, out);
}

/* Python's timedelta: -1 day, 23:59:59, in which only the days are negative. */
static bool
spell_python(Cursor text, char sign, ByteBuf *out)
{
	Bytes days = take_while(&text, is_digit);

	if (days.len == 0 || !take_bytes(&text, bytes_of(" day")))
		return false;
	take_char(&text, 's');
	print_signed_part(out, sign, days, " days ");
	return take_bytes(&text, bytes_of(", ")) && spell_clock(text, '+', out);
}

/* Go's Duration and its like: -1h30m0.5s, 1.5µs */
static bool
spell_compact(Cursor text, char sign, ByteBuf *out)
{
	do
	{
		Bytes number = take_while(&text, is_in_decimal);
		Bytes unit = take_while(&text, is_in_unit);

		if (number.len == 0 || unit.len == 0 || !is_digit(number.data[0]))
			return false;
		if (bytes_are(unit, "\xC2\xB5s"))
			unit = bytes_of("us");
		print_signed_part(out, sign, number, " ");
		buf_add(out, unit.data, unit.len);
		if (text.p < text.end)
			buf_add_char(out, ' ');
	} while (text.p < text.end);
	return true;
}

/* ISO 8601 with a sign in front, as XML and Java's parser have it: -PT1H30M */
static bool
spell_signed_iso(Cursor text, char sign, ByteBuf *out)
{
	if (sign != '-' || !take_char(&text, 'P') || text.p == text.end)
		return false;
	buf_add_char(out, 'P');
	while (text.p < text.end)
	{
		Bytes number;

		if (take_char(&text, 'T'))
			buf_add_char(out, 'T');
		if (!take_char(&text, '-'))
			buf_add_char(out, '-');
		number = take_while(&text, is_in_decimal);
		if (number.len == 0 || !is_letter(peek_char(&text)))
			return false;
		buf_add(out, number.data, number.len);
		buf_add_char(out, *text.p++);
	}
	return true;
}

/* SQL passes over other marks, reads 1,5 as two numbers, and 1.5:00 as it likes. */
static bool
has_only_known_marks(Bytes text)
{
	bool in_fraction = false;

	for (size_t i = 0; i < text.len; i++)
	{
		char c = text.data[i];
		bool joins_digits = i > 0 && i + 1 < text.len && is_digit(text.data[i - 1]) &&
							is_digit(text.data[i + 1]);

		if (!(is_letter(c) || is_digit(c) || is_space(c) || memchr("+-.:,@\"'", c, 8)) ||
			(c == ',' && joins_digits) || (c == ':' && in_fraction))
			return false;
		in_fraction = c == '.' || (in_fraction && is_digit(c));
	}
	return true;
}

/* SQL takes m for minutes even in 1y2m, 2m3d and 1M, and the 30 of 1h30 for seconds. */
static bool
has_misleading_unit(Bytes text)
{
	Cursor rest = cursor_at(text);
	char previous = '\0';

	if (peek_char(&rest) == 'P')
		return false;
	while (rest.p < rest.end)
	{
		Bytes unit;
		char letter;

		if (!is_letter(*rest.p))
		{
			rest.p++;
			continue;
		}
		unit = take_while(&rest, is_letter);
		letter = unit.len == 1 ? ascii_upper(unit.data[0]) : '?';
		if ((previous == 'Y' && letter == 'M') ||
			(previous == 'M' && (letter == 'W' || letter == 'D')) ||
			(previous == '\0' && bytes_are(unit, "M") && rest.p == rest.end) ||
			(letter == 'H' && take_while(&rest, is_digit).len > 0 && rest.p == rest.end))
			return true;
		previous = letter;
	}
	return false;
}

/*
 * In -1 02:03:04, Oracle and the SQL standard mean the whole, and Django only the days.
 * A sign on any later part settles it, as in PostgreSQL's -1 mons +3 days 04:05:06.
 */
static bool
has_only_unsigned_parts(Cursor text)
{
	bool has_part = false;

	take_while(&text, is_space);
	for (const char *p = text.p; text.end - p > 1; p++)
	{
		if (is_space(p[0]) && (p[1] == '+' || p[1] == '-'))
			return false;
		has_part |= (is_space(p[0]) || is_letter(p[0])) && is_digit(p[1]);
	}
	return has_part;
}

DurationDoubt
respell_duration(Bytes text, Arena *arena, Bytes *result)
{
	static const Speller spellers[] = {spell_clock, spell_dotnet, spell_python,
									   spell_compact, spell_signed_iso};
	Cursor rest = cursor_at(trim_space(text));
	char sign = take_char(&rest, '-') ? '-' : '+';
	ByteBuf out = {.arena = arena};

	*result = text;
	if (has_misleading_unit(bytes_between(rest.p, rest.end)))
		return DURATION_UNKNOWN;
	for (size_t i = 0; i < sizeof(spellers) / sizeof(spellers[0]); i++, out.len = 0)
	{
		if (spellers[i](rest, sign, &out))
		{
			*result = buf_bytes(&out);
			return DURATION_CLEAR;
		}
	}
	if (!has_only_known_marks(text))
		return DURATION_UNKNOWN;
	return sign == '-' && has_only_unsigned_parts(rest) ? DURATION_SIGN : DURATION_CLEAR;
}
