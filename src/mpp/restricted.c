/*
 * restricted.c
 *		What Greenplum needs to run one role's statements safely in another's session.
 *
 * A function that runs on a segment can change that process's settings, and the
 * coordinator would never know.  So each process saves them beforehand and restores
 * them afterwards.  A segment's writer stays in our transaction, and can use a nest
 * level.  Its readers commit after each query, and must compare the values.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"

#include "compat/compat.h"
#include "mpp/cluster.h"
#include "mpp/restricted.h"

SQL_FUNCTION(kafka_fdw_save_settings);
SQL_FUNCTION(kafka_fdw_restore_settings);

#if defined(GP_VERSION_NUM) && PG_VERSION_NUM < 120000

#include "access/appendonlywriter.h"
#include "catalog/pg_inherits_fn.h"
#include "parser/parsetree.h"

/*
 * Call it before the executor starts.  When a statement is the first to write an
 * append-optimized table, Greenplum 6 becomes the superuser to look up its files,
 * which is an error in a security-restricted operation.  So we choose the files
 * here, with the restriction lifted for that step alone, which runs no user's
 * code.  The executor then finds them chosen for this transaction.
 */
void
mpp_prepare_restricted_write(const PlannedStmt *statement)
{
	List *tables = NIL;
	ListCell *cell;
	Oid user;
	int security;

	if (!mpp_is_coordinator() || statement->resultRelations == NIL)
		return;

	/*
	 * An INSERT names only the root of a partitioned table, but has locked every
	 * partition.
	 */
	tables = find_all_inheritors(
		getrelid(linitial_int(statement->resultRelations), statement->rtable), NoLock,
		NULL);
	foreach(cell, statement->resultRelations)
		tables =
			list_append_unique_oid(tables, getrelid(lfirst_int(cell), statement->rtable));

	GetUserIdAndSecContext(&user, &security);
	SetUserIdAndSecContext(user, security & ~SECURITY_RESTRICTED_OPERATION);
	(void) assignPerRelSegno(tables);
	SetUserIdAndSecContext(user, security);
}

#else

void
mpp_prepare_restricted_write(const PlannedStmt *statement)
{
}

#endif

#ifdef GP_VERSION_NUM

#include "cdb/cdbdisp_query.h"
#include "cdb/cdbutil.h"
#include "cdb/cdbvars.h"
#include "utils/guc_tables.h"

/* What kafka._save_settings found: in the writer a nest level, in a reader a list. */
static int saved_level;
static List *saved_settings = NIL;
static MemoryContext saved_context = NULL;

/* Runs a query in each segment's writer, and in its idle readers too. */
void
mpp_dispatch_to_all_processes(const char *sql)
{
	CdbDispatchSetCommand(sql, false);
}

/* The next query that needs readers will start new ones. */
void
mpp_end_idle_readers(void)
{
	if (mpp_is_coordinator())
		cdbcomponent_cleanupIdleQEs(false);
}

/* A DefElem for each setting that SET or set_config() has given its value. */
List *
mpp_session_settings(void)
{
	struct config_generic **all = get_guc_variables();
	List *settings = NIL;

	for (int i = 0; i < GetNumConfigOptions(); i++)
		if (all[i]->source == PGC_S_SESSION && !(all[i]->flags & GUC_NO_RESET_ALL))
		{
			const char *value = GetConfigOption(all[i]->name, false, false);
			DefElem *setting = makeNode(DefElem);

			setting->defname = pstrdup(all[i]->name);
			setting->arg = (Node *) makeString(pstrdup(value != NULL ? value : ""));
			settings = lappend(settings, setting);
		}
	return settings;
}

static void
set_search_path(FunctionCallInfo fcinfo)
{
	SetConfigOption("search_path", text_to_cstring(PG_GETARG_TEXT_PP(0)), PGC_USERSET,
					PGC_S_SESSION);
}

/* Notes this process's settings, and then takes the search path that it is given. */
Datum
kafka_fdw_save_settings(PG_FUNCTION_ARGS)
{
	if (Gp_is_writer)
		saved_level = NewGUCNestLevel();
	else
	{
		MemoryContext caller;

		if (saved_context == NULL)
			saved_context = AllocSetContextCreate(TopMemoryContext, "kafka_fdw settings",
												  ALLOCSET_DEFAULT_SIZES);
		MemoryContextReset(saved_context);
		caller = MemoryContextSwitchTo(saved_context);
		saved_settings = mpp_session_settings();
		MemoryContextSwitchTo(caller);
	}
	set_search_path(fcinfo);
	PG_RETURN_VOID();
}

/* Takes the caller's search path, which a reader that started meanwhile never had. */
Datum
kafka_fdw_restore_settings(PG_FUNCTION_ARGS)
{
	List *current;
	ListCell *cell;

	if (Gp_is_writer)
	{
		AtEOXact_GUC(false, saved_level);
		PG_RETURN_VOID();
	}

	current = mpp_session_settings();
	foreach(cell, list_difference(current, saved_settings))
		SetConfigOption(((DefElem *) lfirst(cell))->defname, NULL, PGC_SUSET,
						PGC_S_SESSION);
	foreach(cell, list_difference(saved_settings, current))
		SetConfigOption(((DefElem *) lfirst(cell))->defname,
						strVal(((DefElem *) lfirst(cell))->arg), PGC_SUSET,
						PGC_S_SESSION);
	set_search_path(fcinfo);
	PG_RETURN_VOID();
}

#else /* PostgreSQL */

void
mpp_dispatch_to_all_processes(const char *sql)
{
}

void
mpp_end_idle_readers(void)
{
}

List *
mpp_session_settings(void)
{
	return NIL;
}

Datum
kafka_fdw_save_settings(PG_FUNCTION_ARGS)
{
	PG_RETURN_VOID();
}

Datum
kafka_fdw_restore_settings(PG_FUNCTION_ARGS)
{
	PG_RETURN_VOID();
}

#endif
