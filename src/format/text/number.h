/*
 * number.h
 *		Integers and floating-point numbers, from text and to it.
 *
 * The parsers take the common spellings only.  False means "ask the type's
 * input function", not "invalid".
 */
#ifndef KAFKA_FDW_NUMBER_H
#define KAFKA_FDW_NUMBER_H

#include "format/value/arena.h"

/* As many decimal digits as always fit in 64 bits. */
#define UINT64_DIGITS 19

/* mantissa * 10^exponent */
typedef struct Scientific
{
	uint64_t mantissa;
	int exponent;
	bool negative;
	bool truncated; /* there were more digits than the mantissa holds */
	bool inexact;	/* and not all of those were zeros */
} Scientific;

extern const uint64_t powers_of_ten[UINT64_DIGITS + 1];

/*
 * Set for a server that reads a double by way of a long double.  We then parse
 * as it does, and print enough digits to read back equal either way.
 */
extern bool doubles_round_twice;

static inline bool
is_digit(char c)
{
	return (uint8_t) (c - '0') < 10;
}

static inline bool
parse_integer(Bytes text, int64_t *result)
{
	size_t sign = text.len > 0 && text.data[0] == '-';
	uint64_t magnitude = 0;

	if (text.len == sign || text.len - sign > UINT64_DIGITS)
		return false;
	for (size_t i = sign; i < text.len; i++)
	{
		if (!is_digit(text.data[i]))
			return false;
		magnitude = magnitude * 10 + (uint64_t) (text.data[i] - '0');
	}
	*result = (int64_t) (sign ? 0 - magnitude : magnitude);
	return magnitude <= (uint64_t) INT64_MAX + sign;
}

/* Takes every decimal number, with or without a sign, a point and an exponent. */
extern bool parse_scientific(Bytes text, Scientific *number);

/* Takes those of them that are exactly whole, such as 1.0 and 1e3, within 64 bits. */
extern bool parse_whole(Bytes text, int64_t *result);

/* Whether two texts spell one number, of no more digits than a mantissa holds. */
extern bool numbers_equal(Bytes a, Bytes b);

extern bool parse_double(Bytes text, double *result);
extern bool parse_float(Bytes text, float *result);

/* Writes exactly "width" digits, with zeros in front. */
static inline void
put_digits(char *out, uint64_t value, int width)
{
	extern const char digit_pairs[];

	for (; width >= 2; width -= 2, value /= 100)
		memcpy(out + width - 2, digit_pairs + 2 * (value % 100), 2);
	if (width > 0)
		out[0] = (char) ('0' + value % 10);
}

static inline void
print_digits(ByteBuf *out, uint64_t value, int width)
{
	put_digits(buf_reserve(out, (size_t) width), value, width);
	out->len += (size_t) width;
}

extern void print_unsigned(ByteBuf *out, uint64_t value);
extern void print_signed(ByteBuf *out, int64_t value);

/* The fewest digits that read back equal; or NaN, Infinity or -Infinity. */
extern void print_real(ByteBuf *out, double value, bool single);

#endif
