/*
 * guard.c
 *		Catches errors: in a subtransaction, or without one where that is safe.
 *
 * A subtransaction for each row would cost more than converting it.  Our own
 * code and the input functions of some built-in types change nothing, so it is
 * enough to give back the pins and locks that they held, which a resource owner
 * of our own collects.  Any other code may leave an executor open, or a setting
 * or the role changed, and only a subtransaction undoes that.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/lwlock.h"
#include "utils/resowner.h"

#include "mpp/cluster.h"
#include "util/guard.h"

typedef struct Identity
{
	Oid user;
	int security;
} Identity;

/* It has no parent, and holds no pins between calls.  NULL while in use. */
static ResourceOwner spare_owner = NULL;

static Identity
current_identity(void)
{
	Identity identity;

	GetUserIdAndSecContext(&identity.user, &identity.security);
	return identity;
}

/*
 * Nothing may go on under a role that the failed code had taken.  An abort restores
 * ours.
 */
static void
check_identity(Identity before)
{
	Identity now = current_identity();

	if (now.user != before.user || now.security != before.security)
		elog(ERROR, "a caught error has changed the current role");
}

/* False for an error that would not come again with the same value. */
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

ErrorData *
run_in_subtransaction(void (*work)(void *arg), void *arg)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	Identity identity = current_identity();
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

	check_identity(identity);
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
	Identity identity = current_identity();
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
		check_identity(identity);
		LWLockReleaseAll();
	}
	PG_END_TRY();
	CurrentResourceOwner = caller;

	/* After an error the owner may hold pins.  After a nested call there is a spare. */
	if (error != NULL || spare_owner != NULL)
		release_owner(owner);
	else
		spare_owner = owner;
	return error;
}

ErrorData *
run_guarded(void (*work)(void *arg), void *arg, bool needs_subtransaction)
{
	ErrorData *error = NULL;

	if (!needs_subtransaction)
		return run_with_owner(work, arg, is_about_data);

	/* Where no error can be caught safely, any error fails the query. */
	if (mpp_can_begin_subtransaction())
		error = run_in_subtransaction(work, arg);
	else
		work(arg);

	if (error != NULL && !is_about_data(error->sqlerrcode))
		ReThrowError(error);
	return error;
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
run_check(void (*work)(void *arg), void *arg)
{
	return run_with_owner(work, arg, is_about_setup);
}
