/*
 * number.c
 *		Values to integers, floats and numerics.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "format/connect.h"
#include "format/json/json.h"
#include "format/text/binary.h"
#include "format/text/cursor.h"
#include "row/column.h"
#include "row/convert/convert.h"
#include "row/convert/numeric.h"
#include "util/encoding.h"

/* A number column takes a date, a time or an enum as the count that it came as. */
static bool
is_count(const Variant *value)
{
	if (value->kind == VALUE_INTERVAL)
		return value->months == 0 && value->days == 0;
	return value->kind == VALUE_INT || variant_is_enum(value) ||
		   (value->kind >= VALUE_DATE && value->kind <= VALUE_TIMESTAMPTZ);
}

/* What a number column takes of a value.  Bits are an unsigned integer. */
static Variant
as_number(Converter *converter, const Variant *value)
{
	Variant number = {.kind = VALUE_INT, .integer = value->integer};
	size_t len = value->bytes.len;
	char *reversed;

	if (value->kind != VALUE_BITS)
		return is_count(value) ? number : *value;
	reversed = arena_zero(converter->conversion->scratch, len + 1);
	for (size_t i = 0; i < len; i++)
		reversed[len - i] = value->bytes.data[i];
	variant_set_decimal(&number, (Bytes){reversed, len + 1}, 0);
	return number;
}

/* Escapes may remain in it, but no direct conversion takes those. */
static inline Bytes
number_text(Converter *converter, const Variant *value)
{
	Variant number;

	if (likely(variant_is_textual(value)))
		return value->bytes;
	number = as_number(converter, value);
	return value_text(converter->conversion, &number);
}

static Datum
convert_unusual(Converter *converter, const Variant *value)
{
	Variant number = as_number(converter, value);

	return convert_by_input(converter, &number);
}

/* A float is judged by its exact value, since its shortest text may be another number. */
static bool
is_whole(Converter *converter, const Variant *value, int64_t *integer)
{
	Variant number = as_number(converter, value);

	if (value->kind != VALUE_FLOAT && value->kind != VALUE_DOUBLE)
		return parse_whole(trim_space(value_text(converter->conversion, &number)),
						   integer);
	if (!(value->real >= -0x1p63 && value->real < 0x1p63))
		return false;
	*integer = (int64_t) value->real;
	return (double) *integer == value->real;
}

static inline Datum
make_integer(Converter *converter, const Variant *value, int64_t integer)
{
	if (converter->type == INT8OID)
		return Int64GetDatum(integer);
	if (converter->type == INT4OID && integer == (int32) integer)
		return Int32GetDatum((int32) integer);
	if (converter->type == INT2OID && integer == (int16) integer)
		return Int16GetDatum((int16) integer);
	return convert_unusual(converter, value);
}

/* Not inlined, so that plain digits pay nothing for it. */
static __attribute__((noinline)) Datum
convert_if_whole(Converter *converter, const Variant *value)
{
	int64_t integer;

	return is_whole(converter, value, &integer) ? make_integer(converter, value, integer)
												: convert_unusual(converter, value);
}

static Datum
convert_integer(Converter *converter, const Variant *value)
{
	int64_t integer = value->integer;

	if (value->kind == VALUE_INT ||
		(variant_is_textual(value) && parse_integer(value->bytes, &integer)))
		return make_integer(converter, value, integer);
	return convert_if_whole(converter, value);
}

static Datum
convert_float8(Converter *converter, const Variant *value)
{
	double real = value->real;

	if (value->kind == VALUE_DOUBLE || parse_double(number_text(converter, value), &real))
		return Float8GetDatum(real);
	return convert_unusual(converter, value);
}

static Datum
convert_float4(Converter *converter, const Variant *value)
{
	float real;

	if (value->kind == VALUE_FLOAT)
		return Float4GetDatum((float) value->real);
	if (parse_float(number_text(converter, value), &real))
		return Float4GetDatum(real);
	return convert_unusual(converter, value);
}

/*
 * Gives the writer's very number.  A float's shortest text is another double than its
 * cast, and Greenplum 6's input function rounds twice.
 */
static Datum
copy_float8(Converter *converter, const Variant *value)
{
	const char *text;
	double real;

	if (value->kind == VALUE_FLOAT)
		return Float8GetDatum(value->real);
	if (value->kind != VALUE_NUMBER)
		return convert_float8(converter, value);
	text = server_string(value->bytes);
	errno = 0;
	real = value->is_single ? strtof(text, NULL) : strtod(text, NULL);
	return errno == 0 ? Float8GetDatum(real) : convert_float8(converter, value);
}

static Datum
convert_numeric(Converter *converter, const Variant *value)
{
	Bytes text = number_text(converter, value);
	char *numeric = palloc(NUMERIC_ROOM(Min(text.len, NUMERIC_TEXT_LIMIT)));

	if (build_numeric(text, converter->typmod, numeric))
		return PointerGetDatum(numeric);
	return convert_unusual(converter, value);
}

static void
decode_base64(Converter *converter, Variant *value)
{
	int scale;

	if (!get_declared_scale(converter->type, converter->typmod, &scale))
		unconvertible(
			&converter->conversion->place, ERRCODE_INVALID_PARAMETER_VALUE,
			"a base64 decimal takes the column's scale, and the column has none",
			"Declare it as numeric(precision, scale), with the source column's scale.");
	if (value->kind == VALUE_TEXT)
		value->kind = VALUE_STRING;
	connect_decimal(value, scale, converter->conversion->scratch);
}

/* "1234" is good base64 for -2658824, so no spelling can be guessed. */
static void
refuse_doubtful_string(Converter *converter, const Variant *value)
{
	Conversion *conversion = converter->conversion;
	Bytes text = value_text(conversion, value);
	Bytes bytes;

	if (converter->type != NUMERICOID &&
		(bytes_are(text, "Infinity") || !parse_base64(text, conversion->scratch, &bytes)))
		return;
	unconvertible(
		&conversion->place, ERRCODE_INVALID_TEXT_REPRESENTATION,
		psprintf("no schema says whether \"%s\" is a decimal in text or in base64",
				 excerpt(text, conversion->scratch)),
		"Set the column's decimal option to 'base64' (Debezium's default), or to 'text' (decimal.handling.mode=string). " SCHEMA_CURE);
}

/* Reads Debezium's spellings of a decimal where no schema has done so. */
static Datum
convert_decimal(Converter *converter, const Variant *value)
{
	Arena *scratch = converter->conversion->scratch;
	DecimalSpelling spelling = converter->options->decimal;
	bool string =
		(value->kind == VALUE_STRING || value->kind == VALUE_TEXT) && !value->declared;
	Variant decoded = *json_expand(value, scratch);

	if (decoded.kind == VALUE_OBJECT)
		connect_variable_decimal(&decoded, scratch);
	else if (value->kind == VALUE_STRING && bytes_are(value->bytes, "POSITIVE_INFINITY"))
		decoded.bytes = bytes_of("Infinity");
	else if (value->kind == VALUE_STRING && bytes_are(value->bytes, "NEGATIVE_INFINITY"))
		decoded.bytes = bytes_of("-Infinity");
	else if (spelling == DECIMAL_BASE64 && (string || value->kind == VALUE_BYTES))
		decode_base64(converter, &decoded);
	else if (spelling == DECIMAL_UNSET && is_untyped_string(converter->conversion, value))
		refuse_doubtful_string(converter, value);
	return converter->convert_decoded(converter, &decoded);
}

void
plan_number(Converter *converter)
{
	switch (converter->type)
	{
		case INT2OID:
		case INT4OID:
		case INT8OID:
			converter->convert = convert_integer;
			converter->splits_literals = true;
			break;
		case FLOAT4OID:
			converter->convert = convert_float4;
			break;
		case FLOAT8OID:
			converter->convert = converter->conversion->place.options->copies_floats
									 ? copy_float8
									 : convert_float8;
			break;
		case NUMERICOID:
			converter->convert = convert_numeric;
			break;
		default:
			converter->convert = convert_unusual;
			break;
	}

	if (converter->options->decimal == DECIMAL_BASE64 ||
		is_debezium_envelope(envelope_of(converter->conversion)))
	{
		converter->convert_decoded = converter->convert;
		converter->convert = convert_decimal;
	}
}
