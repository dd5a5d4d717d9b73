/*
 * storage.c
 *		Locks and removals for the connectors' tables.
 *
 * A connector's rows change only under its lock, so they can be removed
 * directly, without the lock on the whole table that Greenplum 6's DELETE takes.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/heap.h"
#include "miscadmin.h"
#include "storage/lock.h"

#include "compat/executor.h"
#include "functions/functions.h"

/* Apart from SQL's advisory locks and the positions'.  The views name CLAIM_CLASS. */
#define CONNECTOR_CLASS 0x6b67
#define CLAIM_CLASS 0x6b68

SQL_FUNCTION(kafka_fdw_lock_connector);
SQL_FUNCTION(kafka_fdw_claim);
SQL_FUNCTION(kafka_fdw_everywhere);
SQL_FUNCTION(kafka_fdw_remove_row);
SQL_FUNCTION(kafka_fdw_empty_table);

/* Takes the two halves of a name's hash.  Held until the transaction ends. */
Datum
kafka_fdw_lock_connector(PG_FUNCTION_ARGS)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, PG_GETARG_UINT32(0), PG_GETARG_UINT32(1),
						 CONNECTOR_CLASS);
	(void) LockAcquire(&tag, ExclusiveLock, false, false);
	PG_RETURN_VOID();
}

/* Tries to take a task for this session, or gives it up. */
Datum
kafka_fdw_claim(PG_FUNCTION_ARGS)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, PG_GETARG_UINT32(0), PG_GETARG_UINT32(1),
						 CLAIM_CLASS);
	if (!PG_GETARG_BOOL(2))
		PG_RETURN_BOOL(LockRelease(&tag, ExclusiveLock, true));
	PG_RETURN_BOOL(LockAcquire(&tag, ExclusiveLock, true, true) != LOCKACQUIRE_NOT_AVAIL);
}

/* Runs a statement on each segment's own rows. */
Datum
kafka_fdw_everywhere(PG_FUNCTION_ARGS)
{
	SqlSession session;

	sql_begin(&session);

	/* Segments count commands as we do, and the next must see this one's effect. */
	CommandCounterIncrement();
	(void) GetCurrentCommandId(true);
	mpp_execute_everywhere(PG_GETARG_STRING(0));
	CommandCounterIncrement();
	sql_end(&session);
	PG_RETURN_VOID();
}

Datum
kafka_fdw_remove_row(PG_FUNCTION_ARGS)
{
	Relation table = table_open(PG_GETARG_OID(0), RowExclusiveLock);

	simple_heap_delete(table, (ItemPointer) PG_GETARG_POINTER(1));
	table_close(table, NoLock);
	PG_RETURN_BOOL(true);
}

/* For scratch tables.  Unlike TRUNCATE, it leaves no dead rows in the catalog. */
Datum
kafka_fdw_empty_table(PG_FUNCTION_ARGS)
{
	heap_truncate(list_make1_oid(PG_GETARG_OID(0)));
	PG_RETURN_VOID();
}
