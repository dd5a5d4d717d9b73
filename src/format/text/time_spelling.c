/*
 * time_spelling.c
 *		Other languages' dates and times, respelt for SQL's input functions.
 */
#include "format/text/time_spelling.h"

#include "format/text/calendar.h"
#include "format/text/cursor.h"

/* .NET's dates end with the year 9999. */
#define DOTNET_MAX_DIGITS 15

/* Of the longest that is taken, such as EST5EDT */
#define POSIX_ZONE_LENGTH 7

typedef struct Respeller
{
	Cursor rest;
	ByteBuf out;
	bool has_clock;
	size_t shared_zone_at;
	TimeSpelling result;
} Respeller;

static bool
is_sign(char c)
{
	return c == '+' || c == '-';
}

static bool
is_in_clock(char c)
{
	return is_digit(c) || c == ':';
}

static bool
is_capital(char c)
{
	return c >= 'A' && c <= 'Z';
}

static bool
is_at_offset(Cursor text)
{
	return text.end - text.p >= 2 && is_sign(text.p[0]) && is_digit(text.p[1]);
}

static bool
begins_with(Bytes text, const char *prefix)
{
	Cursor rest = cursor_at(text);

	return take_word(&rest, prefix, strlen(prefix));
}

static bool
is_any_of(Bytes word, const char *const *list)
{
	for (; *list != NULL; list++)
		if (word.len == strlen(*list) && begins_with(word, *list))
			return true;
	return false;
}

#define IS_ANY_OF(word, ...) is_any_of(word, (const char *const[]){__VA_ARGS__, NULL})

static bool
is_month(Bytes word)
{
	for (const char *const *name = month_names; *name != NULL; name++)
	{
		Cursor rest = cursor_at(bytes_of(*name));

		if (word.len >= 3 && take_word(&rest, word.data, word.len))
			return true;
	}
	return false;
}

/* /Date(1709591400000+0300)/ counts from 1970 UTC, and then tells the writer's zone. */
static bool
respell_dotnet_date(Cursor text, ByteBuf *out)
{
	const char *start;
	int64_t millis;
	int64_t days;
	int zone = 0;
	CivilTime time;

	if (!take_bytes(&text, bytes_of("/Date(")))
		return false;
	start = text.p;
	take_char(&text, '-');
	if (take_while(&text, is_digit).len > DOTNET_MAX_DIGITS ||
		!parse_integer(bytes_between(start, text.p), &millis))
		return false;
	if (is_at_offset(text))
	{
		bool is_west = *text.p++ == '-';

		if (!take_number(&text, 4, 4, &zone) || zone / 100 > MAX_ZONE_HOURS ||
			zone % 100 > 59)
			return false;
		zone = (zone / 100 * 60 + zone % 100) * (is_west ? -60 : 60);
	}
	if (!bytes_are(bytes_between(text.p, text.end), ")/"))
		return false;

	millis += zone * INT64_C(1000);
	days = floor_divide(millis * 1000, MICROS_PER_DAY);
	time = civil_time_of(days, millis * 1000 - days * MICROS_PER_DAY);
	time.has_zone = true;
	time.zone = zone;
	print_civil_time(out, &time, true);
	return true;
}

/* Go puts " MSK" or " +03" after its offset, and perhaps " m=+0.5". */
static bool
is_go_suffix(Cursor text)
{
	Bytes name;

	if (!take_char(&text, ' '))
		return false;
	if (is_at_offset(text))
	{
		text.p++;
		take_while(&text, is_digit);
	}
	else if ((name = take_while(&text, is_capital)).len < 3 || bytes_are(name, "DST") ||
			 is_month(name))
		return false;
	return text.p == text.end || take_bytes(&text, bytes_of(" m="));
}

/* An offset settles the instant, so a name for the zone after it adds nothing. */
static void
drop_zone_name(Cursor *rest)
{
	Bytes tail = trim_space(bytes_between(rest->p, rest->end));
	char last = tail.len > 2 ? tail.data[tail.len - 1] : '\0';

	if ((last == ']' && tail.data[0] == '[') || (last == ')' && tail.data[0] == '(') ||
		is_go_suffix(*rest))
		rest->p = rest->end;
}

static void
copy_since(Respeller *r, const char *start)
{
	buf_add(&r->out, start, (size_t) (r->rest.p - start));
}

static void
copy_offset(Respeller *r)
{
	const char *start = r->rest.p++;

	take_while(&r->rest, is_in_clock);
	copy_since(r, start);
	drop_zone_name(&r->rest);
}

static bool
take_date_part(Cursor *text, int *number)
{
	if (!take_number(text, 1, 2, number) || !take_char(text, '.'))
		return false;
	take_char(text, ' ');
	return *number >= 1 && *number <= 12;
}

static bool
is_at_swappable_date(Cursor text)
{
	int first;
	int second;

	return take_date_part(&text, &first) && take_date_part(&text, &second) &&
		   first != second && is_digit(peek_char(&text));
}

static void
copy_clock(Respeller *r)
{
	Cursor *rest = &r->rest;
	Bytes before = buf_bytes(&r->out);
	Bytes clock = take_while(rest, is_in_clock);
	bool has_seconds = count_char(clock, ':') > 1;
	CivilTime day;

	/* ISO 8601 allows a decimal comma; after another date, a year may follow one. */
	bool is_iso =
		before.len == 0 || parse_civil_time((Bytes){before.data, before.len - 1}, &day);

	r->has_clock = true;
	copy_since(r, clock.data);
	if (rest->end - rest->p >= 2 && is_digit(rest->p[1]) &&
		(take_char(rest, '.') || (is_iso && has_seconds && take_char(rest, ','))))
	{
		r->result.has_split_minute =
			!has_seconds && before.len > 0 && before.data[before.len - 1] != ':';
		buf_add_char(&r->out, '.');
		copy_since(r, take_while(rest, is_digit).data);
	}
	if (is_at_offset(*rest))
		copy_offset(r);
}

static void
copy_number(Respeller *r)
{
	Cursor after = r->rest;
	Bytes digits = take_while(&after, is_digit);

	if (!r->has_clock && digits.len <= 2 && peek_char(&after) == ':')
	{
		copy_clock(r);
		return;
	}
	r->result.has_swappable_date |= is_at_swappable_date(r->rest);
	r->rest = after;

	/* What a dot or a dash joins to a number begins no date, and no offset. */
	while (r->rest.end - r->rest.p >= 2 && (*r->rest.p == '.' || *r->rest.p == '-') &&
		   is_digit(r->rest.p[1]))
	{
		r->rest.p++;
		take_while(&r->rest, is_digit);
	}
	copy_since(r, digits.data);
}

static bool
is_in_zone_name(char c)
{
	return is_letter(c) || c == '/' || c == '_';
}

static bool
is_letter_or_digit(char c)
{
	return is_letter(c) || is_digit(c);
}

/* SQL takes any other word that touches a number for a zone by the rules of POSIX. */
static bool
may_touch_number(Bytes word, Cursor rest)
{
	Cursor first = cursor_at(word);

	/* Each word of a long run comes here, so none may look at all of it. */
	if (rest.end - rest.p > POSIX_ZONE_LENGTH)
		rest.end = rest.p + POSIX_ZONE_LENGTH;
	take_while(&rest, is_letter_or_digit);
	return (word.len == 1 && !begins_with(word, "Z")) ||
		   is_month(take_while(&first, is_letter)) || begins_with(word, "Etc/") ||
		   IS_ANY_OF(bytes_between(word.data, rest.p), "EST5EDT", "CST6CDT", "MST7MDT",
					 "PST8PDT", "GMT0", "UTC0");
}

static void
copy_word(Respeller *r)
{
	Bytes word = take_while(&r->rest, is_in_zone_name);
	Cursor next = r->rest;

	take_char(&next, ' ');
	if (is_at_offset(next) && IS_ANY_OF(word, "GMT", "UTC", "UT"))
	{
		r->rest = next;
		buf_add_char(&r->out, ' ');
		copy_offset(r);
		return;
	}
	if (IS_ANY_OF(word, "AST", "CST", "IST"))
	{
		r->shared_zone_at = r->out.len;
		r->result.shared_zone = word;
	}
	copy_since(r, word.data);

	if (r->has_clock && IS_ANY_OF(word, "Z") && peek_char(&r->rest) == '[')
		drop_zone_name(&r->rest);
	else if (is_at_offset(r->rest) && IS_ANY_OF(word, "AM", "PM", "AD", "BC"))
		buf_add_char(&r->out, ' ');
	else if (is_at_offset(r->rest) || is_digit(peek_char(&r->rest)))
		r->result.has_posix_zone |= !may_touch_number(word, r->rest);
}

TimeSpelling
respell_time(Bytes text, Arena *arena)
{
	Respeller r = {.rest = cursor_at(trim_space(text)), .out = {.arena = arena}};

	if (respell_dotnet_date(r.rest, &r.out))
		r.rest.p = r.rest.end;
	while (r.rest.p < r.rest.end)
	{
		if (is_digit(*r.rest.p))
			copy_number(&r);
		else if (is_letter(*r.rest.p))
			copy_word(&r);
		else if (r.has_clock && r.out.data[r.out.len - 1] == ' ' && is_at_offset(r.rest))
			copy_offset(&r);
		else
			buf_add_char(&r.out, *r.rest.p++);
	}
	r.result.text = buf_bytes(&r.out);
	if (r.result.shared_zone.len > 0)
		r.result.shared_zone.data = r.out.data + r.shared_zone_at;
	return r.result;
}
