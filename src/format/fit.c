/*
 * fit.c
 *		Making a value into what a schema's field takes.
 */
#include <math.h>
#include <stdlib.h>

#include "format/fit.h"

#include "format/json/json.h"
#include "format/text/binary.h"
#include "format/text/calendar.h"
#include "format/text/decimal.h"
#include "format/text/unicode.h"
#include "format/wire.h"

bool
fit_bool(const Variant *value, bool *result)
{
	*result = value->integer != 0;
	return value->kind == VALUE_BOOL;
}

/* The magnitude of a number whose fraction, if it has one, is zero. */
static bool
whole_number(const Variant *value, bool *negative, uint64_t *magnitude)
{
	const char *p = value->bytes.data;
	const char *end;

	if (value->kind == VALUE_INT)
	{
		*negative = value->integer < 0;
		*magnitude =
			*negative ? 0 - (uint64_t) value->integer : (uint64_t) value->integer;
		return true;
	}
	if (value->kind != VALUE_NUMBER)
		return false;

	end = p + value->bytes.len;
	*negative = *p == '-';
	*magnitude = 0;
	for (p += *negative; p < end && is_digit(*p); p++)
		if (__builtin_mul_overflow(*magnitude, 10, magnitude) ||
			__builtin_add_overflow(*magnitude, *p - '0', magnitude))
			return false;
	while (p < end && (*p == '.' || *p == '0'))
		p++;
	return p == end;
}

bool
fit_integer(const Variant *value, int64_t min, int64_t max, int64_t *result)
{
	bool negative;
	uint64_t magnitude;

	if (!whole_number(value, &negative, &magnitude) ||
		magnitude > (uint64_t) INT64_MAX + negative)
		return false;
	*result = (int64_t) (negative ? 0 - magnitude : magnitude);
	return *result >= min && *result <= max;
}

bool
fit_unsigned(const Variant *value, uint64_t max, uint64_t *result)
{
	bool negative;

	return whole_number(value, &negative, result) && *result <= (negative ? 0 : max);
}

bool
fit_real(const Variant *value, bool single, Arena *arena, double *result)
{
	if (value->kind == VALUE_DOUBLE || (value->kind == VALUE_FLOAT && single))
		*result = value->real;
	else if (json_is_number(value) || value->kind == VALUE_FLOAT ||
			 (value->kind == VALUE_STRING &&
			  (bytes_are(value->bytes, "NaN") || bytes_are(value->bytes, "Infinity") ||
			   bytes_are(value->bytes, "-Infinity"))))
	{
		ByteBuf text = {.arena = arena};

		variant_print(&text, value);
		buf_add_char(&text, '\0');
		*result = single ? strtof(text.data, NULL) : strtod(text.data, NULL);

		/* An integer is often an id, and rounding would make it another's. */
		if (value->kind == VALUE_INT)
			return (__int128) *result == value->integer;
		return isfinite(*result) || !json_is_number(value);
	}
	else
		return false;
	return !single || !isfinite(*result) || isfinite((float) *result);
}

bool
fit_text(const Variant *value, Arena *arena, Bytes *result)
{
	if (value->kind == VALUE_STRING)
		return json_string_text(value, arena, result);
	if (value->kind == VALUE_NULL || variant_is_nested(value))
		return false;
	*result = variant_text(value, arena);
	return true;
}

bool
fit_bytes(const Variant *value, Arena *arena, Bytes *result)
{
	Bytes text;

	*result = value->bytes;
	if (value->kind == VALUE_BYTES || value->kind == VALUE_UUID)
		return true;
	return json_string_text(value, arena, &text) && text.len >= 2 &&
		   memcmp(text.data, "\\x", 2) == 0 && parse_prefixed_hex(text, arena, result);
}

bool
fit_decimal(const Variant *value, int precision, int *scale, Arena *arena,
			Bytes *unscaled)
{
	const char *first;
	const char *point;
	const char *end;
	Bytes text;

	if (!json_is_number(value))
		return false;
	text = variant_text(value, arena);
	end = text.data + text.len;
	for (first = text.data; first < end && (*first == '-' || *first == '0');)
		first++;
	point = skip_digits(first, end);
	if (*scale < 0)
		*scale = point < end ? (int) (end - point) - 1 : 0;
	return (precision == 0 || point - first <= precision - *scale) &&
		   parse_decimal(text, *scale, arena, unscaled);
}

/* All of the fraction in an ISO time, which parse_civil_time rounds. */
static bool
fraction_nanos(Bytes text, int32_t *nanos)
{
	const char *end = text.data + text.len;
	const char *p = memchr(text.data, '.', text.len);
	int32_t unit = NANOS_PER_SECOND;

	*nanos = 0;
	while (p != NULL && ++p < end && is_digit(*p))
	{
		unit /= 10;
		if (unit == 0 && *p != '0')
			return false;
		*nanos += unit * (*p - '0');
	}
	return true;
}

static bool
moment_of_text(Bytes text, ValueKind kind, Arena *arena, int64_t *seconds, int32_t *nanos)
{
	ByteBuf full = {.arena = arena};
	CivilTime time;

	if (kind == VALUE_TIME)
		buf_add_string(&full, "1970-01-01T");
	buf_add(&full, text.data, text.len);
	if (!parse_civil_time(buf_bytes(&full), &time) ||
		(time.has_zone && kind != VALUE_TIMESTAMPTZ))
		return false;
	*seconds = civil_days(&time) * SECONDS_PER_DAY + (time.hour * 60 + time.minute) * 60 +
			   time.second - time.zone;
	return fraction_nanos(text, nanos);
}

bool
fit_moment(const Variant *value, ValueKind kind, Arena *arena, int64_t *whole,
		   int32_t *nanos)
{
	bool on_calendar = kind != VALUE_TIME && kind != VALUE_INTERVAL;
	Variant span;

	if (kind == VALUE_INTERVAL)
	{
		if (!fit_interval(value, &span) || span.months != 0 ||
			__builtin_add_overflow(span.integer, (__int128) span.days * MICROS_PER_DAY,
								   &span.integer))
			return false;
		span.scale = SCALE_MICROS;
		value = &span;
	}

	*nanos = 0;
	if (value->kind == VALUE_STRING)
	{
		/* Text in a column's own pattern may only look like ISO 8601. */
		if (value->declared || !moment_of_text(value->bytes, kind, arena, whole, nanos))
			return false;
	}
	else if (value->kind == VALUE_DATE && on_calendar)
		*whole = value->integer * SECONDS_PER_DAY;
	else if (on_calendar
				 ? value->kind == VALUE_TIMESTAMP || value->kind == VALUE_TIMESTAMPTZ
				 : value->kind == kind)
	{
		int64_t unit = (int64_t) powers_of_ten[value->scale];

		*whole = floor_divide(value->integer, unit);
		*nanos =
			(int32_t) ((value->integer % unit + unit) % unit * (NANOS_PER_SECOND / unit));
	}
	else
		return false;

	if (kind != VALUE_DATE)
		return true;
	if (*nanos != 0 || *whole % SECONDS_PER_DAY != 0)
		return false;
	*whole /= SECONDS_PER_DAY;
	return true;
}

bool
fit_count(const Variant *value, ValueKind kind, int scale, Arena *arena, int64_t *result)
{
	int64_t unit = (int64_t) powers_of_ten[SCALE_NANOS - scale];
	int64_t whole;
	int32_t nanos;

	/* A bare number is in the field's unit, unless its column named one. */
	if (!value->declared && fit_integer(value, INT64_MIN, INT64_MAX, result))
		return true;
	return fit_moment(value, kind, arena, &whole, &nanos) && nanos % unit == 0 &&
		   !__builtin_add_overflow((__int128) whole * powers_of_ten[scale], nanos / unit,
								   result);
}

/* Adds one part of an ISO 8601 duration; only seconds may have a fraction. */
static bool
add_interval_part(Variant *result, Bytes text, char unit, bool clock)
{
	Scientific number;
	__int128 count;
	int exponent;

	if (!parse_scientific(text, &number) || number.truncated)
		return false;
	exponent = number.exponent + (unit == 'S' ? SCALE_MICROS : 0);
	if (exponent < 0 || exponent > SCALE_NANOS)
		return false;
	count = (__int128) number.mantissa * powers_of_ten[exponent];
	if (number.negative)
		count = -count;

	if (clock && (unit == 'H' || unit == 'M'))
		count *= (unit == 'H' ? 3600 : 60) * MICROS_PER_SECOND;
	if (clock)
		return (unit == 'H' || unit == 'M' || unit == 'S') &&
			   !__builtin_add_overflow(result->integer, count, &result->integer);
	if (unit == 'D')
		return !__builtin_add_overflow(result->days, count, &result->days);
	return (unit == 'Y' || unit == 'M') &&
		   !__builtin_add_overflow(result->months, count * (unit == 'Y' ? 12 : 1),
								   &result->months);
}

bool
fit_interval(const Variant *value, Variant *result)
{
	Bytes text = value->bytes;
	bool clock = false;
	size_t start = 1;

	*result = *value;
	if (value->kind != VALUE_STRING || text.len < 3 || text.data[0] != 'P')
		return value->kind == VALUE_INTERVAL;

	*result = (Variant){.kind = VALUE_INTERVAL};
	for (size_t i = start; i < text.len; i++)
	{
		char c = text.data[i];

		if (c < 'A')
			continue;
		if (c == 'T' && i == start)
			clock = true;
		else if (!add_interval_part(result, (Bytes){text.data + start, i - start}, c,
									clock))
			return false;
		start = i + 1;
	}
	return start == text.len;
}

/* Looks from "first" on and then round, since members mostly come in order. */
static size_t
find_field(Bytes name, const char *fields, size_t stride, size_t count, size_t first)
{
	for (int folded = 0; folded <= 1; folded++)
	{
		for (size_t tried = 0, i = first; tried < count; tried++, i++)
		{
			const Bytes *field;

			if (i == count)
				i = 0;
			field = (const Bytes *) (fields + i * stride);
			if (folded ? folded_equal(*field, name) : bytes_equal(*field, name))
				return i;
		}
	}
	return count;
}

const Variant **
fit_members(const Variant *object, const void *fields, size_t stride, size_t count,
			Arena *arena, Fault *fault)
{
	const Variant **members = arena_zero(arena, count * sizeof(Variant *));
	size_t next = 0;

	for (const Variant *member = object->first; member; member = member->next)
	{
		size_t field = find_field(member->name, fields, stride, count, next);

		if (field < count && members[field] == NULL)
		{
			members[field] = member;
			next = field + 1;
		}
		else if (field < count || member->kind != VALUE_NULL)
		{
			fault_set(fault, FAULT_FIELD_COUNT, 0,
					  field < count ? "two values go to the schema's field \"%.*s\""
									: "the schema has no field \"%.*s\"",
					  NAME_ARGS(member->name));
			return NULL;
		}
	}
	return members;
}

bool
fit_refuse(const Variant *value, Bytes field, Bytes type, Arena *arena, Fault *fault)
{
	ByteBuf text = {.arena = arena};

	if (variant_is_nested(value))
		buf_add_string(&text, value->kind == VALUE_ARRAY ? "an array" : "an object");
	else
		json_print(&text, value);
	if (value->kind == VALUE_INT && value->declared)
		buf_add_string(&text, " (from the epoch option)");
	if (value->kind == VALUE_STRING && value->declared)
		buf_add_string(&text, " (from the column's options)");
	return fault_set(fault, FAULT_SYNTAX, 0,
					 "%.*s does not fit field \"%.*s\" of type %.*s", NAME_ARGS(text),
					 NAME_ARGS(field), NAME_ARGS(type));
}
