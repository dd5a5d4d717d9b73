/*
 * fetch_size.h
 *		Chooses how much a reader asks a broker for at once.
 */
#ifndef KAFKA_FDW_FETCH_SIZE_H
#define KAFKA_FDW_FETCH_SIZE_H

#include <librdkafka/rdkafka.h>

#define FETCH_API_KEY 1
#define FETCH_LIMIT "fetch.max.bytes"
#define LARGEST_FETCH_BYTES (4 << 20)

/* The library starts no fetch while its queue holds this much. */
#define QUEUE_BYTES (16 << 20)

#define MESSAGE_OVERHEAD 300 /* the library's, for each */

/* The library's threads read "bytes", and add to "received". */
typedef struct FetchSize
{
	int bytes; /* 0 if the user has set the size */
	const rd_kafka_topic_t *topic;
	int64 received;		 /* of that topic, as sent, so compressed */
	int64 unpacked;		 /* the memory that its messages took */
	int64 message_bytes; /* the same for one, on average in the last batch */
} FetchSize;

static inline int64
message_memory(const rd_kafka_message_t *message)
{
	return (int64) (message->key_len + message->len) + MESSAGE_OVERHEAD;
}

extern void fetch_size_attach(FetchSize *size, rd_kafka_conf_t *conf);
extern bool fetch_size_has_started(const FetchSize *size);
extern void fetch_size_begin(FetchSize *size, rd_kafka_t *rk,
							 const rd_kafka_topic_t *topic);
extern void fetch_size_count_taken(FetchSize *size, rd_kafka_t *rk,
								   rd_kafka_message_t *const *taken, int count);
extern void fetch_size_count_dropped(FetchSize *size, rd_kafka_queue_t *queue);

#endif
