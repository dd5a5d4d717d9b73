/*
 * fetch.c
 *		Reads a sink's next messages from Kafka into the stage.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"

#include "connector/fetch.h"
#include "position/advance.h"
#include "row/convert/convert.h"
#include "util/result.h"
#include "util/sql.h"

/*
 * The columns of kafka._stage_messages, which gives a row for each partition that it
 * read.
 */
enum
{
	RESULT_PARTITION,
	RESULT_NEXT,
	RESULT_MESSAGES,
	RESULT_BAD_MESSAGES
};

SQL_FUNCTION(kafka_fdw_stage_messages);

/* What a task is to read in its next batch. */
static Range *
task_ranges(const TopicState *state, int task, int ntasks)
{
	Range *ranges = unbounded_ranges(state);

	for (int p = 0; p < state->npartitions; p++)
	{
		if (task_has_partition(task, ntasks, p))
			continue;
		ranges[p].is_excluded = true;
		ranges[p].span.end = ranges[p].span.start;

		/* A sink's first batch stores where offsets.initial has put every partition. */
		state->positions->at[p].is_left_alone = state->positions->has_rows;
	}
	report_lost_messages(state, ranges);
	share_messages(ranges, state->npartitions, state->table->max_messages);
	return ranges;
}

/*
 * Has the readers stage the spans, and adds what they did to the outcome.  Returns
 * whether any span advanced.
 */
static bool
run_readers(const TablePair *pair, DecodeRules rules, const Span *spans,
			ScanOutcome *outcome, StagedCounts *counts)
{
	int npartitions = outcome->state->npartitions;
	bool has_advanced = false;
	SqlSession session;
	List *rows;
	ListCell *cell;

	sql_begin(&session);
	rows = sql_rows_everywhere(
		&session,
		psprintf("SELECT * FROM kafka._stage_messages(%s, '%d', %s)",
				 decoder_arguments(pair, rules), mpp_count_readers(pair->foreign_table),
				 sql_literal(BYTEAOID, varlena_of((Bytes){(char *) spans,
														  npartitions * sizeof(Span)}))));
	sql_end(&session);

	foreach(cell, rows)
	{
		char **row = lfirst(cell);
		Range *range = palloc(sizeof(Range));

		*range = outcome->planned[int64_of(row[RESULT_PARTITION])];
		range->span.next = int64_of(row[RESULT_NEXT]);
		range->span.messages = int64_of(row[RESULT_MESSAGES]);
		range->is_finished = true;
		outcome->reported = lappend(outcome->reported, range);
		counts->messages += range->span.messages;
		counts->bad_messages += int64_of(row[RESULT_BAD_MESSAGES]);
		counts->is_short |= span_wants_more(&range->span, 0);
		has_advanced |= range->span.next > range->span.start;
	}
	return has_advanced;
}

static void
stage_spans(const TablePair *pair, DecodeRules rules, ScanOutcome *outcome,
			StagedCounts *counts)
{
	int npartitions = outcome->state->npartitions;
	Span *spans = palloc(npartitions * sizeof(Span));
	int first = -1;

	for (int p = 0; p < npartitions; p++)
	{
		spans[p] = outcome->planned[p].span;
		if (first < 0 && !span_is_empty(&spans[p]))
			first = p;
	}
	if (first < 0 || run_readers(pair, rules, spans, outcome, counts))
		return;

	/*
	 * Each reader hoped that another had read something.  One that reads alone has a
	 * quota or a slow link to itself, and fails with the cause if that is no help.
	 */
	for (int p = first + 1; p < npartitions; p++)
		spans[p].end = spans[p].start;
	run_readers(pair, rules, spans, outcome, counts);
}

/*
 * Stages a task's next batch, and advances its positions over it.  The caller must
 * then apply every message or make it a dead letter, or else roll back.  If no
 * message is counted, there may be no stage.
 */
StagedCounts
stage_next_messages(const TablePair *pair, DecodeRules rules, int task, int ntasks)
{
	TopicState *state = read_topic_state(pair->server, pair->options, POSITIONS_MOVE);
	ScanOutcome outcome = {.state = state, .planned = task_ranges(state, task, ntasks)};
	StagedCounts counts = {0};

	Assert(state->may_move && state->positions->in_table);
	stage_spans(pair, rules, &outcome, &counts);
	advance_positions(list_make1(&outcome), CMD_SELECT, true,
					  GetCurrentTransactionNestLevel());
	for (int p = 0; p < state->npartitions; p++)
		counts.end_sum += state->ends[p];
	return counts;
}

/* Runs on each segment.  Takes the number of readers, and a Span for each partition. */
Datum
kafka_fdw_stage_messages(PG_FUNCTION_ARGS)
{
	SinkDecoder *decoder = sink_decoder_begin(fcinfo);
	const TablePair *pair = sink_decoder_tables(decoder);
	int nreaders = Max(PG_GETARG_INT32(DECODER_ARGUMENTS), 1);
	bytea *bytes = PG_GETARG_BYTEA_PP(DECODER_ARGUMENTS + 1);
	int npartitions = (int) (VARSIZE_ANY_EXHDR(bytes) / sizeof(Span));
	Span *spans = memcpy(palloc(npartitions * sizeof(Span)), VARDATA_ANY(bytes),
						 npartitions * sizeof(Span));
	int64 *bad_messages = palloc0(npartitions * sizeof(int64));
	List *ours = NIL;
	ConsumerMode mode = READ_SOME;
	const Message *message;
	Consumer *consumer;
	ListCell *cell;

	for (int p = 0; p < npartitions; p++)
	{
		spans[p].partition = p;
		if (span_is_empty(&spans[p]))
			continue;
		if (p % nreaders == mpp_segment_index())
			ours = lappend(ours, &spans[p]);
		else
			mode = READ_SOME_OR_NONE; /* what other readers get must not be lost */
	}

	consumer = consumer_open(pair->server, pair->options, ours, mode,
							 sink_decoder_needs_headers(decoder), CurrentResourceOwner);
	while ((message = consumer_next(consumer)) != NULL)
		bad_messages[message->partition] += !sink_decoder_add(decoder, message, 0);
	if (!consumer_finished(consumer))
		elog(ERROR, "a sink's batch was cut short");
	consumer_close(consumer);
	sink_decoder_end(decoder);

	result_begin(fcinfo);
	foreach(cell, ours)
	{
		const Span *span = lfirst(cell);

		result_add(fcinfo,
				   (Datum[]){Int32GetDatum(span->partition), Int64GetDatum(span->next),
							 Int64GetDatum(span->messages),
							 Int64GetDatum(bad_messages[span->partition])},
				   (bool[]){false, false, false, false});
	}
	return (Datum) 0;
}
