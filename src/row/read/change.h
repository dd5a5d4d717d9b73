/*
 * change.h
 *		What a sink learns from the reader beyond a row's values.
 *
 * Keys, envelopes and placeholders are understood here, so a sink sees the same few
 * kinds of change whatever the format.
 */
#ifndef KAFKA_FDW_CHANGE_H
#define KAFKA_FDW_CHANGE_H

#include "nodes/pg_list.h"

#include "format/value/variant.h"

#define MAX_IGNORED_FIELDS 100

typedef struct ChangeRules
{
	List *key_columns;		  /* names; NIL unless the sink upserts */
	bool keys_from_message;	  /* a row's key is its message's, as a delete's is */
	bool wants_deletes;		  /* else a delete's key need not be found */
	bool obeys_delete_flag;	  /* under envelope 'auto', __op and __deleted count */
	bool wants_new_keys;	  /* of deletes that are half of Debezium's change of key */
	bool distrusts_bare_keys; /* an earlier batch had has_foreign_bare_key */
	bool keys_are_whole; /* the key's columns are all the fields of the first message's
							key */
	bool refuses_events; /* since envelope 'auto' was only inferred */
	const char *placeholder; /* for an unchanged value; if NULL, none is looked for */

	/* If set, these outlines are widened to cover each well-formed message. */
	Variant *row_outline;
	Variant *key_outline;
	Arena *outline_arena;
} ChangeRules;

typedef enum ChangeKind
{
	CHANGE_ROW,
	CHANGE_DELETE,
	CHANGE_TOMBSTONE,
	CHANGE_TRUNCATE
} ChangeKind;

/* What the last row stands for.  The arrays are in the order of its values. */
typedef struct Change
{
	ChangeKind kind;
	const bool *is_unchanged; /* such a column is NULL in the row; NULL if none is */

	/*
	 * The row's values but for its key columns, or NULL.  For CHANGE_ROW it has the
	 * old key, which may still equal the row's; for a delete or tombstone the new one.
	 */
	const Datum *other_key;
} Change;

/* What all the messages so far have shown. */
typedef struct ChangeSummary
{
	List *ignored_fields;	   /* names of the rows' fields that no column takes */
	int64 unread_tombstones;   /* passed over, since their keys could not be read */
	bool has_foreign_bare_key; /* an event's bare key was not its row's key */
	bool lacks_schema;		   /* an event had none, and values that need one */
} ChangeSummary;

#endif
