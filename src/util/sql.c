/*
 * sql.c
 *		Runs SQL: as the current role, or with the rights of the extension's owner.
 */
#include "postgres.h"

#include "catalog/pg_namespace.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "compat/catalog.h"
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
 * Connects to SPI, under a snapshot as fresh as the isolation level allows.  Until
 * sql_end, memory is SPI's unless it is taken from session->caller.
 */
void
sql_begin(SqlSession *session)
{
	session->caller = CurrentMemoryContext;
	session->mpp = mpp_suspend();
	session->is_privileged = false;
	GetUserIdAndSecContext(&session->user, &session->security);
	PushActiveSnapshot(mpp_is_segment() ? GetActiveSnapshot() : GetTransactionSnapshot());

	/* We may be called as PL/pgSQL closes a cursor, which old servers must be told. */
	session->is_pushed = SPI_push_conditional();
	if (SPI_connect() != SPI_OK_CONNECT)
		elog(ERROR, "SPI_connect failed");
}

/*
 * As sql_begin, but takes the rights of the extension's owner until sql_end or an
 * abort.  This is the only place that does.  What follows may use only built-in
 * objects and the extension's own, with values of built-in types.
 */
void
sql_begin_privileged(SqlSession *session)
{
	sql_begin(session);
	session->is_privileged = true;
	session->planner_level = mpp_disable_orca();
	session->path_level = confine_search_path();
	SetUserIdAndSecContext(extension_owner(),
						   session->security | SECURITY_LOCAL_USERID_CHANGE);
}

void
sql_end(SqlSession *session)
{
	Assert(GetUserId() == (session->is_privileged ? extension_owner() : session->user));
	SetUserIdAndSecContext(session->user, session->security);
	if (session->is_privileged)
		restore_search_path(session->path_level);
	if (session->is_privileged && session->planner_level != 0)
		AtEOXact_GUC(false, session->planner_level);
	SPI_finish();
	SPI_pop_conditional(session->is_pushed);
	PopActiveSnapshot();
	mpp_resume(session->mpp);
}

/* Runs a SELECT under the snapshot that sql_begin took. */
void
sql_query(const char *sql)
{
	if (SPI_execute(sql, true, 0) != SPI_OK_SELECT)
		elog(ERROR, "could not run \"%s\"", sql);
}

/* Runs any statement under a new snapshot, and returns its count of rows. */
int64
sql_command(const char *sql)
{
	if (SPI_execute(sql, false, 0) < 0)
		elog(ERROR, "could not run \"%s\"", sql);
	return (int64) SPI_processed;
}

/* Plans a statement that no rule rewrites.  The plan lasts until sql_end. */
PlannedStmt *
sql_plan(const char *sql)
{
	List *plans = SPI_plan_get_cached_plan(SPI_prepare(sql, 0, NULL))->stmt_list;

	Assert(list_length(plans) == 1);
	return linitial(plans);
}

/* From the last query; columns count from 1. */
Datum
sql_value(uint64 row, int column, bool *isnull)
{
	bool ignored;

	return SPI_getbinval(SPI_tuptable->vals[row], SPI_tuptable->tupdesc, column,
						 isnull != NULL ? isnull : &ignored);
}

/* The same as a string in the current memory context, or NULL. */
char *
sql_text(uint64 row, int column)
{
	return SPI_getvalue(SPI_tuptable->vals[row], SPI_tuptable->tupdesc, column);
}

/* Runs a query, and returns its rows in the caller's memory, as arrays of strings. */
List *
sql_rows(const SqlSession *session, const char *sql)
{
	List *rows = NIL;
	MemoryContext spi;

	sql_command(sql);
	spi = MemoryContextSwitchTo(session->caller);
	for (uint64 row = 0; row < SPI_processed; row++)
	{
		char **values = palloc(SPI_tuptable->tupdesc->natts * sizeof(char *));

		for (int i = 0; i < SPI_tuptable->tupdesc->natts; i++)
			values[i] = sql_text(row, i + 1);
		rows = lappend(rows, values);
	}
	MemoryContextSwitchTo(spi);
	return rows;
}

/*
 * As sql_rows, but each segment runs the query for itself; on PostgreSQL, we do.
 * Segments keep their own search path, so it must name the schema of everything.
 */
List *
sql_rows_everywhere(const SqlSession *session, const char *sql)
{
	MemoryContext spi;
	List *rows;

	if (!mpp_is_coordinator())
		return sql_rows(session, sql);
	spi = MemoryContextSwitchTo(session->caller);
	rows = mpp_dispatch(sql);
	MemoryContextSwitchTo(spi);
	return rows;
}

/* Runs one statement as the current role, and returns its count of rows. */
int64
run_statement(const char *sql)
{
	SqlSession session;
	int64 count;

	sql_begin(&session);
	count = sql_command(sql);
	sql_end(&session);
	return count;
}

/* Runs one query as the current role, and returns its rows as arrays of strings. */
List *
run_query(const char *sql)
{
	SqlSession session;
	List *rows;

	sql_begin(&session);
	rows = sql_rows(&session, sql);
	sql_end(&session);
	return rows;
}

/*
 * Runs one query as sql_begin_privileged allows, and returns its first column's
 * strings.
 */
List *
read_column_privileged(const char *sql)
{
	SqlSession session;
	List *rows;
	ListCell *cell;

	sql_begin_privileged(&session);
	rows = sql_rows(&session, sql);
	sql_end(&session);
	foreach(cell, rows)
		lfirst(cell) = *(char **) lfirst(cell);
	return rows;
}

/* A value of a built-in type as a quoted constant, with no cast. */
char *
sql_literal(Oid type, Datum value)
{
	Oid output;
	bool is_varlena;

	getTypeOutputInfo(type, &output, &is_varlena);
	return quote_literal_cstr(OidOutputFunctionCall(output, value));
}

TimestampTz
parse_timestamptz(const char *text)
{
	return DatumGetTimestampTz(DirectFunctionCall3(timestamptz_in, CStringGetDatum(text),
												   ObjectIdGetDatum(InvalidOid),
												   Int32GetDatum(-1)));
}
