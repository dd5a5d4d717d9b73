/*
 * unmatched.h
 *		Noticing a scan whose keys, or whose CSV headers, do not match the columns.
 */
#ifndef KAFKA_FDW_UNMATCHED_H
#define KAFKA_FDW_UNMATCHED_H

#include "row/read/fill.h"

#define UNMATCHED_KEYS_SHOWN 20

typedef struct Unmatched
{
	bool settled; /* a key has matched, or there is no more to say */
	int records;
	int nkeys;
	const char *keys[UNMATCHED_KEYS_SHOWN];
	MemoryContext context; /* for the keys */
	Doubt doubt;		   /* the decoder sets it */
} Unmatched;

/* It must be zero so far. */
extern void unmatched_begin(Unmatched *unmatched, const RowPlan *plan);

/* Looks at the current record.  The columns have the shape's first fields. */
extern void unmatched_note(Unmatched *unmatched, const Shape *shape, int column_fields,
						   Arena *scratch);

extern void unmatched_report(Unmatched *unmatched, const char *topic);

#endif
