/*
 * number.c
 *		Integers and floating-point numbers, from text and to it.
 *
 * Numbers of everyday size convert exactly in 128-bit integers, with no need
 * for the large tables of the general algorithms.  The rest go to libc.
 */
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "format/text/number.h"

/* 5^27 is the largest power of five within 63 bits. */
#define MAX_EXACT_EXPONENT 27

/* No number that a column can take has an exponent near this. */
#define EXPONENT_CAP 100000000

typedef unsigned __int128 Wide;

const uint64_t powers_of_ten[UINT64_DIGITS + 1] = {
	1e0,  1e1,	1e2,  1e3,	1e4,  1e5,	1e6,  1e7,	1e8,  1e9,
	1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19};

#define PAIRS(tens)                                                                      \
	tens "0" tens "1" tens "2" tens "3" tens "4" tens "5" tens "6" tens "7" tens         \
		 "8" tens "9"

const char digit_pairs[] = PAIRS("0") PAIRS("1") PAIRS("2") PAIRS("3") PAIRS("4")
	PAIRS("5") PAIRS("6") PAIRS("7") PAIRS("8") PAIRS("9");

bool doubles_round_twice = false;

static uint64_t
power_of_five(int exponent)
{
	int half = exponent / 2;
	int rest = exponent - half;

	return (powers_of_ten[half] >> half) * (powers_of_ten[rest] >> rest);
}

static double
power_of_two(int exponent)
{
	uint64_t bits = (uint64_t) (exponent + DBL_MAX_EXP - 1) << (DBL_MANT_DIG - 1);
	double result;

	memcpy(&result, &bits, sizeof(result));
	return result;
}

static const char *
take_sign(const char *p, const char *end, bool *negative)
{
	*negative = p < end && *p == '-';
	return p + (*negative || (p < end && *p == '+'));
}

static inline const char *
take_digits(const char *p, const char *end, Scientific *number, bool fraction)
{
	uint64_t mantissa = number->mantissa;
	int exponent = number->exponent;

	for (; p < end && is_digit(*p); p++)
	{
		if (mantissa < powers_of_ten[UINT64_DIGITS - 1])
		{
			mantissa = mantissa * 10 + (uint64_t) (*p - '0');
			exponent -= fraction;
		}
		else
		{
			number->truncated = true;
			number->inexact |= *p != '0';
			exponent += !fraction;
		}
	}
	number->mantissa = mantissa;
	number->exponent = exponent;
	return p;
}

bool
parse_scientific(Bytes text, Scientific *number)
{
	const char *end = text.data + text.len;
	const char *start;
	const char *p;
	bool point;
	bool negative;
	int exponent = 0;

	*number = (Scientific){0};
	start = take_sign(text.data, end, &number->negative);
	p = take_digits(start, end, number, false);
	point = p < end && *p == '.';
	if (point)
		p = take_digits(p + 1, end, number, true);
	if (p - start == point)
		return false;
	if (p == end || (*p != 'e' && *p != 'E'))
		return p == end;

	start = take_sign(p + 1, end, &negative);
	for (p = start; p < end && is_digit(*p); p++)
		if (exponent < EXPONENT_CAP)
			exponent = exponent * 10 + (*p - '0');
	number->exponent += negative ? -exponent : exponent;
	return p > start && p == end;
}

/* Gives each number one form: no zero ends the mantissa, and zero is all zeros. */
static bool
parse_exactly(Bytes text, Scientific *number)
{
	if (!parse_scientific(text, number) || number->inexact)
		return false;
	if (number->mantissa == 0)
		*number = (Scientific){0};
	for (; number->mantissa != 0 && number->mantissa % 10 == 0; number->mantissa /= 10)
		number->exponent++;
	return true;
}

bool
parse_whole(Bytes text, int64_t *result)
{
	Scientific number;

	return parse_exactly(text, &number) && number.exponent >= 0 &&
		   number.exponent < UINT64_DIGITS &&
		   !__builtin_add_overflow((__int128) number.mantissa *
									   (number.negative ? -1 : 1) *
									   powers_of_ten[number.exponent],
								   0, result);
}

bool
numbers_equal(Bytes a, Bytes b)
{
	Scientific x;
	Scientific y;

	return parse_exactly(a, &x) && parse_exactly(b, &y) && x.mantissa == y.mantissa &&
		   x.exponent == y.exponent && x.negative == y.negative;
}

/* mantissa / 10^places, rounded once. */
static double
divide_exactly(uint64_t mantissa, int places)
{
	uint64_t divisor;
	uint64_t quotient;
	Wide dividend;
	int shift;

	if (mantissa >> DBL_MANT_DIG == 0 && places <= UINT64_DIGITS)
		return (double) mantissa / (double) powers_of_ten[places];
	if (mantissa == 0)
		return 0;

	/* The quotient has 62 or 63 bits, the lowest standing for any remainder. */
	divisor = power_of_five(places);
	shift = 62 + __builtin_clzll(mantissa) - __builtin_clzll(divisor);
	dividend = (Wide) mantissa << shift;
	quotient = (uint64_t) (dividend / divisor);
	quotient |= (Wide) quotient * divisor != dividend;
	return (double) (int64_t) quotient * power_of_two(-shift - places);
}

static double
round_twice(const Scientific *number)
{
	int places = abs(number->exponent);
	long double power = (long double) power_of_five(places) * power_of_two(places);

	return (double) (number->exponent < 0 ? number->mantissa / power
										  : number->mantissa * power);
}

bool
parse_double(Bytes text, double *result)
{
	Scientific number;

	if (!parse_scientific(text, &number) || number.truncated ||
		abs(number.exponent) > MAX_EXACT_EXPONENT)
		return false;

	if (doubles_round_twice)
		*result = round_twice(&number);
	else if (number.exponent < 0)
		*result = divide_exactly(number.mantissa, -number.exponent);
	else
		*result = (double) ((Wide) number.mantissa * power_of_five(number.exponent)) *
				  power_of_two(number.exponent);
	if (number.negative)
		*result = -*result;
	return true;
}

bool
parse_float(Bytes text, float *result)
{
	const uint64_t half = UINT64_C(1) << (DBL_MANT_DIG - FLT_MANT_DIG - 1);
	double wide;
	uint64_t bits;

	if (!parse_double(text, &wide) || fabs(wide) > FLT_MAX)
		return false;
	*result = (float) wide;

	/* Midway between two floats, rounding twice differs from rounding once. */
	memcpy(&bits, &wide, sizeof(bits));
	return (bits & (2 * half - 1)) != half;
}

static int
count_digits(uint64_t value)
{
	/* 1233/4096 is just under log10(2). */
	int estimate = (64 - __builtin_clzll(value | 1)) * 1233 / 4096;

	return estimate + ((value | 1) >= powers_of_ten[estimate]);
}

void
print_unsigned(ByteBuf *out, uint64_t value)
{
	int width = count_digits(value);

	put_digits(buf_reserve(out, (size_t) width), value, width);
	out->len += (size_t) width;
}

void
print_signed(ByteBuf *out, int64_t value)
{
	if (value < 0)
		buf_add_char(out, '-');
	print_unsigned(out, value < 0 ? 0 - (uint64_t) value : (uint64_t) value);
}

/*
 * Scales a positive number, and the midpoints to its two neighbours, to 17 or
 * 18 digits; then drops digits for as long as a whole number lies between the
 * midpoints.
 */
static bool
shortest_exactly(double value, int precision, Scientific *number)
{
	uint64_t bits;
	uint64_t quarters;
	uint64_t low;
	uint64_t high;
	uint64_t unit;
	Wide scale;
	Wide middle;
	Wide margin;
	Wide rest;
	int binary;
	int places;
	int shift;
	int dropped = 0;

	if (value < 1e-10 || value >= 1e15)
		return false;

	memcpy(&bits, &value, sizeof(bits));
	binary = (int) (bits >> (DBL_MANT_DIG - 1)) - (DBL_MAX_EXP - 1);
	quarters =
		((bits << (64 - DBL_MANT_DIG) | UINT64_C(1) << 63) >> (64 - precision)) * 4;
	places = 16 - ((binary * 1233) >> 12);
	scale = power_of_five(places);
	shift = precision + 1 - binary - places;
	if (shift < 0)
	{
		scale <<= -shift;
		shift = 0;
	}

	/* Rounding to 64 bits first moves a number by up to 1/1024 of a quarter. */
	margin = doubles_round_twice && precision == DBL_MANT_DIG ? scale / 1024 + 1 : 0;

	/* Below a power of two the neighbour is half as far. */
	middle = quarters * scale;
	low = (uint64_t) ((middle - (quarters & (quarters - 1) ? 2 : 1) * scale + margin) >>
					  shift);
	high = (uint64_t) ((middle + 2 * scale - margin - 1) >> shift);

	/* The candidates are those in (low, high]. */
	for (; low / 10000 < high / 10000; low /= 10000, high /= 10000)
		dropped += 4;
	for (; low / 10 < high / 10; low /= 10, high /= 10)
		dropped++;

	unit = powers_of_ten[dropped];
	number->exponent = dropped - places;
	number->mantissa = (uint64_t) (middle >> shift) / unit;
	rest = middle - ((Wide) (number->mantissa * unit) << shift);
	if (number->mantissa <= low ||
		(number->mantissa < high && 2 * rest + number->mantissa % 2 > (Wide) unit
																		  << shift))
		number->mantissa++;
	return true;
}

static bool
reads_back(const char *text, double value, bool single)
{
	/* Older servers read a real by way of a double. */
	if (single)
		return strtof(text, NULL) == value && (float) strtod(text, NULL) == value;
	return strtod(text, NULL) == value &&
		   (!doubles_round_twice || (double) strtold(text, NULL) == value);
}

static void
shortest_by_trial(double value, bool single, Scientific *number)
{
	bool subnormal = value < (single ? FLT_MIN : DBL_MIN);
	int digits = single ? FLT_DIG : DBL_DIG;
	char text[32];

	for (digits = subnormal ? 1 : digits;; digits++)
	{
		(void) snprintf(text, sizeof(text), "%.*e", digits - 1, value);
		if (reads_back(text, value, single))
			break;
	}
	parse_scientific(bytes_of(text), number);
	for (; number->mantissa % 10 == 0; number->mantissa /= 10)
		number->exponent++;
}

/* Plain notation within the range where JavaScript and Python both use it. */
static void
print_scientific(ByteBuf *out, const Scientific *number)
{
	int ndigits = count_digits(number->mantissa);
	int leading = ndigits + number->exponent;
	bool plain = leading > -4 && leading <= 16;
	int fraction = plain ? -number->exponent : ndigits - 1;
	int width = ndigits > fraction ? ndigits : fraction + 1;
	char *p;

	if (plain && fraction <= 0)
	{
		print_unsigned(out, number->mantissa * powers_of_ten[-fraction]);
		return;
	}

	p = buf_reserve(out, (size_t) width + 1);
	put_digits(p + 1, number->mantissa, width);
	for (int i = 0; i < width - fraction; i++)
		p[i] = p[i + 1];
	p[width - fraction] = '.';
	out->len += (size_t) width + (fraction > 0);
	if (!plain)
	{
		buf_add_string(out, leading > 0 ? "e+" : "e");
		print_signed(out, leading - 1);
	}
}

void
print_real(ByteBuf *out, double value, bool single)
{
	Scientific number;

	if (isnan(value))
	{
		buf_add_string(out, "NaN");
		return;
	}
	if (signbit(value))
		buf_add_char(out, '-');
	value = fabs(value);
	if (value == 0 || isinf(value))
	{
		buf_add_string(out, value == 0 ? "0" : "Infinity");
		return;
	}
	if (!shortest_exactly(value, single ? FLT_MANT_DIG : DBL_MANT_DIG, &number))
		shortest_by_trial(value, single, &number);
	print_scientific(out, &number);
}
