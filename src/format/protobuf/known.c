/*
 * known.c
 *		Protobuf's well-known types, and the values that they stand for.
 */
#include "format/fit.h"
#include "format/json/json.h"
#include "format/protobuf/proto.h"
#include "format/text/calendar.h"

/* Google's bounds: the years 1 to 9999, and 10,000 years either way. */
#define FIRST_SECOND INT64_C(-62135596800)
#define LAST_SECOND INT64_C(253402300799)
#define LONGEST_DURATION INT64_C(315576000000)

const ValueKind proto_meaning_kinds[] = {[MEANS_ITSELF] = VALUE_OBJECT,
										 [MEANS_UNDEFINED] = VALUE_INVALID,
										 [MEANS_JSON_VALUE] = VALUE_JSON,
										 [MEANS_JSON_TEXT] = VALUE_JSON,
										 [MEANS_TIMESTAMP] = VALUE_TIMESTAMPTZ,
										 [MEANS_DURATION] = VALUE_INTERVAL,
										 [MEANS_DATE] = VALUE_DATE,
										 [MEANS_TIME] = VALUE_TIME,
										 [MEANS_DECIMAL] = VALUE_DECIMAL};

/* A Value's fields, in order */
static const ValueKind json_kinds[] = {VALUE_NULL, VALUE_NUMBER, VALUE_STRING,
									   VALUE_BOOL, VALUE_OBJECT, VALUE_ARRAY};

#define JSON_STRING_FIELD 2

static const struct
{
	const char *name;
	ProtoMeaning meaning;
} meanings[] = {{"google.protobuf.Timestamp", MEANS_TIMESTAMP},
				{"google.protobuf.Duration", MEANS_DURATION},
				{"google.protobuf.Value", MEANS_JSON_VALUE},
				{"google.type.Date", MEANS_DATE},
				{"google.type.TimeOfDay", MEANS_TIME},
				{"google.type.Decimal", MEANS_FIRST},
				{"confluent.type.Decimal", MEANS_DECIMAL}};

ProtoMeaning
proto_meaning(const ProtoType *type)
{
	const ProtoField *fields = type->fields;
	Bytes scope = name_scope(type->name);

	/* These two are what proto_derive defines. */
	if (bytes_are(type->name, "kafka_fdw.Json") && type->nfields == 1 &&
		fields[0].kind == PROTO_STRING && !fields[0].repeated)
		return MEANS_JSON_TEXT;
	if (bytes_are(scope, "kafka_fdw") && type->nfields == 2 && fields[0].repeated &&
		!proto_is_map(&fields[0]) && fields[1].repeated &&
		fields[1].kind == PROTO_UINT32 && bytes_are(fields[1].name, "null_positions"))
		return MEANS_LIST;

	if (type->origin != PROTO_WELL_KNOWN)
		return MEANS_ITSELF;
	for (size_t i = 0; i < sizeof(meanings) / sizeof(meanings[0]); i++)
		if (bytes_are(type->name, meanings[i].name))
			return meanings[i].meaning;
	return type->nfields == 1 ? MEANS_FIRST : MEANS_ITSELF;
}

/* Keeps a value's place in its parent. */
static void
assign(Variant *value, const Variant *source)
{
	memcpy(value, source, offsetof(Variant, name));
}

static bool
to_timestamp(int64_t seconds, int64_t nanos, Variant *value, Arena *arena)
{
	ByteBuf text = {.arena = arena};

	if (seconds < FIRST_SECOND || seconds > LAST_SECOND || nanos < 0 ||
		nanos >= NANOS_PER_SECOND)
		return false;
	if (nanos % 1000 == 0)
	{
		variant_set_integer(value, VALUE_TIMESTAMPTZ,
							seconds * MICROS_PER_SECOND + nanos / 1000, SCALE_MICROS);
		return true;
	}

	/* No one unit has room for both all the years and all the digits. */
	print_date(&text, floor_divide(seconds, SECONDS_PER_DAY));
	buf_add_char(&text, 'T');
	print_time(&text,
			   (seconds - FIRST_SECOND) % SECONDS_PER_DAY * NANOS_PER_SECOND + nanos,
			   SCALE_NANOS);
	buf_add_string(&text, "+00:00");
	variant_set_bytes(value, VALUE_STRING, buf_bytes(&text));
	return true;
}

static bool
to_duration(int64_t seconds, int64_t nanos, Variant *value)
{
	if (seconds < -LONGEST_DURATION || seconds > LONGEST_DURATION ||
		nanos <= -NANOS_PER_SECOND || nanos >= NANOS_PER_SECOND)
		return false;
	variant_set_integer(
		value, VALUE_INTERVAL,
		seconds * MICROS_PER_SECOND + (nanos + (nanos < 0 ? -500 : 500)) / 1000, 0);
	return true;
}

static bool
within(const Variant *field, int64_t min, int64_t max)
{
	return field->integer >= min && field->integer <= max;
}

static bool
to_date(const Variant *fields, Variant *value)
{
	char text[] = "0000-00-00";
	CivilTime date;

	put_digits(text, (uint64_t) fields[0].integer % 10000, 4);
	put_digits(text + 5, (uint64_t) fields[1].integer % 100, 2);
	put_digits(text + 8, (uint64_t) fields[2].integer % 100, 2);
	if (!within(&fields[0], 1, 9999) || !within(&fields[1], 1, 12) ||
		!within(&fields[2], 1, 31) || !parse_civil_time(bytes_of(text), &date))
		return false;
	variant_set_integer(value, VALUE_DATE, civil_days(&date), 0);
	return true;
}

static bool
to_time(const Variant *fields, Variant *value)
{
	int64_t minutes = fields[0].integer * 60 + fields[1].integer;

	if (!within(&fields[0], 0, 24) || !within(&fields[1], 0, 59) ||
		!within(&fields[2], 0, 60) || !within(&fields[3], 0, NANOS_PER_SECOND - 1))
		return false;
	variant_set_integer(value, VALUE_TIME,
						(minutes * 60 + fields[2].integer) * NANOS_PER_SECOND +
							fields[3].integer,
						SCALE_NANOS);
	return true;
}

static bool
to_list(const Variant *fields, Variant *value, Arena *arena)
{
	const Variant *element = fields[0].first;
	const Variant *null = fields[1].first;
	Variant *last = NULL;

	value->kind = VALUE_ARRAY;
	while (element != NULL || null != NULL)
	{
		bool is_null = null != NULL && null->integer == value->count;

		last = variant_append(value, last, arena);
		if (is_null)
			null = null->next;
		else if (element == NULL)
			return false;
		else
		{
			assign(last, element);
			element = element->next;
		}
	}
	return true;
}

static bool
to_meaning(const ProtoType *type, const Variant *fields, Variant *value, Arena *arena)
{
	switch (type->meaning)
	{
		case MEANS_FIRST:
			assign(value, fields);
			return true;
		case MEANS_JSON_VALUE:
			for (size_t i = 1; i < type->nfields; i++)
				if (fields[i].kind != VALUE_NULL)
					assign(value, &fields[i]);
			return true;
		case MEANS_JSON_TEXT:
			variant_set_bytes(value, VALUE_TEXT,
							  fields->kind == VALUE_STRING ? fields->bytes
														   : bytes_of(""));
			return true;
		case MEANS_LIST:
			return to_list(fields, value, arena);
		case MEANS_TIMESTAMP:
			return to_timestamp(fields[0].integer, fields[1].integer, value, arena);
		case MEANS_DURATION:
			return to_duration(fields[0].integer, fields[1].integer, value);
		case MEANS_DATE:
			return to_date(fields, value);
		case MEANS_TIME:
			return to_time(fields, value);
		case MEANS_DECIMAL:
			variant_set_decimal(
				value, fields[0].bytes.len > 0 ? fields[0].bytes : (Bytes){"", 1},
				fields[2].integer);
			return true;
		default:
			return false;
	}
}

void
proto_to_meaning(const ProtoType *type, const Variant *fields, Variant *value,
				 Arena *arena)
{
	ByteBuf reason = {.arena = arena};

	memset(value, 0, offsetof(Variant, name));
	if (to_meaning(type, fields, value, arena))
		return;
	buf_add(&reason, type->name.data, type->name.len);
	buf_add_string(&reason, type->meaning == MEANS_UNDEFINED
								? " is not defined by the schema, and not built in"
								: " has a field that is out of range");
	variant_set_bytes(value, VALUE_INVALID, buf_bytes(&reason));
}

static void
set_integers(Variant *fields, size_t count, const int64_t *integers)
{
	for (size_t i = 0; i < count; i++)
		variant_set_integer(&fields[i], VALUE_INT, integers[i], 0);
}

static bool
from_date(int64_t days, Variant *fields, Arena *arena)
{
	ByteBuf text = {.arena = arena};
	CivilTime date;

	if (days < FIRST_SECOND / SECONDS_PER_DAY || days > LAST_SECOND / SECONDS_PER_DAY)
		return false;
	print_date(&text, days);
	parse_civil_time(buf_bytes(&text), &date);
	set_integers(fields, 3, (int64_t[]){date.year, date.month, date.day});
	return true;
}

static bool
from_moment(ProtoMeaning meaning, const Variant *value, Variant *fields, Arena *arena)
{
	int64_t whole;
	int32_t nanos;

	if (!fit_moment(value, proto_meaning_kinds[meaning], arena, &whole, &nanos))
		return false;
	if (meaning == MEANS_DATE)
		return from_date(whole, fields, arena);
	if (meaning == MEANS_TIME)
	{
		set_integers(fields, 4,
					 (int64_t[]){whole / 3600, whole / 60 % 60, whole % 60, nanos});
		return true;
	}

	/* Both parts of a duration have the same sign. */
	if (meaning == MEANS_DURATION && whole < 0 && nanos > 0)
	{
		whole++;
		nanos -= NANOS_PER_SECOND;
	}
	set_integers(fields, 2, (int64_t[]){whole, nanos});
	return meaning == MEANS_DURATION
			   ? whole >= -LONGEST_DURATION && whole <= LONGEST_DURATION
			   : whole >= FIRST_SECOND && whole <= LAST_SECOND;
}

static bool
from_list(const Variant *value, Variant *fields, Arena *arena)
{
	Variant *element = NULL;
	Variant *null = NULL;

	if (value->kind != VALUE_ARRAY)
		return false;
	fields[0].kind = fields[1].kind = VALUE_ARRAY;
	for (const Variant *child = value->first; child; child = child->next)
	{
		int64_t position = fields[0].count + fields[1].count;

		if (child->kind == VALUE_NULL)
		{
			null = variant_append(&fields[1], null, arena);
			variant_set_integer(null, VALUE_INT, position, 0);
		}
		else
		{
			element = variant_append(&fields[0], element, arena);
			assign(element, child);
		}
	}
	return true;
}

static bool
from_json_value(const Variant *value, Variant *fields)
{
	ValueKind kind = json_is_number(value) ? VALUE_NUMBER : value->kind;
	size_t field = sizeof(json_kinds) / sizeof(json_kinds[0]) - 1;

	while (field > 0 && json_kinds[field] != kind)
		field--;
	if (kind == VALUE_NULL)
		variant_set_integer(fields, VALUE_INT, 0, 0);
	else
		assign(&fields[field > 0 ? field : JSON_STRING_FIELD], value);
	return true;
}

/* The fields come zeroed; those that are left NULL are not written. */
bool
proto_from_meaning(const ProtoType *type, const Variant *value, Variant *fields,
				   Arena *arena)
{
	ByteBuf text = {.arena = arena};
	int scale = -1;

	switch (type->meaning)
	{
		case MEANS_UNDEFINED:
			return false;
		case MEANS_FIRST:
			assign(fields, value);
			return true;
		case MEANS_JSON_VALUE:
			return from_json_value(value, fields);
		case MEANS_JSON_TEXT:
			json_print(&text, value);
			variant_set_bytes(fields, VALUE_STRING, buf_bytes(&text));
			return true;
		case MEANS_LIST:
			return from_list(value, fields, arena);
		case MEANS_DECIMAL:
			fields[0].kind = VALUE_BYTES;
			if (!fit_decimal(value, 0, &scale, arena, &fields[0].bytes))
				return false;
			variant_set_integer(&fields[2], VALUE_INT, scale, 0);
			return true;
		default:
			return from_moment(type->meaning, value, fields, arena);
	}
}
