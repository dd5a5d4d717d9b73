/*
 * claim.c
 *		The locks by which workers share out tasks.
 *
 * A *claim* is held by a worker's session, and ends with it.  It only spreads the
 * load: batches are kept apart by the locks of their connector and task.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/lock.h"

#include "connector/call.h"
#include "connector/store.h"
#include "util/lock.h"
#include "util/result.h"

/* In place of a connector's id, for the claim by which a worker is counted. */
#define WORKER_ID 0

SQL_FUNCTION(kafka_fdw_claim);
SQL_FUNCTION(kafka_fdw_list_claims);

/*
 * Tries to take a task for this session, or gives it up.  A claim keeps other workers
 * off the task, so only a role that may run the connector can make one.
 */
Datum
kafka_fdw_claim(PG_FUNCTION_ARGS)
{
	int32 id = PG_GETARG_INT32(0);
	LOCKTAG tag;

	check_connector_call();

	/* Or a trigger could leave a claim in the session of the worker that fired it. */
	if (InSecurityRestrictedOperation())
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("cannot claim a task within a security-restricted operation")));
	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, id,
						 id == WORKER_ID ? MyProcPid : PG_GETARG_INT32(1),
						 LOCK_TASK_CLAIM);
	if (!PG_GETARG_BOOL(2))
		PG_RETURN_BOOL(LockRelease(&tag, ExclusiveLock, true));
	PG_RETURN_BOOL((id == WORKER_ID || may_manage_connector_id(id)) &&
				   LockAcquire(&tag, ExclusiveLock, true, true) != LOCKACQUIRE_NOT_AVAIL);
}

/*
 * The claims in this database.  Greenplum's pg_locks would ask the segments too, which
 * it cannot do in the middle of a query that has work for them.
 */
Datum
kafka_fdw_list_claims(PG_FUNCTION_ARGS)
{
	const LockData *locks = GetLockStatusData();

	result_begin(fcinfo);
	for (int i = 0; i < locks->nelements; i++)
	{
		const LOCKTAG *tag = &locks->locks[i].locktag;

		if (tag->locktag_type == LOCKTAG_ADVISORY &&
			tag->locktag_field1 == MyDatabaseId &&
			tag->locktag_field4 == LOCK_TASK_CLAIM && locks->locks[i].holdMask != 0)
			result_add(fcinfo,
					   (Datum[]){Int32GetDatum(tag->locktag_field2),
								 Int32GetDatum(tag->locktag_field3),
								 Int32GetDatum(locks->locks[i].pid)},
					   (bool[]){false, false, false});
	}
	return (Datum) 0;
}
