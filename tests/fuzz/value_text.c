/*
 * value_text.c
 *		Fuzzes what reads one value's text.  The input is a time pattern, then the text.
 */
#include "fuzz.h"

#include "format/text/binary.h"
#include "format/text/number.h"
#include "format/text/time_pattern.h"
#include "format/text/time_spelling.h"

static void
check_pattern(Bytes source, Bytes text)
{
	Fault fault;
	const TimePattern *pattern = time_pattern_compile(source, arena, &fault);
	ByteBuf out = {.arena = arena};
	CivilTime time;
	CivilTime read;

	if (pattern == NULL)
	{
		CHECK(is_utf8(bytes_of(fault.message)));
		return;
	}
	if (!time_pattern_parse(pattern, text, &time))
		return;
	if (time_pattern_print(pattern, &time, &out))
		CHECK(is_utf8(buf_bytes(&out)));

	/* A fraction may have been rounded up to 24:00. */
	out.len = 0;
	print_civil_time(&out, &time, true);
	CHECK_FOR(time.micros == MICROS_PER_SECOND ||
				  (parse_civil_time(buf_bytes(&out), &read) &&
				   civil_seconds(&read) == civil_seconds(&time) &&
				   read.zone == time.zone),
			  buf_bytes(&out));
}

static void
check_spellings(Bytes text)
{
	TimeSpelling spelling = respell_time(text, arena);
	Bytes zone = spelling.shared_zone;
	Bytes duration;
	CivilTime time;

	CHECK(is_utf8(spelling.text));
	CHECK(zone.len == 0 ||
		  (zone.data >= spelling.text.data &&
		   zone.data + zone.len <= spelling.text.data + spelling.text.len));
	if (parse_civil_time(text, &time))
		CHECK(bytes_equal(spelling.text, text) && !spelling.has_posix_zone &&
			  !spelling.has_split_minute && !spelling.has_swappable_date);
	respell_duration(text, arena, &duration);
	CHECK(is_utf8(duration));
}

static void
check_numbers_and_bytes(Bytes text)
{
	ByteBuf out = {.arena = arena};
	int64_t whole;
	Bytes bytes;
	Bytes again;

	if (parse_whole(text, &whole))
	{
		print_signed(&out, whole);
		CHECK(numbers_equal(text, buf_bytes(&out)));
	}
	if (parse_prefixed_hex(text, arena, &bytes) || parse_any_base64(text, arena, &bytes))
	{
		out.len = 0;
		print_base64(&out, bytes);
		CHECK(parse_any_base64(buf_bytes(&out), arena, &again) &&
			  bytes_equal(again, bytes));
	}
}

void
fuzz(Bytes input)
{
	Bytes pattern = take_section(&input);

	check_numbers_and_bytes(input);
	if (!is_utf8(pattern) || !is_utf8(input))
		return;
	check_pattern(pattern, input);
	check_spellings(input);
}
