/*
 * cluster.c
 *		Greenplum and Cloudberry, seen so that PostgreSQL is a cluster of one.
 */
#include "postgres.h"

#include "executor/spi.h"

#include "mpp/cluster.h"

#ifdef GP_VERSION_NUM

#include "access/xact.h"
#include "catalog/oid_dispatch.h"
#include "cdb/cdbdisp_query.h"
#include "cdb/cdbutil.h"
#include "cdb/cdbvars.h"
#include "commands/trigger.h"
#include "executor/execUtils.h"
#include "executor/executor.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "optimizer/walkers.h"
#include "utils/lsyscache.h"

#if PG_VERSION_NUM >= 120000
#define walk_plan(node, walker, context) plan_tree_walker(node, walker, context, true)
#define slice_size(slice) list_length((slice)->segments)
#define count_slices(table) ((table)->numSlices)
#else
#define walk_plan(node, walker, context) plan_tree_walker(node, walker, context)
#define slice_size(slice) ((slice)->gangSize)
#define count_slices(table) list_length((table)->slices)
#endif

bool
mpp_is_coordinator(void)
{
	return Gp_role == GP_ROLE_DISPATCH;
}

/* Also true of the coordinator's own helper process, which cannot dispatch. */
bool
mpp_is_segment(void)
{
	return Gp_role == GP_ROLE_EXECUTE;
}

bool
mpp_can_read_replicated_tables(void)
{
	return mpp_is_coordinator() || GpIdentity.segindex >= 0;
}

/* The coordinator has all the rows that it wants. */
bool
mpp_query_is_finishing(void)
{
	return QueryFinishPending;
}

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
	ForeignServer *server = GetForeignServer(table->serverid);

	check_num_segments("server", server->servername, server->num_segments);
#if PG_VERSION_NUM >= 140000
	/* Cloudberry's tables have the option too.  The lesser suits a plan for either. */
	check_num_segments("table", get_rel_name(relid), table->num_segments);
	return Min(table->num_segments, server->num_segments);
#else
	return server->num_segments;
#endif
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

/* Out of range on the coordinator's host. */
int
mpp_segment_index(void)
{
	return GpIdentity.segindex >= 0 ? GpIdentity.segindex : INT_MAX;
}

/* Makes sure that the slice has a process for each share of the partitions. */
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
	bool is_stranded;	   /* beyond a Motion that such a parameter cannot cross */
} ShapeWalk;

static bool
walk_shape(Node *node, ShapeWalk *walk)
{
	ShapeWalk inner = *walk;
	ListCell *cell;

	if (node == NULL)
		return false;
	if (node == (Node *) walk->scan && (walk->lacks_motion || walk->is_stranded))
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
		inner.is_stranded |= bms_overlap(outerPlan(node)->extParam, walk->row_params);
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

/*
 * Segments take no other query until a statement has let go of them, which it
 * normally does only after EXPLAIN has printed it.
 */
void
mpp_release_segments(QueryDesc *query)
{
	SliceTable *slices = query->estate->es_sliceTable;

	if (query->estate->dispatcherState == NULL)
		return;
	mppExecutorFinishup(query);
	for (int i = 0; i < count_slices(slices); i++)
		getCurrentSlice(query->estate, i)->primaryGang = NULL;
}

/* Without this, segments would commit on their own as the statement ends. */
void
mpp_join_transaction(void)
{
	ExecutorMarkTransactionDoesWrites();
}

/* Left alone, segments fire theirs only after our last chance to fail. */
void
mpp_fire_deferred_triggers(void)
{
	AfterTriggerSetState(makeNode(ConstraintsSetStmt));
}

/* Runs a command in each segment's writer process, inside our transaction. */
void
mpp_execute_everywhere(const char *sql)
{
	mpp_join_transaction();
	CdbDispatchCommand(sql, DF_CANCEL_ON_ERROR | DF_NEED_TWO_PHASE | DF_WITH_SNAPSHOT,
					   NULL);
}

const char *
mpp_from_every_segment(void)
{
	return " FROM gp_dist_random('pg_catalog.gp_id')";
}

MppState
mpp_suspend(void)
{
	return (MppState){currentSliceId, mpp_is_coordinator() ? SaveOidAssignments() : NIL};
}

void
mpp_resume(MppState state)
{
	currentSliceId = state.slice;
	if (mpp_is_coordinator())
		RestoreOidAssignments(state.oid_assignments);
}

#else /* PostgreSQL */

bool
mpp_is_coordinator(void)
{
	return false;
}

bool
mpp_is_segment(void)
{
	return false;
}

bool
mpp_can_read_replicated_tables(void)
{
	return true;
}

bool
mpp_query_is_finishing(void)
{
	return false;
}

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

void
mpp_release_segments(QueryDesc *query)
{
}

void
mpp_join_transaction(void)
{
}

void
mpp_fire_deferred_triggers(void)
{
}

void
mpp_execute_everywhere(const char *sql)
{
	if (SPI_execute(sql, false, 0) < 0)
		elog(ERROR, "could not execute \"%s\"", sql);
}

const char *
mpp_from_every_segment(void)
{
	return "";
}

MppState
mpp_suspend(void)
{
	return (MppState){0, NIL};
}

void
mpp_resume(MppState state)
{
}

#endif
