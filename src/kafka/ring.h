/*
 * ring.h
 *		Messages that have been taken from librdkafka and wait to be read, in order.
 */
#ifndef KAFKA_FDW_RING_H
#define KAFKA_FDW_RING_H

#include "kafka/fetch_size.h"

#define RING_MESSAGES 65536
#define RING_BYTES (32 << 20)

#define PREFETCH_AHEAD 16
#define PREFETCH_BYTES 192

typedef struct Ring
{
	int first;
	int count;
	int64 bytes;
	rd_kafka_message_t *messages[RING_MESSAGES];
} Ring;

static inline bool
ring_has_room(const Ring *ring, int count)
{
	return ring->bytes < RING_BYTES && ring->count + count <= RING_MESSAGES;
}

static inline void
ring_add(Ring *ring, rd_kafka_message_t *message)
{
	ring->messages[(ring->first + ring->count++) % RING_MESSAGES] = message;
	ring->bytes += message_memory(message);
}

static inline rd_kafka_message_t *
ring_take(Ring *ring)
{
	rd_kafka_message_t *message = ring->messages[ring->first];
	uintptr_t later =
		(uintptr_t) ring->messages[(ring->first + PREFETCH_AHEAD) % RING_MESSAGES];

	/* They have left the processor's cache while they waited.  No address can fault. */
	for (int offset = 0; offset < PREFETCH_BYTES; offset += 64)
	{
		__builtin_prefetch((void *) (later + offset));
		__builtin_prefetch((void *) ((uintptr_t) message->payload + offset));
	}
	ring->first = (ring->first + 1) % RING_MESSAGES;
	ring->count--;
	ring->bytes -= message_memory(message);
	return message;
}

#endif
