/*
 * test_time.c
 *		Patterns for dates and times, and other languages' spellings.
 */
#include <time.h>

#include "format/text/time_pattern.h"
#include "format/text/time_spelling.h"
#include "unit.h"

static const TimePattern *
compiled(const char *text)
{
	Fault fault;
	const TimePattern *pattern =
		time_pattern_compile(fenced(bytes_of(text)), arena, &fault);

	CHECK_FOR(pattern != NULL, bytes_of(text));
	return pattern;
}

TEST(patterns_read_all_of_a_valid_time_or_nothing)
{
	static const char *const cases[][3] = {
		{"DD.MM.YYYY", "29.02.2000", "2000-02-29T00:00:00"},
		{"DD.MM.YYYY", "29.02.2100", ""},
		{"FXMon DD YYYY", "MAR  5 2024", "2024-03-05T00:00:00"},
		{"Dy DD.MM.YY", "Tue 05.03.24", "2024-03-05T00:00:00"},
		{"Dy DD.MM.YY", "Wed 05.03.24", ""},
		{"YY", "70", "1970-01-01T00:00:00"},
		{"YY", "69", "2069-01-01T00:00:00"},
		{"YYYY-DDD", "2024-366", "2024-12-31T00:00:00"},
		{"YYYY-DDD", "2023-366", ""},
		{"YYYY-DDD", "2023-000", ""},
		{"YYYYMMDD", "2024111", ""},
		{"HH12 A.M.", "12 a.m.", "1970-01-01T00:00:00"},
		{"HH12 AM", "13 PM", ""},
		{"HH24:MI:SS", "23:59:60", ""},
		{"HH24:MI:SS.MS", "1:2:3.4", "1970-01-01T01:02:03.4"},
		{"HH24:MI:SS.MS", "01:02:03.4567", ""},
		{"HH24:MI:SS.FF9", "01:02:03.123456789", "1970-01-01T01:02:03.123457"},
		{"HH24OF", "01Z", "1970-01-01T01:00:00+00:00"},
		{"HH24OF", "01-0330", "1970-01-01T01:00:00-03:30"},
		{"HH24 TZH", "01 03", ""},
		{"HH24 TZH", "01 +16", ""}};

	for (size_t i = 0; i < COUNT(cases); i++)
	{
		ByteBuf out = {.arena = arena};
		CivilTime time;

		if (time_pattern_parse(compiled(cases[i][0]), fenced(bytes_of(cases[i][1])),
							   &time))
			print_civil_time(&out, &time, true);
		CHECK_TEXT(buf_bytes(&out), cases[i][2]);
	}
}

TEST(a_pattern_that_could_mislead_is_refused)
{
	static const char *const cases[][2] = {
		{"YYYY-MM-DDTHH24", "\"THH24\" is not supported"},
		{"YYYY HH24 TZ", "\"TZ\" is not supported"},
		{"YYYY \"at", "a double quote is not closed"},
		{"HH:MI", "HH and HH12 need AM; HH24 counts 24 hours"},
		{"HH24:MI:SSSS", "\"SS\" gives a field a second time"},
		{"DD.MM", "a date needs a year"},
		{"YYYY-MI-DD", "DD needs a month"},
		{"--", "it has no field"}};

	for (size_t i = 0; i < COUNT(cases); i++)
	{
		Fault fault;

		CHECK(!time_pattern_compile(fenced(bytes_of(cases[i][0])), arena, &fault));
		CHECK_TEXT(bytes_of(fault.message), cases[i][1]);
	}
}

TEST(patterns_print_as_libc_does)
{
	const TimePattern *pattern = compiled("Day DD Month YYYY HH12:MI:SS AM");

	for (int i = 0; i < 2000; i++)
	{
		time_t seconds = (time_t) random_below(200000000000) - 20000000000;
		int64_t days = floor_divide(seconds, SECONDS_PER_DAY);
		CivilTime time =
			civil_time_of(days, (seconds - days * SECONDS_PER_DAY) * MICROS_PER_SECOND);
		ByteBuf out = {.arena = arena};
		char expected[80];

		strftime(expected, sizeof(expected), "%A %d %B %Y %I:%M:%S %p", gmtime(&seconds));
		CHECK(time_pattern_print(pattern, &time, &out));
		CHECK_TEXT(buf_bytes(&out), expected);
	}
}

TEST(times_are_respelt)
{
	static const char *const cases[][2] = {
		{" 2024-03-05T01:30+03:00[Europe/Moscow][u-ca=iso8601] ",
		 "2024-03-05T01:30+03:00"},
		{"Mar 05 01:30:00 GMT+03:00 2024", "Mar 05 01:30:00  +03:00 2024"},
		{"01:30:00,5 +0300 MSK m=+0.1", "01:30:00.5 +0300"},
		{"/Date(-1-0130)/", "1969-12-31T22:29:59.999-01:30"},
		{"/Date(1+9900)/", "/Date(1+9900)/"},
		{"10:30 +03 BC", "10:30 +03 BC"},
		{"10:30 Etc/GMT+3", "10:30 Etc/GMT+3"}};

	for (size_t i = 0; i < COUNT(cases); i++)
		CHECK_TEXT(respell_time(fenced(bytes_of(cases[i][0])), arena).text, cases[i][1]);
	CHECK(respell_time(LITERAL("10:30 MSK-3"), arena).has_posix_zone);
	CHECK(!respell_time(LITERAL("Sept-05-2024 10:30 PST8PDT"), arena).has_posix_zone);
	CHECK(respell_time(LITERAL("1.12.24"), arena).has_swappable_date);
	CHECK(!respell_time(LITERAL("2024.01.12.5"), arena).has_swappable_date);
	CHECK_TEXT(respell_time(LITERAL("10:30 ist 2024"), arena).shared_zone, "ist");
}

/* This would take hours if each word looked at all that follow it. */
TEST(a_long_run_of_words_and_digits_is_respelt_in_one_pass)
{
	ByteBuf text = {.arena = arena};

	for (int i = 0; i < 1000000; i++)
		buf_add_string(&text, "Mar1");
	CHECK(bytes_equal(respell_time(buf_bytes(&text), arena).text, buf_bytes(&text)));
}

TEST(durations_get_a_sign_for_each_part)
{
	static const char *const cases[][2] = {{"-1.02:03:04.5", "-1 days -02:03:04.5"},
										   {"-2 days, 0:00:01", "-2 days +0:00:01"},
										   {"-1h2m0.5s", "-1 h -2 m -0.5 s"},
										   {"-P1DT-2H", "P-1DT2H"},
										   {"1 day 2 hours", "1 day 2 hours"}};
	Bytes text;

	for (size_t i = 0; i < COUNT(cases); i++)
	{
		CHECK(respell_duration(fenced(bytes_of(cases[i][0])), arena, &text) ==
			  DURATION_CLEAR);
		CHECK_TEXT(text, cases[i][1]);
	}
	CHECK(respell_duration(LITERAL("1,5 h"), arena, &text) == DURATION_UNKNOWN);
	CHECK(respell_duration(LITERAL("-1 2:03"), arena, &text) == DURATION_SIGN);
}
