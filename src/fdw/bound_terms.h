/*
 * bound_terms.h
 *		A scan's bounds, as a tree of comparisons.
 */
#ifndef KAFKA_FDW_BOUND_TERMS_H
#define KAFKA_FDW_BOUND_TERMS_H

#include "fdw/bounds.h"

typedef enum BoundColumn
{
	COLUMN_PARTITION,
	COLUMN_OFFSET,
	COLUMN_TIMESTAMP,
	COLUMN_OTHER
} BoundColumn;

/*
 * An AND or OR of other terms, or else of a comparison with each of some
 * values.  A condition that is neither is opaque: it might want any message.
 */
typedef struct Term
{
	bool is_opaque;
	bool is_or;
	List *terms;

	BoundColumn column;
	int strategy;
	ExprState *operand;
	Oid type; /* of one value */
	bool is_array;
	bool is_late;

	bool is_evaluated;
	Window *windows; /* for each value; over partition numbers, for __partition */
	int nwindows;
} Term;

struct Bounds
{
	ForeignScanState *node;
	AttrNumber attnums[COLUMN_OTHER];
	Term root;
	List *comparisons;
	bool are_late;
	bool call_user_function;
	bool may_end_by_time;
};

extern const char *const bound_column_names[];

#endif
