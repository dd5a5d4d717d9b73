/*
 * time_text.c
 *		Text and arrays that stand for dates and times, made safe for the input functions.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "pgtime.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

#include "format/json/json.h"
#include "format/text/cursor.h"
#include "format/text/time_spelling.h"
#include "row/column.h"
#include "row/convert/convert.h"

/* Year, month, day, hour, minute, second, fraction */
#define ARRAY_PARTS 7
#define ARRAY_DATE_PARTS 3

static bool
is_clock_type(const Converter *converter)
{
	return converter->type == TIMEOID || converter->type == TIMETZOID;
}

static __attribute__((noreturn)) void
refuse(const Converter *converter, Bytes text, const char *reason, const char *hint)
{
	Conversion *conversion = converter->conversion;

	unconvertible(&conversion->place, ERRCODE_INVALID_DATETIME_FORMAT,
				  psprintf("\"%s\" %s", excerpt(text, conversion->scratch), reason),
				  hint);
}

static Bytes
spell_by_pattern(const Converter *converter, Bytes text)
{
	ByteBuf out = {.arena = converter->conversion->scratch};
	CivilTime time;

	if (!time_pattern_parse(converter->pattern, text, &time))
		refuse(
			converter, text,
			psprintf("is not a valid date or time in the format \"%s\"",
					 converter->options->time_format),
			null_if_hint(text)
				?: "Check the column's time_format option. All of the text must match it.");
	print_civil_time(&out, &time, !is_clock_type(converter));
	return buf_bytes(&out);
}

/* Reads as many of the parts as the array has.  A zone may follow a time of day. */
static bool
parse_time_array(const Converter *converter, const Variant *array, CivilTime *time,
				 Bytes *zone)
{
	int *parts[ARRAY_PARTS] = {&time->year,	  &time->month,	 &time->day,   &time->hour,
							   &time->minute, &time->second, &time->micros};
	int count = is_clock_type(converter) ? ARRAY_DATE_PARTS : 0;

	*time = (CivilTime){.year = 1970, .month = 1, .day = 1};
	*zone = bytes_of("");
	if (array->kind != VALUE_ARRAY || converter->type == INTERVALOID)
		return false;
	for (const Variant *part = array->first; part; part = part->next)
	{
		int64_t number = part->integer;

		if (part->kind == VALUE_STRING && !part->next && is_clock_type(converter) &&
			part->bytes.len > 0 && memchr("+-Z", part->bytes.data[0], 3))
			*zone = part->bytes;
		else if (count < ARRAY_PARTS &&
				 (part->kind == VALUE_INT ||
				  (part->kind == VALUE_NUMBER && parse_integer(part->bytes, &number))) &&
				 number > -NANOS_PER_SECOND && number < NANOS_PER_SECOND)
			*parts[count++] = (int) number;
		else
			return false;
	}
	return (count > ARRAY_DATE_PARTS + 1 ||
			(count == ARRAY_DATE_PARTS && !is_clock_type(converter))) &&
		   time->micros >= 0 && is_valid_civil_time(time);
}

bool
is_time_array(const Converter *converter, const Variant *array)
{
	CivilTime time;
	Bytes zone;

	return is_moment_type(converter->type) && converter->options->epoch == EPOCH_UNSET &&
		   parse_time_array(converter, array, &time, &zone);
}

/* Jackson ends its array with nanoseconds or, by a setting and for Joda, milliseconds. */
static int
fraction_micros(const Converter *converter, int count, Bytes text)
{
	EpochUnit unit = converter->options->epoch;

	if (unit == EPOCH_MS && count < 1000)
		return count * 1000;
	if (count > 0 && count < 1000 && unit != EPOCH_NS && converter->type != DATEOID)
		refuse(
			converter, text, "may end in milliseconds or in nanoseconds",
			"Set the column's epoch option to 'ms' or 'ns'; for an array of times, use jsonb.");
	return (count + 500) / 1000;
}

Bytes
spell_time_array(const Converter *converter, const Variant *value)
{
	Conversion *conversion = converter->conversion;
	const Variant *array = json_expand(value, conversion->scratch);
	ByteBuf out = {.arena = conversion->scratch};
	Bytes text = value_text(conversion, value);
	CivilTime time;
	Bytes zone;

	/* The input functions take ["2024-03-05"] for what is inside. */
	if (array->kind == VALUE_ARRAY && array->count == 1 &&
		array->first->kind == VALUE_STRING)
		return spell_time_text(converter, value_text(conversion, array->first));
	if (!parse_time_array(converter, array, &time, &zone))
		refuse(
			converter, text, "is not a date or time of the column's type",
			"An array is read as [year, month, day, hour, minute, second, nanoseconds], from the hour on for a time. For anything else, use jsonb, or a path to the value inside.");
	time.micros = fraction_micros(converter, time.micros, text);
	print_civil_time(&out, &time, !is_clock_type(converter));
	buf_add(&out, zone.data, zone.len);
	return buf_bytes(&out);
}

/* The session's TimeZone or timezone_abbreviations must tell which zone is meant. */
static Bytes
settle_shared_zone(const Converter *converter, const TimeSpelling *spelling)
{
	Bytes text = spelling->text;
	Bytes word = spelling->shared_zone;
	Bytes after = bytes_between(word.data + word.len, text.data + text.len);
	char *name = pnstrdup(word.data, word.len);
	pg_time_t now = timestamptz_to_time_t(GetCurrentTimestamp());
	ByteBuf out = {.arena = converter->conversion->scratch};
	long int offset;
	int is_dst;

	if (strcmp(GetConfigOption("timezone_abbreviations", false, false), "Default") != 0)
		return text;
	for (char *p = name; *p != '\0'; p++)
		*p = ascii_upper(*p);
	if (!pg_interpret_timezone_abbrev(name, &now, &offset, &is_dst, session_timezone))
		refuse(
			converter, text,
			psprintf("is in %s, which is the name of several zones", name),
			"Set TimeZone to the writer's, such as 'America/Chicago', 'Asia/Shanghai' or 'Asia/Kolkata'.");
	buf_add(&out, text.data, (size_t) (word.data - text.data));
	buf_add_char(&out, ' ');
	print_zone(&out, (int) offset);
	buf_add(&out, after.data, after.len);
	return buf_bytes(&out);
}

static Bytes
spell_duration(const Converter *converter, Bytes text)
{
	DurationDoubt doubt = respell_duration(text, converter->conversion->scratch, &text);

	if (doubt == DURATION_UNKNOWN)
		refuse(converter, text, "is not a known spelling of an interval",
			   null_if_hint(text) ?: AS_TEXT_HINT);
	if (doubt == DURATION_SIGN && IntervalStyle != INTSTYLE_SQL_STANDARD)
		refuse(
			converter, text,
			"has a minus that may be for its first part or for the whole",
			"If it is for the whole, set IntervalStyle to sql_standard. " AS_TEXT_HINT);
	return text;
}

Bytes
spell_time_text(const Converter *converter, Bytes text)
{
	bool keeps_zone = converter->type == TIMESTAMPTZOID || converter->type == TIMETZOID;
	TimeSpelling spelling;

	if (converter->type == INTERVALOID)
		return spell_duration(converter, text);
	if (converter->pattern != NULL)
		return spell_by_pattern(converter, text);
	spelling = respell_time(text, converter->conversion->scratch);

	/* Dotted dates are mostly day first, and MDY may be only the server's default. */
	if (spelling.has_swappable_date && DateOrder == DATEORDER_MDY &&
		!is_clock_type(converter))
		refuse(
			converter, text, "may have the day or the month first",
			"Set the column's time_format option to a pattern such as 'DD.MM.YYYY' or 'DD.MM.YYYY HH24:MI:SS'.");
	if (spelling.has_split_minute && converter->type != DATEOID)
		refuse(
			converter, text, "has a fraction, and no seconds",
			"Set the column's time_format option to a pattern such as 'YYYY-MM-DD HH24:MI.SS'.");
	if (spelling.has_posix_zone && keeps_zone)
		refuse(
			converter, text, "has a zone that may be east or west of Greenwich",
			"If it is an offset from UTC, set the column's time_format option to a pattern such as 'YYYY-MM-DD HH24:MI:SS \"MSK\"TZH'.");
	return spelling.shared_zone.len > 0 && keeps_zone
			   ? settle_shared_zone(converter, &spelling)
			   : spelling.text;
}
