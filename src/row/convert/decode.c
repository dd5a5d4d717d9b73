/*
 * decode.c
 *		The decode option: a string that holds a document, or bytes.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "format/json/json.h"
#include "format/text/binary.h"
#include "format/text/unicode.h"
#include "row/column.h"
#include "row/convert/convert.h"
#include "row/null_if.h"

static bool
is_encoded(const Variant *value)
{
	return value->kind == VALUE_BYTES ||
		   ((value->kind == VALUE_STRING || value->kind == VALUE_TEXT) &&
			!value->is_decoded);
}

static Variant *
make_value(Conversion *conversion, ValueKind kind, Bytes bytes)
{
	Variant *value = arena_zero(conversion->scratch, sizeof(Variant));

	variant_set_bytes(value, kind, bytes);
	return value;
}

/*
 * The bytes that a value stands for, or a VALUE_INVALID.  Bytes that a schema or a
 * binary format has given need no decoding.
 */
static Variant *
decode_bytes(const Converter *converter, const Variant *value)
{
	Conversion *conversion = converter->conversion;
	StringContent content = converter->options->decode;
	Bytes bytes = value->bytes;

	if (value->escaped && !json_unescape(bytes, conversion->scratch, &bytes))
		return make_value(conversion, VALUE_INVALID,
						  bytes_of("a string has half of a Unicode surrogate pair"));
	if (value->kind == VALUE_BYTES || content == CONTENT_JSON ||
		(content == CONTENT_HEX ? parse_prefixed_hex
								: parse_any_base64)(bytes, conversion->scratch, &bytes))
		return make_value(conversion, VALUE_BYTES, bytes);
	return make_value(conversion, VALUE_INVALID,
					  bytes_of(content == CONTENT_HEX ? "the string is not in hex"
													  : "the string is not in base64"));
}

/* The document in those bytes, or a VALUE_INVALID. */
static Variant *
decode_document(const Converter *converter, const Variant *value)
{
	Conversion *conversion = converter->conversion;
	Variant *result = decode_bytes(converter, value);
	Bytes text = skip_bom(result->bytes);
	Fault fault;

	if (result->kind == VALUE_INVALID)
		return result;
	if (!check_text(text, text.data, &fault) ||
		!json_parse(text, result, conversion->scratch, &fault))
		return make_value(
			conversion, VALUE_INVALID,
			bytes_of(psprintf("the string does not hold JSON: %s", fault.message)));
	json_declare_strings(result);
	return result;
}

const Variant *
follow_decoding(const Converter *converter, const PathStep *step, const Variant *value)
{
	Arena *scratch = converter->conversion->scratch;
	bool is_decoded = false;
	Variant *result;

	for (; step != NULL && value != NULL; step = step->next)
	{
		PathStep single = *step;

		single.next = NULL;

		/* A step leads somewhere without decoding if it names a union's branch. */
		if (is_encoded(value) &&
			!(value->branch && path_follow(&single, value, false, scratch)))
		{
			if (value->bytes.len == 0 ||
				is_null_text(&converter->null_if, value, scratch))
				return NULL;
			value = decode_document(converter, value);
			is_decoded = true;
		}
		if (value->kind == VALUE_INVALID)
			return value;
		value = path_follow(&single, value, false, scratch);
	}
	if (value == NULL || !is_decoded)
		return value;
	result = memcpy(arena_alloc(scratch, sizeof(Variant)), value, sizeof(Variant));
	result->is_decoded = true;
	return result;
}

static const Variant *
require_valid(const Converter *converter, const Variant *value, const Variant *decoded)
{
	Conversion *conversion = converter->conversion;

	if (decoded->kind == VALUE_INVALID)
		unconvertible(&conversion->place, ERRCODE_INVALID_TEXT_REPRESENTATION,
					  excerpt(decoded->bytes, conversion->scratch),
					  null_if_hint(value->bytes) ?: "Check the column's decode option.");
	return decoded;
}

static const Variant *
decode_scalar(const Converter *converter, const Variant *value, Oid type)
{
	Conversion *conversion = converter->conversion;
	Variant *result = decode_bytes(converter, value);

	require_valid(converter, value, result);
	if (type == BYTEAOID || (type == UUIDOID && result->bytes.len == UUID_BYTES))
		return result;
	if (!is_utf8(result->bytes))
		unconvertible(&conversion->place, ERRCODE_CHARACTER_NOT_IN_REPERTOIRE,
					  "the decoded bytes are not valid UTF-8",
					  "Declare the column as bytea.");
	result->kind = VALUE_TEXT;
	return result;
}

/* Other columns may share the array, so this makes another. */
static const Variant *
decode_elements(const Converter *converter, const Variant *value)
{
	Conversion *conversion = converter->conversion;
	Variant *array;
	Variant *last = NULL;

	if (value->kind != VALUE_ARRAY)
		return is_encoded(value) &&
					   !is_null_text(&converter->null_if, value, conversion->scratch)
				   ? decode_scalar(converter, value, converter->decoded_type)
				   : value;
	array = make_value(conversion, VALUE_ARRAY, (Bytes){NULL, 0});
	for (const Variant *child = value->first; child; child = child->next)
	{
		last = variant_append(array, last, conversion->scratch);
		*last = *decode_elements(converter, child);
		last->next = NULL;
	}
	return array;
}

const Variant *
decode_value(const Converter *converter, const Variant *value)
{
	Conversion *conversion = converter->conversion;
	bool has_parts = converter->parts != NULL;
	bool takes_bytes = OidIsValid(converter->decoded_type);

	if (has_parts)
		value = json_expand(value, conversion->scratch);
	if (value->kind == VALUE_ARRAY)
		return has_parts && takes_bytes && !value->is_decoded
				   ? decode_elements(converter, value)
				   : value;

	/* The bytes of its digits are not what the option asks for. */
	if (takes_bytes && !has_parts && !value->is_decoded &&
		(value->kind == VALUE_NUMBER || value->kind == VALUE_INT))
		unconvertible(&conversion->place, ERRCODE_DATATYPE_MISMATCH,
					  "a number is not a string to decode",
					  "Check the column's decode option.");
	if (!is_encoded(value))
		return value;
	if (converter->options->decode == CONTENT_JSON || has_parts)
		return require_valid(converter, value, decode_document(converter, value));
	if (!takes_bytes)
		unconvertible(&conversion->place, ERRCODE_DATATYPE_MISMATCH,
					  "the column's type cannot take decoded bytes",
					  BYTES_FIT_THESE_TYPES);
	return decode_scalar(converter, value, converter->type);
}
