/*
 * connect.c
 *		The logical types of Kafka Connect and Debezium.
 */
#include <stdlib.h>

#include "format/connect.h"

#include "format/json/json.h"
#include "format/outline.h"
#include "format/text/binary.h"
#include "format/text/calendar.h"

#define CONNECT "org.apache.kafka.connect.data."
#define DEBEZIUM "io.debezium."

/* What Debezium sends for PostgreSQL's infinite timestamps, in any unit. */
#define PLUS_INFINITY INT64_C(9223372036825200000)
#define MINUS_INFINITY INT64_C(-9223372036832400000)

/* A bit varying with no limit declares a length of two billion. */
#define MAX_BITS (1 << 20)

#define SCALE_MISSING INT64_MIN
#define SCALE_IN_VALUE INT64_MAX

struct ConnectType
{
	Bytes field;	/* its name in a struct */
	ValueKind kind; /* what its values become; VALUE_NULL leaves them alone */
	int64_t scale;
	ValueKind meaning;			/* of a string that an input function reads */
	const ConnectType *items;	/* of an array or map */
	const ConnectType *members; /* of a struct, sorted by name */
	size_t nmembers;
};

static const struct
{
	const char *name;
	ConnectType type;
} named_types[] = {
	{CONNECT "Date", {.kind = VALUE_DATE}},
	{CONNECT "Time", {.kind = VALUE_TIME, .scale = SCALE_MILLIS}},
	{CONNECT "Timestamp", {.kind = VALUE_TIMESTAMPTZ, .scale = SCALE_MILLIS}},
	{DEBEZIUM "time.Date", {.kind = VALUE_DATE}},
	{DEBEZIUM "time.Time", {.kind = VALUE_TIME, .scale = SCALE_MILLIS}},
	{DEBEZIUM "time.MicroTime", {.kind = VALUE_TIME, .scale = SCALE_MICROS}},
	{DEBEZIUM "time.NanoTime", {.kind = VALUE_TIME, .scale = SCALE_NANOS}},
	{DEBEZIUM "time.Timestamp", {.kind = VALUE_TIMESTAMP, .scale = SCALE_MILLIS}},
	{DEBEZIUM "time.MicroTimestamp", {.kind = VALUE_TIMESTAMP, .scale = SCALE_MICROS}},
	{DEBEZIUM "time.NanoTimestamp", {.kind = VALUE_TIMESTAMP, .scale = SCALE_NANOS}},
	{DEBEZIUM "time.MicroDuration", {.kind = VALUE_INTERVAL}},
	{DEBEZIUM "time.ZonedTimestamp",
	 {.kind = VALUE_STRING, .meaning = VALUE_TIMESTAMPTZ}},
	{DEBEZIUM "time.ZonedTime", {.kind = VALUE_STRING, .meaning = VALUE_TIMETZ}},
	{DEBEZIUM "time.IsoDate", {.kind = VALUE_STRING, .meaning = VALUE_DATE}},
	{DEBEZIUM "time.IsoTime", {.kind = VALUE_STRING, .meaning = VALUE_TIME}},
	{DEBEZIUM "time.IsoTimestamp", {.kind = VALUE_STRING, .meaning = VALUE_TIMESTAMP}},
	{DEBEZIUM "time.Interval", {.kind = VALUE_STRING, .meaning = VALUE_INTERVAL}},
	{DEBEZIUM "data.Uuid", {.kind = VALUE_STRING, .meaning = VALUE_UUID}},
	{DEBEZIUM_JSON, {.kind = VALUE_TEXT}},
	{DEBEZIUM "data.VariableScaleDecimal",
	 {.kind = VALUE_DECIMAL, .scale = SCALE_IN_VALUE}},
};

/* What infinity and -infinity become in Java's types, which differs between versions. */
static const struct
{
	ValueKind kind;
	int scale;
	int64_t plus;
	int64_t minus;
} infinities[] = {
	{VALUE_DATE, 0, 2146033979, -2147472691},
	{VALUE_DATE, 0, -2147472692, -2147472691},
	{VALUE_TIMESTAMP, SCALE_MILLIS, PLUS_INFINITY / 1000, MINUS_INFINITY / 1000},
	{VALUE_TIMESTAMP, SCALE_MICROS, INT64_MAX, INT64_MIN},
	{VALUE_TIMESTAMP, SCALE_NANOS, INT64_MAX, INT64_MIN},
	{VALUE_TIMESTAMP, SCALE_NANOS, INT64_C(-29575808000), INT64_C(22375808000)},
};

const char *
connect_infinity(ValueKind kind, int64_t count, int scale)
{
	if (count == PLUS_INFINITY || count == MINUS_INFINITY)
		return count > 0 ? "infinity" : "-infinity";
	for (size_t i = 0; i < sizeof(infinities) / sizeof(infinities[0]); i++)
		if ((count == infinities[i].plus || count == infinities[i].minus) &&
			infinities[i].kind == kind && infinities[i].scale == scale)
			return count == infinities[i].plus ? "infinity" : "-infinity";
	return NULL;
}

ValueKind
connect_kind(const ConnectType *type)
{
	return type->kind;
}

int
connect_scale(const ConnectType *type)
{
	return type->kind == VALUE_INTERVAL ? SCALE_MICROS : (int) type->scale;
}

ValueKind
connect_outline_kind(const ConnectType *type)
{
	return type->meaning != VALUE_NULL ? type->meaning : type->kind;
}

static const Variant *
member(const Variant *object, const char *name)
{
	return variant_member(object, bytes_of(name));
}

static Bytes
string_member(const Variant *object, const char *name, Arena *arena)
{
	Bytes text;

	return json_string_text(member(object, name), arena, &text) ? text : bytes_of("");
}

static bool
integer_of(const Variant *value, int64_t *result)
{
	if (value == NULL)
		return false;
	*result = value->integer;
	return value->kind == VALUE_INT ||
		   (variant_is_textual(value) && parse_integer(value->bytes, result));
}

const ConnectType *
connect_named_type(Bytes name, const Variant *parameters, Arena *arena)
{
	int64_t length;

	for (size_t i = 0; i < sizeof(named_types) / sizeof(named_types[0]); i++)
		if (bytes_are(name, named_types[i].name))
			return &named_types[i].type;

	/* Without a length the leading zeros are lost, so the value stays bytes. */
	if (bytes_are(name, DEBEZIUM "data.Bits") &&
		integer_of(member(parameters, "length"), &length) && length > 0 &&
		length <= MAX_BITS)
	{
		ConnectType *bits = arena_alloc(arena, sizeof(ConnectType));

		*bits = (ConnectType){.kind = VALUE_BITS, .scale = length};
		return bits;
	}
	return NULL;
}

static int
compare_fields(const void *left, const void *right)
{
	Bytes a = ((const ConnectType *) left)->field;
	Bytes b = ((const ConnectType *) right)->field;

	if (a.len != b.len)
		return a.len < b.len ? -1 : 1;
	return memcmp(a.data, b.data, a.len);
}

static void
compile(const Variant *schema, ConnectType *type, Arena *arena)
{
	Bytes base = string_member(schema, "type", arena);
	Bytes name = string_member(schema, "name", arena);
	const ConnectType *named =
		connect_named_type(name, member(schema, "parameters"), arena);
	const Variant *fields = member(schema, "fields");
	const Variant *items = member(schema, bytes_are(base, "map") ? "values" : "items");

	*type = named ? *named : (ConnectType){.kind = VALUE_NULL};
	type->field = string_member(schema, "field", arena);
	if (named != NULL)
		return;

	if (bytes_are(name, CONNECT_DECIMAL))
	{
		type->kind = VALUE_DECIMAL;
		if (!integer_of(member(member(schema, "parameters"), "scale"), &type->scale))
			type->scale = SCALE_MISSING;
	}
	else if (bytes_are(base, "bytes"))
		type->kind = VALUE_BYTES;
	else if (bytes_are(base, "string") || bytes_are(base, "float") ||
			 bytes_are(base, "double"))
	{
		type->kind = VALUE_STRING;
		type->meaning = bytes_are(base, "float") ? VALUE_FLOAT : VALUE_NULL;
	}
	else if (items != NULL)
		type->items = connect_compile(items, arena);
	else if (fields != NULL && fields->kind == VALUE_ARRAY)
	{
		ConnectType *members = arena_alloc(arena, fields->count * sizeof(ConnectType));

		type->members = members;
		for (const Variant *field = fields->first; field; field = field->next)
			compile(field, &members[type->nmembers++], arena);
		qsort(members, type->nmembers, sizeof(ConnectType), compare_fields);
	}
}

const ConnectType *
connect_compile(const Variant *schema, Arena *arena)
{
	ConnectType *type = arena_alloc(arena, sizeof(ConnectType));

	compile(schema, type, arena);
	return type;
}

static void
outline_decimal(const Variant *parameters, Variant *outline)
{
	int64_t digits;
	int64_t scale;

	if (!integer_of(member(parameters, CONNECT_PRECISION), &digits) ||
		!integer_of(member(parameters, "scale"), &scale))
		digits = scale = 0;
	outline_set_decimal(outline, digits, scale);
}

static void
outline_default(const Variant *schema, Variant *outline, Arena *arena)
{
	const Variant *given = member(schema, "default");
	Variant value;

	if (given == NULL || variant_is_nested(given) || variant_is_nested(outline))
		return;
	value = *given;
	connect_apply(connect_compile(schema, arena), &value, arena);
	outline_set_default(outline, &value, arena);
}

void
connect_outline(const Variant *schema, Variant *outline, Arena *arena)
{
	static const struct
	{
		const char *name;
		ValueKind kind;
		int width;
	} bases[] = {{"boolean", VALUE_BOOL, 0},  {"int8", VALUE_INT, 16},
				 {"int16", VALUE_INT, 16},	  {"int32", VALUE_INT, 32},
				 {"int64", VALUE_INT, 64},	  {"float", VALUE_FLOAT, 0},
				 {"double", VALUE_DOUBLE, 0}, {"string", VALUE_STRING, 0},
				 {"bytes", VALUE_BYTES, 0},	  {"array", VALUE_ARRAY, 0},
				 {"struct", VALUE_OBJECT, 0}};
	Bytes base = string_member(schema, "type", arena);
	Bytes name = string_member(schema, "name", arena);
	const Variant *parameters = member(schema, "parameters");
	const ConnectType *named = connect_named_type(name, parameters, arena);
	const Variant *fields = member(schema, "fields");
	Variant *child = NULL;

	outline->declared = true;
	outline->kind = named ? connect_outline_kind(named) : VALUE_NULL;
	if (bytes_are(name, CONNECT_DECIMAL))
		outline_decimal(parameters, outline);
	for (size_t i = 0; i < sizeof(bases) / sizeof(bases[0]); i++)
		if (outline->kind == VALUE_NULL && bytes_are(base, bases[i].name))
			variant_set_integer(outline, bases[i].kind, bases[i].width, 0);

	if (outline->kind == VALUE_NULL)
		outline->kind = VALUE_JSON;
	else if (outline->kind == VALUE_ARRAY)
		connect_outline(member(schema, "items"), variant_append(outline, NULL, arena),
						arena);
	else if (outline->kind == VALUE_OBJECT && fields && fields->kind == VALUE_ARRAY)
	{
		for (const Variant *field = fields->first; field; field = field->next)
		{
			child = variant_append(outline, child, arena);
			child->name = string_member(field, "field", arena);
			connect_outline(field, child, arena);
			outline_default(field, child, arena);
		}
	}
}

static void
replace(Variant *value, ValueKind kind, Bytes bytes)
{
	*value =
		(Variant){.kind = kind, .bytes = bytes, .name = value->name, .next = value->next};
}

static void
decode_bytes(Variant *value, Arena *arena)
{
	Bytes text;
	Bytes bytes;

	if (value->kind == VALUE_BYTES)
		return;
	if (json_string_text(value, arena, &text) && parse_base64(text, arena, &bytes))
		replace(value, VALUE_BYTES, bytes);
	else
		replace(value, VALUE_INVALID, bytes_of("the value is not base64"));
}

void
connect_decimal(Variant *value, int64_t scale, Arena *arena)
{
	decode_bytes(value, arena);
	if (value->kind == VALUE_BYTES)
		variant_set_decimal(value, value->bytes, scale);
}

bool
connect_variable_decimal(Variant *value, Arena *arena)
{
	const Variant *unscaled = member(value, "value");
	int64_t scale;

	if (unscaled == NULL || value->count != 2 ||
		!integer_of(member(value, "scale"), &scale))
		return false;
	replace(value, unscaled->kind, unscaled->bytes);
	value->escaped = unscaled->escaped;
	connect_decimal(value, scale, arena);
	return true;
}

static bool
apply_decimal(const ConnectType *type, Variant *value, Arena *arena)
{
	/* Under decimal.format=NUMERIC it is a plain number already. */
	if (value->kind == VALUE_NUMBER)
		return false;
	if (type->scale != SCALE_MISSING && type->scale != SCALE_IN_VALUE)
		connect_decimal(value, type->scale, arena);
	else if (!connect_variable_decimal(value, arena))
		replace(value, VALUE_INVALID, bytes_of("a decimal comes with no scale"));
	return true;
}

static bool
apply_count(const ConnectType *type, Variant *value)
{
	const char *infinity;
	int64_t count;

	if (value->kind != VALUE_NUMBER && value->kind != VALUE_INT)
		return false;

	/* Some versions of Debezium spell a duration as a double. */
	if (value->bytes.len > 2 &&
		memcmp(value->bytes.data + value->bytes.len - 2, ".0", 2) == 0)
		value->bytes.len -= 2;

	if (!integer_of(value, &count) ||
		(type->kind == VALUE_DATE && count != (int32_t) count))
		replace(value, VALUE_INVALID,
				bytes_of("a date or time is not a whole number in range"));
	else if ((infinity = connect_infinity(type->kind, count, (int) type->scale)) != NULL)
		replace(value, VALUE_STRING, bytes_of(infinity));
	else
		variant_set_integer(value, type->kind, count, (int) type->scale);
	return true;
}

static void
apply_bits(const ConnectType *type, Variant *value, Arena *arena)
{
	size_t length = (size_t) type->scale;

	decode_bytes(value, arena);
	if (value->kind != VALUE_BYTES)
		return;
	value->kind = VALUE_BITS;
	value->scale = (int32_t) length;
	for (size_t i = length / 8; value->kind == VALUE_BITS && i < value->bytes.len; i++)
		if ((uint8_t) value->bytes.data[i] >> (i == length / 8 ? length % 8 : 0) != 0)
			replace(value, VALUE_INVALID,
					bytes_of("a bit string is longer than its schema says"));
}

static bool
apply_children(const ConnectType *type, Variant *value, Arena *arena)
{
	bool changed = false;

	if (value->kind != VALUE_OBJECT && value->kind != VALUE_ARRAY)
		return false;
	for (Variant *child = value->first; child; child = child->next)
	{
		const ConnectType *child_type = type->items;

		if (type->nmembers > 0 && value->kind == VALUE_OBJECT)
			child_type = bsearch(&(ConnectType){.field = child->name}, type->members,
								 type->nmembers, sizeof(ConnectType), compare_fields);
		if (child_type != NULL)
			changed |= connect_apply(child_type, child, arena);
	}

	/* Its JSON text no longer says what it holds. */
	if (changed)
		value->bytes = (Bytes){NULL, 0};
	return changed;
}

bool
connect_apply(const ConnectType *type, Variant *value, Arena *arena)
{
	if (value->kind == VALUE_NULL)
		return false;

	switch (type->kind)
	{
		case VALUE_NULL:
			return apply_children(type, value, arena);
		case VALUE_STRING:
			value->declared = true;
			if (value->kind == VALUE_NUMBER)
				value->is_single = type->meaning == VALUE_FLOAT;
			else if (value->kind == VALUE_STRING)
				value->is_zoned = type->meaning == VALUE_TIMESTAMPTZ ||
								  type->meaning == VALUE_TIMESTAMP ||
								  type->meaning == VALUE_DATE;
			return false;
		case VALUE_TEXT:
			if (value->kind == VALUE_STRING &&
				!bytes_are(value->bytes, DEBEZIUM_PLACEHOLDER))
				value->kind = VALUE_TEXT;
			return false;
		case VALUE_BYTES:
			decode_bytes(value, arena);
			return true;
		case VALUE_BITS:
			apply_bits(type, value, arena);
			return true;
		case VALUE_DECIMAL:
			return apply_decimal(type, value, arena);
		default:
			return apply_count(type, value);
	}
}

bool
connect_type_like(Variant *value, const Variant *model, Arena *arena)
{
	ConnectType type = {.kind = model->kind, .scale = model->scale};

	switch (model->kind)
	{
		case VALUE_NUMBER:
		case VALUE_INT:
		case VALUE_UINT:
		case VALUE_FLOAT:
		case VALUE_DOUBLE:
			return value->kind == VALUE_NUMBER;
		case VALUE_BOOL:
			return value->kind == VALUE_BOOL;
		case VALUE_STRING:
		case VALUE_TEXT:
		case VALUE_UUID:
			if (value->kind != VALUE_STRING)
				return false;
			value->kind = model->kind == VALUE_TEXT ? VALUE_TEXT : VALUE_STRING;
			value->declared = true;
			value->is_zoned = model->is_zoned;
			return true;
		case VALUE_DECIMAL:
			if (value->kind != VALUE_NUMBER && !connect_variable_decimal(value, arena))
				connect_decimal(value, model->scale, arena);
			return value->kind != VALUE_INVALID;
		case VALUE_BYTES:
		case VALUE_BITS:
		case VALUE_DATE:
		case VALUE_TIME:
		case VALUE_TIMESTAMP:
		case VALUE_TIMESTAMPTZ:
		case VALUE_INTERVAL:
			return connect_apply(&type, value, arena) && value->kind != VALUE_INVALID;
		default:
			return false;
	}
}
