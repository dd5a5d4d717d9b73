/*
 * target.h
 *		How a sink is to apply one topic's staged rows to its table.
 */
#ifndef KAFKA_FDW_TARGET_H
#define KAFKA_FDW_TARGET_H

#include "connector/tables.h"

typedef enum TruncateRule
{
	TRUNCATE_IGNORED,
	TRUNCATE_REFUSED,
	TRUNCATE_IN_ORDER,	/* it removes all that came before it */
	TRUNCATE_BY_VERSION /* it removes lower versions, whenever they come */
} TruncateRule;

typedef struct Target
{
	const TablePair *pair;
	const TablePair *source; /* the same, unless there are mappings or a filter */
	const struct Expression *filter;
	List *keys;			 /* column names; NIL unless it upserts */
	const char *version; /* the column of version.field, or NULL */
	bool applies_deletes;
	bool marks_deletes;	  /* in DELETED_COLUMN, and keeps the rows */
	bool deletes_cascade; /* to other rows of the table */
	bool is_replay;
	bool is_direct;	 /* there is no stage: the INSERT reads the messages itself */
	bool keeps_rows; /* for after.batch */

	bool has_truncates; /* in the stage */
	TruncateRule truncates;
	const char *truncate_problem; /* why they are refused, and the cure */
	const char *truncate_hint;

	/* Applying the stage changes these. */
	const char *truncated_version; /* of the latest TRUNCATE_BY_VERSION, or NULL */
	bool has_split_key;			   /* one key came in several partitions */
	bool has_dropped_delete;	   /* for its lower version */
	bool has_unchanged_value;	   /* that a message left out */
	bool had_distinct_rows;		   /* and nothing else, so ON CONFLICT took them all */
	List *written_keys;			   /* a query for each upsert's, if it keeps rows */
} Target;

#endif
