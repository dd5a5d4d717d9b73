/*
 * lead.c
 *		The leader's side of a scan: giving orders, and hearing reports.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "foreign/foreign.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "fdw/fdw.h"
#include "mpp/cluster.h"

#define orders_size(npartitions)                                                         \
	(offsetof(Orders, ranges) + (npartitions) * sizeof(Range))

int64 messages_reported = 0;

static bool
has_work(const Orders *orders)
{
	for (int p = 0; p < orders->npartitions; p++)
		if (!span_is_empty(&orders->ranges[p].span))
			return true;
	return false;
}

/* The plan is this statement's own copy, and has not been sent anywhere yet. */
static void
publish_orders(Lead *lead)
{
	ForeignScan *plan = (ForeignScan *) lead->node->plan;
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(plan));
	size_t size = orders_size(lead->orders->npartitions);
	bytea *bytes = palloc(VARHDRSZ + size);

	lead->orders->wants_reports &= has_work(lead->orders);
	SET_VARSIZE(bytes, VARHDRSZ + size);
	memcpy(VARDATA(bytes), lead->orders, size);
	plan->fdw_private = list_make2(
		list_nth(plan->fdw_private, PRIVATE_COLUMNS),
		makeConst(BYTEAOID, -1, InvalidOid, -1, PointerGetDatum(bytes), false, false));
	MemoryContextSwitchTo(caller);
}

/* Returns a copy, or NULL if there are none yet. */
Orders *
find_orders(const ForeignScanState *node)
{
	List *private = ((ForeignScan *) node->ss.ps.plan)->fdw_private;
	bytea *bytes;
	Orders *orders;

	if (list_length(private) <= PRIVATE_ORDERS)
		return NULL;
	bytes = DatumGetByteaP(((Const *) list_nth(private, PRIVATE_ORDERS))->constvalue);
	orders = memcpy(palloc(VARSIZE(bytes)), VARDATA(bytes), VARSIZE(bytes) - VARHDRSZ);

	if (strcmp(orders->version, KAFKA_FDW_VERSION) != 0)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("this segment has kafka_fdw %s, but the coordinator has %s",
						KAFKA_FDW_VERSION, orders->version),
				 errhint("Install the same release on every host, and reconnect.")));
	return orders;
}

/* Two scans that each waited for new messages would not get the same ones. */
static void
fix_ends(Lead *lead)
{
	Orders *orders = lead->orders;

	if (orders->mode != READ_FOR_A_TIME)
		return;
	orders->mode = READ_TO_END;
	for (int p = 0; p < orders->npartitions; p++)
	{
		Span *span = &orders->ranges[p].span;

		span->end = Min(span->end, span->log_end);
		span->spare = 0;
	}
	publish_orders(lead);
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
check_same_cuts(const Lead *a, const Lead *b)
{
	for (int p = 0; p < a->orders->npartitions; p++)
	{
		const Range *x = &a->orders->ranges[p];
		const Range *y = &b->orders->ranges[p];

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

static Orders *
make_orders(const Extent *extent, Bounds *bounds)
{
	const TableOptions *table = extent->table;
	int count = extent->npartitions;
	Orders *orders = palloc0(orders_size(count));
	Range *ranges = memcpy(orders->ranges, extent_ranges(extent), count * sizeof(Range));

	strlcpy(orders->version, KAFKA_FDW_VERSION, sizeof(orders->version));
	orders->id = new_scan_id();
	orders->npartitions = count;
	if (table->end_offset == END_NONE)
		orders->mode = READ_FOR_A_TIME;
	else
		orders->mode = table->batch_timeout_ms > 0 ? READ_TO_END_IN_TIME : READ_TO_END;

	narrow_ranges(extent->server, table, ranges, bounds_windows(bounds, ranges, count),
				  count);
	skip_lost_messages(extent, ranges);
	if (table->max_messages > 0)
		share_messages(ranges, count, table->max_messages);
	return orders;
}

/* "earlier" has the Leads of the statement's other scans so far. */
Lead *
lead_scan(QueryDesc *query, ForeignScanState *node, Bounds *bounds, List *earlier)
{
	EState *estate = node->ss.ps.state;
	Lead *lead = palloc0(sizeof(Lead));
	Oid userid = scan_user(node);
	Lead *twin = NULL;
	ListCell *cell;

	lead->context = CurrentMemoryContext;
	lead->relid = RelationGetRelid(node->ss.ss_currentRelation);
	lead->query = query;
	lead->node = &node->ss.ps;
	lead->has_remote_readers =
		mpp_is_coordinator() || plan_may_use_workers(estate->es_plannedstmt);
	mpp_check_plan_shape(estate->es_plannedstmt, lead->node->plan);

	foreach(cell, earlier)
		if (twin == NULL && ((Lead *) lfirst(cell))->relid == lead->relid)
			twin = lfirst(cell);
	lead->claim.extent =
		twin != NULL ? twin->claim.extent
					 : survey_extent(get_server_options(
										 GetForeignTable(lead->relid)->serverid, userid),
									 get_table_options(lead->relid));

	lead->orders = make_orders(lead->claim.extent, bounds);
	lead->orders->userid = userid;
	lead->orders->nreaders = mpp_count_readers(lead->relid);
	lead->orders->wants_reports =
		lead->claim.extent->may_move || estate->es_instrument != 0;
	lead->claim.planned = lead->orders->ranges;
	publish_orders(lead);

	foreach(cell, earlier)
	{
		if (((Lead *) lfirst(cell))->relid != lead->relid)
			continue;
		check_same_cuts(lfirst(cell), lead);
		fix_ends(lfirst(cell));
		fix_ends(lead);
	}
	return lead;
}

void
lead_hear_report(Lead *lead, const Report *report)
{
	MemoryContext caller = MemoryContextSwitchTo(lead->context);

	messages_reported += report->counters.messages;
	lead->counters.messages += report->counters.messages;
	lead->counters.bytes += report->counters.bytes;
	lead->counters.bad_messages += report->counters.bad_messages;

	for (int i = 0; lead->claim.extent->may_move && i < report->nranges; i++)
		lead->claim.reported =
			lappend(lead->claim.reported,
					memcpy(palloc(sizeof(Range)), &report->ranges[i], sizeof(Range)));
	MemoryContextSwitchTo(caller);
}

/* Each report is heard once, however often this is called. */
void
lead_collect_reports(Lead *lead)
{
	ListCell *cell;

	if (!lead->orders->wants_reports || !lead->has_remote_readers)
		return;

	foreach(cell, collect_reports(&lead->orders->id))
		lead_hear_report(lead, lfirst(cell));
}
