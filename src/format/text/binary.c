/*
 * binary.c
 *		Bytes spelt as text: hexadecimal, base64 and UUIDs.
 */
#include "format/text/binary.h"

#define UUID_GROUPS 5
#define UUID_TEXT_LENGTH 36

const uint8_t hex_values_plus_one[256] = {['0'] = 1,  2,  3,  4,  5,  6,
										  7,		  8,  9,  10,		  /* digits */
										  ['A'] = 11, 12, 13, 14, 15, 16, /* capitals */
										  ['a'] = 11, 12, 13, 14, 15, 16};

static const size_t uuid_group_bytes[UUID_GROUPS] = {4, 2, 2, 2, 6};

static const char base64_alphabet[] =
	"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void
print_hex(ByteBuf *out, Bytes bytes)
{
	static const char digits[] = "0123456789abcdef";
	char *p = buf_reserve(out, 2 * bytes.len);

	for (size_t i = 0; i < bytes.len; i++)
	{
		*p++ = digits[(uint8_t) bytes.data[i] >> 4];
		*p++ = digits[bytes.data[i] & 15];
	}
	out->len += 2 * bytes.len;
}

bool
parse_hex(Bytes text, Arena *arena, Bytes *bytes)
{
	ByteBuf out = {.arena = arena};

	for (size_t i = 0; i + 1 < text.len; i += 2)
	{
		int high = hex_digit_value(text.data[i]);
		int low = hex_digit_value(text.data[i + 1]);

		if (high < 0 || low < 0)
			return false;
		buf_add_char(&out, (char) (high << 4 | low));
	}
	*bytes = buf_bytes(&out);
	return text.len % 2 == 0;
}

bool
parse_prefixed_hex(Bytes text, Arena *arena, Bytes *bytes)
{
	if (text.len >= 2 && (text.data[0] == '\\' || text.data[0] == '0') &&
		text.data[1] == 'x')
		text = (Bytes){text.data + 2, text.len - 2};
	return parse_hex(text, arena, bytes);
}

void
print_uuid(ByteBuf *out, const char *uuid)
{
	for (int group = 0; group < UUID_GROUPS; group++)
	{
		if (group > 0)
			buf_add_char(out, '-');
		print_hex(out, (Bytes){uuid, uuid_group_bytes[group]});
		uuid += uuid_group_bytes[group];
	}
}

bool
parse_uuid(Bytes text, uint8_t *uuid)
{
	const char *p = text.data;

	if (text.len != UUID_TEXT_LENGTH)
		return false;
	for (int group = 0; group < UUID_GROUPS; group++)
	{
		if (group > 0 && *p++ != '-')
			return false;
		for (size_t i = 0; i < uuid_group_bytes[group]; i++, p += 2)
		{
			int high = hex_digit_value(p[0]);
			int low = hex_digit_value(p[1]);

			if (high < 0 || low < 0)
				return false;
			*uuid++ = (uint8_t) (high * 16 + low);
		}
	}
	return true;
}

void
print_base64(ByteBuf *out, Bytes bytes)
{
	for (size_t i = 0; i < bytes.len; i += 3)
	{
		size_t taken = bytes.len - i < 3 ? bytes.len - i : 3;
		uint32_t bits = 0;
		char quad[] = "====";

		for (size_t j = 0; j < taken; j++)
			bits |= (uint32_t) (uint8_t) bytes.data[i + j] << (16 - 8 * j);
		for (size_t j = 0; j <= taken; j++)
			quad[j] = base64_alphabet[(bits >> (18 - 6 * j)) & 63];
		buf_add(out, quad, 4);
	}
}

bool
parse_base64(Bytes text, Arena *arena, Bytes *result)
{
	char *out = arena_alloc(arena, text.len);
	uint32_t bits = 0;
	int nbits = 0;

	if (text.len % 4 != 0)
		return false;
	for (int i = 0; i < 2 && text.len > 0 && text.data[text.len - 1] == '='; i++)
		text.len--;

	*result = (Bytes){out, 0};
	for (size_t i = 0; i < text.len; i++)
	{
		const char *digit = memchr(base64_alphabet, text.data[i], 64);

		if (digit == NULL)
			return false;
		bits = bits << 6 | (uint32_t) (digit - base64_alphabet);
		nbits += 6;
		if (nbits >= 8)
		{
			nbits -= 8;
			out[result->len++] = (char) (bits >> nbits);
		}
	}
	return true;
}

bool
parse_any_base64(Bytes text, Arena *arena, Bytes *result)
{
	ByteBuf standard = {.arena = arena};

	for (size_t i = 0; i < text.len; i++)
	{
		char c = text.data[i];

		if (c != '\r' && c != '\n')
			buf_add_char(&standard, c == '-' ? '+' : c == '_' ? '/' : c);
	}
	if (standard.len > 0 && standard.data[standard.len - 1] != '=')
		while (standard.len % 4 != 0)
			buf_add_char(&standard, '=');
	return parse_base64(buf_bytes(&standard), arena, result);
}
