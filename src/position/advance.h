/*
 * advance.h
 *		Moves a group's positions over what a statement has read.
 */
#ifndef KAFKA_FDW_ADVANCE_H
#define KAFKA_FDW_ADVANCE_H

#include "position/topic_state.h"

/* What one scan was to read, and what its readers say that they did. */
typedef struct ScanOutcome
{
	const TopicState *state;
	const Range *planned;	/* one for each partition */
	List *reported;			/* Ranges as readers left them; any number for a partition */
	StayReason stay_reason; /* one that holds for all of the scan's partitions */
} ScanOutcome;

extern void advance_positions(List *outcomes, bool wrote_rows, int nest_level);

#endif
