/*
 * direct.h
 *		Writes a batch as it is read, with no stage.
 */
#ifndef KAFKA_FDW_DIRECT_H
#define KAFKA_FDW_DIRECT_H

#include "connector/fetch.h"
#include "connector/sink.h"

extern bool may_write_directly(const TopicPlan *plan);
extern bool should_write_directly(const TopicPlan *plan);
extern void expect_distinct_rows(const Target *target, bool expects);
extern bool try_direct_write(const TopicPlan *plan, TopicFetch *fetch,
							 StageResult *result, int64 *rows);

#endif
