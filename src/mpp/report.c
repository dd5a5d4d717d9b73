/*
 * report.c
 *		Carries reports from readers in other processes to the session's backend.
 *
 * Greenplum's readers can neither write to a table nor speak to the
 * coordinator, and may have exited by the time it asks.  So each leaves its
 * report in a small temporary file, which a later query takes.  A report that
 * is lost only keeps a position from moving.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "utils/builtins.h"

#include "compat/compat.h"
#include "mpp/report.h"
#include "mpp/temp_files.h"

/* A session that fails and then leaves cannot remove its last reports. */
#define ORPHAN_AGE_S (24L * 60 * 60)

SQL_FUNCTION(kafka_fdw_take_reports);

ScanId
new_scan_id(void)
{
	static uint32 serial = 0;

	return (ScanId){MyStartTime, MyProcPid, ++serial};
}

static char *
session_prefix(const ScanId *id)
{
	return psprintf(TEMP_PREFIX INT64_FORMAT ".%d.", id->session_start, id->session_pid);
}

static void
fail_on_file(const char *verb, const char *path)
{
	ereport(ERROR, (errcode_for_file_access(),
					errmsg("could not %s file \"%s\": %m", verb, path)));
}

/* Appends with one write, so that reports from several processes do not mix. */
void
write_report(const ScanId *id, const void *report, size_t size)
{
	char *path = psprintf(TEMP_FOLDER "/%s%u", session_prefix(id), id->serial);
	int file;
	ssize_t written;

	(void) mkdir(TEMP_FOLDER, S_IRWXU);
	file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR);
	if (file < 0)
		fail_on_file("create", path);

	errno = ENOSPC; /* if the write is merely short */
	written = write(file, report, size);
	if (close(file) != 0 || written != (ssize_t) size)
		fail_on_file("write", path);
}

static void
take_file(const char *path, StringInfo contents)
{
	FILE *file = AllocateFile(path, PG_BINARY_R);
	char buffer[BLCKSZ];
	size_t count;

	if (file == NULL)
		fail_on_file("open", path);
	(void) unlink(path);
	while ((count = fread(buffer, 1, sizeof(buffer), file)) > 0)
		appendBinaryStringInfo(contents, buffer, (int) count);
	if (ferror(file))
		fail_on_file("read", path);
	FreeFile(file);
}

/*
 * Returns all reports on a scan, end to end, and removes their file.  Files of this
 * session's scans before "oldest_wanted" are from failed statements, and go too.
 */
bytea *
take_reports(const ScanId *id, uint32 oldest_wanted)
{
	const char *ours = session_prefix(id);
	DIR *folder = AllocateDir(TEMP_FOLDER);
	struct dirent *entry;
	StringInfoData contents;

	initStringInfo(&contents);
	appendStringInfoSpaces(&contents, VARHDRSZ);
	while (folder != NULL && (entry = ReadDir(folder, TEMP_FOLDER)) != NULL)
	{
		const char *path;
		struct stat status;

		if (strncmp(entry->d_name, TEMP_PREFIX, strlen(TEMP_PREFIX)) != 0)
			continue;
		path = psprintf(TEMP_FOLDER "/%s", entry->d_name);

		if (strncmp(entry->d_name, ours, strlen(ours)) == 0)
		{
			unsigned long serial = strtoul(entry->d_name + strlen(ours), NULL, 10);

			if (serial == id->serial)
				take_file(path, &contents);
			else if (serial < oldest_wanted)
				(void) unlink(path);
		}
		else if (stat(path, &status) == 0 && status.st_mtime < time(NULL) - ORPHAN_AGE_S)
			(void) unlink(path);
	}
	if (folder != NULL)
		FreeDir(folder);

	SET_VARSIZE(contents.data, contents.len);
	return (bytea *) contents.data;
}

Datum
kafka_fdw_take_reports(PG_FUNCTION_ARGS)
{
	ScanId id = {PG_GETARG_INT64(0), PG_GETARG_INT32(1), (uint32) PG_GETARG_INT64(2)};

	PG_RETURN_BYTEA_P(take_reports(&id, (uint32) PG_GETARG_INT64(3)));
}
