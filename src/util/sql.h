/*
 * sql.h
 *		Runs SQL: as the current role, or with the rights of the extension's owner.
 */
#ifndef KAFKA_FDW_SQL_H
#define KAFKA_FDW_SQL_H

#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "mpp/cluster.h"

#define PG_GETARG_STRING(n) text_to_cstring(PG_GETARG_TEXT_PP(n))

/* What sql_end must restore. */
typedef struct SqlSession
{
	MemoryContext caller;
	Oid user;
	int security;
	bool is_privileged;
	int planner_level;
	int path_level;
	bool is_pushed;
	MppState mpp;
} SqlSession;

extern void sql_begin(SqlSession *session);
extern void sql_begin_privileged(SqlSession *session);
extern void sql_end(SqlSession *session);

/* Between those */
extern void sql_query(const char *sql);
extern int64 sql_command(const char *sql);
extern PlannedStmt *sql_plan(const char *sql);
extern Datum sql_value(uint64 row, int column, bool *isnull);
extern char *sql_text(uint64 row, int column);
extern List *sql_rows(const SqlSession *session, const char *sql);
extern List *sql_rows_everywhere(const SqlSession *session, const char *sql);

/* By themselves */
extern int64 run_statement(const char *sql);
extern List *run_query(const char *sql);
extern List *read_column_privileged(const char *sql);
extern char *sql_literal(Oid type, Datum value);
extern TimestampTz parse_timestamptz(const char *text);

/* For a value whose null flag is set apart. */
static inline Datum
text_or_null(const char *text)
{
	return text != NULL ? CStringGetTextDatum(text) : (Datum) 0;
}

static inline bool
is_digits(const char *text, size_t most)
{
	size_t count = strspn(text, "0123456789");

	return count > 0 && count <= most && text[count] == '\0';
}

static inline int64
int64_of(const char *text)
{
	return strtoll(text, NULL, 10);
}

#endif
