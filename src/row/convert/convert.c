/*
 * convert.c
 *		Chooses the conversion for each type, and has the simplest ones.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "format/json/json.h"
#include "format/text/binary.h"
#include "format/text/unicode.h"
#include "row/column.h"
#include "row/convert/convert.h"
#include "util/encoding.h"

static Datum
convert_text(Converter *converter, const Variant *value)
{
	Conversion *conversion = converter->conversion;
	Bytes text = server_text(conversion, value_text(conversion, value));
	int limit = converter->typmod - (int) VARHDRSZ;

	if (limit >= 0 && text.len > (size_t) limit &&
		pg_mbstrlen_with_len(text.data, (int) text.len) > limit)
		return convert_by_input(converter, value);
	return varlena_of(text);
}

static Datum
convert_bool(Converter *converter, const Variant *value)
{
	if (value->kind == VALUE_BOOL)
		return BoolGetDatum(value->integer != 0);
	if (variant_is_textual(value))
	{
		if (bytes_are(value->bytes, "t") || bytes_are(value->bytes, "true"))
			return BoolGetDatum(true);
		if (bytes_are(value->bytes, "f") || bytes_are(value->bytes, "false"))
			return BoolGetDatum(false);
	}
	return convert_by_input(converter, value);
}

static Datum
convert_bytea(Converter *converter, const Variant *value)
{
	Conversion *conversion = converter->conversion;
	Bytes bytes;

	if (value->kind == VALUE_BYTES || value->kind == VALUE_UUID ||
		value->kind == VALUE_BITS)
		return varlena_of(value->bytes);

	/* Canal spells each byte as a character; the others use base64. */
	if (is_untyped_string(conversion, value) &&
		json_string_text(value, conversion->scratch, &bytes) &&
		(envelope_of(conversion) == ENVELOPE_CANAL ? parse_latin1 : parse_base64)(
			bytes, conversion->scratch, &bytes))
		return varlena_of(bytes);

	if (variant_is_nested(value) && is_debezium_envelope(envelope_of(conversion)))
		unconvertible(&conversion->place, ERRCODE_DATATYPE_MISMATCH,
					  "an object or array is not bytes",
					  "Use jsonb; or, for a geometry, a path that ends in .wkb.");
	return convert_by_input(converter, value);
}

static Datum
convert_uuid(Converter *converter, const Variant *value)
{
	uint8_t *uuid = palloc(UUID_BYTES);

	if ((value->kind == VALUE_UUID || value->kind == VALUE_BYTES) &&
		value->bytes.len == UUID_BYTES)
		return PointerGetDatum(memcpy(uuid, value->bytes.data, UUID_BYTES));
	if (variant_is_textual(value) && parse_uuid(value->bytes, uuid))
		return PointerGetDatum(uuid);
	return convert_by_input(converter, value);
}

static ConvertFunction
simple_conversion(const Converter *converter)
{
	switch (converter->type)
	{
		case TEXTOID:
		case VARCHAROID:
			return convert_text;
		case BOOLOID:
			return convert_bool;
		case BYTEAOID:
			return convert_bytea;
		case UUIDOID:
			return convert_uuid;
		case JSONOID:
			return convert_json;
		case JSONBOID:
			return convert_jsonb;
		default:
			return debezium_conversion(converter);
	}
}

/*
 * The built-in types whose input functions call no other type's, run no query and
 * change nothing, so that their errors can be caught without a subtransaction.
 */
bool
is_plain_type(Oid type)
{
	static const Oid plain_types[] = {
		BOOLOID,  BYTEAOID,	 TEXTOID, VARCHAROID, BPCHAROID,  NAMEOID, UUIDOID,	 JSONOID,
		JSONBOID, TIMETZOID, INETOID, CIDROID,	  MACADDROID, BITOID,  VARBITOID};

	for (int i = 0; i < lengthof(plain_types); i++)
		if (plain_types[i] == type)
			return true;
	return is_number_type(type) || is_epoch_type(type);
}

Converter *
converter_create(Conversion *conversion, Oid type, int32 typmod,
				 const ColumnOptions *options)
{
	Converter *converter = palloc0(sizeof(Converter));
	Oid element_type;
	Oid input;

	check_stack_depth();
	converter->conversion = conversion;
	converter->options = options;
	converter->typmod = typmod;
	converter->type = getBaseTypeAndTypmod(type, &converter->typmod);
	if (converter->type != type)
		converter->domain = type;
	getTypeInputInfo(converter->type, &input, &converter->input_param);
	fmgr_info(input, &converter->input);

	element_type = array_element_type(converter->type);
	converter->null_if = plan_null_if(options, converter->type);
	converter->is_plain = !OidIsValid(converter->domain) && options->null_if == NULL &&
						  options->decode == CONTENT_UNSET;
	if (encodes_each_element(converter->type, options))
		converter->decoded_type = getBaseType(element_type);
	else if (options->decode > CONTENT_JSON && takes_decoded_bytes(converter->type))
		converter->decoded_type = converter->type;

	/* The parts of an array or composite are judged by their own converters. */
	if (OidIsValid(converter->domain) ||
		!(is_plain_type(type) || OidIsValid(element_type) || type_is_rowtype(type)))
		conversion->needs_subtransaction = true;

	if (OidIsValid(element_type))
		plan_array(converter, element_type);
	else if (type_is_rowtype(converter->type))
		plan_composite(converter);
	else if (is_number_type(converter->type))
		plan_number(converter);
	else if (is_moment_type(converter->type) || converter->type == INTERVALOID)
		plan_time(converter);
	else
		converter->convert = simple_conversion(converter);
	return converter;
}

bool
converter_wants_tree(const Converter *converter)
{
	return converter->type == JSONBOID || converter->parts != NULL;
}

Datum
convert_and_check(Converter *converter, const Variant *value, bool *isnull)
{
	Datum result = (Datum) 0;

	*isnull = value == NULL || value->kind == VALUE_NULL;
	if (!*isnull)
		result = converter->convert(converter, value);

	/* Together with the base type's conversion, this is all that domain_in does. */
	if (OidIsValid(converter->domain))
		domain_check(result, *isnull, converter->domain, &converter->domain_cache,
					 converter->input.fn_mcxt);
	return result;
}

Datum
convert_with_options(Converter *converter, const Variant *value, bool *isnull)
{
	Arena *scratch = converter->conversion->scratch;

	if (value != NULL && is_null_text(&converter->null_if, value, scratch))
		value = NULL;
	if (value != NULL && converter->options->decode != CONTENT_UNSET)
	{
		value = decode_value(converter, value);
		if (is_null_text(&converter->null_if, value, scratch))
			value = NULL;
	}
	return convert_and_check(converter, value, isnull);
}
