/*
 * sql.c
 *		Runs the extension's own SQL, and returns sets from its functions.
 */
#include "postgres.h"

#include "catalog/pg_namespace.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "compat/compat.h"
#include "util/sql.h"

static Oid
extension_owner(void)
{
	HeapTuple tuple = SearchSysCache1(NAMESPACENAME, CStringGetDatum("kafka"));
	Oid owner;

	if (!HeapTupleIsValid(tuple))
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_SCHEMA),
				 errmsg("schema \"kafka\" does not exist"),
				 errhint("The schema of extension kafka_fdw must keep its name.")));
	owner = ((Form_pg_namespace) GETSTRUCT(tuple))->nspowner;
	ReleaseSysCache(tuple);
	return owner;
}

/*
 * What follows runs with the rights of the extension's owner, so it must name
 * the schema of everything, and under a snapshot as fresh as the isolation
 * level allows.  An abort undoes all this.
 */
void
sql_begin(SqlSession *session)
{
	session->caller = CurrentMemoryContext;
	session->mpp = mpp_suspend();
	GetUserIdAndSecContext(&session->user, &session->security);
	SetUserIdAndSecContext(extension_owner(),
						   session->security | SECURITY_LOCAL_USERID_CHANGE);
	PushActiveSnapshot(mpp_is_segment() ? GetActiveSnapshot() : GetTransactionSnapshot());

	/* We may be called as PL/pgSQL closes a cursor, which old servers must be told. */
	session->is_pushed = SPI_push_conditional();
	if (SPI_connect() != SPI_OK_CONNECT)
		elog(ERROR, "SPI_connect failed");
}

void
sql_query(const char *sql)
{
	if (SPI_execute(sql, true, 0) != SPI_OK_SELECT)
		elog(ERROR, "could not run \"%s\"", sql);
}

void
sql_command(const char *sql)
{
	if (SPI_execute(sql, false, 0) < 0)
		elog(ERROR, "could not run \"%s\"", sql);
}

/* From the last query; columns count from 1. */
Datum
sql_value(uint64 row, int column, bool *isnull)
{
	bool ignored;

	return SPI_getbinval(SPI_tuptable->vals[row], SPI_tuptable->tupdesc, column,
						 isnull != NULL ? isnull : &ignored);
}

void
sql_end(SqlSession *session)
{
	SPI_finish();
	SPI_pop_conditional(session->is_pushed);
	PopActiveSnapshot();
	SetUserIdAndSecContext(session->user, session->security);
	mpp_resume(session->mpp);
}

void
result_begin(FunctionCallInfo fcinfo)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	MemoryContext caller;
	TupleDesc columns;

	if (result == NULL || !IsA(result, ReturnSetInfo) ||
		!(result->allowedModes & SFRM_Materialize))
		ereport(
			ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("set-valued function called in context that cannot accept a set")));

	caller = MemoryContextSwitchTo(result->econtext->ecxt_per_query_memory);
	if (get_call_result_type(fcinfo, NULL, &columns) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "return type must be a row type");
	result->returnMode = SFRM_Materialize;
	result->setDesc = CreateTupleDescCopy(columns);
	result->setResult = tuplestore_begin_heap(true, false, work_mem);
	MemoryContextSwitchTo(caller);
}

void
result_add(FunctionCallInfo fcinfo, Datum *values, bool *nulls)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;

	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}
