/*
 * debezium.c
 *		Bit strings, points and hstores, as Debezium spells them.
 *
 * Any other spelling goes to the type's input function.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/lsyscache.h"

#include "format/connect.h"
#include "format/json/json.h"
#include "format/text/binary.h"
#include "row/convert/convert.h"

static Datum
convert_spelt(Converter *converter, Bytes text)
{
	return convert_by_input(converter, &(Variant){.kind = VALUE_STRING, .bytes = text});
}

static Datum
convert_bits(Converter *converter, const Variant *value)
{
	Conversion *conversion = converter->conversion;
	Variant bits = *value;
	Bytes bytes;

	if (!is_debezium_envelope(envelope_of(conversion)))
		return convert_by_input(converter, value);
	if (value->kind == VALUE_BOOL)
		return convert_spelt(converter, bytes_of(value->integer ? "1" : "0"));

	/* Base64 is never as long as the digits that it stands for, unless it is padded. */
	if (is_untyped_string(conversion, value) &&
		parse_base64(value_text(conversion, value), conversion->scratch, &bytes) &&
		(value->bytes.len != (size_t) converter->typmod || bytes.len % 3 != 0))
	{
		if (converter->type == VARBITOID || converter->typmod <= 0)
			unconvertible(&conversion->place, ERRCODE_INVALID_TEXT_REPRESENTATION,
						  "no schema says how many bits the value has",
						  "Declare the column as bit(n). " SCHEMA_CURE);
		connect_type_like(&bits,
						  &(Variant){.kind = VALUE_BITS, .scale = converter->typmod},
						  conversion->scratch);
	}
	else if (value->kind == VALUE_BYTES)
		unconvertible(&conversion->place, ERRCODE_INVALID_TEXT_REPRESENTATION,
					  "the schema does not say how many bits the value has",
					  "Declare the column as bytea; the lowest byte comes first.");
	return convert_by_input(converter, &bits);
}

static Datum
convert_point(Converter *converter, const Variant *value)
{
	Conversion *conversion = converter->conversion;
	const Variant *object = json_expand(value, conversion->scratch);
	const Variant *x = variant_member(object, bytes_of("x"));
	const Variant *y = variant_member(object, bytes_of("y"));
	ByteBuf text = {.arena = conversion->scratch};

	if (x == NULL || y == NULL || !json_is_number(x) || !json_is_number(y))
		return convert_by_input(converter, value);
	variant_print(&text, x);
	buf_add_char(&text, ',');
	variant_print(&text, y);
	return convert_spelt(converter, buf_bytes(&text));
}

static void
add_quoted(ByteBuf *out, Bytes text)
{
	buf_add_char(out, '"');
	for (size_t i = 0; i < text.len; i++)
	{
		if (text.data[i] == '"' || text.data[i] == '\\')
			buf_add_char(out, '\\');
		buf_add_char(out, text.data[i]);
	}
	buf_add_char(out, '"');
}

/* It comes as a map, or as the JSON text of one. */
static Datum
convert_hstore(Converter *converter, const Variant *value)
{
	Conversion *conversion = converter->conversion;
	const Variant *object =
		json_expand(json_open_string(value, conversion->scratch), conversion->scratch);
	ByteBuf text = {.arena = conversion->scratch};

	if (object->kind != VALUE_OBJECT)
		return convert_by_input(converter, value);
	for (const Variant *member = object->first; member; member = member->next)
	{
		if (member->name_check == NAME_HALF_SURROGATE)
			refuse_half_surrogate(conversion);
		add_quoted(&text, member->name);
		buf_add_string(&text, "=>");
		if (member->kind == VALUE_NULL)
			buf_add_string(&text, "NULL");
		else
			add_quoted(&text, value_text(conversion, member));
		if (member->next != NULL)
			buf_add_char(&text, ',');
	}
	return convert_spelt(converter, buf_bytes(&text));
}

ConvertFunction
debezium_conversion(const Converter *converter)
{
	if (converter->type == BITOID || converter->type == VARBITOID)
		return convert_bits;
	if (converter->type == POINTOID)
		return convert_point;

	/* An extension's type has no fixed OID. */
	return strcmp(get_func_name(converter->input.fn_oid), "hstore_in") == 0
			   ? convert_hstore
			   : convert_by_input;
}
