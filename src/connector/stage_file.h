/*
 * stage_file.h
 *		The temporary files that hold a sink's batch until its transaction ends.
 */
#ifndef KAFKA_FDW_STAGE_FILE_H
#define KAFKA_FDW_STAGE_FILE_H

#include "access/tupdesc.h"
#include "lib/stringinfo.h"

#include "format/value/message.h"

/* A file of rows has its columns' types, and then each row's MessageId and tuple. */
typedef enum FileKind
{
	/* On each segment */
	ROWS_FILE,
	MESSAGES_FILE, /* the fields of each StagedMessage */
	INDEX_FILE,	   /* of the rows, if they have one */

	/* Files of rows, on the coordinator */
	MAPPED_FILE,	   /* an upsert's changes, as its mappings and filter leave them */
	WRITTEN_KEYS_FILE, /* the keys of the rows that an upsert has written */
	APPLIED_FILE,	   /* the rows that after.batch sees */
	FILE_KINDS
} FileKind;

typedef struct StageFile
{
	const char *path;
	FILE *file;
	int64 position; /* of the next read */
	StringInfoData unwritten;
} StageFile;

/* A session has one of each kind, which only the role that made it can open. */
extern StageFile stage_file_create(FileKind kind, Oid role);
extern StageFile stage_file_extend(FileKind kind, Oid role);
extern void stage_file_write(StageFile *file, const void *data, size_t size);
extern void stage_file_write_bytes(StageFile *file, Bytes bytes);
extern void stage_file_finish(StageFile *file);
extern void stage_file_remove(FileKind kind, Oid role);

extern int64 stage_file_size(FileKind kind, Oid role);
extern StageFile stage_file_open(FileKind kind, Oid role);
extern bool stage_file_has_more(StageFile *file);
extern void stage_file_read(StageFile *file, void *data, size_t size);
extern Bytes stage_file_read_bytes(StageFile *file);
extern int64 stage_file_skip_bytes(StageFile *file);
extern void stage_file_seek(StageFile *file, int64 position);
extern void stage_file_close(StageFile *file);

extern void copy_applied_file_to_segments(void);
extern void remove_applied_file_from_segments(void);

#endif
