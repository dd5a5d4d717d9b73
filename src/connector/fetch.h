/*
 * fetch.h
 *		Reads a sink's next messages from Kafka into the stage.
 */
#ifndef KAFKA_FDW_CONNECTOR_FETCH_H
#define KAFKA_FDW_CONNECTOR_FETCH_H

#include "connector/decode.h"

typedef struct StagedCounts
{
	int64 messages;
	int64 bad_messages;
	int64 end_sum; /* of the topic's ends before the batch; it grows with any message */
	bool is_short; /* a stall or a quota ended the batch early */
} StagedCounts;

extern StagedCounts stage_next_messages(const TablePair *pair, DecodeRules rules,
										int task, int ntasks);

#endif
