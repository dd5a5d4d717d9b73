/*
 * sql.h
 *		Runs the extension's own SQL, and returns sets from its functions.
 */
#ifndef KAFKA_FDW_SQL_H
#define KAFKA_FDW_SQL_H

#include "executor/spi.h"
#include "fmgr.h"

#include "mpp/cluster.h"

/* Names an operator so that no schema on the user's path can supply it. */
#define EQUALS " OPERATOR(pg_catalog.=) "

typedef struct SqlSession
{
	MemoryContext caller;
	Oid user;
	int security;
	bool is_pushed;
	MppState mpp;
} SqlSession;

extern void sql_begin(SqlSession *session);
extern void sql_query(const char *sql);
extern void sql_command(const char *sql);
extern Datum sql_value(uint64 row, int column, bool *isnull);
extern void sql_end(SqlSession *session);

extern void result_begin(FunctionCallInfo fcinfo);
extern void result_add(FunctionCallInfo fcinfo, Datum *values, bool *nulls);

#endif
