/*
 * range.c
 *		Cuts an extent down to what one scan reads.
 */
#include "postgres.h"

#include "kafka/topic.h"
#include "position/range.h"

Range *
extent_ranges(const Extent *extent)
{
	Range *ranges = palloc(extent->npartitions * sizeof(Range));

	for (int p = 0; p < extent->npartitions; p++)
		ranges[p] = (Range){
			.span = {.partition = p,
					 .start = extent->starts[p],
					 .end = extent->table->end_offset == END_LATEST ? extent->ends[p]
																	: UNLIMITED,
					 .log_end = Max(extent->ends[p], extent->starts[p]),
					 .quota = UNLIMITED},
			.floor = peek_only ? extent->log_starts[p] : extent->starts[p]};
	return ranges;
}

static bool
is_empty(const Window *window)
{
	return window->low >= window->high;
}

/*
 * Finds each window's first message in time, indexed by partition.  Every
 * earlier one is too old, in whatever order their timestamps are.
 */
static int64 *
seek_windows(const ServerOptions *server, const TableOptions *table, const Range *ranges,
			 const Window *windows, int count)
{
	int npartitions = ranges[count - 1].span.partition + 1;
	int64 *points = palloc(npartitions * sizeof(int64));
	bool any = false;

	for (int p = 0; p < npartitions; p++)
		points[p] = OFFSET_NOT_ASKED;
	for (int i = 0; i < count; i++)
	{
		if (windows[i].since == NO_TIMESTAMP || is_empty(&windows[i]))
			continue;
		points[ranges[i].span.partition] = windows[i].since;
		any = true;
	}

	if (any)
	{
		Deadline deadline = lookup_deadline(server);
		Client *client = client_lease(CLIENT_READER, server, table, CurrentResourceOwner);

		topic_count_partitions(client, server, table->topic);
		topic_list_offsets(client, table->topic, npartitions, points, &deadline);
		client_release(client);
	}
	return points;
}

/* The ranges must be in order of partition.  May be repeated with narrower windows. */
void
narrow_ranges(const ServerOptions *server, const TableOptions *table, Range *ranges,
			  const Window *windows, int count)
{
	int64 *found = count > 0 ? seek_windows(server, table, ranges, windows, count) : NULL;

	for (int i = 0; i < count; i++)
	{
		Range *range = &ranges[i];
		Span *span = &range->span;
		int64 low = windows[i].low;

		if (is_empty(&windows[i]))
		{
			range->is_excluded = true;
			span->end = span->start;
			continue;
		}

		if (found[span->partition] == OFFSET_NOT_FOUND)
			low = Max(low, span->log_end);
		else if (found[span->partition] != OFFSET_NOT_ASKED)
			low = Max(low, Min(found[span->partition], span->log_end));

		if (!windows[i].is_exact)
			range->hold = HOLD_FILTER;
		else if (low > span->start)
			range->hold = HOLD_LOWER_BOUND;

		if (low != NO_LOWER_BOUND)
			span->start = Max(low, range->floor);
		span->end = Min(span->end, windows[i].high);
	}
}

/* The starts have passed over what retention took; the user must hear of it. */
void
skip_lost_messages(const Extent *extent, const Range *ranges)
{
	for (int p = 0; extent->positions != NULL && p < extent->npartitions; p++)
	{
		int64 position = extent->positions->at[p].offset;

		if (position != NO_POSITION && position < extent->log_starts[p] &&
			!ranges[p].is_excluded)
			report_data_loss(extent->table, p, position, extent->log_starts[p]);
	}
}

static int64
backlog(const Span *span)
{
	return Max(Min(span->end, span->log_end) - span->start, 0);
}

static int64
room_in_backlog(const Span *span)
{
	return backlog(span) - span->quota;
}

static int64
room_for_arrivals(const Span *span)
{
	return span->end > Max(span->log_end, span->start) ? UNLIMITED : 0;
}

/* Deals messages evenly to the ranges that have room, and returns those left over. */
static int64
deal(Range *ranges, int count, int first, int64 messages, bool as_spare)
{
	int64 (*room)(const Span *) = as_spare ? room_for_arrivals : room_in_backlog;

	while (messages > 0)
	{
		int takers = 0;
		int64 each;

		for (int i = 0; i < count; i++)
			takers += room(&ranges[i].span) > 0;
		if (takers == 0)
			break;

		each = Max(messages / takers, 1);
		for (int i = 0; i < count; i++)
		{
			Span *span = &ranges[(first + i) % count].span;
			int64 share = Min(Min(each, room(span)), messages);

			*(as_spare ? &span->spare : &span->quota) += share;
			messages -= share;
		}
	}
	return messages;
}

/*
 * Shares out max_messages: first over what is waiting, then over what may yet
 * arrive.  Each load begins dealing further on, so even a cap below the number
 * of partitions starves none.
 */
void
share_messages(Range *ranges, int count, int64 max_messages)
{
	uint64 read_so_far = 0;
	int first;

	for (int i = 0; i < count; i++)
	{
		ranges[i].span.quota = 0;
		read_so_far += ranges[i].span.start;
	}
	first = (int) (read_so_far / max_messages % count);
	deal(ranges, count, first, deal(ranges, count, first, max_messages, false), true);
}
