/*
 * letters.c
 *		Dead letters: setting staged messages aside, and staging them again.
 *
 * Each segment moves messages between its own stage and its own part of the table,
 * so they do not pass through the coordinator.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/timestamp.h"

#include "compat/catalog.h"
#include "compat/executor.h"
#include "connector/letters.h"
#include "connector/owner.h"
#include "format/json/json.h"
#include "row/convert/convert.h"
#include "row/headers.h"
#include "util/arena.h"
#include "util/guard.h"
#include "util/own_table.h"
#include "util/sql.h"
#include "util/strings.h"

#define TABLE_NAME "_dead_letters"

/* Of errors in one statement.  Each may quote its row, and the text is copied often. */
#define PIECE_BYTES (16 << 20)

/* Its columns */
typedef enum LetterColumn
{
	LETTER_CONNECTOR,
	LETTER_OWNER,
	LETTER_TOPIC,
	LETTER_PARTITION,
	LETTER_OFFSET,
	LETTER_TIMESTAMP,
	LETTER_KEY,
	LETTER_VALUE,
	LETTER_HEADERS,
	LETTER_ERROR,
	LETTER_FAILED_AT,
	LETTER_COLUMNS
} LetterColumn;

typedef struct LetterWriter
{
	Relation table;
	Datum values[LETTER_COLUMNS];
	TimestampTz now;		  /* 0 in a replay */
	const MessageId *refused; /* in order */
	Datum *errors;			  /* one for each */
	int nrefused;
	bool keeps_bad; /* the messages that could not be read, too */
	int64 count;
} LetterWriter;

typedef struct LetterStaging
{
	const Connector *connector;
	const StageRequest *request;
	StageResult result;
	bool has_grown; /* the result's layout, past the request's */
} LetterStaging;

SQL_FUNCTION(kafka_fdw_keep_letters);
SQL_FUNCTION(kafka_fdw_stage_letters);

/*
 * On Greenplum 6 a DELETE from kafka.dead_letters, which any role may run, locks out
 * all but readers.  So a segment writes under a reader's lock.
 */
static Relation
open_for_writing(void)
{
	return own_table_open_to_write(TABLE_NAME,
								   mpp_is_segment() ? AccessShareLock : RowExclusiveLock);
}

/* "call" is the query up to its last three arguments. */
static int64
keep_piece(const char *call, const List *refusals, bool keeps_bad)
{
	List *errors = NIL;
	SqlSession session;
	int64 count = 0;
	ListCell *cell;

	sql_begin_privileged(&session);
	foreach(cell, refusals)
		errors = lappend(errors, (void *) ((Refusal *) lfirst(cell))->error);
	foreach(cell, sql_rows_everywhere(
					  &session,
					  psprintf("%s, %s, %s, %s)", call,
							   sql_literal(BYTEAOID, varlena_of(refused_ids(refusals))),
							   sql_literal(TEXTARRAYOID, text_array(errors)),
							   keeps_bad ? "true" : "false")))
		count += int64_of(*(char **) lfirst(cell));
	sql_end(&session);
	return count;
}

/*
 * Makes a dead letter of each staged message that was bad, or is among the
 * Refusals, which must be in order.  Returns how many there were.
 */
int64
keep_dead_letters(const Connector *connector, const char *topic, const List *refusals,
				  bool is_replay)
{
	Relation table = own_table_open(TABLE_NAME, AccessShareLock);
	const char *call = psprintf(
		"SELECT kafka._keep_letters(%s, %s, %s, '" INT64_FORMAT "'",
		quote_literal_cstr(connector->name), quote_literal_cstr(connector->owner),
		quote_literal_cstr(topic), is_replay ? 0 : (int64) GetCurrentTimestamp());
	List *piece = NIL;
	size_t size = 0;
	int64 count = 0;
	ListCell *cell;

	Assert(is_running_as(connector));
	mpp_check_on_all_segments(table);
	table_close(table, NoLock);

	foreach(cell, refusals)
	{
		piece = lappend(piece, lfirst(cell));
		size += strlen(((Refusal *) lfirst(cell))->error);
		if (size < PIECE_BYTES)
			continue;
		count += keep_piece(call, piece, false);
		piece = NIL;
		size = 0;
	}
	return count + keep_piece(call, piece, true);
}

static void
keep_if_failed(StagedMessage *message, void *arg)
{
	LetterWriter *writer = arg;
	const MessageId *refused = bsearch(&message->id, writer->refused, writer->nrefused,
									   sizeof(MessageId), compare_message_ids);
	Datum *values = writer->values;
	bool nulls[LETTER_COLUMNS] = {[LETTER_TIMESTAMP] = message->timestamp == NO_TIMESTAMP,
								  [LETTER_KEY] = message->key.data == NULL,
								  [LETTER_VALUE] = message->value.data == NULL};

	if (message->error.data != NULL ? !writer->keeps_bad : refused == NULL)
		return;

	values[LETTER_PARTITION] = Int32GetDatum(message->id.partition);
	values[LETTER_OFFSET] = Int64GetDatum(message->id.offset);
	values[LETTER_TIMESTAMP] = Int64GetDatum(message->timestamp);
	values[LETTER_KEY] = nulls[LETTER_KEY] ? (Datum) 0 : varlena_of(message->key);
	values[LETTER_VALUE] = nulls[LETTER_VALUE] ? (Datum) 0 : varlena_of(message->value);
	values[LETTER_HEADERS] = varlena_of(to_server(message->headers));
	values[LETTER_ERROR] = message->error.data != NULL
							   ? varlena_of(message->error)
							   : writer->errors[refused - writer->refused];

	/* One that fails again keeps its time, and so its place in the next replay. */
	values[LETTER_FAILED_AT] =
		TimestampTzGetDatum(writer->now != 0 ? writer->now : message->id.time);
	CatalogTupleInsert(writer->table,
					   heap_form_tuple(RelationGetDescr(writer->table), values, nulls));
	writer->count++;
}

/* Runs on each segment, with the arguments that keep_dead_letters gives. */
Datum
kafka_fdw_keep_letters(PG_FUNCTION_ARGS)
{
	bytea *ids = PG_GETARG_BYTEA_PP(4);
	LetterWriter writer = {
		.table = open_for_writing(),
		.values = {PG_GETARG_DATUM(0), PG_GETARG_DATUM(1), PG_GETARG_DATUM(2)},
		.now = PG_GETARG_INT64(3),
		.keeps_bad = PG_GETARG_BOOL(6),
		.refused = memcpy(palloc(VARSIZE_ANY_EXHDR(ids)), VARDATA_ANY(ids),
						  VARSIZE_ANY_EXHDR(ids))};

	deconstruct_array(PG_GETARG_ARRAYTYPE_P(5), TEXTOID, -1, false, 'i', &writer.errors,
					  NULL, &writer.nrefused);
	Assert(VARSIZE_ANY_EXHDR(ids) == writer.nrefused * sizeof(MessageId));
	stage_visit_messages(get_role_oid(PG_GETARG_STRING(1), false), keep_if_failed,
						 &writer);
	table_close(writer.table, NoLock);
	PG_RETURN_INT64(writer.count);
}

/* Selects one column from a sink's letters.  "rest" follows the WHERE clause's terms. */
static List *
select_from_letters(const Connector *connector, const char *column, const char *rest)
{
	return read_column_privileged(psprintf(
		"SELECT %s FROM kafka._dead_letters WHERE connector = %s AND owner = %s %s",
		column, quote_literal_cstr(connector->name), quote_literal_cstr(connector->owner),
		rest));
}

/* The names of the topics of which a sink has letters. */
List *
dead_letter_topics(const Connector *connector)
{
	return select_from_letters(connector, "topic", "GROUP BY topic");
}

/* The place and error of the first of the letters that were just kept. */
char *
describe_new_letter(const Connector *connector, const char *topic)
{
	return linitial(select_from_letters(
		connector,
		"format('partition %s offset %s: %s', \"partition\", \"offset\", error)",
		psprintf(
			"AND topic = %s ORDER BY failed_at DESC, \"partition\", \"offset\" LIMIT 1",
			quote_literal_cstr(topic))));
}

static void
take_letters(void *arg)
{
	LetterStaging *staging = arg;
	const StageRequest *request = staging->request;
	SqlSession session;
	List *rows;
	ListCell *cell;

	sql_begin(&session);
	rows = sql_rows_everywhere(&session,
							   psprintf("SELECT * FROM kafka._stage_letters(%s, %s)",
										request_arguments(request),
										quote_literal_cstr(staging->connector->name)));
	sql_end(&session);
	foreach(cell, rows)
		(void) add_stage_result(&staging->result, request, lfirst(cell));

	/* The user never sees this error, which only puts the letters back. */
	staging->has_grown = !layouts_equal(staging->result.layout, request->layout);
	if (staging->has_grown)
		elog(ERROR, "the dead letters must be staged again");
}

/*
 * Stages a sink's letters of one topic, and takes them out of the table.  They are parsed
 * from their own bytes, since Kafka may have let them go.  The caller must apply each or
 * keep it again, or else roll back.  But if the result's layout has grown, none is taken.
 */
StageResult
stage_dead_letters(const Connector *connector, const StageRequest *request)
{
	LetterStaging staging = {connector, request, empty_stage_result(request)};
	ErrorData *error;

	Assert(is_running_as(connector) && request->is_tolerant);
	error = run_in_subtransaction(take_letters, &staging);
	if (error != NULL && !staging.has_grown)
		ReThrowError(error);
	return staging.result;
}

static Bytes
bytes_in(const Datum *values, const bool *nulls, LetterColumn column)
{
	return nulls[column] ? (Bytes){NULL, 0} : bytea_bytes(values[column]);
}

static void
stage_letter(SinkDecoder *decoder, HeapTuple letter, TupleDesc columns, Arena *arena)
{
	Datum values[LETTER_COLUMNS];
	bool nulls[LETTER_COLUMNS];
	ByteBuf headers = {.arena = arena};
	Variant json = {0};

	heap_deform_tuple(letter, columns, values, nulls);
	if (!nulls[LETTER_HEADERS])
	{
		variant_set_bytes(&json, VALUE_JSON,
						  to_utf8(bytes_in(values, nulls, LETTER_HEADERS)));
		headers_from_tree(json_expand(&json, headers.arena), &headers);
	}
	sink_decoder_add(
		decoder,
		&(Message){.partition = DatumGetInt32(values[LETTER_PARTITION]),
				   .offset = DatumGetInt64(values[LETTER_OFFSET]),
				   .timestamp = nulls[LETTER_TIMESTAMP]
									? NO_TIMESTAMP
									: DatumGetInt64(values[LETTER_TIMESTAMP]),
				   .key = bytes_in(values, nulls, LETTER_KEY),
				   .value = bytes_in(values, nulls, LETTER_VALUE),
				   .headers = (MessageHeader *) headers.data,
				   .nheaders = (int) (headers.len / sizeof(MessageHeader))},
		DatumGetTimestampTz(values[LETTER_FAILED_AT]));
}

/* Runs on each segment, and takes only the current role's own letters. */
Datum
kafka_fdw_stage_letters(PG_FUNCTION_ARGS)
{
	const StageRequest *request = request_from_arguments(fcinfo);
	SinkDecoder *decoder = sink_decoder_begin(request);
	Datum names[] = {[LETTER_CONNECTOR] = PG_GETARG_DATUM(REQUEST_ARGUMENTS),
					 [LETTER_OWNER] =
						 CStringGetTextDatum(GetUserNameFromId(GetUserId(), false)),
					 [LETTER_TOPIC] = CStringGetTextDatum(request->pair->options->topic)};
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "kafka_fdw dead letter", ALLOCSET_DEFAULT_SIZES);
	Arena *arena = arena_create();
	Relation table = open_for_writing();
	ScanKeyData keys[lengthof(names)];
	StageResult result;
	SnapshotData snapshot;
	SysScanDesc scan;
	HeapTuple letter;

	PreventCommandIfReadOnly("a replay of dead letters");
	for (int i = 0; i < lengthof(names); i++)
		ScanKeyEntryInitialize(&keys[i], 0, (AttrNumber) (i + 1), BTEqualStrategyNumber,
							   InvalidOid, C_COLLATION_OID, F_TEXTEQ, names[i]);

	InitDirtySnapshot(snapshot);
	scan = systable_beginscan(table, InvalidOid, false, &snapshot, lengthof(keys), keys);
	while ((letter = systable_getnext(scan)) != NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(context);

		CHECK_FOR_INTERRUPTS();

		/*
		 * To wait could be a deadlock across segments, which Greenplum 6 does not
		 * notice.
		 */
		if (TransactionIdIsValid(snapshot.xmax))
			ereport(ERROR, (errcode(ERRCODE_OBJECT_IN_USE),
							errmsg("another transaction is deleting these dead letters"),
							errhint("Replay them when it has ended.")));
		simple_heap_delete(table, &letter->t_self);
		stage_letter(decoder, letter, RelationGetDescr(table), arena);
		arena_reset(arena);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(context);
	}
	systable_endscan(scan);
	table_close(table, NoLock);
	result = sink_decoder_end(decoder);
	return_stage_result(fcinfo, &result, bytes_of(""));
	return (Datum) 0;
}
