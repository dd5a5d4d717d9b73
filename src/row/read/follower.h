/*
 * follower.h
 *		Rows for a sink, each with the change that it stands for.
 */
#ifndef KAFKA_FDW_FOLLOWER_H
#define KAFKA_FDW_FOLLOWER_H

#include "row/read/change_key.h"
#include "row/read/survey.h"

typedef struct Follower
{
	RowPlan *plan;
	ChangeRules rules;
	const Placeholder *placeholder;
	int natts;
	ChangeKey key;
	Survey survey;
	bool *is_unchanged;

	/* The current record */
	Change change;
	bool is_unread_tombstone; /* so it has no row */
} Follower;

extern Follower *follower_create(RowPlan *plan, const ChangeRules *rules, int natts);

/* Does for the current record all that may ask a registry, and so must not be guarded. */
extern void follower_prepare(Follower *follower);

/* Then converts all columns, and says what change the row is. */
extern void follower_fill(Follower *follower, Datum *values, bool *nulls);

#endif
