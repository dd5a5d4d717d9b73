/*
 * analyze.c
 *		ANALYZE: samples short runs spread over each partition.
 *
 * It looks at the whole topic, and neither reads nor moves a position.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_class.h"
#include "foreign/foreign.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "fdw/fdw.h"
#include "mpp/cluster.h"
#include "row/read/reader.h"

#define RUNS_PER_PARTITION 8

/* The planner wants pages, before we know how large a message is. */
#define MESSAGES_PER_PAGE 32

typedef struct Sample
{
	Relation rel;
	RowReader *reader;
	MemoryContext row_context;
	Datum *values;
	bool *nulls;
	HeapTuple *rows;
	int wanted;
	int count;
	double rows_seen;
	double offsets_seen;
} Sample;

/* Greenplum follows an INSERT with an ANALYZE, within the same command. */
static struct
{
	Oid relid;
	TimestampTz transaction;
	CommandId command;
} last_insert;

void
analyze_note_insert(Oid relid)
{
	last_insert.relid = mpp_is_coordinator() ? relid : InvalidOid;
	last_insert.transaction = GetCurrentTransactionStartTimestamp();
	last_insert.command = GetCurrentCommandId(false);
}

static bool
follows_insert(Relation rel)
{
	return last_insert.relid == RelationGetRelid(rel) &&
		   last_insert.transaction == GetCurrentTransactionStartTimestamp() &&
		   last_insert.command == GetCurrentCommandId(false);
}

/* Zero or less if unknown.  The planner's own figure is a guess in that case. */
double
analyzed_rows(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	double rows;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %u", relid);
	rows = ((Form_pg_class) GETSTRUCT(tuple))->reltuples;
	ReleaseSysCache(tuple);
	return rows;
}

/* As in postgres_fdw, with the table's owner's mapping. */
static TopicState *
whole_topic_state(Relation rel)
{
	TableOptions *table = get_table_options(RelationGetRelid(rel));

	table->offset_storage = STORAGE_NONE;
	table->start_offset = "earliest";
	return read_topic_state(
		get_server_options(GetForeignTable(RelationGetRelid(rel))->serverid,
						   rel->rd_rel->relowner),
		table, POSITIONS_STAY);
}

static double
count_offsets(const TopicState *state)
{
	double offsets = 0;

	for (int p = 0; p < state->npartitions; p++)
		offsets += (double) Max(state->ends[p] - state->starts[p], 0);
	return offsets;
}

static void
sample_message(Sample *sample, const Message *message)
{
	MemoryContext caller = MemoryContextSwitchTo(sample->row_context);

	row_reader_open(sample->reader, message);
	while (row_reader_next(sample->reader, sample->values, sample->nulls))
	{
		MemoryContextSwitchTo(caller);
		if (sample->count < sample->wanted)
			sample->rows[sample->count++] = heap_form_tuple(
				RelationGetDescr(sample->rel), sample->values, sample->nulls);
		sample->rows_seen++;
		MemoryContextReset(sample->row_context);
		MemoryContextSwitchTo(sample->row_context);
	}
	MemoryContextSwitchTo(caller);
}

/* Reads the given fraction of one of the equal parts of each partition. */
static void
sample_part(Sample *sample, const TopicState *state, int part, int nparts,
			double fraction)
{
	Range *ranges = unbounded_ranges(state);
	List *spans = NIL;
	Consumer *consumer;
	const Message *message;

	for (int p = 0; p < state->npartitions; p++)
	{
		Span *span = &ranges[p].span;
		int64 length = span->log_end - span->start;

		span->end = span->start + length * (part + 1) / nparts;
		span->start += length * part / nparts;
		span->quota = (int64) ((double) (span->end - span->start) * fraction) + 1;
		spans = lappend(spans, span);
	}

	consumer =
		consumer_open(state->server, state->table, spans, READ_TO_END,
					  row_reader_needs_headers(sample->reader), CurrentResourceOwner);
	while ((message = consumer_next(consumer)) != NULL)
		sample_message(sample, message);
	consumer_close(consumer);

	for (int p = 0; p < state->npartitions; p++)
		sample->offsets_seen += (double) (ranges[p].span.next - ranges[p].span.start);
}

static int
sample_rows(Relation rel, int elevel, HeapTuple *rows, int wanted, double *total,
			double *dead)
{
	int natts = RelationGetDescr(rel)->natts;
	TopicState *state = whole_topic_state(rel);
	double offsets = count_offsets(state);
	int nparts = offsets > wanted ? RUNS_PER_PARTITION : 1;
	Sample sample = {.rel = rel, .rows = rows, .wanted = wanted};
	Bitmapset *all = NULL;

	for (int attnum = 1; attnum <= natts; attnum++)
		all = bms_add_member(all, attnum);
	sample.reader = row_reader_create(rel, state->server, state->table, all);
	sample.values = palloc(natts * sizeof(Datum));
	sample.nulls = palloc(natts * sizeof(bool));
	sample.row_context = AllocSetContextCreate(CurrentMemoryContext, "kafka_fdw sample",
											   ALLOCSET_DEFAULT_SIZES);

	for (int part = 0; offsets > 0 && part < nparts; part++)
		sample_part(&sample, state, part, nparts, Min(wanted / offsets, 1));
	row_reader_finish(sample.reader);

	*total =
		sample.offsets_seen > 0 ? sample.rows_seen * offsets / sample.offsets_seen : 0;
	*dead = 0;
	ereport(
		elevel,
		(errmsg(
			"\"%s\": topic has %.0f offsets; %d rows in sample, %.0f estimated total rows",
			RelationGetRelationName(rel), offsets, sample.count, *total)));
	return sample.count;
}

static int
keep_statistics(Relation rel, int elevel, HeapTuple *rows, int wanted, double *total,
				double *dead)
{
	*total = rel->rd_rel->reltuples;
	*dead = 0;
	return 0;
}

static bool
analyze_table(Relation rel, AcquireSampleRowsFunc *sample, BlockNumber *pages)
{
	/* Declining would bring a warning.  With a page, it is not asked for again. */
	if (follows_insert(rel))
	{
		*sample = keep_statistics;
		*pages = Max(rel->rd_rel->relpages, 1);
		return true;
	}

	*sample = sample_rows;
	*pages = (BlockNumber) Min(
		count_offsets(whole_topic_state(rel)) / MESSAGES_PER_PAGE + 1, PG_INT32_MAX);
	return true;
}

void
set_analyze_routines(FdwRoutine *routine)
{
	routine->AnalyzeForeignTable = analyze_table;
}
