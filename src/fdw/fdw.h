/*
 * fdw.h
 *		What the wrapper's parts know of each other.
 *
 * One process *leads* a scan: it finds the ranges before any is read, and
 * settles the positions afterwards.  Its *orders* go in the plan to the
 * *readers*, who send back *reports*.  On Greenplum the leader is the
 * coordinator and the readers are segments.  On PostgreSQL the backend is both,
 * with any parallel workers as further readers.
 */
#ifndef KAFKA_FDW_FDW_H
#define KAFKA_FDW_FDW_H

#include "compat/executor.h"
#include "fdw/bounds.h"
#include "mpp/parallel.h"

/* The members of a ForeignScan's fdw_private. */
enum
{
	PRIVATE_COLUMNS, /* the numbers of those that the query uses */
	PRIVATE_ORDERS	 /* a bytea Const, only ever in a statement's own copy */
};

/* Names a scan across the cluster, and across restarts. */
typedef struct ScanId
{
	int64 session_start;
	int32 session_pid;
	uint32 serial;
} ScanId;

typedef struct Orders
{
	char version[24]; /* of the leader's library; must stay first */
	ScanId id;
	Oid userid;
	ConsumerMode mode;
	bool wants_reports;
	int nreaders;
	int npartitions;
	Range ranges[FLEXIBLE_ARRAY_MEMBER];
} Orders;

typedef struct Counters
{
	int64 messages;
	int64 bytes;
	int64 bad_messages;
} Counters;

/* On one pass over some of the ranges. */
typedef struct Report
{
	Counters counters;
	int64 nranges;
	Range ranges[FLEXIBLE_ARRAY_MEMBER];
} Report;

#define report_size(nranges) (offsetof(Report, ranges) + (nranges) * sizeof(Range))

/* The leader's record of a scan, which outlives the executor. */
typedef struct Lead
{
	MemoryContext context;
	Oid relid;
	QueryDesc *query; /* these two only while the executor lasts */
	PlanState *node;
	Orders *orders;
	Claim claim;
	Counters counters;
	bool has_remote_readers;

	/* Where the scan stands in the plan */
	bool was_found;
	bool is_limited;
	bool feeds_a_write; /* that runs to its end whatever the client fetches */
} Lead;

/* plan.c, scan.c, modify.c, analyze.c */
extern void set_plan_routines(FdwRoutine *routine);
extern void set_scan_routines(FdwRoutine *routine);
extern void set_modify_routines(FdwRoutine *routine);
extern void set_analyze_routines(FdwRoutine *routine);
extern void explain_table(const TableOptions *table, ExplainState *explain);
extern void analyze_note_insert(Oid relid);
extern double analyzed_rows(Oid relid);

/* lead.c */
extern int64 messages_reported; /* by all of this session's scans so far */
extern Lead *lead_scan(QueryDesc *query, ForeignScanState *node, Bounds *bounds,
					   List *earlier);
extern Orders *find_orders(const ForeignScanState *node);
extern void lead_hear_report(Lead *lead, const Report *report);
extern void lead_collect_reports(Lead *lead);

/* report.c */
extern ScanId new_scan_id(void);
extern void leave_report(const ScanId *id, const Report *report);
extern List *collect_reports(const ScanId *id);

/* statement.c */
extern void install_executor_hooks(void);
extern Lead *statement_lead_scan(ForeignScanState *node, Bounds *bounds);
extern uint32 oldest_open_serial(void);
extern void statements_end_subtransaction(int nest_level, bool is_commit);
extern void statements_end_transaction(void);

/* shape.c */
extern void locate_scans(PlanState *root, List *leads);

/* transaction.c */
extern void install_transaction_callbacks(void);
extern void note_transactional_write(void);

#endif
