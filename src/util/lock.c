/*
 * lock.c
 *		The extension's advisory locks, which SQL's functions cannot take.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"

#include "util/lock.h"

/*
 * With a weaker hash, a role could work out a name of its own that shares the lock of
 * another role's.
 */
static LOCKTAG
tag_for(LockClass class, const char *name)
{
	char *hex =
		TextDatumGetCString(DirectFunctionCall1(md5_text, CStringGetTextDatum(name)));
	uint64 hash = strtoull(hex + 16, NULL, 16);
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, (uint32) (hash >> 32), (uint32) hash, class);
	return tag;
}

/* Locks a name until the transaction ends. */
void
lock_name(LockClass class, const char *name, LOCKMODE mode)
{
	LOCKTAG tag = tag_for(class, name);

	(void) LockAcquire(&tag, mode, false, false);
}

/* Undoes one such call of this subtransaction's. */
void
unlock_name(LockClass class, const char *name, LOCKMODE mode)
{
	LOCKTAG tag = tag_for(class, name);

	(void) LockRelease(&tag, mode, false);
}
