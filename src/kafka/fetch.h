/*
 * fetch.h
 *		What librdkafka holds for a consumer: its partitions and its batch.
 */
#ifndef KAFKA_FDW_FETCH_H
#define KAFKA_FDW_FETCH_H

#include "kafka/client.h"
#include "kafka/consumer.h"
#include "kafka/ring.h"
#include "kafka/spent.h"

/* A batch should still be in the processor's cache when it is freed. */
#define MAX_BATCH 256

#define NO_BROKER (-1)

typedef struct Partition
{
	Span *span;		 /* NULL unless it is being read */
	Span foreseen;	 /* that, as it will be once the ring has been read */
	bool is_started; /* the library fetches it */
	int32 broker;	 /* that last sent a message */
	bool heard;
} Partition;

/* It belongs to the client, since after an error the executor's memory may be gone. */
typedef struct Fetch
{
	Client *client;
	rd_kafka_topic_t *topic;
	rd_kafka_message_t *batch[MAX_BATCH];
	int count;
	int taken;
	Ring *ring;	 /* what follows the batch; NULL unless we look ahead */
	Spent spent; /* what came before it */

	bool reads_in_place; /* messages point into the records as Kafka sent them */
	bool must_wake;
	size_t queued;	/* messages in the queue and the ring, when last we looked */
	size_t wake_at; /* when it has fewer than this; 0 for never */
	int64 unseen;	/* offsets that the library had passed, when last we asked */

	int npartitions;
	Partition partitions[FLEXIBLE_ARRAY_MEMBER];
} Fetch;

extern Fetch *fetch_attach(Client *client, const char *topic, List *spans);
extern rd_kafka_resp_err_t fetch_start(Fetch *fetch, Span *span, int64 offset);
extern void fetch_stop(Fetch *fetch, Partition *partition);
extern void fetch_next_batch(Fetch *fetch, int size, int timeout_ms, bool was_flowing);
extern bool fetch_batch_has_progress(const Fetch *fetch);
extern bool fetch_taken_lacks_headers(const Fetch *fetch);
extern void fetch_free_batch(Fetch *fetch);
extern void fetch_check_epoch(Fetch *fetch, const Span *span);
extern EpochMark fetch_position(Fetch *fetch, int partition);
extern bool fetch_passed_unseen_offsets(Fetch *fetch);

#endif
