/*
 * query.h
 *		One spelling for running a plan ourselves.
 */
#ifndef KAFKA_FDW_COMPAT_QUERY_H
#define KAFKA_FDW_COMPAT_QUERY_H

#include "nodes/plannodes.h"

#include "compat/executor.h"

typedef void (*RowHandler)(TupleTableSlot *row, void *arg);

extern QueryDesc *start_plan(PlannedStmt *plan, const char *sql, DestReceiver *receiver,
							 int flags);
extern void run_plan(QueryDesc *query);
extern void end_plan(QueryDesc *query);

extern void run_plan_as_write(PlannedStmt *plan, const char *sql, RowHandler handle,
							  void *arg);

#endif
