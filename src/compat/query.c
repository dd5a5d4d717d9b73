/*
 * query.c
 *		One spelling for running a plan ourselves.
 */
#include "postgres.h"

#include "access/xact.h"
#include "tcop/pquery.h"

#include "compat/query.h"

#ifdef GP_VERSION_NUM
#include "cdb/memquota.h"
#endif

#if PG_VERSION_NUM < 100000
#define CreateQueryDesc(plan, sql, snapshot, check, dest, params, environment, options)  \
	CreateQueryDesc(plan, sql, snapshot, check, dest, params, options)
#endif

#if PG_VERSION_NUM >= 100000 && PG_VERSION_NUM < 180000
#define ExecutorRun(query, direction, count) ExecutorRun(query, direction, count, true)
#endif

#if PG_VERSION_NUM >= 90600
#define RECEIVE_RESULT bool
#define RECEIVE_MORE true
#else
#define RECEIVE_RESULT void
#define RECEIVE_MORE
#endif

typedef struct Receiver
{
	DestReceiver base;
	RowHandler handle;
	void *arg;
} Receiver;

static RECEIVE_RESULT
receive_row(TupleTableSlot *row, DestReceiver *self)
{
	((Receiver *) self)->handle(row, ((Receiver *) self)->arg);
	return RECEIVE_MORE;
}

/* Starts the executor under a new snapshot, which stays active until end_plan. */
QueryDesc *
start_plan(PlannedStmt *plan, const char *sql, DestReceiver *receiver, int flags)
{
	QueryDesc *query;

#ifdef GP_VERSION_NUM
	if (ActivePortal != NULL && !IsResManagerMemoryPolicyNone())
		plan->query_mem = ResourceManagerGetQueryMemoryLimit(plan);
#endif

	CommandCounterIncrement();
	PushCopiedSnapshot(GetTransactionSnapshot());
	UpdateActiveSnapshotCommandId();
	query = CreateQueryDesc(plan, sql, GetActiveSnapshot(), InvalidSnapshot, receiver,
							NULL, NULL, 0);
	ExecutorStart(query, flags);
	return query;
}

void
run_plan(QueryDesc *query)
{
	ExecutorRun(query, ForwardScanDirection, 0);
	ExecutorFinish(query);
}

void
end_plan(QueryDesc *query)
{
	ExecutorEnd(query);
	FreeQueryDesc(query);
	PopActiveSnapshot();
	CommandCounterIncrement();
}

/*
 * Runs a SELECT under a new snapshot.  Its receiver passes for one that fills a table,
 * so a Kafka table that it reads has the rules of a load.
 */
void
run_plan_as_write(PlannedStmt *plan, const char *sql, RowHandler handle, void *arg)
{
	Receiver receiver = {*None_Receiver, handle, arg};
	QueryDesc *query;

	receiver.base.receiveSlot = receive_row;
	receiver.base.mydest = DestTransientRel;
	query = start_plan(plan, sql, &receiver.base, 0);
	run_plan(query);
	end_plan(query);
}
