/*
 * own_table.h
 *		Changes the rows of the extension's small tables.
 *
 * A row is named by the values of its first columns, its *keys*.  The caller must
 * hold a lock that keeps every other session from changing rows with those keys.
 */
#ifndef KAFKA_FDW_OWN_TABLE_H
#define KAFKA_FDW_OWN_TABLE_H

#include "lib/stringinfo.h"
#include "storage/lock.h"
#include "utils/rel.h"
#include "utils/snapshot.h"

/* A table in schema kafka, and an index on its first columns. */
typedef struct OwnTable
{
	const char *name;
	const char *index;
} OwnTable;

extern Relation own_table_open(const char *name, LOCKMODE mode);
extern Relation own_table_open_to_write(const char *name, LOCKMODE mode);
extern List *own_table_find(const OwnTable *table, const Datum *keys, int nkeys,
							Snapshot snapshot);

/* These two only add to a list of changes, which the third carries out. */
extern void own_table_replace(StringInfo changes, const OwnTable *table,
							  const Datum *keys, int nkeys, Datum *values, bool *nulls);
extern void own_table_delete(StringInfo changes, const OwnTable *table, const Datum *keys,
							 int nkeys);
extern void own_table_apply(const StringInfoData *changes);

#endif
