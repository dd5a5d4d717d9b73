/*
 * executor.h
 *		One spelling for the planner, executor and storage calls that we use.
 */
#ifndef KAFKA_FDW_COMPAT_EXECUTOR_H
#define KAFKA_FDW_COMPAT_EXECUTOR_H

#include "access/genam.h"
#include "access/heapam.h"
#include "commands/explain.h"
#include "executor/executor.h"
#include "foreign/fdwapi.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/pathnode.h"
#include "optimizer/planmain.h"
#include "optimizer/restrictinfo.h"
#include "utils/snapmgr.h"

#include "compat/compat.h"

#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#endif

#if PG_VERSION_NUM >= 120000
#include "access/table.h"
#include "optimizer/optimizer.h"
#else
#include "optimizer/var.h"
#include "utils/tqual.h"
#define table_open(relid, lock) heap_open(relid, lock)
#define table_close(rel, lock) heap_close(rel, lock)
#endif

#if PG_VERSION_NUM >= 90500
#define HAVE_IMPORT_FOREIGN_SCHEMA
#define OUTER_PLAN_PARAMETER , Plan *outer_plan
#else
#define OUTER_PLAN_PARAMETER
#endif

#if PG_VERSION_NUM >= 90600
#define rel_target_list(rel) ((rel)->reltarget->exprs)
#else
#define rel_target_list(rel) ((rel)->reltargetlist)
#endif

#if PG_VERSION_NUM < 100000
#define ExecEvalExprSwitchContext(state, context, isnull)                                \
	ExecEvalExprSwitchContext(state, context, isnull, NULL)
#endif

#if PG_VERSION_NUM < 110000
#define ExplainPropertyInteger(label, unit, value, es)                                   \
	ExplainPropertyLong(label, value, es)
#endif

#if PG_VERSION_NUM >= 140000
#define UPDATE_TARGETS_PARAMETERS                                                        \
	PlannerInfo *root, Index index, RangeTblEntry *entry, Relation rel
#else
#define UPDATE_TARGETS_PARAMETERS Query *query, RangeTblEntry *entry, Relation rel
#endif

/* Cloudberry's also takes the planner's state, which callers must name "root". */
#if defined(GP_VERSION_NUM) && PG_VERSION_NUM >= 140000
#define add_path(rel, path) add_path(rel, path, root)
#endif

#if PG_VERSION_NUM >= 160000
#define server_aclcheck(server, user, mode)                                              \
	object_aclcheck(ForeignServerRelationId, server, user, mode)
#else
#define server_aclcheck(server, user, mode) pg_foreign_server_aclcheck(server, user, mode)
#endif

/* ExecutorRun's parameters, and the same as arguments. */
#if PG_VERSION_NUM >= 180000 || (PG_VERSION_NUM >= 90600 && PG_VERSION_NUM < 100000)
#define RUN_PARAMETERS QueryDesc *query, ScanDirection direction, uint64 count
#define RUN_ARGUMENTS query, direction, count
#elif PG_VERSION_NUM >= 100000
#define RUN_PARAMETERS QueryDesc *query, ScanDirection direction, uint64 count, bool once
#define RUN_ARGUMENTS query, direction, count, once
#else
#define RUN_PARAMETERS QueryDesc *query, ScanDirection direction, long count
#define RUN_ARGUMENTS query, direction, count
#endif

#if defined(GP_VERSION_NUM) && PG_VERSION_NUM < 120000
#define slot_values(slot) slot_get_values(slot)
#define slot_nulls(slot) slot_get_isnull(slot)
#else
#define slot_values(slot) ((slot)->tts_values)
#define slot_nulls(slot) ((slot)->tts_isnull)
#endif

extern Path *make_scan_path(PlannerInfo *root, RelOptInfo *rel, double rows, Cost startup,
							Cost total);
extern ForeignScan *make_scan_plan(List *targets, List *quals, Index relid,
								   List *private);
extern void allow_set_returning_targets(PlannerInfo *root, RelOptInfo *rel);
extern PlannedStmt *copy_plan(const PlannedStmt *plan);
extern Oid scan_user(ForeignScanState *node);
extern Oid modify_user(ModifyTableState *node, ResultRelInfo *target);
extern bool modify_has_on_conflict(const ModifyTable *plan);
extern bool plan_state_gives_one_row(PlanState *node);
extern bool destination_discards_rows(const DestReceiver *destination);
extern bool destination_is_function(const DestReceiver *destination);
extern bool statement_wants_no_rows(const EState *estate);
extern bool statement_writes_rows(QueryDesc *query);
extern uint64 end_executor(ExecutorEnd_hook_type end, QueryDesc *query);
extern void store_tuple(Tuplestorestate *store, TupleDesc columns, HeapTuple row);
extern void set_routed_insert(FdwRoutine *routine,
							  void (*begin)(ModifyTableState *, ResultRelInfo *),
							  void (*end)(EState *, ResultRelInfo *));

#endif
