/*
 * catalog.c
 *		One spelling for confining the search path.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "utils/guc.h"

#include "compat/catalog.h"

/*
 * Has names looked up in pg_catalog alone, until restore_search_path is given the
 * result, or an abort.  Where it can, it leaves the setting alone: Greenplum would
 * pass that on to any segment process that starts meanwhile.
 */
int
confine_search_path(void)
{
#if PG_VERSION_NUM >= 170000
	int level = NewGUCNestLevel();

	RestrictSearchPath();
	return level;
#else
	PushOverrideSearchPath(&(OverrideSearchPath){.addCatalog = true});
	return 0;
#endif
}

void
restore_search_path(int level)
{
#if PG_VERSION_NUM >= 170000
	AtEOXact_GUC(false, level);
#else
	PopOverrideSearchPath();
#endif
}
