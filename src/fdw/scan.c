/*
 * scan.c
 *		The reader's side of a scan.
 *
 * A *pass* reads one share of the partitions once.  There are several when the
 * node is rescanned, or takes more shares of a parallel scan.
 */
#include "postgres.h"

#include "foreign/foreign.h"
#include "miscadmin.h"
#include "utils/rel.h"

#include "fdw/fdw.h"
#include "mpp/cluster.h"
#include "row/read/reader.h"

typedef struct KafkaScan
{
	ParallelState parallel; /* must be first */
	ForeignScanState *node;
	TableOptions *table;
	ServerOptions *server;
	ResourceOwner owner;
	Bounds *bounds;
	RowReader *reader;
	ScanRequest *request;
	TrackedScan *tracked; /* if this process is the session's backend */
	char *bounds_text;	  /* for EXPLAIN */
	Progress progress;

	bool has_begun; /* since the last rescan */
	bool is_rescan;
	bool has_warned;
	int64 bad_messages_reported;
	bool needs_row_ids;
	ItemPointerData row_id;

	MemoryContext pass_context;
	Report *pass; /* the current or last one */
	Consumer *consumer;
} KafkaScan;

static RowReader *
create_reader(KafkaScan *scan)
{
	ForeignScan *plan = (ForeignScan *) scan->node->ss.ps.plan;
	Bitmapset *used = NULL;
	ListCell *cell;

	foreach(cell, (List *) list_nth(plan->fdw_private, PRIVATE_COLUMNS))
		used = bms_add_member(used, lfirst_int(cell));
	return row_reader_create(scan->node->ss.ss_currentRelation, scan->server, scan->table,
							 used);
}

static void
begin_scan(ForeignScanState *node, int flags)
{
	Oid relid = RelationGetRelid(node->ss.ss_currentRelation);
	KafkaScan *scan = palloc0(sizeof(KafkaScan));

	node->fdw_state = scan;
	scan->node = node;
	scan->owner = CurrentResourceOwner;
	scan->table = get_table_options(relid);
	scan->request = find_request(node);
	scan->server =
		get_server_options(GetForeignTable(relid)->serverid,
						   scan->request ? scan->request->userid : scan_user(node));
	scan->reader = create_reader(scan);
	scan->needs_row_ids = mpp_needs_row_ids((Scan *) node->ss.ps.plan);
	scan->bounds = bounds_compile(node, scan->table);
	scan->pass_context = AllocSetContextCreate(CurrentMemoryContext, "kafka_fdw pass",
											   ALLOCSET_DEFAULT_SIZES);
	if (scan->request != NULL)
		return;

	statement_note_bounds(node, scan->bounds);
	bounds_evaluate(scan->bounds, false);
	scan->bounds_text = bounds_describe(scan->bounds);
	if (!(flags & EXEC_FLAG_EXPLAIN_ONLY))
	{
		scan->tracked =
			statement_track_scan(node, scan->table, scan->bounds, &scan->progress);
		scan->request = scan->tracked->request;

		/* Most servers allow no subtransaction anywhere in a parallel query. */
		if (row_reader_needs_subtransactions(scan->reader))
			plan_forbid_workers(node->ss.ps.state->es_plannedstmt);
	}
}

static Report *
new_pass(const ScanRequest *request, int share, int nshares)
{
	Report *pass = palloc0(report_size(request->npartitions / nshares + 1));

	for (int p = share; share < nshares && p < request->npartitions; p += nshares)
		pass->ranges[pass->nranges++] = request->ranges[p];
	return pass;
}

static void
send_report(KafkaScan *scan, const Report *report)
{
	if (!scan->request->wants_reports)
		return;
	if (scan->tracked != NULL)
		add_report(scan->tracked, report);
	else
		write_report(&scan->request->id, report, report_size(report->nranges));
}

static void
apply_late_bounds(KafkaScan *scan, Range *ranges, int count)
{
	bounds_evaluate(scan->bounds, true);
	narrow_ranges(scan->server, scan->table, ranges,
				  bounds_windows(scan->bounds, ranges, count), count);

	/* Bounds that change from pass to pass make no one run. */
	for (int i = 0; scan->is_rescan && i < count; i++)
		ranges[i].stay_reason = STAY_FILTER;
}

/* The backend comes here only to recheck an updated row, which is not counted. */
static Progress
join_progress(const ScanRequest *request)
{
	if (mpp_is_segment())
		return progress_join(request->progress_id);
	return progress_join_leader(request->id.session_pid, request->progress_id);
}

/* Returns false if there is nothing more for this process to read. */
static bool
begin_pass(KafkaScan *scan)
{
	int nshares = scan->request->nreaders;
	List *spans = NIL;
	MemoryContext caller;
	int share;

	if (scan->parallel.shared != NULL)
	{
		if (!take_share(scan->parallel.shared, &share, &nshares))
			return false;
	}
	else if (scan->has_begun)
		return false;
	else
		share = mpp_reader_index(scan->node->ss.ps.state, nshares);
	scan->has_begun = true;
	if (scan->progress.counts == NULL)
		scan->progress = join_progress(scan->request);

	MemoryContextReset(scan->pass_context);
	caller = MemoryContextSwitchTo(scan->pass_context);
	scan->pass = new_pass(scan->request, share, nshares);
	if (bounds_are_late(scan->bounds))
		apply_late_bounds(scan, scan->pass->ranges, (int) scan->pass->nranges);

	for (int i = 0; i < scan->pass->nranges; i++)
		spans = lappend(spans, &scan->pass->ranges[i].span);
	scan->consumer = consumer_open(scan->server, scan->table, spans, scan->request->mode,
								   row_reader_needs_headers(scan->reader), scan->owner);
	MemoryContextSwitchTo(caller);
	return true;
}

static void
end_pass(KafkaScan *scan, bool is_finished)
{
	Report *pass = scan->pass;
	int64 bad_messages = row_reader_bad_messages(scan->reader);

	consumer_close(scan->consumer);
	scan->consumer = NULL;

	pass->counters.bad_messages = bad_messages - scan->bad_messages_reported;
	scan->bad_messages_reported = bad_messages;
	pass->counters.value_ids = row_reader_id_answers(scan->reader, false);
	pass->counters.key_ids = row_reader_id_answers(scan->reader, true);
	for (int i = 0; i < pass->nranges; i++)
	{
		pass->ranges[i].is_finished = is_finished;
		pass->counters.messages += pass->ranges[i].span.messages;
	}
	if (pass->nranges > 0)
		send_report(scan, pass);
}

/* Warnings must leave a segment before its last row does. */
static void
finish_reading(KafkaScan *scan)
{
	if (!scan->has_warned)
		row_reader_finish(scan->reader);
	scan->has_warned = true;
}

static TupleTableSlot *
iterate_scan(ForeignScanState *node)
{
	KafkaScan *scan = node->fdw_state;
	TupleTableSlot *slot = node->ss.ss_ScanTupleSlot;

	ExecClearTuple(slot);
	while (!row_reader_next(scan->reader, slot_values(slot), slot_nulls(slot)))
	{
		const Message *message;

		if (unlikely(scan->consumer == NULL) && !begin_pass(scan))
		{
			finish_reading(scan);
			return slot;
		}

		/* The server does this between rows, but many messages may give none. */
		MemoryContextReset(CurrentMemoryContext);

		message = consumer_next(scan->consumer);
		if (unlikely(message == NULL))
			end_pass(scan, consumer_finished(scan->consumer));
		else
		{
			size_t size = message->key.len + message->value.len;

			scan->pass->counters.bytes += (int64) size;
			progress_count(&scan->progress, size);
			row_reader_open(scan->reader, message);
		}
	}
	ExecStoreVirtualTuple(slot);
	if (unlikely(scan->needs_row_ids))
		mpp_set_row_id(slot, &scan->row_id, scan->is_rescan);
	return slot;
}

/* A pass that waited for new messages fixes what every later one reads. */
static void
fix_ends_for_rescan(KafkaScan *scan)
{
	bool is_whole = !bounds_are_late(scan->bounds);

	/* Take a copy: the backend's own record of the request must not change. */
	scan->request = find_request(scan->node);
	scan->request->mode = READ_TO_END;

	for (int i = 0; i < scan->pass->nranges; i++)
	{
		const Range *read = &scan->pass->ranges[i];
		Span *span = &scan->request->ranges[read->span.partition].span;

		if (read->span.messages > 0)
			span->log_end = Max(span->log_end, read->span.next);
		span->end = Min(span->end,
						is_whole && read->is_finished ? read->span.next : span->log_end);
		span->quota = Max(span->quota, read->span.messages);
		span->spare = 0;
	}
}

static void
rescan(ForeignScanState *node)
{
	KafkaScan *scan = node->fdw_state;

	if (!scan->has_begun)
		return;
	if (scan->consumer != NULL)
		end_pass(scan, false);
	if (scan->request->mode == READ_FOR_A_TIME)
	{
		MemoryContext caller = MemoryContextSwitchTo(node->ss.ps.state->es_query_cxt);

		fix_ends_for_rescan(scan);
		MemoryContextSwitchTo(caller);
	}

	row_reader_restart(scan->reader);
	scan->has_begun = false;
	scan->is_rescan = true;
}

static void
end_scan(ForeignScanState *node)
{
	KafkaScan *scan = node->fdw_state;

	if (scan->consumer != NULL)
		end_pass(scan, false);
	finish_reading(scan);
	progress_end(&scan->progress);

	/* Without a report, the backend would have to assume that rows were read. */
	if (scan->request != NULL && scan->pass == NULL && !mpp_is_coordinator() &&
		scan->table->offset_storage != STORAGE_NONE)
		send_report(
			scan, new_pass(scan->request, mpp_segment_index(), scan->request->nreaders));
}

void
explain_table(const TableOptions *table, ExplainState *explain)
{
	ExplainPropertyText("Kafka Topic", table->topic, explain);
	ExplainPropertyText("Kafka Format", option_keyword("format", table->format), explain);
}

static void
explain_scan(ForeignScanState *node, ExplainState *explain)
{
	KafkaScan *scan = node->fdw_state;
	const TableOptions *table = scan->table;

	explain_table(table, explain);
	if (table->offset_storage != STORAGE_NONE)
		ExplainPropertyText("Kafka Group", table->consumer_group, explain);
	if (scan->bounds_text != NULL)
		ExplainPropertyText("Kafka Bounds", scan->bounds_text, explain);

	if (!explain->analyze || scan->tracked == NULL)
		return;
	if (scan->consumer != NULL)
		end_pass(scan, false);
	mpp_release_segments(scan->tracked->query);
	statement_collect_reports(scan->tracked);
	ExplainPropertyInteger("Kafka Messages", NULL, scan->tracked->counters.messages,
						   explain);
	ExplainPropertyInteger("Kafka Bytes", NULL, scan->tracked->counters.bytes, explain);
	ExplainPropertyInteger("Kafka Bad Messages", NULL,
						   scan->tracked->counters.bad_messages, explain);
}

void
set_scan_routines(FdwRoutine *routine)
{
	routine->BeginForeignScan = begin_scan;
	routine->IterateForeignScan = iterate_scan;
	routine->ReScanForeignScan = rescan;
	routine->EndForeignScan = end_scan;
	routine->ExplainForeignScan = explain_scan;
}
