/*
 * trace.h
 *		Follows a plan's rows from each Kafka scan to where they end.
 *
 * That a reader reached its end does not show that its rows were used: a LIMIT or a
 * condition on __offset further up may drop some that the next load should get.
 */
#ifndef KAFKA_FDW_TRACE_H
#define KAFKA_FDW_TRACE_H

#include "compat/executor.h"
#include "position/range.h"

/*
 * A scan is known by its place in the range table.  This stands for any that runs
 * inside a user's function which the plan calls.
 */
#define FUNCTION_SCANS 0

typedef struct ScanUse
{
	StayReason stay_reason;
	bool is_reached;		  /* the plan has it, where we can see */
	bool feeds_a_write;		  /* that runs to its end whatever the client fetches */
	bool gives_values;		  /* a column of the result is computed from its rows */
	Bitmapset *restricted_by; /* scans without whose rows some of its own are dropped */
} ScanUse;

/* A set of marks says which columns of a result are computed from system columns. */
typedef enum Mark
{
	MARK_PLACE, /* __offset or __partition */
	MARK_OFFSET,
	MARK_TIME
} Mark;

#define column_mark(number, mark) ((number) * (MARK_TIME + 1) + (mark))

typedef struct PlanUse
{
	Bitmapset *marks;	 /* of its result */
	bool may_call_twice; /* a user's function, or two of them */
	ScanUse scans[FLEXIBLE_ARRAY_MEMBER];
} PlanUse;

/* Whether IN or EXISTS tests a scan's __offset or __partition. */
typedef enum SubqueryTest
{
	SUBQUERY_TEST_NONE,
	SUBQUERY_TEST_POSSIBLE, /* so a join on them may be one */
	SUBQUERY_TEST_HIDDEN	/* and the plan will have no condition to show for it */
} SubqueryTest;

/* rows.c */
extern PlanUse *trace_plan(PlannedStmt *statement, const Bitmapset *function_marks);

/* calls.c */
extern bool is_call_that_may_read(Node *node);
extern bool calls_user_function(Node *expression, void *unused);

/* sublinks.c */
extern SubqueryTest find_subquery_test(PlannerInfo *root, RelOptInfo *rel, Oid relid);

/* The members of a Kafka ForeignScan's fdw_private. */
enum
{
	PRIVATE_COLUMNS,	   /* the numbers of those that the query uses */
	PRIVATE_SUBQUERY_TEST, /* a SubqueryTest, as an Integer */
	PRIVATE_REQUEST		   /* a bytea Const, only ever in a statement's own copy */
};

#endif
