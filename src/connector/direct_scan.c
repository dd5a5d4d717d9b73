/*
 * direct_scan.c
 *		Has a scan of a sink's foreign table give the rows of its batch.
 *
 * Only a scan node hands rows to the executor one at a time; a function's are all stored
 * first.  This one takes the place of the wrapper's own, and moves no position.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "parser/parsetree.h"

#include "compat/executor.h"
#include "connector/direct_scan.h"
#include "connector/reading.h"
#include "connector/sink_reader.h"
#include "row/convert/convert.h"
#include "util/strings.h"

/* The last items of the plan's fdw_private, counted from its end. */
typedef enum PrivateItem
{
	ITEM_REQUEST = 1, /* a String, which no other scan's last item is */
	ITEM_LAYOUT,
	ITEM_READ_REQUEST,
	ITEM_ID
} PrivateItem;

typedef struct DirectScan
{
	ResourceOwner owner;
	SinkReader reader; /* unset until the first row is asked for */
	Reading reading;
} DirectScan;

static const DirectRequest *offered = NULL;
static BeginForeignScan_function begin_ordinary_scan;

void
offer_direct_request(const DirectRequest *request)
{
	offered = request;
}

static void *
private_item(const ForeignScanState *node, PrivateItem item)
{
	List *private = ((ForeignScan *) node->ss.ps.plan)->fdw_private;

	return list_nth(private, list_length(private) - (int) item);
}

static Bytes
private_bytes(const ForeignScanState *node, PrivateItem item)
{
	return bytea_bytes(((Const *) private_item(node, item))->constvalue);
}

static Const *
bytes_constant(Bytes bytes)
{
	return makeConst(BYTEAOID, -1, InvalidOid, -1, varlena_of(bytes), false, false);
}

/* The plan is this statement's own copy, and takes the request to the segments. */
static void
take_offered_request(ForeignScanState *node)
{
	ForeignScan *plan = (ForeignScan *) node->ss.ps.plan;
	RangeTblEntry *entry =
		rt_fetch(plan->scan.scanrelid, node->ss.ps.state->es_range_table);
	MemoryContext caller;

	if (offered == NULL || entry->relid != offered->request->pair->foreign_table ||
		strcmp(entry->eref->aliasname, DIRECT_ALIAS) != 0)
		return;
	caller = MemoryContextSwitchTo(GetMemoryChunkContext(plan));
	plan->fdw_private = list_concat(
		plan->fdw_private,
		list_make4(bytes_constant((Bytes){(const char *) &offered->id, sizeof(ScanId)}),
				   bytes_constant(offered->read_request),
				   bytes_constant(layout_print(offered->request->layout)),
				   makeString(request_to_json(offered->request))));
	MemoryContextSwitchTo(caller);
	offered = NULL;
}

static void
begin_reading(ForeignScanState *node, DirectScan *scan)
{
	MemoryContext caller = MemoryContextSwitchTo(node->ss.ps.state->es_query_cxt);
	const StageRequest *request = request_parse(strVal(private_item(node, ITEM_REQUEST)),
												private_bytes(node, ITEM_LAYOUT));

	Assert(InSecurityRestrictedOperation());
	scan->reader = sink_reader_for_table(
		request, node->ss.ss_ScanTupleSlot->tts_tupleDescriptor->natts);
	row_reader_raise_errors(scan->reader.rows);
	scan->reading = reading_begin(request, private_bytes(node, ITEM_READ_REQUEST),
								  sink_reader_needs_headers(&scan->reader), scan->owner);
	MemoryContextSwitchTo(caller);
}

static void
report_result(ForeignScanState *node, DirectScan *scan)
{
	Bytes read = reading_end(&scan->reading);
	StageResult result = sink_reader_end(&scan->reader);
	const char *report = print_stage_result(&result, read);
	ScanId id;

	memcpy(&id, private_bytes(node, ITEM_ID).data, sizeof(ScanId));
	write_report(&id, report, strlen(report));
}

/* Ends a direct write.  The user never sees this error. */
void
require_stage(void)
{
	ereport(
		ERROR,
		(errcode(ERRCODE_DATA_EXCEPTION),
		 errmsg(
			 "a sink's batch cannot be written as it is read, and is staged instead")));
	pg_unreachable();
}

/* Whether an upsert needs no more than this row to apply the change. */
static bool
is_whole_row(const SinkReader *reader, const Change *change, TupleTableSlot *slot)
{
	return change->is_unchanged == NULL &&
		   !sink_reader_lacks_key(reader, slot_nulls(slot)) &&
		   (change->other_key == NULL ||
			!sink_reader_key_differs(reader, slot->tts_tupleDescriptor, slot_values(slot),
									 change->other_key));
}

/* Gives the open message's next row, in the current memory context. */
static inline bool
next_row(SinkReader *reader, TupleTableSlot *slot)
{
	while (row_reader_next(reader->rows, slot_values(slot), slot_nulls(slot)))
	{
		const Change *change = row_reader_change(reader->rows);

		if (is_stored_as_row(reader->request, change->kind))
		{
			if (reader->key_indexes != NIL && !is_whole_row(reader, change, slot))
				require_stage();
			return true;
		}
		if (change->kind == CHANGE_TRUNCATE ||
			(reader->key_indexes != NIL && reader->request->changes.wants_deletes))
			require_stage();
	}
	if (row_reader_problem(reader->rows) != NULL)
		require_stage();
	return false;
}

static TupleTableSlot *
iterate_scan(ForeignScanState *node)
{
	DirectScan *scan = node->fdw_state;
	TupleTableSlot *slot = node->ss.ss_ScanTupleSlot;

	ExecClearTuple(slot);
	if (unlikely(scan->reader.rows == NULL))
		begin_reading(node, scan);
	if (unlikely(scan->reading.consumer == NULL))
		return slot;

	while (!next_row(&scan->reader, slot))
	{
		const Message *message;

		/* The server does this between rows, but many messages may give none. */
		MemoryContextReset(CurrentMemoryContext);
		if ((message = reading_next(&scan->reading)) == NULL)
		{
			report_result(node, scan);
			return slot;
		}
		row_reader_open(scan->reader.rows, message);
		scan->reader.result.messages++;
	}
	return ExecStoreVirtualTuple(slot);
}

static void
refuse_rescan(ForeignScanState *node)
{
	elog(ERROR, "a sink's batch cannot be scanned twice");
}

/* One that has not come to its end sends no report, so its batch is rolled back. */
static void
end_scan(ForeignScanState *node)
{
	DirectScan *scan = node->fdw_state;

	if (scan->reading.consumer != NULL)
		consumer_close(scan->reading.consumer);
}

static void
begin_scan(ForeignScanState *node, int flags)
{
	static FdwRoutine direct = {T_FdwRoutine, .IterateForeignScan = iterate_scan,
								.ReScanForeignScan = refuse_rescan,
								.EndForeignScan = end_scan};
	DirectScan *scan;

	take_offered_request(node);
	if (!IsA(private_item(node, ITEM_REQUEST), String))
	{
		begin_ordinary_scan(node, flags);
		return;
	}
	node->fdwroutine = &direct;
	node->fdw_state = scan = palloc0(sizeof(DirectScan));
	scan->owner = CurrentResourceOwner;
}

/* Call it once the routine has the wrapper's own scan. */
void
set_direct_scan_routine(FdwRoutine *routine)
{
	begin_ordinary_scan = routine->BeginForeignScan;
	routine->BeginForeignScan = begin_scan;
}
