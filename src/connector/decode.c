/*
 * decode.c
 *		Turns a sink's messages into staged rows.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"

#include "compat/catalog.h"
#include "connector/decode.h"
#include "row/column.h"
#include "row/convert/convert.h"
#include "row/headers.h"
#include "row/read/reader.h"
#include "util/arena.h"
#include "util/sql.h"
#include "util/strings.h"

#define NEW_KEY_HEADER "__debezium.newkey"

struct SinkDecoder
{
	TablePair *pair;
	DecodeRules rules;
	RowReader *reader;
	StageWriter *stage;
	MemoryContext row_context;
	Arena *scratch;
	int security; /* to restore at the end */

	/* The stage's columns, then __tombstone, then those that are passed over */
	TupleDesc staged;
	Datum *values;
	bool *nulls;
};

static bool
is_debezium(const SinkDecoder *decoder)
{
	return decoder->pair->options->envelope == ENVELOPE_DEBEZIUM;
}

/* A sink's own rules take the place of the table's options for the same things. */
static void
override_options(TableOptions *options, DecodeRules rules)
{
	options->batch_timeout_ms = 0;
	options->error_action = ON_ERROR_FAIL;
	options->returns_bad_messages = true;
	options->tombstones = rules.keeps_tombstones ? TOMBSTONES_KEEP : TOMBSTONES_SKIP;
}

/* Plans the stage's columns, and a reader that converts only those. */
static SinkDecoder *
create_decoder(TablePair *pair, DecodeRules rules)
{
	SinkDecoder *decoder = palloc0(sizeof(SinkDecoder));
	TupleDesc staged = CreateTemplateTupleDesc(STAGE_COLUMNS + list_length(pair->paired));
	const ColumnOptions *no_options = default_column_options();
	Arena *arena = arena_create();
	Bitmapset *used = NULL;
	List *columns = NIL;
	int nstaged = 0;
	int natts = staged->natts + 1;
	ListCell *cell;

	override_options(pair->options, rules);
	for (; nstaged < STAGE_COLUMNS; nstaged++)
		TupleDescInitEntry(staged, (AttrNumber) (nstaged + 1), NULL,
						   stage_columns[nstaged].type, -1, 0);

	foreach(cell, pair->foreign_columns)
	{
		const Column *column = lfirst(cell);
		const ColumnOptions *options =
			get_column_options(pair->foreign_table, column->attnum);

		if (list_has_string(pair->paired, column->name))
		{
			columns = lappend(columns, describe_column(nstaged++, column->name,
													   column->type, column->typmod,
													   options, pair->options, arena));
			TupleDescInitEntry(staged, (AttrNumber) nstaged, NULL, column->type,
							   column->typmod, 0);
			used = bms_add_member(used, nstaged);
		}
		else if (!is_system_column(column->name) && options->header == NULL)
		{
			/* It keeps its place, which CSV needs, but its value is never looked at. */
			columns = lappend(columns, describe_column(natts++, column->name, TEXTOID, -1,
													   no_options, pair->options, arena));
		}
	}
	if (nstaged != staged->natts)
		elog(ERROR, "a sink's columns are not those of its Kafka table");

	columns = lappend(columns, describe_column(STAGE_OP, "__op", TEXTOID, -1, no_options,
											   pair->options, arena));
	columns = lappend(columns, describe_column(nstaged, "__tombstone", BOOLOID, -1,
											   no_options, pair->options, arena));
	used = bms_add_member(bms_add_member(used, STAGE_OP + 1), nstaged + 1);

	decoder->pair = pair;
	decoder->rules = rules;
	decoder->staged = staged;
	decoder->reader =
		row_reader_for_columns(columns, natts, pair->server, pair->options, used);
	decoder->values = palloc0(natts * sizeof(Datum));
	decoder->nulls = palloc(natts * sizeof(bool));
	return decoder;
}

/* Fails if the paired columns' types or options would keep any batch from starting. */
void
check_decodable(const TablePair *pair)
{
	TablePair copy = *pair;

	copy.options = get_table_options(pair->foreign_table);
	(void) create_decoder(&copy, (DecodeRules){0});
}

/* The first arguments of the functions that fill the stage, as SQL. */
char *
decoder_arguments(const TablePair *pair, DecodeRules rules)
{
	return psprintf("'%u', %s, %s, %s", pair->foreign_table,
					sql_literal(TEXTARRAYOID, text_array(pair->paired)),
					rules.keeps_tombstones ? "true" : "false",
					rules.is_tolerant ? "true" : "false");
}

/*
 * Begins a new stage, from those arguments.  Anybody may have given them, so the
 * current role's right to read the table is checked here.
 */
SinkDecoder *
sink_decoder_begin(FunctionCallInfo fcinfo)
{
	TablePair *pair = open_foreign_table(PG_GETARG_OID(0), ACL_SELECT);
	SinkDecoder *decoder;
	Oid user;
	int security;

	/*
	 * Greenplum tells a segment that the batch is restricted only when it sends a
	 * plan.
	 */
	GetUserIdAndSecContext(&user, &security);
	SetUserIdAndSecContext(user, security | SECURITY_LOCAL_USERID_CHANGE |
									 SECURITY_RESTRICTED_OPERATION);

	pair->paired = text_array_items(PG_GETARG_DATUM(1));
	decoder = create_decoder(pair, (DecodeRules){PG_GETARG_BOOL(2), PG_GETARG_BOOL(3)});
	decoder->security = security;
	decoder->stage = stage_create(decoder->staged);
	decoder->scratch = arena_create();
	decoder->row_context = AllocSetContextCreate(
		CurrentMemoryContext, "kafka_fdw staged row", ALLOCSET_DEFAULT_SIZES);
	return decoder;
}

const TablePair *
sink_decoder_tables(const SinkDecoder *decoder)
{
	return decoder->pair;
}

bool
sink_decoder_needs_headers(const SinkDecoder *decoder)
{
	return decoder->rules.is_tolerant || is_debezium(decoder) ||
		   row_reader_needs_headers(decoder->reader);
}

static void
set_bytes(SinkDecoder *decoder, StageColumn column, Bytes bytes)
{
	decoder->nulls[column] = bytes.data == NULL;
	if (bytes.data != NULL)
		decoder->values[column] = varlena_of(bytes);
}

/* Completes the row that the reader has just given, and stages it. */
static void
add_row(SinkDecoder *decoder, const Message *message, const MessageId *id, int64 ordinal)
{
	decoder->values[STAGE_SET_ASIDE_AT] = Int64GetDatum(id->set_aside_at);
	decoder->values[STAGE_PARTITION] = Int64GetDatum(id->partition);
	decoder->values[STAGE_OFFSET] = Int64GetDatum(id->offset);
	decoder->values[STAGE_ORDINAL] = Int64GetDatum(ordinal);
	memset(decoder->nulls, false, STAGE_ORDINAL + 1);

	if (DatumGetBool(decoder->values[decoder->staged->natts]))
	{
		set_bytes(decoder, STAGE_OP, bytes_of("d"));
		set_bytes(decoder, STAGE_KEY, message->key);
	}
	if (is_debezium(decoder))
		set_bytes(decoder, STAGE_NEW_KEY, find_header(message, NEW_KEY_HEADER));
	stage_add_row(decoder->stage, id, decoder->values, decoder->nulls);
}

static void
fail_on_bad_message(Problem problem)
{
	/* Some types report bad input as a syntax error, or even as an internal one. */
	if (ERRCODE_TO_CATEGORY(problem.sqlstate) == ERRCODE_INTERNAL_ERROR)
		problem.sqlstate = ERRCODE_INVALID_TEXT_REPRESENTATION;
	if (problem.hint == NULL)
		problem.hint = "To go on past such messages, set errors.tolerance to all.";
	problem_report(ERROR, &problem);
}

/* Stages a message's rows.  Returns false if it is bad, and has none. */
bool
sink_decoder_add(SinkDecoder *decoder, const Message *message, int64 set_aside_at)
{
	MemoryContext caller = MemoryContextSwitchTo(decoder->row_context);
	MessageId id = {set_aside_at, message->partition, message->offset};
	const Problem *problem;
	int64 ordinal = 0;

	row_reader_open(decoder->reader, message);
	while (row_reader_next(decoder->reader, decoder->values, decoder->nulls))
	{
		add_row(decoder, message, &id, ordinal++);
		MemoryContextReset(decoder->row_context);
	}

	problem = row_reader_problem(decoder->reader);
	Assert(problem == NULL || ordinal == 0);
	if (decoder->rules.is_tolerant)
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
		fail_on_bad_message(*problem);

	MemoryContextSwitchTo(caller);
	MemoryContextReset(decoder->row_context);
	return problem == NULL;
}

void
sink_decoder_end(SinkDecoder *decoder)
{
	row_reader_finish(decoder->reader);
	stage_finish(decoder->stage);
	SetUserIdAndSecContext(GetUserId(), decoder->security);
}
