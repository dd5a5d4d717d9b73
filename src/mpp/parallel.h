/*
 * parallel.h
 *		PostgreSQL's parallel scans.  Elsewhere a scan never takes part in one.
 *
 * The partitions fall into shares, which the participants take in turn.
 */
#ifndef KAFKA_FDW_PARALLEL_H
#define KAFKA_FDW_PARALLEL_H

#include "foreign/fdwapi.h"

typedef struct SharedScan SharedScan;

/* A scan's fdw_state must begin with this. */
typedef struct ParallelState
{
	SharedScan *shared; /* NULL unless the scan is shared */
} ParallelState;

extern void set_parallel_scan(FdwRoutine *routine,
							  bool (*is_safe)(PlannerInfo *, RelOptInfo *,
											  RangeTblEntry *));
extern void add_parallel_scan_path(PlannerInfo *root, RelOptInfo *rel, Cost startup,
								   Cost run);
extern bool plan_may_use_workers(const PlannedStmt *statement);
extern void plan_forbid_workers(PlannedStmt *statement);

/* Returns false when none is left. */
extern bool take_share(SharedScan *shared, int *share, int *nshares);

#endif
