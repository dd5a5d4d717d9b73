/*
 * consumer.h
 *		Reads spans of a topic's partitions.
 */
#ifndef KAFKA_FDW_CONSUMER_H
#define KAFKA_FDW_CONSUMER_H

#include "utils/resowner.h"

#include "compat/compat.h"
#include "format/value/message.h"
#include "kafka/span.h"
#include "option/option.h"

typedef enum ConsumerMode
{
	READ_TO_END,		 /* reach every span's end; fail if stalled */
	READ_TO_END_IN_TIME, /* or fail once batch_timeout_ms has passed */
	READ_FOR_A_TIME,	 /* or stop then */
	READ_SOME,		  /* stop short if stalled or throttled; fail if nothing was read */
	READ_SOME_OR_NONE /* the same, but do not fail */
} ConsumerMode;

typedef struct Consumer Consumer;

/* The spans, a list of Span pointers, must outlive the consumer. */
extern Consumer *consumer_open(const ServerOptions *server, const TableOptions *table,
							   List *spans, ConsumerMode mode, bool with_headers,
							   ResourceOwner owner);

/* Returns NULL at the end.  A message is valid until the next call. */
extern const Message *consumer_next(Consumer *consumer);

/* After the end: whether that was the spans' or the time's, and not the query's. */
extern bool consumer_finished(const Consumer *consumer);

extern void consumer_close(Consumer *consumer);

extern void report_data_loss(const TableOptions *table, int partition, int64 position,
							 int64 log_start);

#endif
