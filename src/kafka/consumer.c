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

#include "kafka/consumer.h"
#include "kafka/epoch.h"
#include "kafka/fetch.h"
#include "kafka/read_timer.h"
#include "kafka/topic.h"
#include "mpp/cluster.h"

struct Consumer
{
	const ServerOptions *server;
	const TableOptions *table;
	Client *client;
	Fetch *fetch;
	ReadTimer timer;
	int nfetching;
	int64_t spare; /* messages left for spans that have used up their quota */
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

static char *
reading(const Consumer *consumer, int partition)
{
	return psprintf("read topic \"%s\" partition %d", consumer->table->topic, partition);
}

static void
start_fetching(Consumer *consumer, Span *span, int64 offset)
{
	rd_kafka_resp_err_t err = fetch_start(consumer->fetch, span, offset);

	if (err != RD_KAFKA_RESP_ERR_NO_ERROR)
		client_fail(consumer->client, err, NULL, reading(consumer, span->partition));
	consumer->nfetching++;
}

static void
stop_fetching(Consumer *consumer, Partition *partition)
{
	fetch_stop(consumer->fetch, partition);
	partition->span = NULL;
	consumer->nfetching--;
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

		span_begin(span);
		consumer->spare += span->spare;
	}
	foreach(cell, spans)
	{
		Span *span = lfirst(cell);

		if (span_wants_more(span, consumer->spare))
			wanted = lappend(wanted, span);
	}
	if (wanted == NIL)
		return consumer;

	consumer->server = server;
	consumer->table = table;
	consumer->with_headers = with_headers;
	consumer->message.headers = palloc(0);
	consumer->client = client_lease(CLIENT_READER, server, table, owner);
	topic_count_partitions(consumer->client, server, table->topic);
	consumer->fetch = fetch_attach(consumer->client, table->topic, wanted);

	foreach(cell, wanted)
	{
		Span *span = lfirst(cell);
		Partition *partition = &consumer->fetch->partitions[span->partition];

		partition->broker = NO_BROKER;

		/* A span may start at an offset that is yet to be written. */
		start_fetching(consumer, span, Min(span->start, span->log_end));
		fetch_check_epoch(consumer->fetch, span);
	}
	consumer->timer = read_timer_start(mode, table, wanted);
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

static void
report_truncation(Consumer *consumer, const Span *span, const char *reason)
{
	consumer->client->is_unusable = true;
	ereport(
		ERROR,
		(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		 errmsg(
			 "could not %s on Kafka server \"%s\": the log was truncated or recreated below offset " INT64_FORMAT,
			 reading(consumer, span->partition), consumer->server->name, span->next),
		 errdetail(
			 "Offsets that were read may now hold other messages, as after an unclean leader election. librdkafka says: %s",
			 reason),
		 consumer->table->offset_storage == STORAGE_NONE
			 ? 0
			 : errhint(
				   "Choose where to go on with kafka.reset_offsets() or kafka.set_offset().")));
}

/* The log was cut: at its start, or at its end. */
static void
recover_from_reset(Consumer *consumer, Partition *partition, const char *reason)
{
	Span *span = partition->span;
	int64 log_start = look_up(consumer, span->partition, OFFSET_EARLIEST);

	if (Min(span->next, span->log_end) >= log_start && span->next >= log_start)
		report_truncation(consumer, span, reason);

	if (span->next < log_start)
		report_data_loss(consumer->table, span->partition, span->next, log_start);
	stop_fetching(consumer, partition);
	span_skip_to(span, log_start);
	if (span->next < span->end)
		start_fetching(consumer, span, log_start);
}

/* A transaction marker can be of a later epoch than the message before it. */
static void
note_epoch_of_gap(Consumer *consumer, Span *span)
{
	EpochMark position = fetch_position(consumer->fetch, span->partition);

	/* Some versions also count the report of a partition's end as a message. */
	if (position.offset == span->next)
		span->known = position;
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
		span_skip_to(span, event->offset);
		if (span->next > span->known.offset)
			note_epoch_of_gap(consumer, span);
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
	consumer->client->has_connected = true;
}

/* The last spare message can complete other spans than the one that took it. */
static void
stop_complete_spans(Consumer *consumer)
{
	for (int p = 0; p < consumer->fetch->npartitions; p++)
	{
		Partition *partition = &consumer->fetch->partitions[p];

		if (partition->span != NULL && !span_wants_more(partition->span, consumer->spare))
			stop_fetching(consumer, partition);
	}
}

/* Counts a message in its partition's span.  False if it lies outside the span. */
static inline bool
accept_message(Consumer *consumer, Partition *partition,
			   const rd_kafka_message_t *message)
{
	int32 broker = rd_kafka_message_broker_id(message);
	bool had_spare = consumer->spare > 0;
	bool is_taken;

	Assert(span_wants_more(partition->span, consumer->spare));
	if (unlikely(broker != partition->broker))
		note_broker(consumer, partition, broker);

	is_taken = span_take(partition->span, message->offset, &consumer->spare);
	if (message->offset >= partition->span->known.offset)
		partition->span->known = epoch_mark(message->offset + 1, message_epoch(message));
	if (unlikely(had_spare && consumer->spare == 0))
		stop_complete_spans(consumer);
	else if (unlikely(!span_wants_more(partition->span, consumer->spare)))
		stop_fetching(consumer, partition);
	return is_taken;
}

static void
read_headers(Consumer *consumer, const rd_kafka_message_t *source)
{
	Message *message = &consumer->message;
	rd_kafka_headers_t *headers;
	rd_kafka_resp_err_t err;

	message->nheaders = 0;
	if (fetch_taken_lacks_headers(consumer->fetch))
		return;
	err = rd_kafka_message_headers(source, &headers);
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

static void
stop_early(Consumer *consumer)
{
	Fetch *fetch = consumer->fetch;
	bool reached_a_leader = false;

	for (int p = 0; p < fetch->npartitions; p++)
	{
		Partition *partition = &fetch->partitions[p];

		if (partition->span == NULL)
			continue;

		/* Silence from a leader that cannot be reached is not "no messages". */
		if (consumer->timer.mode == READ_FOR_A_TIME && !partition->heard &&
			(!reached_a_leader ||
			 consumer->client->last_error != RD_KAFKA_RESP_ERR_NO_ERROR))
		{
			look_up(consumer, p, OFFSET_LATEST);
			reached_a_leader = true;
		}
		stop_fetching(consumer, partition);
	}
}

/* Takes what the library has ready, or waits one slice for more. */
static void
refill(Consumer *consumer)
{
	Fetch *fetch = consumer->fetch;
	bool was_flowing = fetch_batch_has_progress(fetch);

	fetch_free_batch(fetch);
	client_check_events(consumer->client, 0);
	if (read_timer_says_stop(&consumer->timer, fetch, was_flowing))
		stop_early(consumer);
	else
		fetch_next_batch(fetch, consumer->table->batch_size,
						 read_timer_next_wait(&consumer->timer), was_flowing);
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
