/*
 * fetch_size.c
 *		Chooses how much a reader asks a broker for at once.
 *
 * Kafka limits a fetch by its compressed size, and librdkafka unpacks all of it at
 * once, so 250 kB can become a gigabyte.  A read therefore begins with small
 * fetches, which grow as far as its messages have proved to allow.
 */
#include "postgres.h"

#include "kafka/fetch_size.h"

#define SMALLEST_FETCH_BYTES 4096
#define UNPACKED_FETCH_BYTES (48 << 20)

/* Runs on the library's threads.  What is over the limit may be mere framing. */
static rd_kafka_resp_err_t
count_answer(rd_kafka_t *rk, int socket, const char *broker, int32_t broker_id,
			 int16_t api_key, int16_t api_version, int32_t request_id, size_t bytes,
			 int64_t round_trip, rd_kafka_resp_err_t err, void *opaque)
{
	FetchSize *size = opaque;
	int64 limit = __atomic_load_n(&size->bytes, __ATOMIC_RELAXED);

	if (api_key == FETCH_API_KEY)
		__atomic_add_fetch(&size->received, Min((int64) bytes, limit), __ATOMIC_RELAXED);
	return RD_KAFKA_RESP_ERR_NO_ERROR;
}

static rd_kafka_resp_err_t
count_answers(rd_kafka_t *rk, const rd_kafka_conf_t *conf, void *size, char *reason,
			  size_t reason_size)
{
	((FetchSize *) size)->bytes = LARGEST_FETCH_BYTES;
	return rd_kafka_interceptor_add_on_response_received(rk, "kafka_fdw", count_answer,
														 size);
}

void
fetch_size_attach(FetchSize *size, rd_kafka_conf_t *conf)
{
	rd_kafka_conf_interceptor_add_on_new(conf, "kafka_fdw", count_answers, size);
}

/* Whether the library has run our interceptor for a new client. */
bool
fetch_size_has_started(const FetchSize *size)
{
	return size->bytes != 0;
}

/*
 * The library has no call for this, and names a running client's properties read-only.
 * But this one is a plain int that it reads anew for each request, and any value will
 * do.  A version that kept its first value would only make the largest fetches.
 */
static void
set_size(FetchSize *size, rd_kafka_t *rk, int bytes)
{
	char value[16];

	snprintf(value, sizeof(value), "%d", bytes);
	rd_kafka_conf_set((rd_kafka_conf_t *) rd_kafka_conf(rk), FETCH_LIMIT, value, NULL, 0);
	__atomic_store_n(&size->bytes, bytes, __ATOMIC_RELAXED);
}

/*
 * When the next fetch starts, all that was received has been counted, but for a queue's
 * worth at most.  That bounds how far it expanded, and lets the size triple each time.
 */
static void
choose_size(FetchSize *size, rd_kafka_t *rk)
{
	double allowed = (double) __atomic_load_n(&size->received, __ATOMIC_RELAXED) *
					 UNPACKED_FETCH_BYTES / (double) (size->unpacked + QUEUE_BYTES);
	int bytes = LARGEST_FETCH_BYTES;

	while (bytes > SMALLEST_FETCH_BYTES && bytes > allowed)
		bytes /= 2;
	if (fetch_size_has_started(size) && size->bytes != bytes)
		set_size(size, rk, bytes);
}

/* Earlier reads of the same topic count for half, so that a sink need not start small. */
void
fetch_size_begin(FetchSize *size, rd_kafka_t *rk, const rd_kafka_topic_t *topic)
{
	int64 received = __atomic_exchange_n(&size->received, 0, __ATOMIC_RELAXED);

	if (topic == size->topic)
	{
		__atomic_add_fetch(&size->received, received / 2, __ATOMIC_RELAXED);
		size->unpacked /= 2;
	}
	else
		size->unpacked = 0;
	size->topic = topic;
	choose_size(size, rk);
}

void
fetch_size_count_taken(FetchSize *size, rd_kafka_t *rk, rd_kafka_message_t *const *taken,
					   int count)
{
	int64 bytes = 0;

	for (int i = 0; i < count; i++)
		bytes += message_memory(taken[i]);
	if (count > 0)
		size->message_bytes = bytes / count;
	size->unpacked += bytes;
	choose_size(size, rk);
}

/* The library drops a stopped partition's messages unseen, and they may be all it has. */
void
fetch_size_count_dropped(FetchSize *size, rd_kafka_queue_t *queue)
{
	size->unpacked += (int64) rd_kafka_queue_length(queue) * size->message_bytes;
}
