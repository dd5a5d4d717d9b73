/*
 * manual.h
 *		Shows and sets a group's positions without reading any message.
 */
#ifndef KAFKA_FDW_MANUAL_H
#define KAFKA_FDW_MANUAL_H

#include "position/position.h"

/* A group's positions, beside each partition's first offset and high watermark. */
typedef struct GroupOffsets
{
	Positions *positions;
	int npartitions;
	int64 *lows;
	int64 *highs;
} GroupOffsets;

extern int count_partitions(const ServerOptions *server, const char *topic);
extern Positions *positions_find(const ServerOptions *server, const char *group,
								 const char *topic, int npartitions, bool for_update);

extern void positions_check_cluster(const Positions *positions);
extern GroupOffsets *group_offsets(Positions *positions);
extern int64 *group_seek(const GroupOffsets *group, int64 point);
extern void group_check_offset(const GroupOffsets *group, int partition, int64 offset);
extern void group_set(GroupOffsets *group, const int64 *offsets);

#endif
