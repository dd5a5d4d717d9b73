/*
 * values.h
 *		The state of a trace, which its walks over nodes and over expressions share.
 */
#ifndef KAFKA_FDW_TRACE_VALUES_H
#define KAFKA_FDW_TRACE_VALUES_H

#include "trace/origin.h"
#include "trace/trace.h"

/* How the rows of scans have come to some point in the plan. */
typedef struct ScanFlow
{
	Bitmapset *scans;  /* those whose rows are here */
	Bitmapset *cut;	   /* those of them that may have lost some on the way */
	Bitmapset *probed; /* those that a subquery has read only in part */
	Bitmapset *bounds; /* those that have supplied a bound to a Kafka scan */
} ScanFlow;

/* What a node gives. */
typedef struct Rows
{
	int ncolumns;
	Origin *columns;
	ScanFlow flow;
	Bitmapset *picked_by; /* scans further out, whose offsets pick these rows unsafely */
} Rows;

typedef struct Trace Trace;

struct Trace
{
	PlannedStmt *statement;
	const Bitmapset *function_marks;
	Rows (*trace_node)(Trace *trace, Plan *plan);

	/* What the first pass finds for the second */
	Matched matched;
	Bitmapset *bound_parameters;

	PlanUse *use;
	ScanFlow written;
	Bitmapset *written_apart; /* by a node other than the top one */
	int nrelations;
	int ncalls; /* of users' functions */
	List *parameters;
	List *shared_inputs;
	List *recursions; /* the RecursiveUnions met so far */
};

/* The node whose expressions are being traced. */
typedef struct Scope
{
	Trace *trace;
	Rows *result; /* its flow grows by the subqueries and functions that are met */

	Rows inputs[2];	  /* the outer and the inner */
	Match matches[2]; /* what a comparison would do to the rows of each */
	Origin own;		  /* of any column of a scanned or written table */
	bool is_function; /* the rows are those of a user's function */
	Oid relid;		  /* of the Kafka table that is scanned, if one is */

	bool is_per_key; /* its groups or windows each have one key */
	Origin order;	 /* of what its windows are ordered by */
} Scope;

extern Origin column_origin(const Rows *rows, int number);
extern ScanFlow flow_merge(ScanFlow a, ScanFlow b);
extern void cut_scans(Trace *trace, Rows *rows, Bitmapset *scans, StayReason reason);
extern void note_restriction(Trace *trace, const ScanFlow *flow, const ScanFlow *by);
extern void bind_parameter(Trace *trace, int id, Origin origin, Match match);
extern Origin trace_value(Scope *scope, void *expression);

#endif
