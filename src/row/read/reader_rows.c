/*
 * reader_rows.c
 *		Messages to rows.
 *
 * A message with several records is good or bad as a whole.  It is checked to
 * its end and then read again, so no more than one record is ever held.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "row/read/filler.h"
#include "row/read/reader_state.h"
#include "util/arena.h"
#include "util/guard.h"

/* Columns to convert, and where to. */
typedef struct RowFill
{
	RowPlan *plan;
	Datum *values;
	bool *nulls;
	bool message_columns;
	bool record_columns;
	Follower *follower; /* if set, it converts all columns along with the record's */
} RowFill;

static inline void
rewind_message(RowReader *reader)
{
	reader->decoding.position = 0;
	reader->plan.unwrapper->event.is_list = false;
}

void
row_reader_open(RowReader *reader, const Message *message)
{
	reader->state = READER_OPENED;
	reader->is_bad = false;
	reader->decoding.message = reader->plan.conversion.place.message = message;
	reader->plan.keys.is_current = false;
	rewind_message(reader);
}

static inline bool
record_is_skipped(const RowReader *reader)
{
	const Unwrapper *unwrapper = reader->plan.unwrapper;

	return unwrapper->has_no_row || (reader->skip_tombstones && unwrapper->null_payload);
}

/* Makes the next record the current one.  A Canal event counts as one for each row. */
static inline DecodeStatus
decode_record(RowReader *reader)
{
	RowPlan *plan = &reader->plan;
	Decoding *decoding = &reader->decoding;

	if (unlikely(unwrapper_has_more(plan->unwrapper)))
	{
		unwrap_next(plan->unwrapper);
		return unwrapper_has_more(plan->unwrapper) ? DECODE_MORE : reader->decoded;
	}

	arena_reset(decoding->arena);
	reader->decoded = DECODE_LAST;
	if (decoding->message->value.data == NULL)
	{
		unwrap_tombstone(plan->unwrapper);
		return DECODE_LAST;
	}
	if (reader->decoder != NULL)
		reader->decoded = reader->decoder->next(reader->decoder, decoding);
	if (reader->decoded == DECODE_NONE)
		return DECODE_NONE;
	if (reader->decoded == DECODE_MALFORMED || !unwrap(plan->unwrapper, decoding))
	{
		reader->problem = problem_from_fault(&plan->conversion.place, &decoding->fault,
											 decoding->arena);
		return DECODE_MALFORMED;
	}
	if (!reader->unmatched.settled)
		unmatched_note(&reader->unmatched, plan->shape, plan->column_fields,
					   decoding->arena);
	return unwrapper_has_more(plan->unwrapper) ? DECODE_MORE : reader->decoded;
}

/* Reads the key if it is needed, and finds any fillers.  False if that key is bad. */
static bool
prepare_record(RowReader *reader)
{
	RowPlan *plan = &reader->plan;

	plan->has_fillers = false;
	if (reader->follower != NULL)
	{
		follower_prepare(reader->follower);
		return true;
	}
	if (plan->reads_key)
	{
		key_read(&plan->keys, reader->decoding.message);
		if (key_fault(plan) != NULL)
		{
			reader->problem = malformed_problem(&plan->conversion.place,
												ERRCODE_INVALID_BINARY_REPRESENTATION,
												key_fault(plan), KEY_FORMAT_HINT);
			return false;
		}
	}
	if (plan->unwrapper->event.op == 'd' &&
		is_debezium_envelope(reader->options->envelope))
		mark_fillers(plan, true);
	return true;
}

static DecodeStatus
read_record(RowReader *reader)
{
	DecodeStatus status = decode_record(reader);

	if (reader->prepares_records && status >= DECODE_LAST && !record_is_skipped(reader) &&
		!prepare_record(reader))
		return DECODE_MALFORMED;
	return status;
}

static void
run_fill(void *arg)
{
	RowFill *fill = arg;
	ErrorContextCallback context = {.previous = error_context_stack,
									.callback = place_context,
									.arg = &fill->plan->conversion.place};

	error_context_stack = &context;
	if (fill->follower == NULL)
	{
		if (fill->record_columns)
			fill_record_columns(fill->plan, fill->values, fill->nulls);
		if (fill->message_columns)
			fill_message_columns(fill->plan, fill->values, fill->nulls);
	}
	else if (fill->record_columns)
		follower_fill(fill->follower, fill->values, fill->nulls);
	error_context_stack = context.previous;
}

/* Returns false for an unconvertible value if those are caught; else that is an error. */
static bool
try_fill(RowReader *reader, RowFill *fill)
{
	Conversion *conversion = &reader->plan.conversion;
	ErrorData *error;

	if (!reader->plan.catches_errors)
	{
		run_fill(fill);
		return true;
	}
	error = run_guarded(run_fill, fill, conversion->needs_subtransaction);
	if (error == NULL)
		return true;
	reader->problem = problem_from_error(&conversion->place, error);
	conversion->place.column = NULL;
	conversion->format = reader->options->format;
	return false;
}

/* Whether the row that was just filled is to be returned. */
static inline bool
accept_row(RowReader *reader)
{
	if (reader->follower == NULL || !reader->follower->is_unread_tombstone)
		return true;
	reader->unread_tombstones++;
	return false;
}

/* Returns whether the message is kept, as a row. */
static bool
handle_bad_message(RowReader *reader, Datum *values, bool *nulls)
{
	bool is_kept = reader->plan.error_index >= 0;

	reader->is_bad = true;
	if (reader->options->returns_bad_messages)
		return false;
	bad_messages_add(&reader->bad, reader->options, &reader->problem, is_kept);
	if (is_kept)
	{
		memset(nulls, true, reader->natts);
		fill_kept_row(&reader->plan, &reader->problem, values, nulls);
	}
	return is_kept;
}

/* Reads on from the first of several records to the end.  False if any is bad. */
static bool
check_records(RowReader *reader, RowFill *trial)
{
	DecodeStatus status = DECODE_MORE;

	for (;;)
	{
		MemoryContextReset(reader->trial_context);
		CHECK_FOR_INTERRUPTS();
		if (reader->plan.catches_errors && !record_is_skipped(reader) &&
			!try_fill(reader, trial))
			return false;
		if (status == DECODE_LAST)
			return true;
		status = read_record(reader);
		if (status == DECODE_MALFORMED || status == DECODE_NONE)
			return status == DECODE_NONE;
	}
}

static bool
wants_outlines(const RowReader *reader)
{
	return reader->follower != NULL && (reader->follower->rules.row_outline != NULL ||
										reader->follower->rules.key_outline != NULL);
}

/* Surveys a message's records from the first, unless any is malformed. */
static bool
survey_records(RowReader *reader)
{
	for (int pass = 0; pass < 2; pass++)
	{
		DecodeStatus status = DECODE_MORE;

		for (rewind_message(reader); status == DECODE_MORE;)
		{
			MemoryContextReset(reader->trial_context);
			CHECK_FOR_INTERRUPTS();
			status = read_record(reader);
			if (status == DECODE_MALFORMED)
				return false;
			if (pass == 1 && status != DECODE_NONE && !record_is_skipped(reader))
				survey_record(&reader->follower->survey);
		}
	}
	rewind_message(reader);
	return read_record(reader) == DECODE_MORE;
}

/* Checks a message with several records, and converts what they share. */
static bool
begin_replay(RowReader *reader, Datum *values, bool *nulls)
{
	RowFill trial = {&reader->plan, values, nulls, false, true, reader->follower};
	RowFill shared = {&reader->plan, reader->shared_values, reader->shared_nulls, true,
					  false,		 reader->follower};
	MemoryContext caller = MemoryContextSwitchTo(reader->trial_context);
	bool good = (!wants_outlines(reader) || survey_records(reader)) &&
				check_records(reader, &trial);

	MemoryContextReset(reader->message_context);
	MemoryContextSwitchTo(reader->message_context);
	memset(reader->shared_nulls, true, reader->natts);
	good = good && try_fill(reader, &shared);
	MemoryContextSwitchTo(caller);

	rewind_message(reader);
	reader->state = good ? READER_REPLAYING : READER_CLOSED;
	return good;
}

static bool
replay_row(RowReader *reader, Datum *values, bool *nulls)
{
	RowFill fill = {&reader->plan, values, nulls, false, true, reader->follower};

	while (reader->state == READER_REPLAYING)
	{
		DecodeStatus status = read_record(reader);

		if (status != DECODE_MORE)
			reader->state = READER_CLOSED;
		if (status != DECODE_NONE && !record_is_skipped(reader))
		{
			memcpy(values, reader->shared_values, reader->natts * sizeof(Datum));
			memcpy(nulls, reader->shared_nulls, reader->natts);
			if (reader->follower != NULL && !wants_outlines(reader))
				survey_record(&reader->follower->survey);
			run_fill(&fill);
			if (accept_row(reader))
				return true;
		}
	}
	return false;
}

bool
row_reader_next(RowReader *reader, Datum *values, bool *nulls)
{
	RowFill fill = {&reader->plan, values, nulls, true, true, reader->follower};

	if (reader->state != READER_OPENED)
		return replay_row(reader, values, nulls);

	reader->state = READER_CLOSED;
	switch (read_record(reader))
	{
		case DECODE_NONE:
			return false;
		case DECODE_LAST:
			if (record_is_skipped(reader))
				return false;
			if (reader->follower != NULL)
				survey_record(&reader->follower->survey);
			memset(nulls, true, reader->natts);
			if (try_fill(reader, &fill))
				return accept_row(reader);
			break;
		case DECODE_MORE:
			if (begin_replay(reader, values, nulls))
				return replay_row(reader, values, nulls);
			break;
		case DECODE_MALFORMED:
			break;
	}
	return handle_bad_message(reader, values, nulls);
}
