/*
 * guard.c
 *		Catching some errors without a subtransaction, where that is safe.
 *
 * A subtransaction for each row would cost more than converting it.  An input
 * function changes nothing, so it is enough to give back the pins and locks
 * that it held, which a resource owner of our own collects.  Only a domain that
 * calls a user's function needs more: that can leave SPI or an executor open.
 */
#include "postgres.h"

#include "access/transam.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "storage/lwlock.h"
#include "utils/resowner.h"
#include "utils/syscache.h"

#include "compat/datum.h"
#include "util/guard.h"

/* It has no parent, and holds no pins between calls.  NULL while in use. */
static ResourceOwner spare_owner = NULL;

static bool
is_about_data(int sqlstate)
{
	switch (ERRCODE_TO_CATEGORY(sqlstate))
	{
		case ERRCODE_CONNECTION_EXCEPTION:
		case ERRCODE_INVALID_TRANSACTION_STATE:
		case ERRCODE_TRANSACTION_ROLLBACK:
		case ERRCODE_INSUFFICIENT_RESOURCES:
		case ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE:
		case ERRCODE_OPERATOR_INTERVENTION:
		case ERRCODE_SYSTEM_ERROR:
		case ERRCODE_CONFIG_FILE_ERROR:
			return false;
		default:
			/* Input functions use many classes, even the internal error's. */
			return sqlstate != ERRCODE_INSUFFICIENT_PRIVILEGE &&
				   sqlstate != ERRCODE_DATA_CORRUPTED &&
				   sqlstate != ERRCODE_INDEX_CORRUPTED;
	}
}

static ErrorData *
run_in_subtransaction(void (*work)(void *arg), void *arg)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(context);
	PG_TRY();
	{
		work(arg);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;

	if (error != NULL && !is_about_data(error->sqlerrcode))
		ReThrowError(error);
	return error;
}

static void
release_owner(ResourceOwner owner)
{
	ResourceOwnerRelease(owner, RESOURCE_RELEASE_BEFORE_LOCKS, false, false);
	ResourceOwnerRelease(owner, RESOURCE_RELEASE_LOCKS, false, false);
	ResourceOwnerRelease(owner, RESOURCE_RELEASE_AFTER_LOCKS, false, false);
	ResourceOwnerDelete(owner);
}

static ErrorData *
run_with_owner(void (*work)(void *arg), void *arg, bool (*is_caught)(int sqlstate))
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner caller = CurrentResourceOwner;
	ResourceOwner volatile owner = spare_owner;
	ErrorData *volatile error = NULL;

	if (owner == NULL)
		owner = ResourceOwnerCreate(NULL, "kafka_fdw guard");
	spare_owner = NULL;
	CurrentResourceOwner = owner;
	PG_TRY();
	{
		work(arg);
	}
	PG_CATCH();
	{
		/* If the error goes on, aborting the transaction will release the owner. */
		CurrentResourceOwner = caller;
		ResourceOwnerNewParent(owner, caller);
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		if (!is_caught(error->sqlerrcode))
			PG_RE_THROW();
		FlushErrorState();
		LWLockReleaseAll();
	}
	PG_END_TRY();
	CurrentResourceOwner = caller;

	/* The owner is spent after an error, and not needed after a nested call. */
	if (error != NULL || spare_owner != NULL)
		release_owner(owner);
	else
		spare_owner = owner;
	return error;
}

ErrorData *
run_guarded(void (*work)(void *arg), void *arg, bool user_code)
{
	if (!user_code)
		return run_with_owner(work, arg, is_about_data);
	if (can_begin_subtransaction())
		return run_in_subtransaction(work, arg);

	/* Here no error can be caught safely, so any error fails the query. */
	work(arg);
	return NULL;
}

static bool
is_about_setup(int sqlstate)
{
	int category = ERRCODE_TO_CATEGORY(sqlstate);

	return category != ERRCODE_OPERATOR_INTERVENTION &&
		   category != ERRCODE_INSUFFICIENT_RESOURCES &&
		   category != ERRCODE_TRANSACTION_ROLLBACK;
}

ErrorData *
run_as_trial(void (*work)(void *arg), void *arg)
{
	return run_with_owner(work, arg, is_about_setup);
}

static bool
calls_user_code(Node *node, void *context)
{
	Oid callee = InvalidOid;

	if (node == NULL)
		return false;
	if (IsA(node, FuncExpr))
		callee = ((FuncExpr *) node)->funcid;
	else if (IsA(node, OpExpr) || IsA(node, DistinctExpr) || IsA(node, NullIfExpr))
		callee = ((OpExpr *) node)->opno;
	else if (IsA(node, ScalarArrayOpExpr))
		callee = ((ScalarArrayOpExpr *) node)->opno;
	else if (IsA(node, CoerceToDomain))
		callee = ((CoerceToDomain *) node)->resulttype;
	return callee >= FirstNormalObjectId ||
		   expression_tree_walker(node, calls_user_code, context);
}

bool
domain_runs_user_code(Oid domain)
{
	while (OidIsValid(domain))
	{
		HeapTuple tuple = SearchSysCache1(TYPEOID, ObjectIdGetDatum(domain));
		Oid base;

		if (!HeapTupleIsValid(tuple))
			elog(ERROR, "cache lookup failed for type %u", domain);
		base = ((Form_pg_type) GETSTRUCT(tuple))->typbasetype;
		ReleaseSysCache(tuple);
		if (calls_user_code((Node *) get_domain_checks(domain), NULL))
			return true;
		domain = base;
	}
	return false;
}
