/*
 * time.c
 *		Values to dates, timestamps, times and intervals.
 *
 * A count since 1970 is taken as UTC, whatever the column's type.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/date.h"
#include "utils/datetime.h"

#include "format/connect.h"
#include "format/json/json.h"
#include "format/text/cursor.h"
#include "row/column.h"
#include "row/convert/convert.h"
#include "row/convert/epoch.h"
#include "util/encoding.h"

#define YYYYMMDD_LENGTH 8

/* From the year 1 to 9999; the input functions judge what lies outside. */
#define FIRST_SECOND INT64_C(-62135596800)
#define LAST_SECOND INT64_C(253402300799)

static bool
is_on_calendar(const Converter *converter)
{
	return converter->type == TIMESTAMPTZOID || converter->type == TIMESTAMPOID ||
		   converter->type == DATEOID;
}

/* Makes a timestamp of microseconds since 1970, unless its typmod would round it. */
static bool
make_timestamp_datum(const Converter *converter, int64 micros, Datum *result)
{
	int typmod = converter->typmod;

	*result = TimestampGetDatum(micros - MICROS_1970_TO_2000);
	return typmod < 0 || micros % (int64) powers_of_ten[SCALE_MICROS - typmod] == 0;
}

static int
session_zone(const CivilTime *time)
{
	struct pg_tm tm = {.tm_year = time->year,
					   .tm_mon = time->month,
					   .tm_mday = time->day,
					   .tm_hour = time->hour,
					   .tm_min = time->minute,
					   .tm_sec = time->second};

	return -DetermineTimeZoneOffset(&tm, session_timezone);
}

static inline __attribute__((always_inline)) bool
convert_iso(const Converter *converter, Bytes text, Datum *result)
{
	CivilTime time;
	int64 seconds;

	if (!parse_civil_time(text, &time))
		return false;
	if (converter->type == DATEOID)
	{
		*result = DateADTGetDatum((DateADT) (civil_days(&time) - DAYS_1970_TO_2000));
		return true;
	}
	seconds = civil_seconds(&time);
	if (converter->type == TIMESTAMPTZOID)
		seconds -= time.has_zone ? time.zone : session_zone(&time);
	return make_timestamp_datum(converter, seconds * MICROS_PER_SECOND + time.micros,
								result);
}

/* Takes 10^-scale seconds since 1970. */
static Datum
convert_instant(Converter *converter, int64 count, int scale)
{
	Variant instant = {.kind = VALUE_TIMESTAMPTZ, .integer = count, .scale = scale};
	int64 seconds = floor_divide(count, (int64) powers_of_ten[scale]);
	Datum result;

	if (seconds < FIRST_SECOND || seconds > LAST_SECOND)
		return convert_by_input(converter, &instant);
	if (converter->type == DATEOID)
		return DateADTGetDatum(
			(DateADT) (floor_divide(seconds, SECONDS_PER_DAY) - DAYS_1970_TO_2000));
	if (scale <= SCALE_MICROS &&
		make_timestamp_datum(
			converter, count * (int64) powers_of_ten[SCALE_MICROS - scale], &result))
		return result;
	return convert_by_input(converter, &instant);
}

/* Whether text ends as Java's ISO 8601 does when it has a zone: in Z or +03:00. */
static bool
ends_in_zone(Bytes text)
{
	const char *end = text.data + text.len;

	return text.len > 10 &&
		   (end[-1] == 'Z' ? is_digit(end[-2])
						   : (end[-6] == '+' || end[-6] == '-') && end[-3] == ':' &&
								 memchr(text.data, 'T', text.len) != NULL);
}

static bool
is_zoned(const Conversion *conversion, const Variant *value)
{
	return value->kind == VALUE_STRING &&
		   (value->is_zoned || (is_untyped_string(conversion, value) &&
								is_debezium_envelope(envelope_of(conversion)))) &&
		   ends_in_zone(value->bytes);
}

/*
 * Java gives a sign to years outside 0 to 9999, and its year 0 is 1 BC.  Debezium's
 * infinities are far-off dates, which differ between its versions.
 */
static char *
respell_for_sql(char *text)
{
	static const char *const infinities[][2] = {
		{"+292278994-08-16T23:00:00Z", "infinity"},
		{"-292275055-05-16T23:00:00Z", "-infinity"},
		{"+5877611-06-21Z", "infinity"},
		{"+294247-01-10T04:00:25.2Z", "infinity"},
		{"-290308-12-21T19:59:27.6Z", "-infinity"},
		{"-5877611-06-21Z", "infinity"},
		{"-5877611-06-22Z", "-infinity"}};
	char *rest;
	long year = strtol(text, &rest, 10);

	for (int i = 0; i < lengthof(infinities); i++)
		if (strcmp(text, infinities[i][0]) == 0)
			return pstrdup(infinities[i][1]);
	if (rest - text < 4 || *rest != '-' || year < PG_INT32_MIN)
		return text;
	return psprintf("%04ld%s%s", year > 0 ? year : 1 - year, rest, year > 0 ? "" : " BC");
}

/* The server would drop the zone for a timestamp or date, and so move the instant. */
static Datum
convert_zoned(Converter *converter, const Variant *value)
{
	CivilTime time;
	Datum instant;

	if (parse_civil_time(value->bytes, &time))
		return convert_instant(converter,
							   (civil_seconds(&time) - time.zone) * MICROS_PER_SECOND +
								   time.micros,
							   SCALE_MICROS);

	instant = DirectFunctionCall3(
		timestamptz_in,
		CStringGetDatum(
			respell_for_sql(server_string(value_text(converter->conversion, value)))),
		ObjectIdGetDatum(InvalidOid), Int32GetDatum(converter->typmod));
	return converter->type == DATEOID ? DirectFunctionCall1(timestamp_date, instant)
									  : instant;
}

/* Rounds to the nearest microsecond.  False on overflow. */
static bool
epoch_micros(const Scientific *number, EpochUnit unit, int64 *micros)
{
	unsigned __int128 count = number->mantissa;
	int exponent = number->exponent + SCALE_MICROS;

	if (unit == EPOCH_DAYS)
		count *= SECONDS_PER_DAY;
	else
		exponent -= epoch_scale(unit);

	for (; exponent > 0 && count > 0 && count <= PG_INT64_MAX; exponent--)
		count *= 10;
	for (; exponent < 0 && count > 0; exponent++)
		count = (count + (exponent == -1 ? 5 : 0)) / 10;
	if (count > PG_INT64_MAX)
		return false;
	*micros = number->negative ? -(int64) count : (int64) count;
	return true;
}

static const char *
debezium_infinity(const Converter *converter, Bytes text)
{
	EpochUnit unit = converter->options->epoch;
	int64_t count;

	if (!is_debezium_envelope(envelope_of(converter->conversion)) ||
		!is_on_calendar(converter) || !parse_integer(text, &count))
		return NULL;
	return unit == EPOCH_DAYS
			   ? connect_infinity(VALUE_DATE, count, 0)
			   : connect_infinity(VALUE_TIMESTAMP, count, epoch_scale(unit));
}

/* MySQL's TIME is a span, from -838 to 838 hours. */
static void
check_time_of_day(Conversion *conversion, const Variant *time)
{
	if (time->integer < 0 ||
		time->integer > SECONDS_PER_DAY * (int64) powers_of_ten[time->scale])
		unconvertible(&conversion->place, ERRCODE_DATETIME_VALUE_OUT_OF_RANGE,
					  psprintf("%s is not a time of day",
							   excerpt(variant_text(time, conversion->scratch),
									   conversion->scratch)),
					  "Declare the column as interval.");
}

static Datum
convert_epoch(Converter *converter, const Scientific *number, Bytes text)
{
	Conversion *conversion = converter->conversion;
	Variant count = {.kind = VALUE_INTERVAL};
	const char *infinity = debezium_infinity(converter, text);
	int64 micros;

	if (infinity != NULL)
		return convert_by_input(
			converter, &(Variant){.kind = VALUE_STRING, .bytes = bytes_of(infinity)});
	if (!epoch_micros(number, converter->options->epoch, &micros))
		unconvertible(&conversion->place, ERRCODE_DATETIME_VALUE_OUT_OF_RANGE,
					  psprintf("%s is out of range", excerpt(text, conversion->scratch)),
					  "Check the unit in the column's epoch option.");
	if (is_on_calendar(converter))
		return convert_instant(converter, micros, SCALE_MICROS);

	count.integer = micros;
	if (converter->type == TIMEOID)
	{
		variant_set_integer(&count, VALUE_TIME, micros, SCALE_MICROS);
		check_time_of_day(conversion, &count);
	}
	return convert_by_input(converter, &count);
}

static bool
is_yyyymmdd(Bytes text)
{
	int64_t number;
	int64_t month;

	if (text.len != YYYYMMDD_LENGTH || !parse_integer(text, &number))
		return false;
	month = number / 100 % 100;
	return month >= 1 && month <= 12 && number % 100 >= 1 && number % 100 <= 31;
}

/* Takes text that has been made safe for the input function. */
static Datum
convert_spelt(Converter *converter, const Variant *value, Bytes text)
{
	Variant spelt = *value;
	Datum result;

	if (is_on_calendar(converter))
	{
		spelt.bytes = text;
		if (is_zoned(converter->conversion, &spelt))
			return convert_zoned(converter,
								 &(Variant){.kind = VALUE_STRING, .bytes = text});
		if (convert_iso(converter, text, &result))
			return result;
	}
	return convert_by_input(converter, &(Variant){.kind = VALUE_STRING, .bytes = text});
}

static Datum
convert_nested(Converter *converter, const Variant *value)
{
	Conversion *conversion = converter->conversion;

	if (is_debezium_envelope(envelope_of(conversion)) && !value->declared)
		unconvertible(&conversion->place, ERRCODE_INVALID_DATETIME_FORMAT,
					  "an object or array is not a date or time",
					  "Use jsonb, or another time.precision.mode at the source.");
	return convert_spelt(converter, value, spell_time_array(converter, value));
}

static Datum
convert_number(Converter *converter, const Variant *value, const Scientific *number,
			   Bytes text)
{
	Conversion *conversion = converter->conversion;

	if (converter->type == TIMETZOID)
		return convert_by_input(converter, value);
	if (converter->options->epoch != EPOCH_UNSET)
		return convert_epoch(converter, number, text);

	/*
	 * Debezium's times and intervals are counts too, in units that only a schema
	 * tells.
	 */
	if (is_on_calendar(converter) ? !is_yyyymmdd(text)
								  : is_debezium_envelope(envelope_of(conversion)))
		unconvertible(
			&conversion->place, ERRCODE_INVALID_DATETIME_FORMAT,
			psprintf("the number %s has no unit, so it is not a date or time",
					 excerpt(text, conversion->scratch)),
			"Set the column's epoch option to 'days', 's', 'ms', 'us' or 'ns'; or, for digits such as 20240305103000, its time_format. " SCHEMA_CURE);
	return convert_by_input(converter, value);
}

/* Not inlined, so that ISO text pays nothing for it. */
static __attribute__((noinline)) Datum
convert_other_spelling(Converter *converter, const Variant *value)
{
	Conversion *conversion = converter->conversion;
	Scientific number;
	Bytes text;
	Bytes trimmed;

	/* The input functions pass over punctuation, and could make something of the rest. */
	if (value->kind == VALUE_TEXT)
		value = json_open_string(value, conversion->scratch);
	if (variant_is_nested(value))
		return convert_nested(converter, value);

	text = value_text(conversion, value);
	trimmed = trim_space(text);
	if (parse_scientific(trimmed, &number))
		return convert_number(converter, value, &number, trimmed);
	return convert_spelt(converter, value, spell_time_text(converter, text));
}

static Datum
convert_time(Converter *converter, const Variant *value)
{
	Conversion *conversion = converter->conversion;
	Datum result;

	if (is_on_calendar(converter))
	{
		if (unlikely(is_zoned(conversion, value)))
		{
			if (parse_civil_time(value->bytes, &(CivilTime){0}))
				return convert_zoned(converter, value);
		}
		else if (variant_is_textual(value) &&
				 convert_iso(converter, value->bytes, &result))
			return result;
		if (value->kind == VALUE_DATE)
			return convert_instant(converter, value->integer * SECONDS_PER_DAY, 0);
		if (value->kind == VALUE_TIMESTAMP || value->kind == VALUE_TIMESTAMPTZ)
			return convert_instant(converter, value->integer, value->scale);
	}
	else if (converter->type == TIMEOID && value->kind == VALUE_TIME)
		check_time_of_day(conversion, value);
	if (is_typed_time(value))
		return convert_by_input(converter, value);
	return convert_other_spelling(converter, value);
}

static Datum
convert_by_pattern(Converter *converter, const Variant *value)
{
	if (is_typed_time(value) || variant_is_nested(value))
		return convert_time(converter, value);
	return convert_spelt(
		converter, value,
		spell_time_text(converter, value_text(converter->conversion, value)));
}

void
plan_time(Converter *converter)
{
	const char *format = converter->options->time_format;

	if (format != NULL && is_moment_type(converter->type))
		converter->pattern =
			compile_time_format(format, converter->type, converter->conversion->plan);
	converter->convert = converter->pattern ? convert_by_pattern : convert_time;
	converter->splits_literals = true;
}
