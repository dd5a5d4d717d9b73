/*
 * read_timer.c
 *		Decides when a consumer has waited long enough.
 */
#include "postgres.h"

#include "kafka/read_timer.h"

#define DEFAULT_TIMEOUT_MS 5000

/* Under a quota, when READ_SOME makes do with what it has, and when it gives up. */
#define THROTTLED_READ_MS 5000
#define THROTTLED_READ_LIMIT_MS 30000

static bool
may_stop_short(const ReadTimer *timer)
{
	return timer->mode == READ_SOME || timer->mode == READ_SOME_OR_NONE;
}

/* Whether the deadline is for the next message, and not for the whole read. */
static bool
times_stalls(const ReadTimer *timer)
{
	return timer->mode == READ_TO_END || may_stop_short(timer);
}

static void
restart(ReadTimer *timer)
{
	int timeout_ms = timer->table->batch_timeout_ms;

	if (timeout_ms == 0 || times_stalls(timer))
		timeout_ms = Max(timeout_ms, DEFAULT_TIMEOUT_MS);
	timer->deadline = deadline_in(timeout_ms, "batch_timeout_ms");
}

ReadTimer
read_timer_start(ConsumerMode mode, const TableOptions *table, List *spans)
{
	ReadTimer timer = {mode, table, spans, clock_ms()};

	restart(&timer);
	return timer;
}

static bool
has_advanced(const ReadTimer *timer)
{
	ListCell *cell;

	foreach(cell, timer->spans)
	{
		const Span *span = lfirst(cell);

		if (span->next > span->start)
			return true;
	}
	return false;
}

/* A span that waits for messages which are known to exist, or NULL. */
static const Span *
find_backlog(const ReadTimer *timer, const Fetch *fetch)
{
	for (int p = 0; p < fetch->npartitions; p++)
	{
		const Span *span = fetch->partitions[p].span;

		if (span != NULL &&
			(timer->mode != READ_FOR_A_TIME || span->next < span->log_end))
			return span;
	}
	return NULL;
}

static char *
reading_backlog(const ReadTimer *timer, const Fetch *fetch)
{
	const Span *span = find_backlog(timer, fetch);

	return psprintf("read topic \"%s\" partition %d from offset " INT64_FORMAT
					" to its end at " INT64_FORMAT,
					timer->table->topic, span->partition, span->next,
					span->end == UNLIMITED ? span->log_end : span->end);
}

static void
time_out(const ReadTimer *timer, const Fetch *fetch)
{
	client_time_out(fetch->client, RD_KAFKA_RESP_ERR__TIMED_OUT, &timer->deadline,
					reading_backlog(timer, fetch));
}

static bool
stall_ends_read(ReadTimer *timer, Fetch *fetch)
{
	if (fetch_passed_unseen_offsets(fetch))
	{
		restart(timer);
		return false;
	}
	if (throttle_excuses(fetch->client, &timer->deadline,
						 may_stop_short(timer) ? THROTTLED_READ_LIMIT_MS
											   : THROTTLE_LIMIT_MS))
		return false;
	if (timer->mode == READ_TO_END || (timer->mode == READ_SOME && !has_advanced(timer)))
		time_out(timer, fetch);

	/* Its next user would queue behind the fetch that is stuck. */
	fetch->client->is_unusable = true;
	client_note_trouble(fetch->client, RD_KAFKA_RESP_ERR__TIMED_OUT,
						psprintf("could not %s in time", reading_backlog(timer, fetch)));
	return true;
}

/* A quota that could leave one timed read empty might do so to every load. */
static bool
time_ends_read(ReadTimer *timer, const Fetch *fetch)
{
	if (!was_throttled(fetch->client, DEFAULT_TIMEOUT_MS) || has_advanced(timer) ||
		find_backlog(timer, fetch) == NULL)
		return true;

	if (clock_ms() >= timer->started_at + THROTTLE_LIMIT_MS)
	{
		timer->deadline = (Deadline){timer->started_at + THROTTLE_LIMIT_MS,
									 THROTTLE_LIMIT_MS, timer->deadline.option};
		time_out(timer, fetch);
	}
	restart(timer);
	return false;
}

/* To be asked between batches.  It fails where the mode allows no partial result. */
bool
read_timer_says_stop(ReadTimer *timer, Fetch *fetch, bool was_flowing)
{
	if (was_flowing && times_stalls(timer))
		restart(timer);

	/* Only once the queue is empty, since what is in it has cost quota. */
	if (!was_flowing && may_stop_short(timer) &&
		was_throttled(fetch->client, WAIT_SLICE_MS) &&
		clock_ms() >= timer->started_at + THROTTLED_READ_MS && has_advanced(timer))
		return true;

	if (!deadline_passed(&timer->deadline))
		return false;
	if (timer->mode == READ_TO_END_IN_TIME)
		time_out(timer, fetch);
	return times_stalls(timer) ? stall_ends_read(timer, fetch)
							   : time_ends_read(timer, fetch);
}

/* How long to wait for a message before asking again. */
int
read_timer_next_wait(const ReadTimer *timer)
{
	int64 left = timer->deadline.at - clock_ms();

	if (left < 0 && times_stalls(timer))
		return WAIT_SLICE_MS;
	return (int) Max(Min(left, WAIT_SLICE_MS), 0);
}
