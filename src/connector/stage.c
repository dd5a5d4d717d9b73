/*
 * stage.c
 *		Holds a sink's batch between reading it and applying it.
 */
#include "postgres.h"

#include <sys/stat.h>
#include <unistd.h>

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "compat/catalog.h"
#include "compat/compat.h"
#include "connector/stage.h"
#include "format/value/arena.h"
#include "mpp/cluster.h"
#include "mpp/temp_files.h"
#include "util/result.h"

#define WRITE_SIZE 65536

/* In place of a length */
#define NULL_BYTES (-1)

typedef enum FileKind
{
	ROWS_FILE,	   /* the columns' types; then for each row its MessageId and its tuple */
	MESSAGES_FILE, /* the fields of each StagedMessage */
	FILE_KINDS
} FileKind;

typedef struct StageFile
{
	const char *path;
	FILE *file;
	StringInfoData unwritten;
} StageFile;

struct StageWriter
{
	TupleDesc columns;
	StageFile files[FILE_KINDS];
};

const StageColumnDef stage_columns[STAGE_COLUMNS] = {
	{"__sink.time", INT8OID},	   {"__sink.partition", INT8OID},
	{"__sink.offset", INT8OID},	   {"__sink.ordinal", INT8OID},
	{"__sink.timestamp", INT8OID}, {"__sink.kind", INT4OID},
	{"__sink.unchanged", TEXTOID}};

const MessageRange all_messages = {{-PG_INT64_MAX, 0, 0}, {PG_INT64_MAX, 0, 0}};
const MessageRange no_messages = {{1, 0, 0}, {0, 0, 0}};

/* The files that this process has made, or empty strings. */
static char own_paths[FILE_KINDS][MAXPGPATH];

SQL_FUNCTION(kafka_fdw_staged_rows);

int
compare_message_ids(const void *a, const void *b)
{
	const MessageId *x = a;
	const MessageId *y = b;

	if (x->time != y->time)
		return x->time < y->time ? -1 : 1;
	if (x->partition != y->partition)
		return x->partition < y->partition ? -1 : 1;
	return (x->offset > y->offset) - (x->offset < y->offset);
}

/* The role is in the name, so that it alone can read what it has staged. */
static char *
stage_path(FileKind kind, Oid role)
{
	return psprintf(TEMP_FOLDER "/" TEMP_PREFIX "stage.%u.%d.%u.%d", MyDatabaseId,
					mpp_session_id(), role, kind);
}

static void
remove_own_files(void)
{
	for (FileKind kind = 0; kind < FILE_KINDS; kind++)
	{
		if (own_paths[kind][0] != '\0')
			(void) unlink(own_paths[kind]);
		own_paths[kind][0] = '\0';
	}
}

static void
on_transaction_event(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_PREPARE ||
		event == XACT_EVENT_ABORT)
		remove_own_files();
}

static void
fail_on(const StageFile *file, const char *verb)
{
	ereport(ERROR, (errcode_for_file_access(),
					errmsg("could not %s file \"%s\": %m", verb, file->path)));
}

static void
flush_file(StageFile *file)
{
	if (fwrite(file->unwritten.data, 1, file->unwritten.len, file->file) !=
		(size_t) file->unwritten.len)
		fail_on(file, "write");
	resetStringInfo(&file->unwritten);
}

static void
write_fixed(StageFile *file, const void *data, size_t size)
{
	appendBinaryStringInfo(&file->unwritten, data, (int) size);
	if (file->unwritten.len >= WRITE_SIZE)
		flush_file(file);
}

static void
write_bytes(StageFile *file, Bytes bytes)
{
	int32 length = bytes.data != NULL ? (int32) bytes.len : NULL_BYTES;

	write_fixed(file, &length, sizeof(length));
	if (bytes.data != NULL)
		write_fixed(file, bytes.data, bytes.len);
}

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

/* Begins an empty stage for the current role, in place of the session's last one. */
StageWriter *
stage_create(TupleDesc columns)
{
	static bool is_registered = false;
	StageWriter *stage = palloc(sizeof(StageWriter));

	if (!is_registered)
		RegisterXactCallback(on_transaction_event, NULL);
	is_registered = true;

	remove_own_files();
	(void) mkdir(TEMP_FOLDER, S_IRWXU);
	for (FileKind kind = 0; kind < FILE_KINDS; kind++)
	{
		StageFile *file = &stage->files[kind];

		file->path = stage_path(kind, GetUserId());
		strlcpy(own_paths[kind], file->path, MAXPGPATH);

		/* Always a new file, so that two writers can never mix their rows. */
		(void) unlink(file->path);
		file->file = AllocateFile(file->path, "wx");
		if (file->file == NULL)
			fail_on(file, "create");
		initStringInfo(&file->unwritten);
	}
	stage->columns = columns;
	write_bytes(&stage->files[ROWS_FILE], column_types(columns));
	return stage;
}

void
stage_add_row(StageWriter *stage, const MessageId *id, Datum *values, bool *nulls)
{
	HeapTuple row = heap_form_tuple(stage->columns, values, nulls);

	write_fixed(&stage->files[ROWS_FILE], id, sizeof(MessageId));
	write_bytes(&stage->files[ROWS_FILE], (Bytes){(char *) row->t_data, row->t_len});
}

void
stage_add_message(StageWriter *stage, const StagedMessage *message)
{
	StageFile *file = &stage->files[MESSAGES_FILE];

	write_fixed(file, &message->id, sizeof(MessageId));
	write_fixed(file, &message->timestamp, sizeof(int64));
	write_bytes(file, message->key);
	write_bytes(file, message->value);
	write_bytes(file, message->headers);
	write_bytes(file, message->error);
}

void
stage_finish(StageWriter *stage)
{
	for (FileKind kind = 0; kind < FILE_KINDS; kind++)
	{
		flush_file(&stage->files[kind]);
		if (FreeFile(stage->files[kind].file) != 0)
			fail_on(&stage->files[kind], "write");
	}
}

/* A stage that is missing is an error, and never an empty batch. */
static StageFile
open_file(FileKind kind, Oid role)
{
	StageFile file = {.path = stage_path(kind, role)};

	file.file = AllocateFile(file.path, PG_BINARY_R);
	if (file.file == NULL)
		fail_on(&file, "open");
	return file;
}

static void
read_fixed(StageFile *file, void *data, size_t size)
{
	errno = EIO; /* if the file is merely short */
	if (fread_unlocked(data, 1, size, file->file) != size)
		fail_on(file, "read");
}

static Bytes
read_bytes(StageFile *file)
{
	int32 length;
	char *data;

	read_fixed(file, &length, sizeof(length));
	if (length == NULL_BYTES)
		return (Bytes){NULL, 0};
	data = palloc(length);
	read_fixed(file, data, length);
	return (Bytes){data, length};
}

/* Reads the id with which each record begins.  False at the file's end. */
static bool
read_id(StageFile *file, MessageId *id)
{
	int next = getc_unlocked(file->file);

	CHECK_FOR_INTERRUPTS();
	if (next == EOF && feof(file->file))
		return false;
	ungetc(next, file->file);
	read_fixed(file, id, sizeof(MessageId));
	return true;
}

/* Shows each of a role's staged messages to a function.  What that allocates is freed. */
void
stage_visit_messages(Oid role, void (*visit)(StagedMessage *message, void *arg),
					 void *arg)
{
	StageFile file = open_file(MESSAGES_FILE, role);
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "kafka_fdw staged message", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	StagedMessage message;

	while (read_id(&file, &message.id))
	{
		read_fixed(&file, &message.timestamp, sizeof(int64));
		message.key = read_bytes(&file);
		message.value = read_bytes(&file);
		message.headers = read_bytes(&file);
		message.error = read_bytes(&file);
		visit(&message, arg);
		MemoryContextReset(context);
	}
	MemoryContextSwitchTo(caller);
	FreeFile(file.file);
}

/* The rows of a range of messages.  The call must list the stage's own columns. */
Datum
kafka_fdw_staged_rows(PG_FUNCTION_ARGS)
{
	MessageRange range = {{PG_GETARG_INT64(0), PG_GETARG_INT64(1), PG_GETARG_INT64(2)},
						  {PG_GETARG_INT64(3), PG_GETARG_INT64(4), PG_GETARG_INT64(5)}};
	StageFile file = open_file(ROWS_FILE, GetUserId());
	TupleDesc columns = result_begin(fcinfo);
	Bytes types = read_bytes(&file);
	MessageId id;

	if (types.data == NULL || !bytes_equal(types, column_types(columns)))
		ereport(ERROR,
				(errcode(ERRCODE_DATATYPE_MISMATCH),
				 errmsg("the staged rows have other columns than the query asks for")));

	while (read_id(&file, &id))
	{
		Bytes bytes = read_bytes(&file);
		HeapTupleData row = {.t_len = (uint32) bytes.len,
							 .t_data = (HeapTupleHeader) bytes.data};

		if (compare_message_ids(&id, &range.first) >= 0 &&
			compare_message_ids(&id, &range.last) <= 0)
			result_add_tuple(fcinfo, &row);
		pfree(row.t_data);
	}
	FreeFile(file.file);
	return (Datum) 0;
}
