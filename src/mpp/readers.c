/*
 * readers.c
 *		Which processes read a Kafka table, and the plans in which they cannot.
 *
 * Reader N of M has the partitions whose remainder by M is N.  A plan that runs
 * the scan on fewer processes would leave partitions out, so it is refused.
 */
#include "postgres.h"

#include <limits.h>

#include "mpp/cluster.h"

#ifdef GP_VERSION_NUM

#include "access/sysattr.h"
#include "cdb/cdbutil.h"
#include "cdb/cdbvars.h"
#include "executor/execUtils.h"
#include "foreign/foreign.h"
#include "optimizer/walkers.h"
#include "utils/lsyscache.h"

#include "compat/executor.h"
#include "compat/greenplum.h"

/* The validator is never shown mpp_execute, so it is checked at first use. */
void
mpp_check_table(Oid relid)
{
	if (GetForeignTable(relid)->exec_location != FTEXECLOCATION_ALL_SEGMENTS)
		ereport(
			ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("Kafka table \"%s\" must run on the segments", get_rel_name(relid)),
			 errhint(
				 "Set mpp_execute to 'all segments' on the table and its server, or drop the option.")));
	if (Gp_role == GP_ROLE_UTILITY)
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("Kafka tables cannot be used in utility mode"),
						errhint("Connect to the coordinator in the usual way.")));
}

/* With more, some segments would run the scan twice. */
static void
check_num_segments(const char *kind, const char *name, int count)
{
	if (count > getgpsegmentCount())
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("%s \"%s\" has num_segments %d, but the cluster has %d",
							   kind, name, count, getgpsegmentCount()),
						errhint("Lower the option, or drop it.")));
}

/* The planner puts a scan on as many segments as the server's option says. */
int
mpp_count_readers(Oid relid)
{
	ForeignTable *table = GetForeignTable(relid);
	int count = mpp_count_server_readers(table->serverid);

#if PG_VERSION_NUM >= 140000
	/* Cloudberry's tables have the option too.  The lesser suits a plan for either. */
	check_num_segments("table", get_rel_name(relid), table->num_segments);
	count = Min(table->num_segments, count);
#endif
	return count;
}

int
mpp_count_server_readers(Oid serverid)
{
	ForeignServer *server = GetForeignServer(serverid);

	check_num_segments("server", server->servername, server->num_segments);
	return server->num_segments;
}

static void
refuse_shape(const char *detail)
{
	ereport(
		ERROR,
		(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		 errmsg("a Kafka table cannot be read in this place in a query"),
		 errdetail("%s", detail),
		 errhint(
			 "Rewrite the subquery as a join, or load the messages into a temporary table first.")));
}

/* This segment's number.  On the coordinator it is higher than any reader's. */
int
mpp_segment_index(void)
{
	return GpIdentity.segindex >= 0 ? GpIdentity.segindex : INT_MAX;
}

/* This reader's number.  Fails unless the plan has a process for every reader. */
int
mpp_reader_index(EState *estate, int nreaders)
{
	if (!mpp_is_segment() || GpIdentity.segindex < 0 || estate->es_sliceTable == NULL ||
		slice_size(getCurrentSlice(estate, LocallyExecutingSliceIndex(estate))) <
			nreaders)
		refuse_shape("The plan would read it on only some of the segments.");
	return GpIdentity.segindex;
}

typedef struct ShapeWalk
{
	plan_tree_base_prefix base;
	Plan *scan;
	Bitmapset *row_params; /* those that change with each outer row */
	bool lacks_motion;	   /* in a subquery that each segment runs for itself */
	bool lacks_parameter;  /* beyond a Motion that such a parameter cannot cross */
} ShapeWalk;

static bool
walk_shape(Node *node, ShapeWalk *walk)
{
	ShapeWalk inner = *walk;
	ListCell *cell;

	if (node == NULL)
		return false;
	if (node == (Node *) walk->scan && (walk->lacks_motion || walk->lacks_parameter))
		refuse_shape(
			"Greenplum would run a correlated subquery over only part of the topic.");

	if (IsA(node, SubPlan))
	{
		inner.lacks_motion = !((SubPlan *) node)->is_initplan;
		foreach(cell, ((SubPlan *) node)->parParam)
			inner.row_params =
				bms_add_member(bms_copy(inner.row_params), lfirst_int(cell));
	}
	else if (IsA(node, NestLoop))
	{
		foreach(cell, ((NestLoop *) node)->nestParams)
			inner.row_params = bms_add_member(bms_copy(inner.row_params),
											  ((NestLoopParam *) lfirst(cell))->paramno);
	}
	else if (IsA(node, Motion))
	{
		inner.lacks_motion = false;
		inner.lacks_parameter |= bms_overlap(outerPlan(node)->extParam, walk->row_params);
	}
	return walk_plan(node, walk_shape, &inner);
}

/* Greenplum 6 moves no rows to a correlated subquery on a foreign table. */
void
mpp_check_plan_shape(PlannedStmt *statement, Plan *scan)
{
	ShapeWalk walk = {.scan = scan};

	exec_init_plan_tree_base(&walk.base, statement);
	walk_shape((Node *) statement->planTree, &walk);
}

#else /* PostgreSQL */

void
mpp_check_table(Oid relid)
{
}

int
mpp_count_readers(Oid relid)
{
	return 1;
}

int
mpp_count_server_readers(Oid serverid)
{
	return 1;
}

int
mpp_segment_index(void)
{
	return 0;
}

int
mpp_reader_index(EState *estate, int nreaders)
{
	return 0;
}

void
mpp_check_plan_shape(PlannedStmt *statement, Plan *scan)
{
}

#endif

/*
 * Greenplum 6 may run IN or EXISTS as a join, and then drop rows with the same ctid as
 * repeats.  It takes that from a foreign table too, where all would have the same.
 */
bool
mpp_needs_row_ids(const Scan *scan)
{
#if defined(GP_VERSION_NUM) && PG_VERSION_NUM < 120000
	Bitmapset *used = NULL;

	pull_varattnos((Node *) scan->plan.targetlist, scan->scanrelid, &used);
	return bms_is_member(
		SelfItemPointerAttributeNumber - FirstLowInvalidHeapAttributeNumber, used);
#else
	return false;
#endif
}

/* Rows are numbered as they come, and partitions may take other turns in a rescan. */
void
mpp_set_row_id(TupleTableSlot *slot, ItemPointer last, bool is_rescan)
{
#if defined(GP_VERSION_NUM) && PG_VERSION_NUM < 120000
	if (is_rescan)
		refuse_shape(
			"Greenplum would read it several times, and match the rows by ctid.");

	/* The server would do this next, and lose the id. */
	(void) ExecMaterializeSlot(slot);
	slot_set_ctid_from_fake(slot, last);
#endif
}
