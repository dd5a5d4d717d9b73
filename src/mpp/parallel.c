/*
 * parallel.c
 *		PostgreSQL's parallel scans.  Elsewhere a scan never takes part in one.
 */
#include "postgres.h"

#include "compat/executor.h"
#include "mpp/parallel.h"

#if PG_VERSION_NUM >= 110000 && !defined(GP_VERSION_NUM)

#include "access/parallel.h"
#include "optimizer/paths.h"
#include "port/atomics.h"

struct SharedScan
{
	pg_atomic_uint32 next_share;
	int nshares;
};

static Size
estimate_shared(ForeignScanState *node, ParallelContext *context)
{
	return sizeof(SharedScan);
}

static void
attach_shared(ForeignScanState *node, shm_toc *toc, void *memory)
{
	((ParallelState *) node->fdw_state)->shared = memory;
}

static void
initialize_shared(ForeignScanState *node, ParallelContext *context, void *memory)
{
	SharedScan *shared = memory;

	pg_atomic_init_u32(&shared->next_share, 0);
	shared->nshares = context->nworkers + 1;
	attach_shared(node, context->toc, memory);
}

void
set_parallel_scan(FdwRoutine *routine,
				  bool (*is_safe)(PlannerInfo *, RelOptInfo *, RangeTblEntry *))
{
	routine->IsForeignScanParallelSafe = is_safe;
	routine->EstimateDSMForeignScan = estimate_shared;
	routine->InitializeDSMForeignScan = initialize_shared;
	routine->ReInitializeDSMForeignScan = initialize_shared;
	routine->InitializeWorkerForeignScan = attach_shared;
}

void
add_parallel_scan_path(PlannerInfo *root, RelOptInfo *rel, Cost startup, Cost run)
{
	int workers;
	Path *path;

	if (!rel->consider_parallel || !bms_is_empty(rel->lateral_relids))
		return;
	workers =
		compute_parallel_worker(rel, rel->pages, -1, max_parallel_workers_per_gather);
	if (workers == 0)
		return;

	path = make_scan_path(root, rel, clamp_row_est(rel->rows / (workers + 1)), startup,
						  startup + run / (workers + 1));
	path->parallel_aware = true;
	path->parallel_workers = workers;
	add_partial_path(rel, path);
}

bool
plan_may_use_workers(const PlannedStmt *statement)
{
	return statement->parallelModeNeeded;
}

/* Before the plan runs.  Its Gather nodes then do all their work themselves. */
void
plan_forbid_workers(PlannedStmt *statement)
{
	statement->parallelModeNeeded = false;
}

bool
take_share(SharedScan *shared, int *share, int *nshares)
{
	*share = (int) pg_atomic_fetch_add_u32(&shared->next_share, 1);
	*nshares = shared->nshares;
	return *share < *nshares;
}

#else

void
set_parallel_scan(FdwRoutine *routine,
				  bool (*is_safe)(PlannerInfo *, RelOptInfo *, RangeTblEntry *))
{
}

void
add_parallel_scan_path(PlannerInfo *root, RelOptInfo *rel, Cost startup, Cost run)
{
}

bool
plan_may_use_workers(const PlannedStmt *statement)
{
	return false;
}

void
plan_forbid_workers(PlannedStmt *statement)
{
}

bool
take_share(SharedScan *shared, int *share, int *nshares)
{
	return false;
}

#endif
