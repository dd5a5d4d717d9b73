/*
 * round.h
 *		Keeps the order of a producer that is not idempotent.
 *
 * When a broker refuses a batch, librdkafka sends the next one before it retries the
 * first, even with one request in flight.  So messages go in rounds.  A round is small
 * enough to be one batch for each partition, lingers until it is flushed, and must be
 * acknowledged before the next begins.
 */
#ifndef KAFKA_FDW_ROUND_H
#define KAFKA_FDW_ROUND_H

#include <librdkafka/rdkafka.h>

#include "format/value/message.h"

/* The longest that a round's messages wait for a slow query's next row. */
#define ROUND_LINGER_MS 5000

typedef struct Round
{
	long max_messages;
	long max_bytes;
	long max_ms;

	long messages; /* 0 begins the next round */
	long bytes;
	int64 began_at;
} Round;

extern Round *round_create(rd_kafka_t *rk);
extern bool round_has_room(const Round *round, const Message *message);
extern void round_add(Round *round, const Message *message);

#endif
