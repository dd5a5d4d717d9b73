/*
 * test_number.c
 *		Numbers, decimals and dates against libc.
 */
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "format/text/binary.h"
#include "format/text/calendar.h"
#include "format/text/decimal.h"
#include "unit.h"

static const char *
printed(Variant value)
{
	ByteBuf out = {.arena = arena};

	variant_print(&out, &value);
	buf_add_char(&out, '\0');
	return out.data;
}

#define CHECK_PRINTS(expected, ...)                                                      \
	CHECK_TEXT(bytes_of(printed((Variant){__VA_ARGS__})), expected)

static int64_t
random_integer(void)
{
	return (int64_t) random_bits() >> random_below(64);
}

TEST(integers_go_both_ways)
{
	static const char *const refused[] = {"",
										  "-",
										  "+1",
										  " 1",
										  "1.0",
										  "1e3",
										  "9223372036854775808",
										  "-9223372036854775809",
										  "18446744073709551617"};
	char text[32];
	int64_t parsed;

	for (int i = 0; i < 20000; i++)
	{
		int64_t value = i < 2 ? (i ? INT64_MIN : INT64_MAX) : random_integer();

		(void) snprintf(text, sizeof(text), "%" PRId64, value);
		CHECK_PRINTS(text, .kind = VALUE_INT, .integer = value);
		CHECK(parse_integer(bytes_of(text), &parsed) && parsed == value);
	}
	for (size_t i = 0; i < COUNT(refused); i++)
		CHECK_FOR(!parse_integer(fenced(bytes_of(refused[i])), &parsed),
				  bytes_of(refused[i]));
	CHECK_PRINTS("18446744073709551615", .kind = VALUE_UINT, .integer = -1);
}

static void
check_parses_as_libc(const char *text)
{
	double wide;
	float narrow;

	CHECK_FOR(parse_double(bytes_of(text), &wide) && wide == strtod(text, NULL),
			  bytes_of(text));
	if (parse_float(bytes_of(text), &narrow))
		CHECK_FOR(narrow == strtof(text, NULL) && narrow == (float) wide, bytes_of(text));
}

TEST(floats_parse_as_libc_does)
{
	char text[64];

	for (int i = 0; i < 200000; i++)
	{
		uint64_t mantissa = (random_bits() >> 1) >> random_below(63);

		/* Every other one lies on or next to a tie. */
		if (i % 2 == 1)
			mantissa = ((random_bits() >> 11 | UINT64_C(1) << 52) * 2 + 1) * 125 +
					   random_below(3) - 1;
		(void) snprintf(text, sizeof(text), "%" PRIu64 "e%d", mantissa,
						i % 2 == 1 ? -3 : (int) random_below(55) - 27);
		check_parses_as_libc(text);
	}
	check_parses_as_libc("1.00000005960464478");
	check_parses_as_libc("7.038531e-20");
	check_parses_as_libc("-.5");
}

TEST(unusual_floats_are_declined)
{
	static const char *const refused[] = {"",
										  ".",
										  "-",
										  "e5",
										  "1e",
										  "1e+",
										  "1 ",
										  "0x10",
										  "NaN",
										  "1e400",
										  "1e99999999999",
										  "1.00000000000000000001"};
	double wide;
	float narrow;

	for (size_t i = 0; i < COUNT(refused); i++)
		CHECK_FOR(!parse_double(fenced(bytes_of(refused[i])), &wide),
				  bytes_of(refused[i]));
	CHECK(!parse_float(LITERAL("3500000000000e26"), &narrow));
	CHECK(parse_double(LITERAL("-0.0"), &wide) && signbit(wide));
}

static bool
reads_back(const char *text, double value, bool single)
{
	return single ? strtof(text, NULL) == value && (float) strtod(text, NULL) == value
				  : strtod(text, NULL) == value;
}

static void
check_shortest(double value, bool single)
{
	const char *text =
		printed((Variant){.kind = single ? VALUE_FLOAT : VALUE_DOUBLE, .real = value});
	Scientific number;
	char shorter[64];
	int digits = 0;

	CHECK_FOR(reads_back(text, value, single), bytes_of(text));
	CHECK(parse_scientific(bytes_of(text), &number));
	for (; number.mantissa > 0; number.mantissa /= 10)
		digits += digits > 0 || number.mantissa % 10 != 0;

	/* A midpoint between two floats may read back too, but we never print one. */
	(void) snprintf(shorter, sizeof(shorter), "%.*e", digits - 2, value);
	if (digits > 1 && !(single && fabs(value) > 1 << 24))
		CHECK_FOR(!reads_back(shorter, value, single), bytes_of(text));
}

TEST(floats_print_as_the_shortest_that_reads_back)
{
	for (int i = 0; i < 50000; i++)
	{
		int exponent =
			i % 8 == 0 ? (int) random_below(2030) - 1074 : (int) random_below(130) - 100;
		double value = ldexp((double) random_integer(), exponent);

		check_shortest(value, false);
		check_shortest((double) random_below(10000000) / 1000, false);
		if (fabs(value) < 1e38)
			check_shortest((float) value, true);
	}
	for (int exponent = -149; exponent < 128; exponent++)
	{
		check_shortest(ldexp(1, exponent), false);
		check_shortest(ldexp(1, exponent), true);
		check_shortest(nextafter(ldexp(1, exponent), 0), false);
	}
	check_shortest(7.038531e-26F, true);
}

TEST(doubles_can_be_rounded_twice)
{
	int differing = 0;
	char text[32];

	doubles_round_twice = true;
	for (int i = 0; i < 100000; i++)
	{
		double value =
			ldexp((double) (random_bits() >> 11), (int) random_below(140) - 110);
		const char *shortest = printed((Variant){.kind = VALUE_DOUBLE, .real = value});
		double parsed;

		CHECK_FOR(strtod(shortest, NULL) == value &&
					  (double) strtold(shortest, NULL) == value,
				  bytes_of(shortest));
		(void) snprintf(text, sizeof(text), "%.15g", value);
		if (parse_double(bytes_of(text), &parsed))
		{
			CHECK_FOR(parsed == (double) strtold(text, NULL), bytes_of(text));
			differing += parsed != strtod(text, NULL);
		}
	}
	doubles_round_twice = false;
	CHECK(differing > 0 || LDBL_MANT_DIG != 64);
}

TEST(floats_have_familiar_spellings)
{
	static const char *const texts[] = {"0",
										"-0",
										"1",
										"100",
										"0.1",
										"-123.456",
										"0.0001",
										"1e-5",
										"1.5e-7",
										"1000000000000000",
										"1e+16",
										"0.30000000000000004",
										"1.7976931348623157e+308",
										"5e-324",
										"NaN",
										"Infinity",
										"-Infinity"};

	for (size_t i = 0; i < COUNT(texts); i++)
		CHECK_PRINTS(texts[i], .kind = VALUE_DOUBLE, .real = strtod(texts[i], NULL));
	CHECK_PRINTS("0.1", .kind = VALUE_FLOAT, .real = 0.1F);
}

TEST(decimals_go_both_ways)
{
	static const struct
	{
		const char *text;
		int scale;
		const char *base64;
	} cases[] = {{"19.99", 2, "B88="},
				 {"-19.99", 2, "+DE="},
				 {"-26588.24", 2, "1234"},
				 {"0", 0, "AA=="},
				 {"0.00", 2, "AA=="},
				 {"127", 0, "fw=="},
				 {"128", 0, "AIA="},
				 {"-128", 0, "gA=="},
				 {"-129", 0, "/38="},
				 {"-0.001", 3, "/w=="},
				 {"1200", -2, "DA=="},
				 {"0", -2, "AA=="},
				 {"18446744073709551616", 0, "AQAAAAAAAAAA"}};
	Bytes bytes;

	for (size_t i = 0; i < COUNT(cases); i++)
	{
		ByteBuf base64 = {.arena = arena};

		CHECK(parse_base64(bytes_of(cases[i].base64), arena, &bytes));
		CHECK_PRINTS(cases[i].text, .kind = VALUE_DECIMAL, .bytes = bytes,
					 .scale = cases[i].scale);
		CHECK(parse_decimal(bytes_of(cases[i].text), cases[i].scale, arena, &bytes));
		print_base64(&base64, bytes);
		CHECK_TEXT(buf_bytes(&base64), cases[i].base64);
	}
	CHECK(parse_decimal(LITERAL("1.50"), 1, arena, &bytes) && bytes_are(bytes, "\x0F"));
	CHECK(!parse_decimal(LITERAL("1.55"), 1, arena, &bytes));
	CHECK(!parse_decimal(LITERAL("NaN"), 1, arena, &bytes));
	CHECK(!parse_decimal(LITERAL("1"), DECIMAL_MAX_SCALE + 1, arena, &bytes));

	bytes.len = (size_t) 3 * DECIMAL_MAX_BYTES;
	bytes.data = memset(arena_alloc(arena, bytes.len), '9', bytes.len);
	CHECK(!parse_decimal(bytes, 0, arena, &bytes));
}

TEST(long_decimals_keep_every_digit)
{
	for (int i = 0; i < 2000; i++)
	{
		ByteBuf text = {.arena = arena};
		Bytes bytes;

		buf_add_string(&text, i % 2 ? "-9" : "1");
		for (size_t n = random_below(90); n > 0; n--)
			buf_add_char(&text, "00019"[random_below(5)]);
		CHECK(parse_decimal(buf_bytes(&text), 0, arena, &bytes));
		CHECK_TEXT(buf_bytes(&text),
				   printed((Variant){.kind = VALUE_DECIMAL, .bytes = bytes}));
	}
}

TEST(bad_base64_and_uuids_are_refused)
{
	static const char *const refused[] = {
		"A", "AAA", "A===", "====", "AA=A", "AA-_", "12.5"};
	uint8_t uuid[UUID_BYTES];
	Bytes bytes;

	for (size_t i = 0; i < COUNT(refused); i++)
		CHECK_FOR(!parse_base64(fenced(bytes_of(refused[i])), arena, &bytes),
				  bytes_of(refused[i]));
	CHECK(!parse_uuid(LITERAL("0123abcd-ABCD-4def-8000-00000000000g"), uuid));
	CHECK(!parse_uuid(LITERAL("0123abcd-ABCD-4def-8000000000000000f"), uuid));
	CHECK(parse_uuid(LITERAL("0123abcd-ABCD-4def-8000-00000000000f"), uuid));
	CHECK_PRINTS("0123abcd-abcd-4def-8000-00000000000f", .kind = VALUE_UUID,
				 .bytes = {(char *) uuid, UUID_BYTES});
}

TEST(the_calendar_agrees_with_libc)
{
	for (int64_t days = -719162; days <= 2932896;
		 days += days > -30000 && days < 50000 ? 1 : 97)
	{
		time_t seconds = days * SECONDS_PER_DAY + (int64_t) random_below(SECONDS_PER_DAY);
		struct tm tm;
		CivilTime time;
		char text[80];

		gmtime_r(&seconds, &tm);
		(void) snprintf(text, sizeof(text), "%04d-%02d-%02dT%02d:%02d:%02d",
						tm.tm_year + 1900, tm.tm_mon + 1, tm.tm_mday, tm.tm_hour,
						tm.tm_min, tm.tm_sec);
		CHECK_PRINTS(text, .kind = VALUE_TIMESTAMP, .integer = seconds);
		CHECK(parse_civil_time(bytes_of(text), &time) && civil_days(&time) == days);
	}
}

TEST(times_print_in_iso_8601)
{
	CHECK_PRINTS("1969-12-31T23:59:58.5+00:00", .kind = VALUE_TIMESTAMPTZ,
				 .integer = -1500, .scale = 3);
	CHECK_PRINTS("1677-09-21T00:12:43.145224192", .kind = VALUE_TIMESTAMP,
				 .integer = INT64_MIN, .scale = 9);
	CHECK_PRINTS("0001-12-31 BC", .kind = VALUE_DATE, .integer = -719163);
	CHECK_PRINTS("10000-01-01", .kind = VALUE_DATE, .integer = 2932897);
	CHECK_PRINTS("24:00:00", .kind = VALUE_TIME, .integer = MICROS_PER_DAY, .scale = 6);
	CHECK_PRINTS("PT0S", .kind = VALUE_INTERVAL);
	CHECK_PRINTS("P1Y2M-3DT-1H-0.5S", .kind = VALUE_INTERVAL, .months = 14, .days = -3,
				 .integer = -3600500000);
}

TEST(damaged_times_are_read_within_their_bounds)
{
	Bytes good = LITERAL("2024-02-29T23:59:59.123456-03:30");
	CivilTime time;

	CHECK(parse_civil_time(good, &time) && time.micros == 123456 && time.zone == -12600);
	CHECK(!parse_civil_time(LITERAL("1900-02-29"), &time));
	for (int i = 0; i < 50000; i++)
		if (parse_civil_time(fenced(mutated(good, "0129:-+.TZ ")), &time))
			CHECK(time.month >= 1 && time.month <= 12 && time.hour < 24 &&
				  abs(time.zone) < 16 * 3600);
}

TEST(only_exactly_whole_numbers_are_whole)
{
	static const char *const cases[][2] = {
		{"1.0", "1"},
		{"-0.0e7", "0"},
		{"+.5e1", "5"},
		{"1200e-2", "12"},
		{"-9223372036854775808.000", "-9223372036854775808"},
		{"9223372036854775808.0", ""},
		{"1.00000000000000000001", ""},
		{"1e18", "1000000000000000000"},
		{"1e19", ""},
		{"1e-99999999999", ""},
		{"1e", ""}};

	for (size_t i = 0; i < COUNT(cases); i++)
	{
		ByteBuf out = {.arena = arena};
		int64_t whole;

		if (parse_whole(fenced(bytes_of(cases[i][0])), &whole))
			print_signed(&out, whole);
		CHECK_TEXT(buf_bytes(&out), cases[i][1]);
	}
}
