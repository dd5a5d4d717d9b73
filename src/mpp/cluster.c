/*
 * cluster.c
 *		The coordinator and its segments.  PostgreSQL is neither, and does all itself.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/rel.h"

#include "compat/compat.h"
#include "mpp/cluster.h"

#ifdef GP_VERSION_NUM

#include "catalog/oid_dispatch.h"
#include "cdb/cdbdisp.h"
#include "cdb/cdbdisp_query.h"
#include "cdb/cdbdispatchresult.h"
#include "cdb/cdbutil.h"
#include "cdb/cdbvars.h"
#include "commands/trigger.h"
#include "executor/execUtils.h"
#include "executor/executor.h"
#include "libpq-fe.h"
#include "utils/guc.h"
#if PG_VERSION_NUM < 120000
#include "cdb/cdbpartition.h"
#endif

#include "compat/greenplum.h"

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

/* The coordinator must tell the segments of one, which it cannot while they are busy. */
bool
mpp_can_begin_subtransaction(void)
{
	return !(mpp_is_coordinator() && cdbcomponent_activeQEsExist()) &&
		   !parallel_mode_forbids_subtransactions();
}

/* Fails, changing nothing, if a query keeps the segments from taking another. */
void
mpp_check_dispatch(void)
{
	if (mpp_is_coordinator())
		cdbdisp_destroyDispatcherState(cdbdisp_makeDispatcherState(false));
}

/* The coordinator has all the rows that it wants. */
bool
mpp_query_is_finishing(void)
{
	return QueryFinishPending;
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

/*
 * Runs a query in each segment's writer process, inside our transaction, and
 * returns the rows of them all as arrays of strings, with NULL for a null.
 */
List *
mpp_dispatch(const char *sql)
{
	CdbPgResults results = {NULL, 0};
	List *rows = NIL;

	/* Segments count commands as we do, and the next must see this one's effect. */
	CommandCounterIncrement();
	(void) GetCurrentCommandId(true);
	mpp_join_transaction();
	CdbDispatchCommand(sql, DF_CANCEL_ON_ERROR | DF_NEED_TWO_PHASE | DF_WITH_SNAPSHOT,
					   &results);
	CommandCounterIncrement();

	for (int i = 0; i < results.numResults; i++)
	{
		const PGresult *result = results.pg_results[i];

		for (int row = 0; row < PQntuples(result); row++)
		{
			char **values = palloc0(PQnfields(result) * sizeof(char *));

			for (int column = 0; column < PQnfields(result); column++)
				if (!PQgetisnull(result, row, column))
					values[column] = pstrdup(PQgetvalue(result, row, column));
			rows = lappend(rows, values);
		}
	}
	cdbdisp_clearCdbPgResults(&results);
	return rows;
}

/* The same in all of a session's processes. */
int
mpp_session_id(void)
{
	return gp_session_id;
}

/*
 * Fails for a table that gpexpand has not reached: it would not see all segments'
 * rows.
 */
void
mpp_check_on_all_segments(Relation table)
{
	if (mpp_is_coordinator() && table->rd_cdbpolicy->numsegments != getgpsegmentCount())
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("table kafka.%s is not yet on all segments",
							   RelationGetRelationName(table)),
						errhint("As a superuser, run ALTER TABLE kafka.%s EXPAND TABLE.",
								RelationGetRelationName(table))));
}

const char *
mpp_from_every_segment(void)
{
	return " FROM gp_dist_random('pg_catalog.gp_id')";
}

/*
 * GPORCA takes some 50 ms to plan the simplest join.  Returns the level for AtEOXact_GUC,
 * or 0 if the setting is off already, or locked.
 */
int
mpp_disable_orca(void)
{
	int level;

	if (!optimizer || !optimizer_control || !mpp_is_coordinator())
		return 0;
	level = NewGUCNestLevel();
	SetConfigOption("optimizer", "off", PGC_USERSET, PGC_S_SESSION);
	return level;
}

/*
 * A connector's statements are not written for GPORCA.  The caller undoes the
 * setting with a GUC nest level of its own.
 */
void
mpp_require_postgres_planner(void)
{
	if (optimizer && !optimizer_control)
		ereport(
			ERROR,
			(errcode(ERRCODE_CANT_CHANGE_RUNTIME_PARAM),
			 errmsg("connectors cannot turn GPORCA off while optimizer_control is off"),
			 errhint(
				 "A superuser can set optimizer_control to on for this role with ALTER ROLE.")));
	if (optimizer)
		SetConfigOption("optimizer", "off", PGC_USERSET, PGC_S_SESSION);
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
mpp_can_begin_subtransaction(void)
{
	return !parallel_mode_forbids_subtransactions();
}

void
mpp_check_dispatch(void)
{
}

bool
mpp_query_is_finishing(void)
{
	return false;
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

List *
mpp_dispatch(const char *sql)
{
	elog(ERROR, "there are no segments");
}

int
mpp_session_id(void)
{
	return MyProcPid;
}

void
mpp_check_on_all_segments(Relation table)
{
}

const char *
mpp_from_every_segment(void)
{
	return "";
}

int
mpp_disable_orca(void)
{
	return 0;
}

void
mpp_require_postgres_planner(void)
{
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

/*
 * The numbers of a table's partitioning columns, where an UPDATE cannot move a row to
 * another partition.  That is on Greenplum 6 alone.
 */
List *
mpp_partition_columns(Oid relid)
{
#if defined(GP_VERSION_NUM) && PG_VERSION_NUM < 120000
	if (mpp_is_coordinator())
		return rel_partition_key_attrs(relid);
#endif
	return NIL;
}
