/*
 * variant.c
 *		Finding values in trees, and spelling them as text.
 */
#include "format/value/variant.h"

#include "format/text/binary.h"
#include "format/text/calendar.h"
#include "format/text/decimal.h"
#include "format/text/number.h"
#include "format/text/unicode.h"

void
variant_set_decimal(Variant *value, Bytes unscaled, int64_t scale)
{
	if (unscaled.len == 0)
		variant_set_bytes(value, VALUE_INVALID, bytes_of("a decimal has no bytes"));
	else if (unscaled.len > DECIMAL_MAX_BYTES || scale > DECIMAL_MAX_SCALE ||
			 scale < -DECIMAL_MAX_SCALE)
		variant_set_bytes(value, VALUE_INVALID,
						  bytes_of("a decimal has too many digits"));
	else
	{
		variant_set_bytes(value, VALUE_DECIMAL, unscaled);
		value->scale = (int32_t) scale;
	}
}

Variant *
variant_member(const Variant *parent, Bytes name)
{
	Variant *found = NULL;

	if (parent == NULL || parent->kind != VALUE_OBJECT)
		return NULL;

	/* Of repeated keys the last wins. */
	for (Variant *member = parent->first; member; member = member->next)
		if (bytes_equal(member->name, name))
			found = member;
	return found;
}

/* The member that is spelt exactly so, or else one that differs only in case. */
Variant *
variant_member_any_case(const Variant *parent, Bytes name)
{
	Variant *found = variant_member(parent, name);

	if (found != NULL || parent == NULL || parent->kind != VALUE_OBJECT)
		return found;
	for (Variant *member = parent->first; member; member = member->next)
		if (folded_equal(member->name, name))
			found = member;
	return found;
}

Variant *
variant_element(const Variant *parent, size_t index)
{
	Variant *element;

	if (parent == NULL || parent->kind != VALUE_ARRAY || index >= parent->count)
		return NULL;
	for (element = parent->first; index > 0; index--)
		element = element->next;
	return element;
}

/* The bytes may end before the highest bits, which are then zero. */
static void
print_bits(ByteBuf *out, Bytes bytes, size_t count)
{
	while (count-- > 0)
		buf_add_char(out, count / 8 < bytes.len &&
								  ((uint8_t) bytes.data[count / 8] >> count % 8 & 1)
							  ? '1'
							  : '0');
}

void
variant_print(ByteBuf *out, const Variant *value)
{
	switch (value->kind)
	{
		case VALUE_NULL:
			buf_add_string(out, "null");
			break;
		case VALUE_BOOL:
			buf_add_string(out, value->integer ? "true" : "false");
			break;
		case VALUE_INT:
			print_signed(out, value->integer);
			break;
		case VALUE_UINT:
			print_unsigned(out, (uint64_t) value->integer);
			break;
		case VALUE_FLOAT:
		case VALUE_DOUBLE:
			print_real(out, value->real, value->kind == VALUE_FLOAT);
			break;
		case VALUE_BYTES:
			buf_add_string(out, "\\x");
			print_hex(out, value->bytes);
			break;
		case VALUE_UUID:
			print_uuid(out, value->bytes.data);
			break;
		case VALUE_DECIMAL:
			print_decimal(out, value->bytes, value->scale);
			break;
		case VALUE_DATE:
			print_date(out, value->integer);
			break;
		case VALUE_TIME:
			print_time(out, value->integer, value->scale);
			break;
		case VALUE_TIMESTAMP:
		case VALUE_TIMESTAMPTZ:
			print_timestamp(out, value->integer, value->scale,
							value->kind == VALUE_TIMESTAMPTZ);
			break;
		case VALUE_INTERVAL:
			print_interval(out, value->months, value->days, value->integer);
			break;
		case VALUE_BITS:
			print_bits(out, value->bytes, (size_t) value->scale);
			break;
		default:
			buf_add(out, value->bytes.data, value->bytes.len);
			break;
	}
}

Bytes
variant_text(const Variant *value, Arena *arena)
{
	ByteBuf text = {.arena = arena};

	if (variant_is_textual(value) || value->kind == VALUE_JSON)
		return value->bytes;
	variant_print(&text, value);
	return buf_bytes(&text);
}
