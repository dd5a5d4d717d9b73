/*
 * lock.c
 *		The extension's advisory locks, which SQL's functions cannot take.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/builtins.h"

#include "util/lock.h"

/*
 * Locks a name until the transaction ends.  With a weaker hash, a role could work
 * out a name of its own that shares the lock of another role's.
 */
void
lock_name(LockClass class, const char *name)
{
	char *hex =
		TextDatumGetCString(DirectFunctionCall1(md5_text, CStringGetTextDatum(name)));
	uint64 hash = strtoull(hex + 16, NULL, 16);
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, (uint32) (hash >> 32), (uint32) hash, class);
	(void) LockAcquire(&tag, ExclusiveLock, false, false);
}
