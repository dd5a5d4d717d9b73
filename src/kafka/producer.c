/*
 * producer.c
 *		Writes messages to a topic.
 *
 * A client with messages in it is is_unusable until they are all acknowledged.  So
 * an error or a cancel destroys it, and no later statement sends its leftovers.
 */
#include "postgres.h"

#include "compat/compat.h"
#include "kafka/producer.h"
#include "kafka/round.h"
#include "kafka/topic.h"
#include "kafka/transaction.h"
#include "mpp/cluster.h"

#define MESSAGES_PER_POLL 1024

/* How long a failing INSERT waits to learn what became of messages in flight. */
#define SETTLE_MS 2000

struct Producer
{
	const ServerOptions *server;
	const TableOptions *table;
	Client *client;
	rd_kafka_topic_t *topic;
	int npartitions;
	Round *round; /* NULL where idempotence keeps the order */
	int64 sent;
	int64 delivered_before; /* by earlier statements of a Kafka transaction */
};

/* Stops the queue at once: the client's destruction comes a moment later. */
static void
purge(Client *client)
{
	rd_kafka_purge(client->rk, RD_KAFKA_PURGE_F_QUEUE);
}

Producer *
producer_open(const ServerOptions *server, const TableOptions *table, ResourceOwner owner)
{
	Producer *producer = palloc0(sizeof(Producer));
	Client *client = table->transactional
						 ? transaction_client(server, table)
						 : client_lease(CLIENT_PRODUCER, server, table, owner);

	producer->server = server;
	producer->table = table;
	producer->client = client;
	producer->npartitions = topic_count_partitions(client, server, table->topic);
	producer->topic = client_topic(client, table->topic);
	producer->delivered_before = client->delivered;
	if (!table->idempotent)
		producer->round = round_create(client->rk);

	if (table->transactional)
		transaction_begin(client, server);
	else
		client->detach = purge;
	client->is_unusable = true;
	client->has_connected = true;
	return producer;
}

/* Brokers have no one error for refusing idempotence. */
static int
errhint_for_write(const Producer *producer, rd_kafka_resp_err_t err)
{
	const TableOptions *table = producer->table;
	const Client *client = producer->client;

	if (!table->idempotent || table->transactional)
		return errhint_for_kafka(client, err, "");
	switch (err)
	{
		case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
			return errhint(
				"In Kafka's ACLs, allow this user to Write the topic. Before Kafka 2.8, also allow IdempotentWrite on the cluster, or set idempotent 'false' on the table.");
		case RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE:
		case RD_KAFKA_RESP_ERR_UNSUPPORTED_VERSION:
		case RD_KAFKA_RESP_ERR_UNSUPPORTED_FOR_MESSAGE_FORMAT:
			return errhint(
				"The broker may lack idempotence, or this compression. Set idempotent 'false' or compression 'none' on the table.");
		case RD_KAFKA_RESP_ERR__MSG_TIMED_OUT:
			/* Refused a producer id, the library asks again and reports nothing. */
			if (client->delivered == 0 &&
				client->last_error == RD_KAFKA_RESP_ERR_NO_ERROR)
				return errhint(
					"Check that the brokers are up, or raise delivery_timeout_ms. For brokers that lack idempotence, set idempotent 'false' on the table.");
			break;
		default:
			break;
	}
	return errhint_for_kafka(client, err, "");
}

static void
fail(Producer *producer, rd_kafka_resp_err_t err, const char *reason)
{
	Client *client = producer->client;
	int64 until = clock_ms() + SETTLE_MS;
	bool is_throttled = err == RD_KAFKA_RESP_ERR__MSG_TIMED_OUT &&
						was_throttled(client, producer->table->delivery_timeout_ms);
	const char *cause = is_throttled ? psprintf(" %s", describe_throttle(client)) : "";
	int in_doubt;

	if (client->last_error != RD_KAFKA_RESP_ERR_NO_ERROR)
		cause = psprintf("%s The last error was: %s", cause, client->last_reason);

	purge(client);
	while ((in_doubt = rd_kafka_outq_len(client->rk)) > 0 && clock_ms() < until)
		client_check_events(client, WAIT_SLICE_MS);

	ereport(
		ERROR,
		(errcode_for_kafka(err),
		 errmsg("could not write to topic \"%s\" on Kafka server \"%s\": %s",
				producer->table->topic, client->server_name,
				reason != NULL ? reason : rd_kafka_err2str(err)),
		 errdetail(INT64_FORMAT " of " INT64_FORMAT " messages were delivered%s%s%s.%s",
				   client->delivered - producer->delivered_before, producer->sent,
				   mpp_is_segment() ? " by this segment" : "",
				   in_doubt > 0 || err == RD_KAFKA_RESP_ERR__MSG_TIMED_OUT
					   ? ", and more may have been stored unacknowledged"
					   : "",
				   producer->table->transactional ? "; their transaction is aborted" : "",
				   cause),
		 is_throttled ? errhint_for_throttle(client, "delivery_timeout_ms")
					  : errhint_for_write(producer, err)));
}

static void
check_deliveries(Producer *producer, int timeout_ms)
{
	Client *client = producer->client;

	client_check_events(client, timeout_ms);
	if (client->undelivered == 0)
		return;

	/* A fatal error purges the queue, and the reports tell only of that. */
	if (client->delivery_error == RD_KAFKA_RESP_ERR__PURGE_QUEUE &&
		rd_kafka_fatal_error(client->rk, NULL, 0) != RD_KAFKA_RESP_ERR_NO_ERROR)
		fail(producer, client_note_fatal(client), NULL);
	fail(producer, client->delivery_error, NULL);
}

/* Waits until every message is acknowledged. */
static void
await_deliveries(Producer *producer)
{
	Client *client = producer->client;
	int64 until = clock_ms() + producer->table->delivery_timeout_ms + SETTLE_MS;
	int wait_ms = 0;

	do
	{
		if (clock_ms() >= until)
			fail(producer, RD_KAFKA_RESP_ERR__MSG_TIMED_OUT, NULL);

		/* This cuts the linger short, but only while it runs, and tells of no failure. */
		rd_kafka_flush(client->rk, 1);
		check_deliveries(producer, rd_kafka_outq_len(client->rk) > 0 ? wait_ms : 0);
		wait_ms = Min(2 * wait_ms + 1, WAIT_SLICE_MS);
	} while (rd_kafka_outq_len(client->rk) > 0);

	if (producer->round != NULL)
		producer->round->messages = 0;
}

static void
check_partition(Producer *producer, int32 partition)
{
	producer->npartitions = topic_count_partitions(producer->client, producer->server,
												   producer->table->topic);
	if (partition >= producer->npartitions)
		fail(producer, RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION,
			 psprintf("partition %d does not exist; the topic has partitions 0 to %d",
					  partition, producer->npartitions - 1));
}

static rd_kafka_resp_err_t
enqueue(Producer *producer, const Message *message)
{
	rd_kafka_headers_t *headers = NULL;
	rd_kafka_resp_err_t err;

	if (message->nheaders > 0)
		headers = rd_kafka_headers_new(message->nheaders);
	for (int i = 0; i < message->nheaders; i++)
		rd_kafka_header_add(headers, message->headers[i].name, -1,
							message->headers[i].value.data,
							(ssize_t) message->headers[i].value.len);

	/* A timestamp of zero means now.  On success the headers are the library's. */
	err = rd_kafka_producev(
		producer->client->rk, RD_KAFKA_V_RKT(producer->topic),
		RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
		RD_KAFKA_V_PARTITION(message->partition),
		RD_KAFKA_V_KEY(message->key.data, message->key.len),
		RD_KAFKA_V_VALUE((void *) message->value.data, message->value.len),
		RD_KAFKA_V_TIMESTAMP(message->timestamp == NO_TIMESTAMP ? 0 : message->timestamp),
		RD_KAFKA_V_HEADERS(headers), RD_KAFKA_V_END);
	if (err != RD_KAFKA_RESP_ERR_NO_ERROR && headers != NULL)
		rd_kafka_headers_destroy(headers);
	return err;
}

static void
refuse_message(Producer *producer, const Message *message, rd_kafka_resp_err_t err)
{
	Client *client = producer->client;
	size_t size = message->key.len + message->value.len;

	if (err == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE)
		fail(producer, err, psprintf("a message of %zu bytes is too large", size));
	if (err == RD_KAFKA_RESP_ERR__QUEUE_FULL)
		fail(
			producer, err,
			psprintf(
				"a message of %zu bytes is too large for \"rdkafka.queue.buffering.max.kbytes\"",
				size));

	/* The client's state is the effect; the cause is among its events. */
	check_deliveries(producer, 0);

	/* A fatal error refuses messages before its event is queued. */
	if (err == RD_KAFKA_RESP_ERR__FATAL)
		err = client_note_fatal(client);
	fail(producer, err, NULL);
}

void
producer_send(Producer *producer, const Message *message)
{
	rd_kafka_resp_err_t err;

	producer->sent++;
	if (unlikely(message->partition >= producer->npartitions))
		check_partition(producer, message->partition);
	if (producer->round != NULL && !round_has_room(producer->round, message))
		await_deliveries(producer);

	/* Acknowledged messages keep their place in the queue until we poll. */
	while ((err = enqueue(producer, message)) == RD_KAFKA_RESP_ERR__QUEUE_FULL &&
		   rd_kafka_outq_len(producer->client->rk) > 0)
	{
		if (producer->round != NULL)
			await_deliveries(producer);
		else
			check_deliveries(producer, WAIT_SLICE_MS);
	}

	if (unlikely(err != RD_KAFKA_RESP_ERR_NO_ERROR))
		refuse_message(producer, message, err);
	if (producer->round != NULL)
		round_add(producer->round, message);
	if (producer->sent % MESSAGES_PER_POLL == 0)
		check_deliveries(producer, 0);
}

void
producer_close(Producer *producer)
{
	Client *client = producer->client;

	await_deliveries(producer);
	if (producer->table->transactional)
		return;
	if (client->delivered != producer->sent)
		fail(producer, RD_KAFKA_RESP_ERR__FAIL, "some messages were never reported on");
	client->detach = NULL;
	client->is_unusable = client->last_error != RD_KAFKA_RESP_ERR_NO_ERROR;
	client_release(client);
}
