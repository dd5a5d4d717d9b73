/*
 * cluster.h
 *		Greenplum and Cloudberry, seen so that PostgreSQL is a cluster of one.
 */
#ifndef KAFKA_FDW_CLUSTER_H
#define KAFKA_FDW_CLUSTER_H

#include "executor/execdesc.h"
#include "nodes/plannodes.h"
#include "utils/guc.h"

/* Marks a setting that new segment processes must be given. */
#ifdef GUC_GPDB_NEED_SYNC
#define GUC_FOR_SEGMENTS GUC_GPDB_NEED_SYNC
#else
#define GUC_FOR_SEGMENTS 0
#endif

/* What a query run from inside the executor's start would disturb. */
typedef struct MppState
{
	int slice;
	List *oid_assignments;
} MppState;

/* cluster.c */
extern bool mpp_is_coordinator(void);
extern bool mpp_is_segment(void);
extern bool mpp_can_read_replicated_tables(void);
extern bool mpp_can_begin_subtransaction(void);
extern void mpp_check_dispatch(void);
extern bool mpp_query_is_finishing(void);
extern void mpp_release_segments(QueryDesc *query);
extern void mpp_join_transaction(void);
extern void mpp_fire_deferred_triggers(void);
extern List *mpp_dispatch(const char *sql);
extern int mpp_session_id(void);
extern void mpp_check_on_all_segments(Relation table);
extern List *mpp_partition_columns(Oid relid);
extern const char *mpp_from_every_segment(void);
extern int mpp_disable_orca(void);
extern void mpp_require_postgres_planner(void);
extern MppState mpp_suspend(void);
extern void mpp_resume(MppState state);

/* readers.c */
extern void mpp_check_table(Oid relid);
extern int mpp_count_readers(Oid relid);
extern int mpp_count_server_readers(Oid serverid);
extern int mpp_segment_index(void);
extern int mpp_reader_index(EState *estate, int nreaders);
extern void mpp_check_plan_shape(PlannedStmt *statement, Plan *scan);
extern bool mpp_needs_row_ids(const Scan *scan);
extern void mpp_set_row_id(TupleTableSlot *slot, ItemPointer last, bool is_rescan);

#endif
