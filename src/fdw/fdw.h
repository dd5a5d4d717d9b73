/*
 * fdw.h
 *		What the wrapper's parts know of each other.
 *
 * The session's backend, which on Greenplum is the coordinator, *tracks* a scan:
 * it fixes the offsets to read beforehand, and advances the positions afterwards.
 * Its *request* goes in the plan to the *readers*, who send back *reports*.  On
 * Greenplum the readers are segments.  On PostgreSQL they are the backend itself
 * and any parallel workers.
 */
#ifndef KAFKA_FDW_FDW_H
#define KAFKA_FDW_FDW_H

#include "compat/executor.h"
#include "fdw/bounds.h"
#include "mpp/parallel.h"
#include "mpp/report.h"
#include "position/advance.h"
#include "registry/registry.h"
#include "trace/trace.h"
#include "util/progress.h"

/* What the readers of a scan are to read. */
typedef struct ScanRequest
{
	char version[24]; /* of the coordinator's library; must stay first */
	ScanId id;
	int64 progress_id;
	Oid userid;
	ConsumerMode mode;
	bool wants_reports;
	int nreaders;
	int npartitions;
	Range ranges[FLEXIBLE_ARRAY_MEMBER];
} ScanRequest;

typedef struct Counters
{
	int64 messages;
	int64 bytes;
	int64 bad_messages;
	IdAnswers value_ids;
	IdAnswers key_ids;
} Counters;

/* What a reader did in one pass over its share of the partitions. */
typedef struct Report
{
	Counters counters;
	int64 nranges;
	Range ranges[FLEXIBLE_ARRAY_MEMBER];
} Report;

#define report_size(nranges) (offsetof(Report, ranges) + (nranges) * sizeof(Range))

/* The backend's record of a scan, which outlives the executor. */
typedef struct TrackedScan
{
	MemoryContext context;
	Oid relid;
	int place;		  /* in the range table */
	QueryDesc *query; /* these three only while the executor lasts */
	PlanState *node;
	Progress *progress;
	ScanRequest *request;
	ScanOutcome outcome;
	Counters counters;
	bool has_remote_readers;
	StayReason hold_reason; /* known from the start, if its rows must not be written */
} TrackedScan;

/* plan.c, scan.c, modify.c, analyze.c */
extern void set_plan_routines(FdwRoutine *routine);
extern void set_scan_routines(FdwRoutine *routine);
extern void set_modify_routines(FdwRoutine *routine);
extern void set_analyze_routines(FdwRoutine *routine);
extern void explain_table(const TableOptions *table, ExplainState *explain);
extern void analyze_note_insert(Oid relid);
extern double analyzed_rows(Oid relid);

/* insert_progress.c */
extern Progress insert_progress_begin(ModifyTableState *node, const char *topic);

/* tracking.c */
extern TrackedScan *track_scan(QueryDesc *query, ForeignScanState *node, Bounds *bounds,
							   Progress *progress, List *earlier, PositionUse use);
extern ScanRequest *find_request(const ForeignScanState *node);
extern void end_scans_progress(List *scans);
extern bool skips_by_registry(const TrackedScan *tracked);
extern void check_id_answers(const TrackedScan *tracked);
extern void add_report(TrackedScan *tracked, const Report *report);
extern void collect_reports(TrackedScan *tracked, uint32 oldest_wanted);

/* statement.c */
extern void install_executor_hooks(void);
extern void statement_note_bounds(ForeignScanState *node, const Bounds *bounds);
extern TrackedScan *statement_track_scan(ForeignScanState *node,
										 const TableOptions *table, Bounds *bounds,
										 Progress *progress);
extern void statement_collect_reports(TrackedScan *tracked);
extern void statements_end_subtransaction(int nest_level, bool is_commit);
extern void statements_end_transaction(void);

/* transaction.c */
extern void install_transaction_callbacks(void);
extern void note_transactional_write(void);

#endif
