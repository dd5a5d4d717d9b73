/*
 * identity.c
 *		Crosses between a connector's caller, the extension's owner and the
 *		connector's owner.
 *
 * SECURITY DEFINER cannot do this.  It hides who called, and it leaves the
 * called code free to change settings, or to defer work until its caller's
 * rights are back.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/acl.h"

#include "functions/functions.h"

SQL_FUNCTION(kafka_fdw_request);
SQL_FUNCTION(kafka_fdw_run_as);
SQL_FUNCTION(kafka_fdw_ask_kafka_as);

#define REQUEST_ARGUMENTS 4

static void
set_until_restored(const char *name, const char *value)
{
	const char *current = GetConfigOption(name, true, false);

	if (current != NULL && strcmp(current, value) != 0)
		SetConfigOption(name, value, PGC_USERSET, PGC_S_SESSION);
}

/* Returns the level for AtEOXact_GUC, which also undoes any SET made meanwhile. */
static int
begin_settings(const char *search_path)
{
	int level = NewGUCNestLevel();

	set_until_restored("search_path", psprintf("%s, pg_temp", search_path));
	set_until_restored("kafka_fdw.peek", "off");

	/* Greenplum's other planner takes longer over a batch than the batch does. */
	set_until_restored("optimizer", "off");
	return level;
}

/* A query's first value, or else the number of rows that the command changed. */
static Datum
last_result(FunctionCallInfo fcinfo, MemoryContext context)
{
	const char *text = NULL;
	MemoryContext spi;
	Datum result;

	if (SPI_tuptable == NULL)
		text = psprintf(UINT64_FORMAT, (uint64) SPI_processed);
	else if (SPI_processed > 0)
		text = SPI_getvalue(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1);

	spi = MemoryContextSwitchTo(context);
	fcinfo->isnull = text == NULL;
	result = text != NULL ? CStringGetTextDatum(text) : (Datum) 0;
	MemoryContextSwitchTo(spi);
	return result;
}

/* The one way in for ordinary roles: adds the caller, whom no argument can forge. */
Datum
kafka_fdw_request(PG_FUNCTION_ARGS)
{
	Oid types[REQUEST_ARGUMENTS] = {TEXTOID, TEXTOID, JSONBOID, OIDOID};
	Datum values[REQUEST_ARGUMENTS];
	char nulls[REQUEST_ARGUMENTS];
	SqlSession session;
	Datum result;
	int level;

	if (mpp_is_segment())
		refuse_call_on_segment();
	for (int i = 0; i < REQUEST_ARGUMENTS; i++)
	{
		values[i] = i < PG_NARGS() ? PG_GETARG_DATUM(i) : ObjectIdGetDatum(GetUserId());
		nulls[i] = i < PG_NARGS() && PG_ARGISNULL(i) ? 'n' : ' ';
	}

	level = begin_settings("pg_catalog");
	sql_begin(&session);
	if (SPI_execute_with_args("SELECT kafka._serve($1, $2, $3, pg_get_userbyid($4))",
							  REQUEST_ARGUMENTS, types, values, nulls, false,
							  0) != SPI_OK_SELECT)
		elog(ERROR, "could not call kafka._serve");
	result = last_result(fcinfo, session.caller);
	sql_end(&session);
	AtEOXact_GUC(false, level);
	return result;
}

/*
 * Runs a statement as a role, as VACUUM runs index expressions: it cannot change
 * its role, leave a temporary table or a cursor behind, or defer a trigger.
 */
Datum
kafka_fdw_run_as(PG_FUNCTION_ARGS)
{
	Oid role = get_role_oid(PG_GETARG_STRING(0), false);
	int level = begin_settings(PG_GETARG_STRING(1));
	SqlSession session;
	Datum result;

	sql_begin(&session);
	SetUserIdAndSecContext(role, session.security | SECURITY_LOCAL_USERID_CHANGE |
									 SECURITY_RESTRICTED_OPERATION);
	sql_command(PG_GETARG_STRING(2));
	result = last_result(fcinfo, session.caller);
	sql_end(&session);
	AtEOXact_GUC(false, level);
	return result;
}

/*
 * Runs a query of ours on the kafka.* functions under a role's user mapping.
 * A role that may read a foreign table need not have USAGE on its server.
 */
Datum
kafka_fdw_ask_kafka_as(PG_FUNCTION_ARGS)
{
	Oid role = get_role_oid(PG_GETARG_STRING(0), false);
	SqlSession session;
	Datum result;

	sql_begin(&session);
	PG_TRY();
	{
		borrowed_mapping = role;
		sql_command(PG_GETARG_STRING(1));
	}
	PG_CATCH();
	{
		borrowed_mapping = InvalidOid;
		PG_RE_THROW();
	}
	PG_END_TRY();
	borrowed_mapping = InvalidOid;

	result = last_result(fcinfo, session.caller);
	sql_end(&session);
	return result;
}
