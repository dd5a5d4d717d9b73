/*
 * advance.h
 *		Moves a group's positions over what a statement has read.
 */
#ifndef KAFKA_FDW_ADVANCE_H
#define KAFKA_FDW_ADVANCE_H

#include "nodes/bitmapset.h"

#include "position/topic_state.h"

/* What one scan was to read, and what its readers say that they did. */
typedef struct ScanOutcome
{
	const TopicState *state;
	const Range *planned;	/* one for each partition */
	List *reported;			/* Ranges as readers left them; any number for a partition */
	StayReason stay_reason; /* one that holds for all of the scan's partitions */
	List *restricted_by; /* ScanOutcomes without whose rows some of its own are dropped */
	bool gives_values;	 /* the statement's result is computed from its rows */
} ScanOutcome;

/* What became of one group's positions in a topic. */
typedef struct Advance
{
	const Positions *before;
	StayReason stay_reason; /* if the rows that were read must not be written */
	Bitmapset *wanted;		/* partitions */
	Bitmapset *moved;
} Advance;

extern List *advance_positions(List *outcomes, CmdType command, bool wrote_rows,
							   int nest_level);

#endif
