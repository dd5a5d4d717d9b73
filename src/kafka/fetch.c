/*
 * fetch.c
 *		What librdkafka holds for a consumer: its partitions and its batch.
 */
#include "postgres.h"

#include "compat/wait_event.h"
#include "kafka/epoch.h"
#include "kafka/fetch.h"
#include "util/thread.h"

/* The newest librdkafka, 2.15, of which we know that it does not copy what it fetches. */
#define LAST_IN_PLACE_VERSION 0x020fffff

/* The most that lies between one record's value and the next one's key or value. */
#define MAX_RECORD_FRAMING 32

static void
detach(Client *client)
{
	Fetch *fetch = client->attachment;

	fetch_free_batch(fetch);
	spent_free(&fetch->spent);
	for (int p = 0; p < fetch->npartitions; p++)
		if (fetch->partitions[p].is_started)
			rd_kafka_consume_stop(fetch->topic, p);
	while (fetch->ring != NULL && fetch->ring->count > 0)
		rd_kafka_message_destroy(ring_take(fetch->ring));
	free(fetch->ring);

	/* A new queue, so that nothing prefetched stays with an idle client. */
	fetch_size_count_dropped(&client->fetch_size, client->replies);
	rd_kafka_queue_destroy(client->replies);
	client->replies = rd_kafka_queue_new(client->rk);
	free(fetch);
}

/* Whether the spans end before their partitions do, each at a point of its own. */
static bool
should_look_ahead(List *spans)
{
	bool has_quota = false;
	ListCell *cell;

	foreach(cell, spans)
	{
		const Span *span = lfirst(cell);

		if (span->spare > 0)
			return false;
		has_quota |= span->quota < span->log_end - span->start;
	}
	return has_quota;
}

/* Makes room for the spans' partitions, but starts none. */
Fetch *
fetch_attach(Client *client, const char *topic, List *spans)
{
	int npartitions = 0;
	ListCell *cell;
	Fetch *fetch;

	foreach(cell, spans)
		npartitions = Max(npartitions, ((Span *) lfirst(cell))->partition + 1);

	fetch =
		calloc_or_error(offsetof(Fetch, partitions) + npartitions * sizeof(Partition));
	fetch->client = client;
	fetch->npartitions = npartitions;
	fetch->must_wake = !library_has_property("fetch.queue.backoff.ms");
	fetch->reads_in_place = rd_kafka_version() <= LAST_IN_PLACE_VERSION;
	client->attachment = fetch;
	client->detach = detach;
	fetch->topic = client_topic(client, topic);
	fetch_size_begin(&client->fetch_size, client->rk, fetch->topic);
	if (should_look_ahead(spans))
		fetch->ring = calloc_or_error(sizeof(Ring));
	return fetch;
}

rd_kafka_resp_err_t
fetch_start(Fetch *fetch, Span *span, int64 offset)
{
	Partition *partition = &fetch->partitions[span->partition];

	if (rd_kafka_consume_start_queue(fetch->topic, span->partition, offset,
									 fetch->client->replies) != 0)
		return rd_kafka_last_error();
	partition->span = span;
	partition->foreseen = *span;
	partition->is_started = true;
	return RD_KAFKA_RESP_ERR_NO_ERROR;
}

/* The library drops what it has of the partition.  What we have taken stays. */
void
fetch_stop(Fetch *fetch, Partition *partition)
{
	const Span *span = partition->span;

	if (!partition->is_started)
		return;
	if (span->next < span->log_end)
		fetch_size_count_dropped(&fetch->client->fetch_size, fetch->client->replies);
	rd_kafka_consume_stop(fetch->topic, span->partition);
	partition->is_started = false;
}

bool
fetch_batch_has_progress(const Fetch *fetch)
{
	for (int i = 0; i < fetch->count; i++)
		if (fetch->batch[i]->err == RD_KAFKA_RESP_ERR_NO_ERROR ||
			fetch->batch[i]->err == RD_KAFKA_RESP_ERR__PARTITION_EOF)
			return true;
	return false;
}

void
fetch_free_batch(Fetch *fetch)
{
	spent_add(&fetch->spent, &fetch->client->is_unpacking, fetch->batch, fetch->count);
	fetch->count = fetch->taken = 0;
}

/*
 * Before 2.2, a fetcher that finds the queue full sleeps for up to a second
 * unless it is given something to do.  We do not wait for the answer.
 */
static void
wake_fetchers(Fetch *fetch)
{
	rd_kafka_topic_partition_list_t *list = client_new_partitions(fetch->client, 1);

	for (int p = 0; p < fetch->npartitions; p++)
	{
		bool is_new_broker = fetch->partitions[p].span != NULL;

		for (int i = 0; is_new_broker && i < list->cnt; i++)
			is_new_broker = fetch->partitions[list->elems[i].partition].broker !=
							fetch->partitions[p].broker;
		if (is_new_broker)
			rd_kafka_topic_partition_list_add(list, rd_kafka_topic_name(fetch->topic), p)
				->offset = OFFSET_EARLIEST;
	}
	rd_kafka_offsets_for_times(fetch->client->rk, list, 0);
}

/*
 * Wakes them when half of the queue has gone, so that more arrives before it runs
 * dry.  It can also run dry at once, if it held only stopped partitions' messages.
 */
static void
wake_fetchers_in_time(Fetch *fetch)
{
	size_t queued = rd_kafka_queue_length(fetch->client->replies) +
					(fetch->ring != NULL ? fetch->ring->count : 0);

	if (queued > fetch->queued)
		fetch->wake_at = queued / 2;
	else if (queued < fetch->wake_at || fetch->count == 0)
	{
		wake_fetchers(fetch);
		fetch->wake_at = 0;
	}
	fetch->queued = queued;
}

/* Stops a partition if this is the last message that its span will take. */
static void
foresee(Fetch *fetch, const rd_kafka_message_t *message)
{
	int64_t no_spare = 0;
	Partition *partition;

	if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR || message->partition < 0 ||
		message->partition >= fetch->npartitions)
		return;
	partition = &fetch->partitions[message->partition];
	(void) span_take(&partition->foreseen, message->offset, &no_spare);
	if (!span_wants_more(&partition->foreseen, no_spare))
		fetch_stop(fetch, partition);
}

/* For messages that have just been put into the batch.  Returns their number. */
static int
note_taken(Fetch *fetch, int count)
{
	fetch_size_count_taken(&fetch->client->fetch_size, fetch->client->rk, fetch->batch,
						   count);
	for (int i = 0; i < count && fetch->ring != NULL; i++)
		foresee(fetch, fetch->batch[i]);
	return count;
}

/* With a timeout, this call would wait for the whole array to fill. */
static int
take_ready(Fetch *fetch, int size)
{
	return note_taken(fetch, (int) rd_kafka_consume_batch_queue(fetch->client->replies, 0,
																fetch->batch, size));
}

/*
 * The library cannot be told where a span ends, and would fetch far beyond it while we
 * work through its queue.  So we take messages early, to stop each partition in time.
 */
static int
take_through_ring(Fetch *fetch, int size)
{
	int count = size;

	while (count == size && ring_has_room(fetch->ring, size))
	{
		count = take_ready(fetch, size);
		for (int i = 0; i < count; i++)
			ring_add(fetch->ring, fetch->batch[i]);
	}
	count = Min(fetch->ring->count, size);
	for (int i = 0; i < count; i++)
		fetch->batch[i] = ring_take(fetch->ring);
	return count;
}

/* Takes what the library has ready, or waits for one message. */
void
fetch_next_batch(Fetch *fetch, int size, int timeout_ms, bool was_flowing)
{
	size = Min(size, MAX_BATCH);
	fetch->count =
		fetch->ring != NULL ? take_through_ring(fetch, size) : take_ready(fetch, size);
	if (was_flowing && fetch->must_wake)
		wake_fetchers_in_time(fetch);
	if (fetch->count > 0)
		return;

	wait_event_begin(WAITING_FOR_MESSAGES);
	fetch->batch[0] = rd_kafka_consume_queue(fetch->client->replies, timeout_ms);
	wait_event_end();
	fetch->count = note_taken(fetch, fetch->batch[0] != NULL);
}

/*
 * Whether the message that was just taken is seen to have no headers.  The library makes
 * a buffer to find that out, which costs as much as decoding a row of Avro.  In a record
 * their count follows the value, and we may look at it if the next record is just behind.
 */
bool
fetch_taken_lacks_headers(const Fetch *fetch)
{
	const rd_kafka_message_t *taken = fetch->batch[fetch->taken - 1];
	const rd_kafka_message_t *next;
	const char *end;
	uintptr_t gap;

	if (!fetch->reads_in_place || fetch->taken == fetch->count || taken->len == 0)
		return false;
	next = fetch->batch[fetch->taken];
	end = (const char *) taken->payload + taken->len;
	gap = (uintptr_t) (next->key != NULL ? next->key : next->payload) - (uintptr_t) end;
	return next->err == RD_KAFKA_RESP_ERR_NO_ERROR && gap > 0 &&
		   gap <= MAX_RECORD_FRAMING && *end == 0;
}

static rd_kafka_topic_partition_t *
list_one_partition(Fetch *fetch, int partition)
{
	return rd_kafka_topic_partition_list_add(client_new_partitions(fetch->client, 1),
											 rd_kafka_topic_name(fetch->topic),
											 partition);
}

/*
 * For a span that has just been started.  A seek with an epoch drops what was fetched,
 * and asks the leader whether the log was cut.  If so, an offset reset is reported.
 */
void
fetch_check_epoch(Fetch *fetch, const Span *span)
{
	rd_kafka_topic_partition_t *item;

	if (span_epoch_to_check(span) == NO_EPOCH)
		return;
	item = list_one_partition(fetch, span->partition);
	item->offset = span->start;
	set_listed_epoch(item, span_epoch_to_check(span));
	rd_kafka_error_destroy(
		rd_kafka_seek_partitions(fetch->client->rk, fetch->client->partitions, 0));
	if (item->err != RD_KAFKA_RESP_ERR__IN_PROGRESS &&
		item->err != RD_KAFKA_RESP_ERR_NO_ERROR)
		client_fail(fetch->client, item->err, NULL,
					psprintf("check the position in topic \"%s\" partition %d",
							 item->topic, item->partition));
}

/* Just after the last message or transaction marker that the library has handed out. */
EpochMark
fetch_position(Fetch *fetch, int partition)
{
	rd_kafka_topic_partition_t *item = list_one_partition(fetch, partition);

	rd_kafka_position(fetch->client->rk, fetch->client->partitions);
	return listed_mark(item);
}

/* Transaction markers move the library's position, though we never see them. */
bool
fetch_passed_unseen_offsets(Fetch *fetch)
{
	rd_kafka_topic_partition_list_t *list =
		client_new_partitions(fetch->client, fetch->npartitions);
	int64 before = fetch->unseen;

	for (int p = 0; p < fetch->npartitions; p++)
		if (fetch->partitions[p].span != NULL)
			rd_kafka_topic_partition_list_add(list, rd_kafka_topic_name(fetch->topic), p);
	rd_kafka_position(fetch->client->rk, list);

	fetch->unseen = 0;
	for (int i = 0; i < list->cnt; i++)
		fetch->unseen += Max(list->elems[i].offset - 1 -
								 fetch->partitions[list->elems[i].partition].span->next,
							 0);
	return fetch->unseen > before;
}
