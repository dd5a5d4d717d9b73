/*
 * change_key.h
 *		The key of the target's row that a change is about.
 */
#ifndef KAFKA_FDW_CHANGE_KEY_H
#define KAFKA_FDW_CHANGE_KEY_H

#include "row/read/change.h"
#include "row/read/fill.h"
#include "row/read/placeholder.h"

typedef struct KeyColumn
{
	ColumnPlan *item;
	bool is_own; /* it is not a field of the row, so it has a value wherever that is */

	/* Where the current change's value came from */
	Variant value;
	Format format;
} KeyColumn;

typedef struct ChangeKey
{
	RowPlan *plan;
	const ChangeRules *rules;
	const Placeholder *placeholder;
	int natts;

	KeyColumn *columns;
	KeyColumn *end;
	int count;
	Wrapper header_wrapper;
	Datum *other_values;
	bool *other_nulls;

	bool checks_bare_keys; /* against the rows' keys, until there is no more to learn */
	bool has_foreign_bare_key;
} ChangeKey;

/* The first four fields must be set, and the rest zero. */
extern void change_key_plan(ChangeKey *key);

/* Whether change_key_fill needs the message's key to have been read. */
static inline bool
change_key_needs_message(const ChangeKey *key, ChangeKind kind)
{
	return key->count > 0 &&
		   (kind == CHANGE_ROW ? key->rules->keys_from_message
							   : kind != CHANGE_TRUNCATE && key->rules->wants_deletes);
}

/* Fills in the key columns, or raises an error.  False for a tombstone to pass over. */
extern bool change_key_fill(ChangeKey *key, ChangeKind kind, Datum *values, bool *nulls);

/* Makes Change's other_key of the whole row, after change_key_fill. */
extern const Datum *change_key_other(ChangeKey *key, ChangeKind kind,
									 const Datum *values);

#endif
