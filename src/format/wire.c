/*
 * wire.c
 *		What Avro and Protobuf share: varints, and dotted names.
 */
#include "format/wire.h"

bool
wire_long_varint(Wire *wire, uint64_t *value)
{
	const char *p = wire->p;
	uint64_t result = 0;

	for (int shift = 0; p < wire->end; shift += 7)
	{
		uint8_t byte = (uint8_t) *p++;

		if (shift == 63 && byte > 1)
			return wire_fail(wire, FAULT_SYNTAX, "an integer has more than 64 bits");
		result |= (uint64_t) (byte & 0x7F) << shift;
		if (byte < 0x80)
		{
			*value = result;
			wire->p = p;
			return true;
		}
	}
	return wire_fail(wire, FAULT_CUT_SHORT, "it is cut short");
}

void
print_varint(ByteBuf *out, uint64_t value)
{
	char *p = buf_reserve(out, VARINT_MAX_BYTES);

	for (; value >= 0x80; value >>= 7)
		*p++ = (char) (value | 0x80);
	*p++ = (char) value;
	out->len = (size_t) (p - out->data);
}

void
print_little_endian(ByteBuf *out, uint64_t value, size_t len)
{
	for (; len > 0; len--, value >>= 8)
		buf_add_char(out, (char) value);
}

void
print_ieee(ByteBuf *out, double value, bool single)
{
	float narrow = (float) value;
	uint32_t low;
	uint64_t bits;

	memcpy(&low, &narrow, sizeof(low));
	memcpy(&bits, &value, sizeof(bits));
	print_little_endian(out, single ? low : bits, single ? sizeof(low) : sizeof(bits));
}

Bytes
qualify_name(Bytes scope, Bytes name, Arena *arena)
{
	ByteBuf full = {.arena = arena};

	if (scope.len == 0)
		return name;
	buf_add(&full, scope.data, scope.len);
	buf_add_char(&full, '.');
	buf_add(&full, name.data, name.len);
	return buf_bytes(&full);
}

Bytes
name_scope(Bytes name)
{
	while (name.len > 0 && name.data[--name.len] != '.')
		;
	return name;
}

bool
check_field_name(Bytes name, Fault *fault)
{
	bool valid = name.len > 0 && !is_digit(name.data[0]);

	for (size_t i = 0; i < name.len; i++)
		valid &= name.data[i] == '_' || is_digit(name.data[i]) ||
				 (uint8_t) ((name.data[i] | 0x20) - 'a') < 26;
	return valid ||
		   fault_set(fault, FAULT_SYNTAX, 0, "\"%.*s\" is not a valid name for a field",
					 NAME_ARGS(name));
}
