/*
 * stage_file.c
 *		The temporary files that hold a sink's batch until its transaction ends.
 */
#include "postgres.h"

#include <sys/stat.h>
#include <unistd.h>

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "storage/fd.h"

#include "connector/stage_file.h"
#include "mpp/cluster.h"
#include "mpp/temp_files.h"
#include "row/convert/convert.h"
#include "util/sql.h"
#include "util/strings.h"

#define WRITE_SIZE 65536
#define COPY_SIZE (1 << 20)

/* In place of a length */
#define NULL_BYTES (-1)

/* The files that this process has made, or empty strings. */
static char own_paths[FILE_KINDS][MAXPGPATH];

static bool segments_have_copies = false;

SQL_FUNCTION(kafka_fdw_copy_applied_file);
SQL_FUNCTION(kafka_fdw_remove_applied_file);

/* The role is in the name, so that it alone can read what it has staged. */
static char *
stage_path(FileKind kind, Oid role)
{
	return psprintf(TEMP_FOLDER "/" TEMP_PREFIX "stage.%u.%d.%u.%d", MyDatabaseId,
					mpp_session_id(), role, kind);
}

static void
remove_own_file(FileKind kind)
{
	if (own_paths[kind][0] != '\0')
		(void) unlink(own_paths[kind]);
	own_paths[kind][0] = '\0';
}

static void
on_transaction_event(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_PREPARE ||
		event == XACT_EVENT_ABORT)
		for (FileKind kind = 0; kind < FILE_KINDS; kind++)
			remove_own_file(kind);
}

static void
fail_on(const StageFile *file, const char *verb)
{
	ereport(ERROR, (errcode_for_file_access(),
					errmsg("could not %s file \"%s\": %m", verb, file->path)));
}

static StageFile
open_file(FileKind kind, Oid role, const char *mode)
{
	StageFile file = {.path = stage_path(kind, role)};

	file.file = AllocateFile(file.path, mode);
	if (file.file == NULL)
		fail_on(&file, "open");
	initStringInfo(&file.unwritten);
	return file;
}

/* Begins an empty file for a role, in place of the session's last one. */
StageFile
stage_file_create(FileKind kind, Oid role)
{
	static bool is_registered = false;

	if (!is_registered)
		RegisterXactCallback(on_transaction_event, NULL);
	is_registered = true;

	remove_own_file(kind);
	(void) mkdir(TEMP_FOLDER, S_IRWXU);
	strlcpy(own_paths[kind], stage_path(kind, role), MAXPGPATH);

	/* Always a new file, so that two writers can never mix their rows. */
	(void) unlink(own_paths[kind]);
	return open_file(kind, role, "wx");
}

/* Opens a file that this process has made, to write at its end. */
StageFile
stage_file_extend(FileKind kind, Oid role)
{
	StageFile file = open_file(kind, role, "r+");

	if (fseeko(file.file, 0, SEEK_END) != 0)
		fail_on(&file, "seek in");
	return file;
}

static void
flush_file(StageFile *file)
{
	if (fwrite(file->unwritten.data, 1, file->unwritten.len, file->file) !=
		(size_t) file->unwritten.len)
		fail_on(file, "write");
	resetStringInfo(&file->unwritten);
}

void
stage_file_write(StageFile *file, const void *data, size_t size)
{
	appendBinaryStringInfo(&file->unwritten, data, (int) size);
	if (file->unwritten.len >= WRITE_SIZE)
		flush_file(file);
}

void
stage_file_write_bytes(StageFile *file, Bytes bytes)
{
	int32 length = bytes.data != NULL ? (int32) bytes.len : NULL_BYTES;

	stage_file_write(file, &length, sizeof(length));
	if (bytes.data != NULL)
		stage_file_write(file, bytes.data, bytes.len);
}

void
stage_file_finish(StageFile *file)
{
	flush_file(file);
	if (FreeFile(file->file) != 0)
		fail_on(file, "write");
}

/* Also one that a crash has left behind. */
void
stage_file_remove(FileKind kind, Oid role)
{
	StageFile file = {stage_path(kind, role)};

	if (unlink(file.path) != 0 && errno != ENOENT)
		fail_on(&file, "remove");
}

/* -1 if there is no such file. */
int64
stage_file_size(FileKind kind, Oid role)
{
	StageFile file = {stage_path(kind, role)};
	struct stat status = {.st_size = -1};

	if (stat(file.path, &status) != 0 && errno != ENOENT)
		fail_on(&file, "look at");
	return status.st_size;
}

/* A file that is missing is an error, and never an empty batch. */
StageFile
stage_file_open(FileKind kind, Oid role)
{
	return open_file(kind, role, PG_BINARY_R);
}

/* At the file's end it closes it. */
bool
stage_file_has_more(StageFile *file)
{
	int next = getc_unlocked(file->file);

	CHECK_FOR_INTERRUPTS();
	if (next == EOF && feof(file->file))
	{
		FreeFile(file->file);
		return false;
	}
	ungetc(next, file->file);
	return true;
}

void
stage_file_read(StageFile *file, void *data, size_t size)
{
	errno = EIO; /* if the file is merely short */
	if (fread_unlocked(data, 1, size, file->file) != size)
		fail_on(file, "read");
	file->position += (int64) size;
}

Bytes
stage_file_read_bytes(StageFile *file)
{
	int32 length;
	char *data;

	stage_file_read(file, &length, sizeof(length));
	if (length == NULL_BYTES)
		return (Bytes){NULL, 0};
	data = palloc(length);
	stage_file_read(file, data, length);
	return (Bytes){data, length};
}

/* Returns the position after them. */
int64
stage_file_skip_bytes(StageFile *file)
{
	pfree((char *) stage_file_read_bytes(file).data);
	return file->position;
}

void
stage_file_seek(StageFile *file, int64 position)
{
	if (position != file->position && fseeko(file->file, position, SEEK_SET) != 0)
		fail_on(file, "seek in");
	file->position = position;
}

/* For one that is not read to its end. */
void
stage_file_close(StageFile *file)
{
	FreeFile(file->file);
}

/*
 * Gives each of Greenplum's segments the current role's APPLIED_FILE, a piece at a
 * time.
 */
void
copy_applied_file_to_segments(void)
{
	Oid role = GetUserId();
	StageFile file = stage_file_open(APPLIED_FILE, role);
	char *piece = palloc(COPY_SIZE);

	segments_have_copies = true;
	for (bool is_first = true; !feof(file.file); is_first = false)
	{
		size_t size = fread(piece, 1, COPY_SIZE, file.file);
		SqlSession session;

		if (ferror(file.file))
			fail_on(&file, "read");
		sql_begin_privileged(&session);
		sql_rows_everywhere(
			&session, psprintf("SELECT kafka._copy_applied_file('%u', %s, %s)", role,
							   sql_literal(BYTEAOID, varlena_of((Bytes){piece, size})),
							   is_first ? "true" : "false"));
		sql_end(&session);
	}
	FreeFile(file.file);
}

/* Runs on each segment.  Only the extension's owner may call it: the bytes are tuples. */
Datum
kafka_fdw_copy_applied_file(PG_FUNCTION_ARGS)
{
	Bytes piece = bytea_bytes(PG_GETARG_DATUM(1));
	StageFile file = PG_GETARG_BOOL(2)
						 ? stage_file_create(APPLIED_FILE, PG_GETARG_OID(0))
						 : stage_file_extend(APPLIED_FILE, PG_GETARG_OID(0));

	stage_file_write(&file, piece.data, piece.len);
	stage_file_finish(&file);
	PG_RETURN_VOID();
}

/* So that a segment that wants the file fails, and does not read an earlier batch's. */
void
remove_applied_file_from_segments(void)
{
	SqlSession session;

	if (!segments_have_copies)
		return;
	sql_begin_privileged(&session);
	sql_rows_everywhere(&session, "SELECT kafka._remove_applied_file()");
	sql_end(&session);
	segments_have_copies = false;
}

Datum
kafka_fdw_remove_applied_file(PG_FUNCTION_ARGS)
{
	remove_own_file(APPLIED_FILE);
	PG_RETURN_VOID();
}
