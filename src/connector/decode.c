/*
 * decode.c
 *		Turns a sink's messages into staged rows.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "compat/catalog.h"
#include "connector/decode.h"
#include "connector/sink_reader.h"
#include "row/convert/convert.h"
#include "row/headers.h"
#include "row/read/event.h"
#include "util/arena.h"
#include "util/guard.h"
#include "util/sql.h"
#include "util/strings.h"

typedef struct DefaultValue
{
	int index;
	const Column *column;
	Datum value;
} DefaultValue;

struct SinkDecoder
{
	SinkReader reader;
	StageWriter *stage;
	bool layout_has_grown; /* as of the last bad message */
	MemoryContext row_context;
	Arena *scratch;
	int security; /* to restore at the end */

	/* The stage's columns, and then those that are passed over */
	TupleDesc staged;
	Datum *values;
	bool *nulls;
	List *defaults;
	int64 ordinal;
};

static void
convert_default(void *arg)
{
	DefaultValue *fallback = arg;
	const Column *column = fallback->column;
	Oid input;
	Oid parameter;

	getTypeInputInfo(column->type, &input, &parameter);
	fallback->value = OidInputFunctionCall(input, (char *) column->default_value,
										   parameter, column->typmod);
}

/* Makes a paired column the stage's next. */
static void
plan_staged_column(SinkDecoder *decoder, int index, const Column *column)
{
	TupleDescInitEntry(decoder->staged, (AttrNumber) (index + 1), NULL, column->type,
					   column->typmod, 0);
	if (column->default_value != NULL &&
		!list_member_int(decoder->reader.key_indexes, index))
	{
		DefaultValue *fallback = palloc(sizeof(DefaultValue));

		/* One that a user's column cannot take is as good as none. */
		*fallback = (DefaultValue){index, column};
		if (run_guarded(convert_default, fallback, true) == NULL)
			decoder->defaults = lappend(decoder->defaults, fallback);
	}
}

/* In the order of the reader's, which is the Kafka table's. */
static void
plan_stage(SinkDecoder *decoder)
{
	const StageRequest *request = decoder->reader.request;
	int count = 0;
	ListCell *cell;

	decoder->staged =
		CreateTemplateTupleDesc(STAGE_COLUMNS + list_length(request->pair->paired));
	for (; count < STAGE_COLUMNS; count++)
		TupleDescInitEntry(decoder->staged, (AttrNumber) (count + 1), NULL,
						   stage_columns[count].type, -1, 0);
	foreach(cell, request->pair->foreign_columns)
		if (list_has_string(request->pair->paired, ((Column *) lfirst(cell))->name) &&
			count < decoder->staged->natts)
			plan_staged_column(decoder, count++, lfirst(cell));
}

/* Begins a new stage. */
SinkDecoder *
sink_decoder_begin(const StageRequest *request)
{
	SinkDecoder *decoder = palloc0(sizeof(SinkDecoder));
	Oid user;
	int security;

	/*
	 * Greenplum tells a segment that the batch is restricted only when it sends a
	 * plan.
	 */
	GetUserIdAndSecContext(&user, &security);
	SetUserIdAndSecContext(user, security | SECURITY_LOCAL_USERID_CHANGE |
									 SECURITY_RESTRICTED_OPERATION);

	decoder->reader = sink_reader_for_stage(request);
	plan_stage(decoder);
	decoder->values = palloc0(decoder->reader.natts * sizeof(Datum));
	decoder->nulls = palloc(decoder->reader.natts * sizeof(bool));
	decoder->security = security;
	decoder->ordinal = mpp_segment_index();
	decoder->stage = stage_create(decoder->staged);
	decoder->scratch = arena_create();
	decoder->row_context = AllocSetContextCreate(
		CurrentMemoryContext, "kafka_fdw staged row", ALLOCSET_DEFAULT_SIZES);
	return decoder;
}

bool
sink_decoder_needs_headers(const SinkDecoder *decoder)
{
	return sink_reader_needs_headers(&decoder->reader);
}

static void
stage_row(SinkDecoder *decoder, const MessageId *id, StagedKind kind, Datum *values)
{
	values[STAGE_ORDINAL] = Int64GetDatum(decoder->ordinal += ORDINAL_STEP);
	values[STAGE_KIND] = Int32GetDatum(kind);
	stage_add_row(decoder->stage, id, values, decoder->nulls);
}

/* Stages the row again under another key, unless that is plainly its own. */
static void
stage_other_key(SinkDecoder *decoder, const MessageId *id, StagedKind kind,
				const Datum *key)
{
	size_t size = decoder->staged->natts * sizeof(Datum);
	Datum *values;
	ListCell *cell;

	if (sink_reader_lacks_key(&decoder->reader, decoder->nulls) ||
		!sink_reader_key_differs(&decoder->reader, decoder->staged, decoder->values, key))
		return;
	values = memcpy(palloc(size), decoder->values, size);
	foreach(cell, decoder->reader.key_indexes)
		values[lfirst_int(cell)] = key[lfirst_int(cell)];
	stage_row(decoder, id, kind, values);
}

static Datum
unchanged_flags(const SinkDecoder *decoder, const bool *is_unchanged)
{
	int count = decoder->staged->natts - STAGE_COLUMNS;
	char *flags = palloc(count);

	for (int i = 0; i < count; i++)
		flags[i] = is_unchanged[STAGE_COLUMNS + i] ? VALUE_UNCHANGED : VALUE_GIVEN;
	return varlena_of((Bytes){flags, count});
}

static void
fill_defaults(SinkDecoder *decoder)
{
	ListCell *cell;

	foreach(cell, decoder->defaults)
	{
		const DefaultValue *fallback = lfirst(cell);

		if (row_reader_has_field(decoder->reader.rows, fallback->index))
			continue;
		decoder->values[fallback->index] = fallback->value;
		decoder->nulls[fallback->index] = false;
	}
}

/* Completes the row that the reader has just given, and stages what it stands for. */
static void
add_change(SinkDecoder *decoder, const Message *message, const MessageId *id)
{
	const StageRequest *request = decoder->reader.request;
	const Change *change = row_reader_change(decoder->reader.rows);
	Datum *values = decoder->values;

	values[STAGE_TIME] = Int64GetDatum(id->time);
	values[STAGE_PARTITION] = Int64GetDatum(id->partition);
	values[STAGE_OFFSET] = Int64GetDatum(id->offset);
	values[STAGE_TIMESTAMP] = Int64GetDatum(message->timestamp);
	memset(decoder->nulls, false, STAGE_COLUMNS);
	decoder->nulls[STAGE_UNCHANGED] = change->is_unchanged == NULL;
	if (change->is_unchanged != NULL)
		values[STAGE_UNCHANGED] = unchanged_flags(decoder, change->is_unchanged);

	if (change->kind == CHANGE_ROW)
	{
		fill_defaults(decoder);
		if (change->other_key != NULL)
			stage_other_key(decoder, id, STAGED_OLD_KEY, change->other_key);
	}
	else if (!is_stored_as_row(request, change->kind))
	{
		if (change->kind == CHANGE_TRUNCATE)
		{
			decoder->reader.result.truncates++;
			stage_row(decoder, id, STAGED_TRUNCATE, values);
		}
		else if (request->changes.wants_deletes)
		{
			stage_row(decoder, id, STAGED_DELETE, values);
			if (change->other_key != NULL)
				stage_other_key(decoder, id, STAGED_NEW_KEY, change->other_key);
		}
		return;
	}
	decoder->reader.result.rows++;
	stage_row(decoder, id, STAGED_ROW, values);
}

static void
fail_on_bad_message(SinkDecoder *decoder, Problem problem)
{
	/* The value may fit once the table has followed, and all is staged again then. */
	if (!decoder->layout_has_grown)
		decoder->layout_has_grown = !layouts_equal(decoder->reader.result.layout,
												   decoder->reader.request->layout);
	if (decoder->layout_has_grown)
		return;

	/* Some types report bad input as a syntax error, or even as an internal one. */
	if (ERRCODE_TO_CATEGORY(problem.sqlstate) == ERRCODE_INTERNAL_ERROR)
		problem.sqlstate = ERRCODE_INVALID_TEXT_REPRESENTATION;
	if (problem.hint == NULL)
		problem.hint = "To go on past such messages, set errors.tolerance to all.";
	problem_report(ERROR, &problem);
}

/* Stages a message's rows, of which a bad one has none.  "time" is for its MessageId. */
void
sink_decoder_add(SinkDecoder *decoder, const Message *message, int64 time)
{
	MemoryContext caller = MemoryContextSwitchTo(decoder->row_context);
	MessageId id = {time, message->partition, message->offset};
	const StageRequest *request = decoder->reader.request;
	int64 before = decoder->ordinal;
	const Problem *problem;

	row_reader_open(decoder->reader.rows, message);
	while (row_reader_next(decoder->reader.rows, decoder->values, decoder->nulls))
	{
		add_change(decoder, message, &id);
		MemoryContextReset(decoder->row_context);
	}

	problem = row_reader_problem(decoder->reader.rows);

	/* Where there are no events, the tombstone was the only word of its delete. */
	if (problem == NULL && decoder->ordinal == before && request->version != NULL &&
		request->changes.wants_deletes && !has_events(request->pair->options->envelope))
		decoder->reader.result.unread_tombstones++;
	decoder->reader.result.messages++;
	decoder->reader.result.bad_messages += problem != NULL;
	if (request->is_tolerant)
	{
		stage_add_message(
			decoder->stage,
			&(StagedMessage){id, message->timestamp, message->key, message->value,
							 headers_to_json(message, decoder->scratch),
							 problem != NULL ? bytes_of(problem_text(problem))
											 : (Bytes){NULL, 0}});
		arena_reset(decoder->scratch);
	}
	else if (problem != NULL)
		fail_on_bad_message(decoder, *problem);

	MemoryContextSwitchTo(caller);
	MemoryContextReset(decoder->row_context);
}

StageResult
sink_decoder_end(SinkDecoder *decoder)
{
	StageResult result = sink_reader_end(&decoder->reader);

	stage_finish(decoder->stage);
	SetUserIdAndSecContext(GetUserId(), decoder->security);
	return result;
}
