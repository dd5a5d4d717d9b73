/*
 * plan_choice.c
 *		Has Greenplum look a few keys up in an index, and not scan the table for them.
 *
 * Its default settings all but forbid that.  Nor can its planner be told how many rows
 * the stage has, so we change the settings only where a nested loop cannot go far wrong.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "utils/syscache.h"

#include "compat/catalog.h"
#include "connector/plan_choice.h"
#include "mpp/cluster.h"

/* About what one look-up in an append-optimized table costs. */
#define ROWS_SCANNED_FOR_A_KEY 1000

/* As of the last ANALYZE, which is what the planner goes by. */
static double
count_rows(Oid table)
{
	double own = 0;
	double partitions = 0;
	ListCell *cell;

	foreach(cell, find_all_inheritors(table, NoLock, NULL))
	{
		HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(lfirst_oid(cell)));

		if (!HeapTupleIsValid(row))
			continue;
		*(lfirst_oid(cell) == table ? &own : &partitions) +=
			((Form_pg_class) GETSTRUCT(row))->reltuples;
		ReleaseSysCache(row);
	}
	return Max(own, partitions);
}

static bool
has_index_on_key(const Target *target)
{
	Relation table = relation_open(target->pair->table, AccessShareLock);
	bool has_any = false;
	ListCell *cell;
	ListCell *key;

	foreach(cell, RelationGetIndexList(table))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		foreach(key, target->keys)
			has_any |= index->rd_index->indisvalid &&
					   RelationGetIndexPredicate(index) == NIL &&
					   index->rd_index->indkey.values[0] ==
						   column_named(target->pair->table_columns, lfirst(key))->attnum;
		index_close(index, AccessShareLock);
	}
	relation_close(table, AccessShareLock);
	return has_any;
}

/* Returns what end_plans_for_keys takes.  An abort ends it too. */
int
begin_plans_for_keys(const Target *target, int64 nkeys)
{
	int level;

	if (!mpp_is_coordinator() || !has_index_on_key(target) ||
		(double) Max(nkeys, 10) * ROWS_SCANNED_FOR_A_KEY >
			count_rows(target->pair->table))
		return 0;
	level = NewGUCNestLevel();
	SetConfigOption("enable_nestloop", "on", PGC_USERSET, PGC_S_SESSION);
	SetConfigOption("random_page_cost", "4", PGC_USERSET, PGC_S_SESSION);
	return level;
}

void
end_plans_for_keys(int level)
{
	if (level != 0)
		AtEOXact_GUC(false, level);
}
