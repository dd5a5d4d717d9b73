/*
 * consumer.c
 *		Reads spans of a topic's partitions.
 *
 * This uses librdkafka's simple consumer, which needs no group, and so no
 * connection to a coordinator and no right beyond the topic's.
 *
 * The last offset of a span may never arrive: it can be a transaction marker,
 * aborted, or compacted away.  So a span also ends with any later message, and
 * with a report that the partition has been read up to or past its end.
 */
#include "postgres.h"

#include "compat/mpp.h"
#include "kafka/consumer.h"
#include "kafka/topic.h"

#define DEFAULT_TIMEOUT_MS 5000

/* A batch should still be in the processor's cache when it is freed. */
#define MAX_BATCH 256

#define NO_BROKER (-1)

typedef struct Partition
{
	Span *span; /* NULL unless it is being fetched */
	int64 quota;
	int32 broker; /* that last sent a message */
	bool heard;
} Partition;

/* What must be undone after an error, when the executor's memory may be gone. */
typedef struct Fetch
{
	rd_kafka_topic_t *topic;
	rd_kafka_message_t *batch[MAX_BATCH];
	int count;
	int taken;
	int npartitions;
	Partition partitions[FLEXIBLE_ARRAY_MEMBER];
} Fetch;

struct Consumer
{
	const ServerOptions *server;
	const TableOptions *table;
	Client *client;
	Fetch *fetch;
	ConsumerMode mode;
	Deadline deadline;
	int64 progress; /* the library's, when last we were out of time */
	int nfetching;
	int64 spare;
	bool must_nudge;
	size_t queued;	 /* messages in the library's queue, when last we looked */
	size_t nudge_at; /* when it has fewer than this; 0 for never */
	bool with_headers;
	int header_room;
	Message message;
};

void
report_data_loss(const TableOptions *table, int partition, int64 position,
				 int64 log_start)
{
	bool fail = table->on_data_loss == ON_LOSS_FAIL;

	ereport(
		fail ? ERROR : WARNING,
		(errcode(fail ? ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE : ERRCODE_WARNING),
		 errmsg("topic \"%s\" partition %d lost " INT64_FORMAT
				" offsets before they were read",
				table->topic, partition, log_start - position),
		 errdetail("The position is " INT64_FORMAT
				   ", but the log now starts at " INT64_FORMAT ".",
				   position, log_start),
		 fail
			 ? errhint(
				   "To accept the loss, move the position with kafka.set_offset() or kafka.reset_offsets(), or set on_data_loss to 'warn'.")
			 : errhint("Load more often, or raise the topic's retention.")));
}

void
report_position_past_end(const TableOptions *table, int partition, int64 position,
						 int64 log_end)
{
	ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("position " INT64_FORMAT
						   " is past the end of topic \"%s\" partition %d",
						   position, table->topic, partition),
					errdetail("The log ends at " INT64_FORMAT
							  ". The topic may have been recreated or truncated.",
							  log_end),
					errhint("Choose where to go on with kafka.reset_offsets().")));
}

static void
free_batch(Fetch *fetch)
{
	for (int i = 0; i < fetch->count; i++)
		rd_kafka_message_destroy(fetch->batch[i]);
	fetch->count = fetch->taken = 0;
}

static void
detach_fetch(Client *client)
{
	Fetch *fetch = client->attachment;

	free_batch(fetch);
	for (int p = 0; p < fetch->npartitions; p++)
		if (fetch->partitions[p].span != NULL)
			rd_kafka_consume_stop(fetch->topic, p);

	/* A new queue, so that nothing prefetched stays with an idle client. */
	rd_kafka_queue_destroy(client->replies);
	client->replies = rd_kafka_queue_new(client->rk);
	free(fetch);
}

static char *
reading(const Consumer *consumer, int partition)
{
	return psprintf("read topic \"%s\" partition %d", consumer->table->topic, partition);
}

static void
start_fetching(Consumer *consumer, Span *span, int64 offset)
{
	if (rd_kafka_consume_start_queue(consumer->fetch->topic, span->partition, offset,
									 consumer->client->replies) != 0)
		client_fail(consumer->client, rd_kafka_last_error(), NULL,
					reading(consumer, span->partition));
	consumer->fetch->partitions[span->partition].span = span;
	consumer->nfetching++;
}

static void
stop_fetching(Consumer *consumer, Partition *partition)
{
	rd_kafka_consume_stop(consumer->fetch->topic, partition->span->partition);
	partition->span = NULL;
	consumer->nfetching--;
}

static void
restart_clock(Consumer *consumer)
{
	int timeout_ms = consumer->table->batch_timeout_ms;

	if (timeout_ms == 0 || consumer->mode == READ_TO_END)
		timeout_ms = Max(timeout_ms, DEFAULT_TIMEOUT_MS);
	consumer->deadline = deadline_in(timeout_ms, "batch_timeout_ms");
}

static void
attach_fetch(Consumer *consumer, List *spans)
{
	Client *client = consumer->client;
	int npartitions = 0;
	ListCell *cell;

	foreach(cell, spans)
		npartitions = Max(npartitions, ((Span *) lfirst(cell))->partition + 1);

	consumer->fetch =
		client_alloc(offsetof(Fetch, partitions) + npartitions * sizeof(Partition));
	consumer->fetch->npartitions = npartitions;
	client->attachment = consumer->fetch;
	client->detach = detach_fetch;
	consumer->fetch->topic = client_topic(client, consumer->table->topic);
}

Consumer *
consumer_open(const ServerOptions *server, const TableOptions *table, List *spans,
			  ConsumerMode mode, bool with_headers, ResourceOwner owner)
{
	Consumer *consumer = palloc0(sizeof(Consumer));
	List *wanted = NIL;
	ListCell *cell;

	foreach(cell, spans)
	{
		Span *span = lfirst(cell);

		span->next = span->start;
		span->messages = 0;
		consumer->spare += span->spare;
	}
	foreach(cell, spans)
	{
		Span *span = lfirst(cell);

		if (span->start < span->end && (span->quota > 0 || consumer->spare > 0))
			wanted = lappend(wanted, span);
	}
	if (wanted == NIL)
		return consumer;

	consumer->server = server;
	consumer->table = table;
	consumer->mode = mode;
	consumer->with_headers = with_headers;
	consumer->message.headers = palloc(0);
	consumer->must_nudge = !library_has_property("fetch.queue.backoff.ms");
	consumer->client = client_lease(CLIENT_READER, server, table, owner);
	topic_count_partitions(consumer->client, server, table->topic);
	attach_fetch(consumer, wanted);

	foreach(cell, wanted)
	{
		Span *span = lfirst(cell);
		Partition *partition = &consumer->fetch->partitions[span->partition];

		partition->quota = span->quota;
		partition->broker = NO_BROKER;

		/* A span may start at an offset that is yet to be written. */
		start_fetching(consumer, span, Min(span->start, span->log_end));
	}
	restart_clock(consumer);
	return consumer;
}

/* One partition's earliest or latest offset, as it is now. */
static int64
look_up(Consumer *consumer, int partition, int64 point)
{
	Deadline deadline =
		deadline_in(consumer->server->connect_timeout_ms, "connect_timeout_ms");
	int64 *points = palloc((partition + 1) * sizeof(int64));

	for (int p = 0; p < partition; p++)
		points[p] = OFFSET_NOT_ASKED;
	points[partition] = point;
	topic_list_offsets(consumer->client, consumer->table->topic, partition + 1, points,
					   &deadline);
	return points[partition];
}

/* The log was cut while we were reading it: at its start, or at its end. */
static void
recover_from_reset(Consumer *consumer, Partition *partition, const char *reason)
{
	Span *span = partition->span;
	int64 log_start = look_up(consumer, span->partition, OFFSET_EARLIEST);

	if (Min(span->next, span->log_end) >= log_start && span->next >= log_start)
		client_fail(consumer->client, RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE,
					psprintf("the log was truncated or recreated (%s)", reason),
					reading(consumer, span->partition));

	if (span->next < log_start)
		report_data_loss(consumer->table, span->partition, span->next, log_start);
	stop_fetching(consumer, partition);
	span->next = Max(span->next, Min(log_start, span->end));
	if (span->next < span->end)
		start_fetching(consumer, span, log_start);
}

static void
serve_fetch_error(Consumer *consumer, Partition *partition,
				  const rd_kafka_message_t *event)
{
	const char *reason = rd_kafka_message_errstr(event);

	if (event->err == RD_KAFKA_RESP_ERR__PARTITION_EOF)
	{
		Span *span = partition->span;

		partition->heard = true;
		span->next = Max(span->next, Min(event->offset, span->end));
		if (span->next == span->end)
			stop_fetching(consumer, partition);
	}
	else if (event->err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET)
		recover_from_reset(consumer, partition, reason);
	else if (event->err == RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION ||
			 !error_may_pass(event->err))
		client_fail(consumer->client, event->err, reason,
					reading(consumer, event->partition));
	else
		client_note_trouble(consumer->client, event->err, reason);
}

/* The library follows a new leader without a word. */
static void
note_broker(Consumer *consumer, Partition *partition, int32 broker)
{
	if (partition->broker != NO_BROKER)
		client_note_trouble(
			consumer->client, RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION,
			psprintf(
				"the leader of topic \"%s\" partition %d changed from broker %d to broker %d",
				consumer->table->topic, partition->span->partition, partition->broker,
				broker));
	partition->broker = broker;
	partition->heard = true;
	consumer->client->under_way = true;
}

static void
spend_spare(Consumer *consumer)
{
	Fetch *fetch = consumer->fetch;

	if (--consumer->spare > 0)
		return;
	for (int p = 0; p < fetch->npartitions; p++)
		if (fetch->partitions[p].span != NULL && fetch->partitions[p].quota == 0)
			stop_fetching(consumer, &fetch->partitions[p]);
}

/* Moves the span over a message, and says whether the message belongs to it. */
static inline bool
accept_message(Consumer *consumer, Partition *partition,
			   const rd_kafka_message_t *message)
{
	Span *span = partition->span;
	int32 broker = rd_kafka_message_broker_id(message);

	if (unlikely(broker != partition->broker))
		note_broker(consumer, partition, broker);
	if (unlikely(message->offset < span->next))
		return false;
	if (unlikely(message->offset >= span->end))
	{
		span->next = span->end;
		stop_fetching(consumer, partition);
		return false;
	}

	span->next = message->offset + 1;
	span->messages++;
	if (likely(partition->quota > 0))
		partition->quota--;
	else
		spend_spare(consumer);

	if (unlikely(span->next == span->end ||
				 (partition->quota == 0 && consumer->spare == 0)) &&
		partition->span != NULL)
		stop_fetching(consumer, partition);
	return true;
}

static void
read_headers(Consumer *consumer, const rd_kafka_message_t *source)
{
	Message *message = &consumer->message;
	rd_kafka_headers_t *headers;
	rd_kafka_resp_err_t err = rd_kafka_message_headers(source, &headers);

	message->nheaders = 0;
	if (err == RD_KAFKA_RESP_ERR__NOENT)
		return;
	if (err != RD_KAFKA_RESP_ERR_NO_ERROR)
		client_fail(consumer->client, err, NULL,
					psprintf("%s offset " INT64_FORMAT,
							 reading(consumer, source->partition), source->offset));

	message->nheaders = (int) rd_kafka_header_cnt(headers);
	if (message->nheaders > consumer->header_room)
	{
		message->headers =
			repalloc(message->headers, message->nheaders * sizeof(MessageHeader));
		consumer->header_room = message->nheaders;
	}
	for (int i = 0; i < message->nheaders; i++)
	{
		MessageHeader *header = &message->headers[i];

		rd_kafka_header_get_all(headers, i, &header->name,
								(const void **) &header->value.data, &header->value.len);
	}
}

/*
 * Before 2.2, a fetcher that finds the queue full sleeps for up to a second
 * unless it is given something to do.  We do not wait for the answer.
 */
static void
nudge_fetchers(Consumer *consumer)
{
	Fetch *fetch = consumer->fetch;
	rd_kafka_topic_partition_list_t *list =
		client_new_partitions(consumer->client, consumer->nfetching);

	for (int p = 0; p < fetch->npartitions; p++)
	{
		bool is_new_broker = fetch->partitions[p].span != NULL;

		for (int i = 0; is_new_broker && i < list->cnt; i++)
			is_new_broker = fetch->partitions[list->elems[i].partition].broker !=
							fetch->partitions[p].broker;
		if (is_new_broker)
			rd_kafka_topic_partition_list_add(list, consumer->table->topic, p)->offset =
				OFFSET_EARLIEST;
	}
	rd_kafka_offsets_for_times(consumer->client->rk, list, 0);
}

/* Nudges when half of the queue has gone, so that more arrives before it runs dry. */
static void
keep_fetchers_awake(Consumer *consumer)
{
	size_t queued = rd_kafka_queue_length(consumer->client->replies);

	if (queued > consumer->queued)
		consumer->nudge_at = queued / 2;
	else if (queued < consumer->nudge_at || queued == 0)
	{
		nudge_fetchers(consumer);
		consumer->nudge_at = 0;
	}
	consumer->queued = queued;
}

/* Transaction markers move the library's position, though we never see them. */
static bool
passed_unseen_offsets(Consumer *consumer)
{
	Fetch *fetch = consumer->fetch;
	rd_kafka_topic_partition_list_t *list =
		client_new_partitions(consumer->client, consumer->nfetching);
	int64 before = consumer->progress;

	for (int p = 0; p < fetch->npartitions; p++)
		if (fetch->partitions[p].span != NULL)
			rd_kafka_topic_partition_list_add(list, consumer->table->topic, p);
	rd_kafka_position(consumer->client->rk, list);

	consumer->progress = 0;
	for (int i = 0; i < list->cnt; i++)
		consumer->progress +=
			Max(list->elems[i].offset - 1 -
					fetch->partitions[list->elems[i].partition].span->next,
				0);
	return consumer->progress > before;
}

static void
run_out_of_time(Consumer *consumer)
{
	Fetch *fetch = consumer->fetch;
	bool reached_a_leader = false;

	if (consumer->mode == READ_TO_END && passed_unseen_offsets(consumer))
	{
		restart_clock(consumer);
		return;
	}

	for (int p = 0; p < fetch->npartitions; p++)
	{
		Partition *partition = &fetch->partitions[p];

		if (partition->span == NULL)
			continue;
		if (consumer->mode != READ_FOR_A_TIME)
			client_time_out(
				consumer->client, RD_KAFKA_RESP_ERR__TIMED_OUT, &consumer->deadline,
				psprintf("%s from offset " INT64_FORMAT " to its end at " INT64_FORMAT,
						 reading(consumer, p), partition->span->next,
						 partition->span->end));

		/* Silence from a leader that cannot be reached is not "no messages". */
		if (!partition->heard && (!reached_a_leader || consumer->client->last_error !=
														   RD_KAFKA_RESP_ERR_NO_ERROR))
		{
			look_up(consumer, p, OFFSET_LATEST);
			reached_a_leader = true;
		}
		stop_fetching(consumer, partition);
	}
}

static bool
has_progress(const Fetch *fetch)
{
	for (int i = 0; i < fetch->count; i++)
		if (fetch->batch[i]->err == RD_KAFKA_RESP_ERR_NO_ERROR ||
			fetch->batch[i]->err == RD_KAFKA_RESP_ERR__PARTITION_EOF)
			return true;
	return false;
}

/* Takes what the library has ready, or waits one slice for more. */
static void
refill(Consumer *consumer)
{
	Fetch *fetch = consumer->fetch;
	rd_kafka_queue_t *queue = consumer->client->replies;
	bool was_flowing = has_progress(fetch);

	free_batch(fetch);
	client_attend(consumer->client, 0);
	if (was_flowing && consumer->mode == READ_TO_END)
		restart_clock(consumer);
	if (deadline_passed(&consumer->deadline))
	{
		run_out_of_time(consumer);
		return;
	}

	if (was_flowing && consumer->must_nudge)
		keep_fetchers_awake(consumer);

	/* With a timeout, the batch call would wait for the whole array to fill. */
	fetch->count = (int) rd_kafka_consume_batch_queue(
		queue, 0, fetch->batch, Min(consumer->table->batch_size, MAX_BATCH));
	if (fetch->count > 0)
		return;

	fetch->batch[0] = rd_kafka_consume_queue(
		queue, (int) Max(Min(consumer->deadline.at - clock_ms(), WAIT_SLICE_MS), 0));
	fetch->count = fetch->batch[0] != NULL;
}

const Message *
consumer_next(Consumer *consumer)
{
	Fetch *fetch = consumer->fetch;
	Message *message = &consumer->message;

	while (consumer->nfetching > 0)
	{
		rd_kafka_message_t *source;
		Partition *partition;

		if (unlikely(fetch->taken == fetch->count))
		{
			if (mpp_query_is_finishing())
				break;
			refill(consumer);
			continue;
		}

		source = fetch->batch[fetch->taken++];
		if (unlikely(source->partition < 0 || source->partition >= fetch->npartitions))
			client_fail(consumer->client, source->err, rd_kafka_message_errstr(source),
						psprintf("read topic \"%s\"", consumer->table->topic));
		partition = &fetch->partitions[source->partition];

		if (unlikely(partition->span == NULL))
			continue;
		if (unlikely(source->err != RD_KAFKA_RESP_ERR_NO_ERROR))
			serve_fetch_error(consumer, partition, source);
		else if (accept_message(consumer, partition, source))
		{
			message->partition = source->partition;
			message->offset = source->offset;
			message->timestamp = rd_kafka_message_timestamp(source, NULL);
			message->key = (Bytes){source->key, source->key_len};
			message->value = (Bytes){source->payload, source->len};
			if (consumer->with_headers)
				read_headers(consumer, source);
			return message;
		}
	}
	return NULL;
}

bool
consumer_finished(const Consumer *consumer)
{
	return consumer->nfetching == 0;
}

void
consumer_close(Consumer *consumer)
{
	if (consumer->client != NULL)
		client_release(consumer->client);
	pfree(consumer);
}
