/*
 * tracking.c
 *		The backend's side of a scan: making its request, and collecting its reports.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "foreign/foreign.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "fdw/fdw.h"
#include "mpp/cluster.h"
#include "row/schema.h"
#include "util/sql.h"

#define request_size(npartitions)                                                        \
	(offsetof(ScanRequest, ranges) + (npartitions) * sizeof(Range))

static bool
has_work(const ScanRequest *request)
{
	for (int p = 0; p < request->npartitions; p++)
		if (!span_is_empty(&request->ranges[p].span))
			return true;
	return false;
}

/* The plan must be this statement's own copy, and not yet sent to any reader. */
static void
put_request_in_plan(TrackedScan *tracked)
{
	ForeignScan *plan = (ForeignScan *) tracked->node->plan;
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(plan));
	size_t size = request_size(tracked->request->npartitions);
	bytea *bytes = palloc(VARHDRSZ + size);

	tracked->request->wants_reports &= has_work(tracked->request);
	SET_VARSIZE(bytes, VARHDRSZ + size);
	memcpy(VARDATA(bytes), tracked->request, size);
	plan->fdw_private = lappend(
		list_truncate(plan->fdw_private, PRIVATE_REQUEST),
		makeConst(BYTEAOID, -1, InvalidOid, -1, PointerGetDatum(bytes), false, false));
	MemoryContextSwitchTo(caller);
}

/* A copy of the request in a scan's plan, or NULL if it has none yet. */
ScanRequest *
find_request(const ForeignScanState *node)
{
	List *private = ((ForeignScan *) node->ss.ps.plan)->fdw_private;
	bytea *bytes;
	ScanRequest *request;

	if (list_length(private) <= PRIVATE_REQUEST)
		return NULL;
	bytes = DatumGetByteaP(((Const *) list_nth(private, PRIVATE_REQUEST))->constvalue);
	request = memcpy(palloc(VARSIZE(bytes)), VARDATA(bytes), VARSIZE(bytes) - VARHDRSZ);

	if (strcmp(request->version, KAFKA_FDW_VERSION) != 0)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("this segment has kafka_fdw %s, but the coordinator has %s",
						KAFKA_FDW_VERSION, request->version),
				 errhint("Install the same release on every host, and reconnect.")));
	return request;
}

/*
 * Makes a scan stop at the ends that the statement found.  Two scans of a table
 * that each waited for new messages would not get the same ones.
 */
static void
fix_ends(TrackedScan *tracked)
{
	ScanRequest *request = tracked->request;

	if (request->mode != READ_FOR_A_TIME)
		return;
	request->mode = READ_TO_END;
	for (int p = 0; p < request->npartitions; p++)
	{
		Span *span = &request->ranges[p].span;

		span->end = Min(span->end, span->log_end);
		span->spare = 0;
	}
	put_request_in_plan(tracked);
}

/* Roughly where max_messages cuts a span short, if it does. */
static int64
cut_point(const Span *span)
{
	return span->quota < Min(span->end, span->log_end) - span->start
			   ? span->start + span->quota
			   : UNLIMITED;
}

/* A cap is shared out within each scan's bounds, so it may cut two scans differently. */
static void
check_same_cuts(const TrackedScan *a, const TrackedScan *b)
{
	for (int p = 0; p < a->request->npartitions; p++)
	{
		const Range *x = &a->request->ranges[p];
		const Range *y = &b->request->ranges[p];

		if (!x->is_excluded && !y->is_excluded &&
			cut_point(&x->span) != cut_point(&y->span))
			ereport(
				ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg(
					 "cannot scan Kafka table \"%s\" twice with different bounds under max_messages",
					 get_rel_name(a->relid)),
				 errdetail("The scans would not see the same messages."),
				 errhint(
					 "Give both the same conditions on __partition and __offset, or load the batch into a temporary table first.")));
	}
}

static ScanRequest *
make_request(const TopicState *state, Bounds *bounds)
{
	const TableOptions *table = state->table;
	int count = state->npartitions;
	ScanRequest *request = palloc0(request_size(count));
	Range *ranges =
		memcpy(request->ranges, unbounded_ranges(state), count * sizeof(Range));

	strlcpy(request->version, KAFKA_FDW_VERSION, sizeof(request->version));
	request->id = new_scan_id();
	request->npartitions = count;
	if (table->end_offset == END_NONE)
		request->mode = READ_FOR_A_TIME;
	else
		request->mode = table->batch_timeout_ms > 0 ? READ_TO_END_IN_TIME : READ_TO_END;

	narrow_ranges(state->server, table, ranges, bounds_windows(bounds, ranges, count),
				  count);
	report_lost_messages(state, ranges);
	if (table->max_messages > 0)
		share_messages(ranges, count, table->max_messages);
	return request;
}

/*
 * Fixes what a scan will read, and puts that in its plan.  "earlier" has the
 * statement's TrackedScans so far: those of the same table must see the same messages.
 */
TrackedScan *
track_scan(QueryDesc *query, ForeignScanState *node, Bounds *bounds, Progress *progress,
		   List *earlier, PositionUse use)
{
	EState *estate = node->ss.ps.state;
	TrackedScan *tracked = palloc0(sizeof(TrackedScan));
	Oid userid = scan_user(node);
	TrackedScan *same_table = NULL;
	ListCell *cell;

	tracked->context = CurrentMemoryContext;
	tracked->relid = RelationGetRelid(node->ss.ss_currentRelation);
	tracked->place = (int) ((Scan *) node->ss.ps.plan)->scanrelid;
	tracked->query = query;
	tracked->node = &node->ss.ps;
	tracked->progress = progress;
	tracked->has_remote_readers =
		mpp_is_coordinator() || plan_may_use_workers(estate->es_plannedstmt);
	mpp_check_plan_shape(estate->es_plannedstmt, tracked->node->plan);

	foreach(cell, earlier)
		if (same_table == NULL && ((TrackedScan *) lfirst(cell))->relid == tracked->relid)
			same_table = lfirst(cell);
	tracked->outcome.state =
		same_table != NULL
			? same_table->outcome.state
			: read_topic_state(
				  get_server_options(GetForeignTable(tracked->relid)->serverid, userid),
				  get_table_options(tracked->relid), use);

	tracked->request = make_request(tracked->outcome.state, bounds);
	tracked->request->progress_id = progress->id;
	tracked->request->userid = userid;
	tracked->request->nreaders = mpp_count_readers(tracked->relid);
	tracked->request->wants_reports = tracked->outcome.state->may_move ||
									  estate->es_instrument != 0 ||
									  skips_by_registry(tracked);
	tracked->outcome.planned = tracked->request->ranges;
	put_request_in_plan(tracked);
	progress_set_total(
		progress, count_waiting(tracked->request->ranges, tracked->request->npartitions));

	foreach(cell, earlier)
	{
		if (((TrackedScan *) lfirst(cell))->relid != tracked->relid)
			continue;
		check_same_cuts(lfirst(cell), tracked);
		fix_ends(lfirst(cell));
		fix_ends(tracked);
	}
	return tracked;
}

/* Takes TrackedScans out of kafka.progress before their executor ends. */
void
end_scans_progress(List *scans)
{
	ListCell *cell;

	foreach(cell, scans)
		progress_end(((TrackedScan *) lfirst(cell))->progress);
}

/* Whether the scan drops messages whose schema a registry denies, or for want of one. */
bool
skips_by_registry(const TrackedScan *tracked)
{
	const TopicState *state = tracked->outcome.state;

	return state->table->error_action == ON_ERROR_SKIP &&
		   (state->server->schema_registry_url != NULL ||
			(state->table->format == FORMAT_AVRO && !is_bare(state->table)));
}

/*
 * If no message has a schema, the fault is likely in the set-up: Karapace says "no such
 * schema" to a user who may not read it.  This judges what all readers together found,
 * since one of them may have met only a stray message.
 */
void
check_id_answers(const TrackedScan *tracked)
{
	IdAnswers values = tracked->counters.value_ids;
	IdAnswers keys = tracked->counters.key_ids;
	bool denied_values = values.denied_any && !values.found_any;

	if (!skips_by_registry(tracked) ||
		!(denied_values || (keys.denied_any && !keys.found_any)))
		return;
	require_registry(tracked->outcome.state->server, FORMAT_AVRO);
	ereport(
		ERROR,
		(errcode(ERRCODE_FDW_ERROR),
		 errmsg("the schema registry denied every schema id in the %s of topic \"%s\"",
				denied_values ? "messages" : "keys",
				tracked->outcome.state->table->topic),
		 errdetail(
			 "Some registries report a lack of rights in this way, so the messages are not skipped."),
		 errhint(
			 "Check schema_registry_url, and the rights of the user mapping's login. "
			 "If the ids are truly unknown, read these messages with error_action 'keep', "
			 "or move past them with kafka.set_offset.")));
}

static void
add_id_answers(IdAnswers *total, IdAnswers more)
{
	total->found_any |= more.found_any;
	total->denied_any |= more.denied_any;
}

/* Adds what a reader has done to the scan's totals and outcome. */
void
add_report(TrackedScan *tracked, const Report *report)
{
	MemoryContext caller = MemoryContextSwitchTo(tracked->context);

	tracked->counters.messages += report->counters.messages;
	tracked->counters.bytes += report->counters.bytes;
	tracked->counters.bad_messages += report->counters.bad_messages;
	add_id_answers(&tracked->counters.value_ids, report->counters.value_ids);
	add_id_answers(&tracked->counters.key_ids, report->counters.key_ids);

	for (int i = 0; tracked->outcome.state->may_move && i < report->nranges; i++)
		tracked->outcome.reported =
			lappend(tracked->outcome.reported,
					memcpy(palloc(sizeof(Range)), &report->ranges[i], sizeof(Range)));
	MemoryContextSwitchTo(caller);
}

/* Parses a file of reports.  A last one that is still being written is dropped. */
static List *
split_reports(List *reports, const bytea *contents)
{
	const char *next = VARDATA_ANY(contents);
	size_t left = VARSIZE_ANY_EXHDR(contents);

	while (left >= report_size(0))
	{
		Report head;
		size_t size;

		memcpy(&head, next, report_size(0));
		size = report_size(head.nranges);
		if (size > left)
			break;
		reports = lappend(reports, memcpy(palloc(size), next, size));
		next += size;
		left -= size;
	}
	return reports;
}

/* Takes the reports that other processes have written for a scan. */
static List *
fetch_reports(const ScanId *id, uint32 oldest_wanted)
{
	List *reports = NIL;
	SqlSession session;
	char *sql;

	if (!mpp_is_coordinator())
		return split_reports(NIL, take_reports(id, oldest_wanted));

	sql_begin_privileged(&session);
	sql = psprintf("SELECT kafka._take_reports('" INT64_FORMAT "', '%d', '%u', '%u')%s",
				   id->session_start, id->session_pid, id->serial, oldest_wanted,
				   mpp_from_every_segment());
	sql_query(sql);

	MemoryContextSwitchTo(session.caller);
	for (uint64 row = 0; row < SPI_processed; row++)
		reports = split_reports(reports, DatumGetByteaP(sql_value(row, 1, NULL)));
	sql_end(&session);
	return reports;
}

/*
 * Adds the reports of readers in other processes, each once however often this is
 * called.  "oldest_wanted" is the lowest serial of any scan that is still open.
 */
void
collect_reports(TrackedScan *tracked, uint32 oldest_wanted)
{
	ListCell *cell;

	if (!tracked->request->wants_reports || !tracked->has_remote_readers)
		return;

	foreach(cell, fetch_reports(&tracked->request->id, oldest_wanted))
		add_report(tracked, lfirst(cell));
}
