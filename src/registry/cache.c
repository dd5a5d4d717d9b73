/*
 * cache.c
 *		Keeps those of a registry's answers that never change.
 *
 * Each server and user has its own.  The cache is emptied when it is full or
 * old, and when any server or user mapping changes.
 */
#include "postgres.h"

#include "utils/inval.h"
#include "utils/syscache.h"

#include "compat/compat.h"
#include "registry/request.h"
#include "util/clock.h"

#define CACHE_MAX_ENTRIES 1000
#define CACHE_MAX_SIZE ((size_t) 16 * 1024 * 1024)

/* A registry that is set up anew gives out the same ids for other schemas. */
#define CACHE_MAX_AGE_MS 60000

typedef struct CacheEntry
{
	struct CacheEntry *next;
	Oid serverid;
	Oid userid;
	char *path;
	Bytes body;
} CacheEntry;

static struct
{
	MemoryContext context;
	CacheEntry *entries;
	int count;
	size_t size;
	int64 expires;
} cache;

static void
expire_cache(Datum arg, int cacheid, uint32 hash)
{
	cache.expires = 0;
}

static void
tidy_cache(void)
{
	if (cache.context == NULL)
	{
		cache.context = AllocSetContextCreate(TopMemoryContext, "kafka_fdw schemas",
											  ALLOCSET_DEFAULT_SIZES);
		CacheRegisterSyscacheCallback(FOREIGNSERVEROID, expire_cache, 0);
		CacheRegisterSyscacheCallback(USERMAPPINGOID, expire_cache, 0);
	}
	if (clock_ms() < cache.expires && cache.count < CACHE_MAX_ENTRIES &&
		cache.size < CACHE_MAX_SIZE)
		return;
	MemoryContextReset(cache.context);
	cache.entries = NULL;
	cache.count = 0;
	cache.size = 0;
	cache.expires = clock_ms() + CACHE_MAX_AGE_MS;
}

void
registry_remember(const ServerOptions *server, const char *path, Bytes body)
{
	CacheEntry *entry = MemoryContextAlloc(cache.context, sizeof(CacheEntry) + body.len);

	*entry = (CacheEntry){cache.entries,
						  server->serverid,
						  server->userid,
						  MemoryContextStrdup(cache.context, path),
						  {memcpy(entry + 1, body.data, body.len), body.len}};
	cache.entries = entry;
	cache.count++;
	cache.size += body.len;
}

/* The result lasts until the next call.  Call this before remembering anything. */
const Bytes *
registry_recall(const ServerOptions *server, const char *path)
{
	tidy_cache();
	for (const CacheEntry *entry = cache.entries; entry; entry = entry->next)
		if (entry->serverid == server->serverid && entry->userid == server->userid &&
			strcmp(entry->path, path) == 0)
			return &entry->body;
	return NULL;
}
