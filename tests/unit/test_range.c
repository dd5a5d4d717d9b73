/*
 * test_range.c
 *		The arithmetic of spans and ranges, against plain models of it.
 */
#include "position/range.h"
#include "unit.h"

#define ROUNDS 20000
#define LOG_SIZE 24
#define PARTITIONS 5

static int64_t
random_offset(void)
{
	return (int64_t) random_below(LOG_SIZE + 1);
}

TEST(a_span_never_passes_a_message_that_it_did_not_take)
{
	for (int round = 0; round < ROUNDS; round++)
	{
		uint64_t log = random_bits(); /* a bit for each offset that has a message */
		Span span = {.start = random_offset(), .end = random_offset()};
		int64_t spare = (int64_t) random_below(3);
		int64_t allowed;
		uint64_t taken = 0;
		uint64_t passed = 0;

		span.quota = random_offset();
		allowed = span.quota + spare;
		span_begin(&span);

		/* A fetch may begin before the span does. */
		for (int offset = 0; offset < LOG_SIZE && span_wants_more(&span, spare); offset++)
			if ((log >> offset & 1) && span_take(&span, offset, &spare))
				taken |= UINT64_C(1) << offset;

		for (int64_t offset = span.start; offset < span.next; offset++)
			passed |= log & UINT64_C(1) << offset;
		CHECK(taken == passed && span.messages == __builtin_popcountll(taken));
		CHECK(span.messages <= allowed && spare >= 0);
		CHECK(span.next == span.start || span.next <= span.end);
	}
}

TEST(an_epoch_is_checked_only_at_the_position_and_after_a_change_of_leader)
{
	Span span = {.start = 5, .position = epoch_mark(5, 0), .known = epoch_mark(9, 1)};

	CHECK(span_epoch_to_check(&span) == 0);
	span.known = epoch_mark(9, NO_EPOCH);
	CHECK(span_epoch_to_check(&span) == 0);
	span.known = epoch_mark(9, 0);
	CHECK(span_epoch_to_check(&span) == NO_EPOCH);

	span.known = epoch_mark(9, 1);
	for (span.start = 4; span.start <= 6; span.start += 2)
		CHECK(span_epoch_to_check(&span) == NO_EPOCH);
	CHECK(span_epoch_to_check(&(Span){0}) == NO_EPOCH);
	CHECK(epoch_at(span.known, 9) == 1 && epoch_at(span.known, 10) == NO_EPOCH);
}

TEST(a_position_may_move_only_if_a_window_skips_nothing)
{
	for (int round = 0; round < ROUNDS; round++)
	{
		int64_t position = random_offset();
		Range range = {.span = {.start = position, .end = LOG_SIZE, .log_end = LOG_SIZE},
					   .floor = position};
		Window window = {.low = random_below(3) > 0 ? random_offset() : NO_LOWER_BOUND};
		int64_t first_in_time;

		window.high = random_offset();
		window.is_exact = random_below(3) > 0;
		first_in_time = random_below(3) == 0 ? random_offset() : NO_LOWER_BOUND;
		narrow_range(&range, &window, first_in_time);

		for (int64_t offset = 0; offset < LOG_SIZE; offset++)
			CHECK((offset >= range.span.start && offset < range.span.end) ==
				  (offset >= position && offset >= window.low && offset < window.high &&
				   offset >= first_in_time));
		CHECK(range.is_excluded || (range.stay_reason == STAY_NONE) ==
									   (window.is_exact && range.span.start == position));
	}
}

TEST(capped_loads_drain_every_partition_and_keep_the_cap)
{
	for (int round = 0; round < ROUNDS; round++)
	{
		int64_t cap = 1 + (int64_t) random_below(12);
		Range ranges[PARTITIONS] = {0};
		int64_t waiting = 0;

		for (int p = 0; p < PARTITIONS; p++)
			waiting += ranges[p].span.end = ranges[p].span.log_end = random_offset();

		while (waiting > 0)
		{
			int64_t given = 0;

			share_messages(ranges, PARTITIONS, cap);
			for (int p = 0; p < PARTITIONS; p++)
			{
				Span *span = &ranges[p].span;

				CHECK(span->quota <= span->end - span->start && span->spare == 0);
				CHECK(span->quota >= cap / PARTITIONS ||
					  span->quota == span->end - span->start);
				span->start += span->quota;
				given += span->quota;
			}
			CHECK(given == (waiting < cap ? waiting : cap));
			waiting -= given;
		}
	}
}
