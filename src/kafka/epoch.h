/*
 * epoch.h
 *		Leader epochs, which librdkafka has from 2.1 on.  Before that, none is known.
 *
 * Each new leader of a partition begins a new epoch, and a broker can say at which
 * offset an epoch ended.  If that is below an offset which was reached in that
 * epoch, the log has been cut, however far it has grown since.
 */
#ifndef KAFKA_FDW_EPOCH_H
#define KAFKA_FDW_EPOCH_H

#include <librdkafka/rdkafka.h>

#include "kafka/span.h"

#if RD_KAFKA_VERSION >= 0x020100ff
#define message_epoch rd_kafka_message_leader_epoch
#define listed_epoch rd_kafka_topic_partition_get_leader_epoch
#define set_listed_epoch rd_kafka_topic_partition_set_leader_epoch
#else
#define message_epoch(message) NO_EPOCH
#define listed_epoch(item) NO_EPOCH
#define set_listed_epoch(item, epoch) ((void) (item))
#endif

static inline EpochMark
listed_mark(const rd_kafka_topic_partition_t *item)
{
	return epoch_mark(item->offset, listed_epoch(item));
}

#endif
