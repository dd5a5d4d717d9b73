/*
 * stage.c
 *		Holds a sink's batch between reading it and applying it.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "compat/catalog.h"
#include "compat/compat.h"
#include "connector/stage_index.h"
#include "format/value/arena.h"
#include "util/result.h"
#include "util/sql.h"
#include "util/strings.h"

#define ROWS_IN_FETCH 1000

struct StageWriter
{
	TupleDesc columns;
	StageFile rows;
	StageFile messages;
};

const StageColumnDef stage_columns[STAGE_COLUMNS] = {
	{"__sink.time", INT8OID},	   {"__sink.partition", INT8OID},
	{"__sink.offset", INT8OID},	   {"__sink.ordinal", INT8OID},
	{"__sink.timestamp", INT8OID}, {"__sink.kind", INT4OID},
	{"__sink.unchanged", TEXTOID}};

const MessageRange all_messages = {{-PG_INT64_MAX, 0, 0}, {PG_INT64_MAX, 0, 0}};
const MessageRange no_messages = {{1, 0, 0}, {0, 0, 0}};

SQL_FUNCTION(kafka_fdw_staged_rows);
SQL_FUNCTION(kafka_fdw_staged_results);

static void append_column_types(StringInfo types, TupleDesc columns);

/* With all that it is made of, since ALTER TYPE can change that and keep the OID. */
static void
append_type(StringInfo types, Oid type)
{
	Oid base = getBaseType(type);
	Oid part = element_or_range_type(base);

	check_stack_depth();
	appendStringInfo(types, "%u(", type);
	if (OidIsValid(part))
		append_type(types, part);
	else if (type_is_rowtype(base))
		append_column_types(types, lookup_rowtype_tupdesc_copy(base, -1));
	appendStringInfoChar(types, ')');
}

static void
append_column_types(StringInfo types, TupleDesc columns)
{
	for (int i = 0; i < columns->natts; i++)
		if (TupleDescAttr(columns, i)->attisdropped)
			appendStringInfoChar(types, '-');
		else
			append_type(types, TupleDescAttr(columns, i)->atttypid);
}

/* Two sets of columns for which this is equal can read each other's rows. */
static Bytes
column_types(TupleDesc columns)
{
	StringInfoData types;

	initStringInfo(&types);
	append_column_types(&types, columns);
	return (Bytes){types.data, types.len};
}

/* Reads what a file of rows begins with.  Other types would misread its bytes. */
static void
check_column_types(StageFile *file, TupleDesc columns)
{
	if (!bytes_equal(stage_file_read_bytes(file), column_types(columns)))
		ereport(ERROR,
				(errcode(ERRCODE_DATATYPE_MISMATCH),
				 errmsg("the staged rows have other columns than the query asks for")));
}

static void
write_row(StageFile *file, const MessageId *id, HeapTupleHeader row, size_t size)
{
	stage_file_write(file, id, sizeof(MessageId));
	stage_file_write_bytes(file, (Bytes){(char *) row, size});
}

/* Begins an empty stage for the current role, in place of the session's last one. */
StageWriter *
stage_create(TupleDesc columns)
{
	StageWriter *stage = palloc(sizeof(StageWriter));

	stage_file_remove(INDEX_FILE, GetUserId());
	stage->columns = columns;
	stage->rows = stage_file_create(ROWS_FILE, GetUserId());
	stage->messages = stage_file_create(MESSAGES_FILE, GetUserId());
	stage_file_write_bytes(&stage->rows, column_types(columns));
	return stage;
}

void
stage_add_row(StageWriter *stage, const MessageId *id, Datum *values, bool *nulls)
{
	HeapTuple row = heap_form_tuple(stage->columns, values, nulls);

	write_row(&stage->rows, id, row->t_data, row->t_len);
}

void
stage_add_message(StageWriter *stage, const StagedMessage *message)
{
	StageFile *file = &stage->messages;

	stage_file_write(file, &message->id, sizeof(MessageId));
	stage_file_write(file, &message->timestamp, sizeof(int64));
	stage_file_write_bytes(file, message->key);
	stage_file_write_bytes(file, message->value);
	stage_file_write_bytes(file, message->headers);
	stage_file_write_bytes(file, message->error);
}

void
stage_finish(StageWriter *stage)
{
	stage_file_finish(&stage->rows);
	stage_file_finish(&stage->messages);
}

/* Leaves one of the coordinator's files with no rows. */
void
stage_clear(FileKind kind)
{
	StageFile file = stage_file_create(kind, GetUserId());

	stage_file_finish(&file);
}

static StageFile
open_for_rows(FileKind kind, TupleDesc columns, bool replaces)
{
	StageFile file;

	if (!replaces)
	{
		file = stage_file_open(kind, GetUserId());
		if (stage_file_has_more(&file))
		{
			check_column_types(&file, columns);
			stage_file_finish(&file);
			return stage_file_extend(kind, GetUserId());
		}
	}
	file = stage_file_create(kind, GetUserId());
	stage_file_write_bytes(&file, column_types(columns));
	return file;
}

static void
write_fetched_rows(StageFile *file, bool has_ids)
{
	for (uint64 i = 0; i < SPI_processed; i++)
	{
		/* With its large values, which may be in a table's TOAST. */
		HeapTupleHeader row = DatumGetHeapTupleHeader(
			heap_copy_tuple_as_datum(SPI_tuptable->vals[i], SPI_tuptable->tupdesc));
		MessageId id = {0};

		if (has_ids)
			id = (MessageId){DatumGetInt64(sql_value(i, STAGE_TIME + 1, NULL)),
							 DatumGetInt64(sql_value(i, STAGE_PARTITION + 1, NULL)),
							 DatumGetInt64(sql_value(i, STAGE_OFFSET + 1, NULL))};
		write_row(file, &id, row, HeapTupleHeaderGetDatumLength(row));
		pfree(row);
	}
}

/*
 * Runs a statement as the current role, and puts its rows into one of the coordinator's
 * files.  Returns their number.  An INSERT that fails leaves the file as it was, since it
 * runs whole at the first fetch.
 */
int64
stage_save(FileKind kind, const char *sql, bool replaces)
{
	SqlSession session;
	StageFile file;
	Portal cursor;
	int64 count = 0;

	sql_begin(&session);
	cursor = SPI_cursor_open_with_args(NULL, sql, 0, NULL, NULL, NULL, false,
									   CURSOR_OPT_NO_SCROLL);
	SPI_cursor_fetch(cursor, true, ROWS_IN_FETCH);
	file = open_for_rows(kind, SPI_tuptable->tupdesc, replaces);
	while (SPI_processed > 0)
	{
		count += (int64) SPI_processed;
		write_fetched_rows(&file, kind == MAPPED_FILE);
		SPI_freetuptable(SPI_tuptable);
		SPI_cursor_fetch(cursor, true, ROWS_IN_FETCH);
	}
	stage_file_finish(&file);
	SPI_cursor_close(cursor);
	sql_end(&session);
	return count;
}

/* Shows each of a role's staged messages to a function.  What that allocates is freed. */
void
stage_visit_messages(Oid role, void (*visit)(StagedMessage *message, void *arg),
					 void *arg)
{
	StageFile file = stage_file_open(MESSAGES_FILE, role);
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "kafka_fdw staged message", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	StagedMessage message;

	while (stage_file_has_more(&file))
	{
		stage_file_read(&file, &message.id, sizeof(MessageId));
		stage_file_read(&file, &message.timestamp, sizeof(int64));
		message.key = stage_file_read_bytes(&file);
		message.value = stage_file_read_bytes(&file);
		message.headers = stage_file_read_bytes(&file);
		message.error = stage_file_read_bytes(&file);
		visit(&message, arg);
		MemoryContextReset(context);
	}
	MemoryContextSwitchTo(caller);
}

static char *
id_arguments(MessageId id)
{
	return psprintf(INT64_FORMAT ", " INT64_FORMAT ", " INT64_FORMAT, id.time,
					id.partition, id.offset);
}

/* SQL for the rows that some messages have in a file. */
char *
stage_function_call(FileKind kind, MessageRange range)
{
	const char *ids =
		psprintf("%s, %s", id_arguments(range.first), id_arguments(range.last));

	return kind == ROWS_FILE ? psprintf("kafka._staged_rows(%s)", ids)
							 : psprintf("kafka._staged_results(%s, %d)", ids, kind);
}

/* What follows such a call, for rows with a pair's paired columns. */
char *
staged_column_definitions(const TablePair *pair)
{
	List *definitions = NIL;
	ListCell *cell;

	for (int i = 0; i < STAGE_COLUMNS; i++)
		definitions =
			lappend(definitions, psprintf("\"%s\" %s", stage_columns[i].name,
										  format_type_be(stage_columns[i].type)));
	foreach(cell, pair->paired)
		definitions = lappend(definitions, query_column_definition(column_named(
											   pair->foreign_columns, lfirst(cell))));
	return join_strings(definitions, ", ");
}

/* The call has a range of messages first, and must list the file's own columns. */
static Datum
return_rows(FunctionCallInfo fcinfo, FileKind kind)
{
	MessageRange range = {{PG_GETARG_INT64(0), PG_GETARG_INT64(1), PG_GETARG_INT64(2)},
						  {PG_GETARG_INT64(3), PG_GETARG_INT64(4), PG_GETARG_INT64(5)}};
	StageFile file = stage_file_open(kind, GetUserId());
	TupleDesc columns = result_begin(fcinfo);
	StageFile index;
	bool has_index;

	if (kind != ROWS_FILE && !stage_file_has_more(&file))
		return (Datum) 0;
	check_column_types(&file, columns);

	has_index = kind == ROWS_FILE && open_stage_index(&index, &range.first);
	while (has_index ? seek_indexed_row(&index, &range.last, &file)
					 : stage_file_has_more(&file))
	{
		HeapTupleData row;
		MessageId id;
		Bytes bytes;

		stage_file_read(&file, &id, sizeof(MessageId));
		bytes = stage_file_read_bytes(&file);
		row = (HeapTupleData){.t_len = (uint32) bytes.len,
							  .t_data = (HeapTupleHeader) bytes.data};
		if (compare_message_ids(&id, &range.first) >= 0 &&
			compare_message_ids(&id, &range.last) <= 0)
			result_add_tuple(fcinfo, &row);
		pfree(row.t_data);
	}
	return (Datum) 0;
}

/* Runs on each segment. */
Datum
kafka_fdw_staged_rows(PG_FUNCTION_ARGS)
{
	return return_rows(fcinfo, ROWS_FILE);
}

/* Any role may call it, and no file of another kind has tuples. */
Datum
kafka_fdw_staged_results(PG_FUNCTION_ARGS)
{
	int kind = PG_GETARG_INT32(6);

	if (kind < MAPPED_FILE || kind > APPLIED_FILE)
		elog(ERROR, "there are no staged results of kind %d", kind);
	return return_rows(fcinfo, kind);
}
