/*
 * topic_state.h
 *		A topic's offsets and a group's positions in it, as a statement found them.
 */
#ifndef KAFKA_FDW_TOPIC_STATE_H
#define KAFKA_FDW_TOPIC_STATE_H

#include "kafka/consumer.h"
#include "position/position.h"
#include "position/range.h"

/* What a statement may do with a group's positions. */
typedef enum PositionUse
{
	POSITIONS_MOVE,
	POSITIONS_MOVE_SOME, /* those of partitions that the caller has locked for itself */
	POSITIONS_STAY,
	POSITIONS_PEEK /* they stay, and a lower bound may reach back before them */
} PositionUse;

/* All scans of one table in a statement share one, and so see the same messages. */
typedef struct TopicState
{
	const ServerOptions *server;
	const TableOptions *table;
	Positions *positions; /* NULL under offset_storage 'none' */
	bool may_move;		  /* the group is locked, and its positions may advance */
	bool may_replay;
	int npartitions;

	/* For each partition */
	int64 *log_starts;
	int64 *starts; /* where reading begins: the position, or else start_offset */
	int64 *ends;
	EpochMark *end_marks;
	Fingerprint *fingerprints; /* NULL unless positions are kept in the table */
} TopicState;

extern bool peek_only; /* the setting kafka_fdw.peek */

extern PositionSource position_source(const TableOptions *table);
extern TopicState *read_topic_state(const ServerOptions *server,
									const TableOptions *table, PositionUse use);
extern Range *unbounded_ranges(const TopicState *state);
extern void narrow_ranges(const ServerOptions *server, const TableOptions *table,
						  Range *ranges, const Window *windows, int count);
extern void report_lost_messages(const TopicState *state, const Range *ranges);

#endif
