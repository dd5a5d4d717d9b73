/*
 * plan.h
 *		The plan nodes that we know, each taken apart in one way on every server.
 */
#ifndef KAFKA_FDW_COMPAT_PLAN_H
#define KAFKA_FDW_COMPAT_PLAN_H

#include "nodes/plannodes.h"

typedef enum PlanKind
{
	PLAN_UNKNOWN,
	PLAN_PLAIN,	 /* drops rows only by its conditions; without inputs, it is a scan */
	PLAN_SHARED, /* one of perhaps several readers of its input */
	PLAN_LIMIT,
	PLAN_SET_OPERATION,
	PLAN_WRITE,

	/* All from here on are joins. */
	PLAN_INNER_JOIN,
	PLAN_LEFT_JOIN,
	PLAN_FULL_JOIN,
	PLAN_SEMI_JOIN,
	PLAN_ANTI_JOIN,
	PLAN_NOT_IN_JOIN
} PlanKind;

#define plan_kind_is_join(kind) ((kind) >= PLAN_INNER_JOIN)

/* Some of the columns of a node's input */
typedef struct ColumnList
{
	int count;
	const AttrNumber *numbers;
} ColumnList;

typedef struct PlanParts
{
	PlanKind kind;
	List *inputs;	  /* Plans; of a join, the outer and then the inner */
	List *conditions; /* apart from the node's "qual" */
	List *arguments;  /* its other expressions, apart from the target list */
	bool is_reversed; /* a join whose left side is its inner input */
	ColumnList keys;  /* GROUP BY, or a window's PARTITION BY */
	ColumnList order; /* a window's ORDER BY */
} PlanParts;

extern PlanParts take_plan_apart(PlannedStmt *statement, Plan *plan);

#endif
