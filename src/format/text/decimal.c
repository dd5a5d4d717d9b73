/*
 * decimal.c
 *		Decimals as Java keeps them, from text and to it.
 */
#include <stdlib.h>

#include "format/text/decimal.h"

#include "format/text/number.h"

/* As many digits as can be carried through a byte-wise division in 64 bits. */
#define CHUNK_DIGITS 16
#define CHUNK UINT64_C(10000000000000000)

static void
negate(uint8_t *bytes, size_t len)
{
	unsigned carry = 1;

	while (len-- > 0)
	{
		carry += (uint8_t) ~bytes[len];
		bytes[len] = (uint8_t) carry;
		carry >>= 8;
	}
}

/* Consumes an unsigned integer, and returns its digits; zero has none. */
static Bytes
digits_of(uint8_t *magnitude, size_t len, Arena *arena)
{
	size_t size = 3 * len + CHUNK_DIGITS;
	char *end = (char *) arena_alloc(arena, size) + size;
	char *p = end;

	while (len > 0)
	{
		uint64_t rest = 0;

		for (size_t i = 0; i < len; i++)
		{
			rest = rest << 8 | magnitude[i];
			magnitude[i] = (uint8_t) (rest / CHUNK);
			rest %= CHUNK;
		}
		p -= CHUNK_DIGITS;
		put_digits(p, rest, CHUNK_DIGITS);
		for (; len > 0 && *magnitude == 0; len--)
			magnitude++;
	}
	while (p < end && *p == '0')
		p++;
	return bytes_between(p, end);
}

static void
print_zeros(ByteBuf *out, size_t count)
{
	memset(buf_reserve(out, count), '0', count);
	out->len += count;
}

/* Most decimals fit in a word. */
static void
print_short_decimal(ByteBuf *out, Bytes unscaled, int scale)
{
	bool negative = (unscaled.data[0] & 0x80) != 0;
	uint64_t count = negative ? UINT64_MAX : 0;

	for (size_t i = 0; i < unscaled.len; i++)
		count = count << 8 | (uint8_t) unscaled.data[i];
	if (negative)
	{
		buf_add_char(out, '-');
		count = 0 - count;
	}
	print_unsigned(out, count / powers_of_ten[scale]);
	buf_add_char(out, '.');
	put_digits(buf_reserve(out, (size_t) scale), count % powers_of_ten[scale], scale);
	out->len += (size_t) scale;
}

static void
print_any_decimal(ByteBuf *out, Bytes unscaled, int scale)
{
	uint8_t *magnitude = arena_alloc(out->arena, unscaled.len);
	size_t places = scale > 0 ? (size_t) scale : 0;
	size_t whole;
	Bytes digits;

	memcpy(magnitude, unscaled.data, unscaled.len);
	if (magnitude[0] & 0x80)
	{
		buf_add_char(out, '-');
		negate(magnitude, unscaled.len);
	}
	digits = digits_of(magnitude, unscaled.len, out->arena);

	whole = digits.len > places ? digits.len - places : 0;
	buf_add(out, digits.data, whole);
	if (whole == 0)
		buf_add_char(out, '0');
	else if (scale < 0)
		print_zeros(out, (size_t) -scale);
	if (places > 0)
	{
		buf_add_char(out, '.');
		print_zeros(out, places - (digits.len - whole));
		buf_add(out, digits.data + whole, digits.len - whole);
	}
}

void
print_decimal(ByteBuf *out, Bytes unscaled, int scale)
{
	if (unscaled.len <= sizeof(uint64_t) && scale > 0 && scale <= UINT64_DIGITS)
		print_short_decimal(out, unscaled, scale);
	else
		print_any_decimal(out, unscaled, scale);
}

/* Multiplies the integer in [start, end) by ten and adds a digit; it may grow left. */
static uint8_t *
push_digit(uint8_t *start, uint8_t *end, unsigned carry)
{
	while (end-- > start)
	{
		carry += *end * 10U;
		*end = (uint8_t) carry;
		carry >>= 8;
	}
	if (carry > 0)
		*--start = (uint8_t) carry;
	return start;
}

bool
parse_decimal(Bytes text, int scale, Arena *arena, Bytes *unscaled)
{
	bool negative = text.len > 0 && text.data[0] == '-';
	const char *p = text.data + negative;
	const char *text_end = text.data + text.len;
	const char *point = memchr(text.data, '.', text.len);
	ptrdiff_t wanted = (point ? point : text_end) - p + scale;
	size_t size = (wanted > 0 ? (size_t) wanted / 2 : 0) + 2;
	uint8_t *start;
	uint8_t *end;

	if (p == text_end || abs(scale) > DECIMAL_MAX_SCALE)
		return false;
	start = end = (uint8_t *) arena_alloc(arena, size) + size;

	for (; p < text_end || wanted > 0; wanted--)
	{
		char digit = '0';

		if (p == point)
			p++;
		if (p < text_end)
			digit = *p++;
		if (wanted > 0 ? !is_digit(digit) : digit != '0')
			return false;
		if (wanted > 0)
			start = push_digit(start, end, (unsigned) (digit - '0'));
		if (end - start >= DECIMAL_MAX_BYTES)
			return false;
	}

	/* Add a byte for the sign, and take it back if the next one shows it too. */
	*--start = 0;
	if (negative)
		negate(start, (size_t) (end - start));
	if (end - start > 1 && (start[0] & 0x80) == (start[1] & 0x80))
		start++;
	*unscaled = bytes_between((char *) start, (char *) end);
	return true;
}
