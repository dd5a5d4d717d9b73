/*
 * round.c
 *		Keeps the order of a producer that is not idempotent.
 */
#include "postgres.h"

#include "kafka/round.h"
#include "util/clock.h"

/* No less than librdkafka counts against a batch's size, beside keys and values */
#define REQUEST_OVERHEAD 1024
#define MESSAGE_OVERHEAD 64
#define HEADER_OVERHEAD 20

static long
number_property(rd_kafka_t *rk, const char *name)
{
	char value[32] = "";
	size_t size = sizeof(value);

	rd_kafka_conf_get(rd_kafka_conf(rk), name, value, &size);
	return strtol(value, NULL, 10);
}

Round *
round_create(rd_kafka_t *rk)
{
	Round *round = palloc0(sizeof(Round));
	long batch_size = number_property(rk, "batch.size");
	long request_size = number_property(rk, "message.max.bytes");

	round->max_messages = number_property(rk, "batch.num.messages");
	round->max_bytes = Min(batch_size, request_size) - REQUEST_OVERHEAD;

	/* Nothing may join a round that the library has begun to send of itself. */
	round->max_ms = number_property(rk, "linger.ms") / 2;
	return round;
}

static long
size_of(const Message *message)
{
	size_t size = MESSAGE_OVERHEAD + message->key.len + message->value.len;

	for (int i = 0; i < message->nheaders; i++)
		size += HEADER_OVERHEAD + strlen(message->headers[i].name) +
				message->headers[i].value.len;
	return (long) size;
}

bool
round_has_room(const Round *round, const Message *message)
{
	return round->messages == 0 || (round->messages < round->max_messages &&
									round->bytes + size_of(message) <= round->max_bytes &&
									clock_ms() - round->began_at < round->max_ms);
}

void
round_add(Round *round, const Message *message)
{
	if (round->messages++ == 0)
	{
		round->bytes = 0;
		round->began_at = clock_ms();
	}
	round->bytes += size_of(message);
}
