/*
 * read_timer.h
 *		Decides when a consumer has waited long enough.
 */
#ifndef KAFKA_FDW_READ_TIMER_H
#define KAFKA_FDW_READ_TIMER_H

#include "kafka/fetch.h"

typedef struct ReadTimer
{
	ConsumerMode mode;
	const TableOptions *table;
	List *spans;
	int64 started_at;
	Deadline deadline;
} ReadTimer;

extern ReadTimer read_timer_start(ConsumerMode mode, const TableOptions *table,
								  List *spans);
extern bool read_timer_says_stop(ReadTimer *timer, Fetch *fetch, bool was_flowing);
extern int read_timer_next_wait(const ReadTimer *timer);

#endif
