/*
 * spent.h
 *		Frees messages that have been read, when that holds nobody up.
 *
 * librdkafka allocates each message on a thread of its own, and free() takes the lock of
 * that thread's heap.  While it unpacks a fetch, each side would keep waking the other.
 */
#ifndef KAFKA_FDW_SPENT_H
#define KAFKA_FDW_SPENT_H

#include <librdkafka/rdkafka.h>

#define MAX_SPENT_MESSAGES 16384

typedef struct Spent
{
	int count;
	int64 bytes;
	rd_kafka_message_t *messages[MAX_SPENT_MESSAGES];
} Spent;

extern void spent_attach(bool *is_unpacking, rd_kafka_conf_t *conf);
extern void spent_add(Spent *spent, bool *is_unpacking,
					  rd_kafka_message_t *const *messages, int count);
extern void spent_free(Spent *spent);

#endif
