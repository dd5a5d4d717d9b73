/*
 * producer.h
 *		Writes messages to a topic.
 */
#ifndef KAFKA_FDW_PRODUCER_H
#define KAFKA_FDW_PRODUCER_H

#include "utils/resowner.h"

#include "format/value/message.h"
#include "option/option.h"

typedef struct Producer Producer;

extern Producer *producer_open(const ServerOptions *server, const TableOptions *table,
							   ResourceOwner owner);
extern void producer_send(Producer *producer, const Message *message);

/* Returns only when every message has been acknowledged. */
extern void producer_close(Producer *producer);

#endif
