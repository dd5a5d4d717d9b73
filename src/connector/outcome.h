/*
 * outcome.h
 *		What staged changes come to, if they are applied to the table one by one.
 *
 * Often each key's last message says it all.  It does not if messages leave values out,
 * change keys, mark deletes, have versions or come out of order.  The changes are then
 * gone through on the coordinator, without their values, so that a few statements can
 * still apply them all.
 */
#ifndef KAFKA_FDW_OUTCOME_H
#define KAFKA_FDW_OUTCOME_H

#include "lib/stringinfo.h"

#include "connector/target.h"

/* The columns of the query that work_out_outcome takes, from 1. */
typedef enum HistoryColumn
{
	HISTORY_ORDINAL = 1,
	HISTORY_PARTITION,
	HISTORY_TIMESTAMP,
	HISTORY_KIND,
	HISTORY_UNCHANGED,
	HISTORY_KEY,	   /* its rank, from 1 */
	HISTORY_IS_STORED, /* the table has a row with the key */
	HISTORY_IS_MARKED, /* as deleted */
	HISTORY_VERSION,   /* its rank */
	HISTORY_IS_BELOW_STORED
} HistoryColumn;

/*
 * Each StringInfo has the elements of an SQL array.  A change is named by its ordinal,
 * and a key by that of any change that has it.
 */
typedef struct Outcome
{
	/* First, of the table's rows, these go, and these get other keys. */
	StringInfoData deleted_keys;
	StringInfoData old_keys;
	StringInfoData new_keys;
	StringInfoData vacated_keys; /* those of the old keys that no row keeps */
	bool needs_copies;			 /* a row stays under its old key too */
	bool reuses_keys;			 /* a new key is another row's old one */
	int64 middle; /* the ordinal at which half the updates of keys are done, or 0 */

	/*
	 * Then rows are written.  These three list the changes that each takes values from,
	 * its newest first.  That one has the sources, separated by semicolons: for each
	 * column the number of the change in that list, 0 for the table's own value, or
	 * nothing for the newest.
	 */
	StringInfoData changes;
	StringInfoData rows;
	StringInfoData sources;
	StringInfoData written_keys;
	List *older_columns; /* the names of those that have any source but the newest */
	int64 new_rows;
	int64 stored_keys; /* that the table had */
	bool has_unchanged_value;
	bool drops_delete; /* as out of date */
} Outcome;

extern Outcome *empty_outcome(void);
extern Outcome *work_out_outcome(const Target *target, const char *history_query);

#endif
