/*
 * fetch.h
 *		The backend's side of reading a sink's next messages from Kafka.
 */
#ifndef KAFKA_FDW_CONNECTOR_FETCH_H
#define KAFKA_FDW_CONNECTOR_FETCH_H

#include "connector/decode.h"
#include "position/advance.h"
#include "util/progress.h"

/* One task's next batch from one topic. */
typedef struct TopicFetch
{
	ScanOutcome outcome;
	Progress progress;
	int64 max_messages;
	int readings;
	bool stores_all_starts;
	bool is_short; /* a stall or a quota ended it early */
} TopicFetch;

extern TopicFetch *topic_fetch_begin(const TablePair *pair, const Connector *connector,
									 int task);
extern StageResult topic_fetch_stage(TopicFetch *fetch, const StageRequest *request);
extern void topic_fetch_end(TopicFetch *fetch);
extern bool topic_fetch_go_on(TopicFetch *fetch, const Connector *connector, int task);

/* For reading them otherwise than into the stage */
extern bool topic_fetch_has_work(const TopicFetch *fetch);
extern Bytes topic_fetch_restart(TopicFetch *fetch, const TablePair *pair);
extern bool topic_fetch_add_results(TopicFetch *fetch, const StageRequest *request,
									const List *rows, StageResult *result);
extern bool topic_fetch_is_reported(const TopicFetch *fetch);

#endif
