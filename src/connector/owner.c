/*
 * owner.c
 *		Runs a connector's work with its owner's rights.
 *
 * All that looks at a user's tables, types or functions runs in here, so their
 * code never has the rights of the caller, who may be a superuser or a worker that
 * serves other roles too.  It runs as a security-restricted operation, as an index
 * expression does under VACUUM: it cannot change role, prepare a statement, create
 * a temporary table or defer a trigger.  What else it could leave for the caller to
 * trip over (settings, cursors and other temporary objects) is dealt with here.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/portal.h"

#include "compat/catalog.h"
#include "compat/executor.h"
#include "connector/owner.h"
#include "mpp/restricted.h"
#include "util/guard.h"
#include "util/role.h"
#include "util/sql.h"
#include "util/version.h"

typedef struct OwnerCall
{
	const Connector *connector;
	void (*work)(void *arg);
	void *arg;
} OwnerCall;

static bool is_in_call = false;
static ExecutorStart_hook_type next_start;

/* The OIDs of all that is in this session's temporary schema. */
static List *
temporary_objects(void)
{
	Oid schema = LookupNamespaceNoError("pg_temp");
	List *objects = NIL;
	ScanKeyData keys[2];
	Relation dependencies;
	SysScanDesc scan;
	HeapTuple row;

	if (!OidIsValid(schema))
		return NIL;
	ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(NamespaceRelationId));
	ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(schema));

	dependencies = table_open(DependRelationId, AccessShareLock);
	scan = systable_beginscan(dependencies, DependReferenceIndexId, true, NULL,
							  lengthof(keys), keys);
	while ((row = systable_getnext(scan)) != NULL)
		objects = lappend_oid(objects, ((Form_pg_depend) GETSTRUCT(row))->objid);
	systable_endscan(scan);
	table_close(dependencies, AccessShareLock);
	return objects;
}

/*
 * The server refuses temporary tables, but a temporary type would hide a built-in
 * one too.
 */
static void
refuse_new_temporary_objects(const List *before)
{
	CommandCounterIncrement();
	if (list_difference_oid(temporary_objects(), before) != NIL)
		ereport(
			ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg("a connector's batch cannot leave a temporary object behind"),
			 errhint(
				 "Have the trigger or function that creates it use an ordinary schema.")));
}

/* A cursor's query runs with the rights of whoever fetches from it. */
static void
close_new_cursors(void)
{
	ListCell *cell;

	foreach(cell, run_query("SELECT name FROM pg_catalog.pg_cursors"))
	{
		Portal portal = GetPortalByName(*(char **) lfirst(cell));

		if (portal != NULL && portal->createSubid == GetCurrentSubTransactionId())
			PortalDrop(portal, false);
	}
}

/* Has each segment process call one of the two functions in mpp/restricted.c. */
static void
tell_segments(const char *function)
{
	SqlSession session;

	if (!mpp_is_coordinator())
		return;

	/* Idle readers are outside our transaction, and would not find the function. */
	if (extension_is_uncommitted())
		mpp_end_idle_readers();
	sql_begin_privileged(&session);
	mpp_dispatch_to_all_processes(psprintf("SELECT kafka.%s(%s)", function,
										   quote_literal_cstr(namespace_search_path)));
	sql_end(&session);
}

/* Runs in a subtransaction of its own, whose abort undoes all this too. */
static void
call_as_owner(void *arg)
{
	const OwnerCall *call = arg;
	Oid owner = get_role_oid(call->connector->owner, false);
	List *temporary = temporary_objects();
	int settings_level = NewGUCNestLevel();
	List *settings;
	Oid caller;
	int security;

	SetConfigOption("search_path", psprintf("%s, pg_temp", call->connector->search_path),
					PGC_USERSET, PGC_S_SESSION);
	SetConfigOption("kafka_fdw.peek", "off", PGC_USERSET, PGC_S_SESSION);
	mpp_require_postgres_planner();
	tell_segments("_save_settings");
	settings = mpp_session_settings();

	GetUserIdAndSecContext(&caller, &security);
	SetUserIdAndSecContext(owner, security | SECURITY_LOCAL_USERID_CHANGE |
									  SECURITY_RESTRICTED_OPERATION);
	call->work(call->arg);
	close_new_cursors();
	refuse_new_temporary_objects(temporary);
	Assert(GetUserId() == owner);
	SetUserIdAndSecContext(caller, security);

	/*
	 * A process that started meanwhile took the coordinator's settings for its
	 * defaults.
	 */
	if (!equal(settings, mpp_session_settings()))
		mpp_end_idle_readers();
	AtEOXact_GUC(false, settings_level);
	tell_segments("_restore_settings");
}

/*
 * Does the work, or undoes it and returns its error.  The current role must be one
 * that may act as the owner.
 */
ErrorData *
try_as_owner(const Connector *connector, void (*work)(void *arg), void *arg)
{
	OwnerCall call = {connector, work, arg};
	ErrorData *volatile error = NULL;

	Assert(may_act_as(GetUserId(), connector->owner));
	if (is_in_call)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot use connector \"%s\" from inside a connector's batch",
						connector->name)));

	is_in_call = true;
	PG_TRY();
	{
		error = run_in_subtransaction(call_as_owner, &call);
	}
	PG_CATCH();
	{
		is_in_call = false;
		PG_RE_THROW();
	}
	PG_END_TRY();
	is_in_call = false;

	/* They take no part in the rollback, and may still have the batch's settings. */
	if (error != NULL)
		mpp_end_idle_readers();
	return error;
}

void
run_as_owner(const Connector *connector, void (*work)(void *arg), void *arg)
{
	ErrorData *error = try_as_owner(connector, work, arg);

	if (error != NULL)
		ReThrowError(error);
}

/* For assertions. */
bool
is_running_as(const Connector *connector)
{
	return is_in_call && InSecurityRestrictedOperation() &&
		   GetUserId() == get_role_oid(connector->owner, true);
}

/*
 * Call it before a batch.  A deferred trigger would fire at commit, with the
 * caller's rights, so the server refuses to defer one.  If the database has such
 * triggers, this has them fire at once for the rest of the transaction.
 */
void
fire_deferred_triggers(void)
{
	Relation triggers = table_open(TriggerRelationId, AccessShareLock);
	SysScanDesc scan;
	ScanKeyData key;
	bool found;

	ScanKeyInit(&key, Anum_pg_trigger_tginitdeferred, BTEqualStrategyNumber, F_BOOLEQ,
				BoolGetDatum(true));
	scan = systable_beginscan(triggers, InvalidOid, false, NULL, 1, &key);
	found = systable_getnext(scan) != NULL;
	systable_endscan(scan);
	table_close(triggers, AccessShareLock);
	if (found)
		run_statement("SET CONSTRAINTS ALL IMMEDIATE");
}

static void
start_executor(QueryDesc *query, int flags)
{
	if (is_in_call)
		mpp_prepare_restricted_write(query->plannedstmt);
	next_start(query, flags);
}

void
install_owner_hook(void)
{
	next_start = ExecutorStart_hook ? ExecutorStart_hook : standard_ExecutorStart;
	ExecutorStart_hook = start_executor;
}
