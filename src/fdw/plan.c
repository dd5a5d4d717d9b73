/*
 * plan.c
 *		Plans scans.  Nothing here contacts a broker.
 */
#include "postgres.h"

#include "access/sysattr.h"

#include "fdw/fdw.h"
#include "mpp/cluster.h"

/* Before ANALYZE.  Large, so that a topic is neither broadcast nor looped over. */
#define DEFAULT_ROWS 100000.0

/* Starting a pass takes round trips, so the planner should avoid rescans. */
#define STARTUP_COST 500.0

/* Fetching and checking a message, in units of cpu_tuple_cost. */
#define MESSAGE_COST 5.0

static void
estimate_size(PlannerInfo *root, RelOptInfo *rel, Oid relid)
{
	TableOptions *table = get_table_options(relid);

	mpp_check_table(relid);
	rel->tuples = analyzed_rows(relid) > 0 ? analyzed_rows(relid) : DEFAULT_ROWS;
	if (table->max_messages > 0)
		rel->tuples = Min(rel->tuples, table->max_messages);
	set_baserel_size_estimates(root, rel);
	allow_set_returning_targets(root, rel);
}

static List *
used_columns(RelOptInfo *rel, List *quals)
{
	Bitmapset *used = NULL;
	List *columns = NIL;

	pull_varattnos((Node *) rel_target_list(rel), rel->relid, &used);
	pull_varattnos((Node *) quals, rel->relid, &used);

	for (int attnum = 1; attnum <= rel->max_attr; attnum++)
		if (bms_is_member(attnum - FirstLowInvalidHeapAttributeNumber, used) ||
			bms_is_member(InvalidAttrNumber - FirstLowInvalidHeapAttributeNumber, used))
			columns = lappend_int(columns, attnum);
	return columns;
}

static void
add_paths(PlannerInfo *root, RelOptInfo *rel, Oid relid)
{
	int ncolumns = list_length(
		used_columns(rel, extract_actual_clauses(rel->baserestrictinfo, false)));
	Cost startup = STARTUP_COST + rel->baserestrictcost.startup;
	Cost run =
		rel->tuples * (MESSAGE_COST * cpu_tuple_cost + ncolumns * cpu_operator_cost +
					   rel->baserestrictcost.per_tuple);

	add_path(rel, make_scan_path(root, rel, rel->rows, startup, startup + run));
	add_parallel_scan_path(root, rel, startup, run);
}

static ForeignScan *
make_plan(PlannerInfo *root, RelOptInfo *rel, Oid relid, ForeignPath *path, List *targets,
		  List *clauses OUTER_PLAN_PARAMETER)
{
	List *quals = extract_actual_clauses(clauses, false);

	return make_scan_plan(targets, quals, rel->relid,
						  list_make2(used_columns(rel, quals),
									 makeInteger(find_subquery_test(root, rel, relid))));
}

/*
 * Workers must all see the same messages, report to nobody but EXPLAIN, and
 * count nothing together; nor can they catch every error for 'keep'.  And they pay only
 * on a topic known to be large.
 */
static bool
may_run_in_workers(PlannerInfo *root, RelOptInfo *rel, RangeTblEntry *entry)
{
	TableOptions *table = get_table_options(entry->relid);

	return table->offset_storage == STORAGE_NONE && table->end_offset == END_LATEST &&
		   table->error_limit == 0 && table->error_action != ON_ERROR_KEEP &&
		   analyzed_rows(entry->relid) > 0;
}

void
set_plan_routines(FdwRoutine *routine)
{
	routine->GetForeignRelSize = estimate_size;
	routine->GetForeignPaths = add_paths;
	routine->GetForeignPlan = make_plan;
	set_parallel_scan(routine, may_run_in_workers);
}
