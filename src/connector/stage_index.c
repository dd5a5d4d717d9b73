/*
 * stage_index.c
 *		Finds some messages' rows in the stage, without reading the others.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"

#include "connector/stage_index.h"
#include "row/convert/convert.h"
#include "util/sql.h"
#include "util/strings.h"

/* The file has one for each row, in order. */
typedef struct IndexEntry
{
	MessageId id;
	int64 position; /* in the file of rows */
} IndexEntry;

SQL_FUNCTION(kafka_fdw_index_stage);

/* Has each segment index its stage.  Takes MessageIds, in order. */
void
index_stage(Bytes ids_left_out)
{
	Oid role = GetUserId();
	SqlSession session;

	sql_begin_privileged(&session);
	sql_rows_everywhere(&session,
						psprintf("SELECT kafka._index_stage('%u', %s)", role,
								 sql_literal(BYTEAOID, varlena_of(ids_left_out))));
	sql_end(&session);
}

static int
compare_entries(const void *a, const void *b)
{
	const IndexEntry *x = a;
	const IndexEntry *y = b;
	int order = compare_message_ids(&x->id, &y->id);

	return order != 0 ? order : (x->position > y->position) - (x->position < y->position);
}

/* Runs on each segment, with the arguments that index_stage gives. */
Datum
kafka_fdw_index_stage(PG_FUNCTION_ARGS)
{
	Bytes ids = bytea_bytes(PG_GETARG_DATUM(1));
	const MessageId *left_out = memcpy(palloc(ids.len), ids.data, ids.len);
	StageFile rows = stage_file_open(ROWS_FILE, PG_GETARG_OID(0));
	IndexEntry entry = {.position = stage_file_skip_bytes(&rows)};
	StringInfoData entries;
	StageFile index;

	initStringInfo(&entries);
	while (stage_file_has_more(&rows))
	{
		stage_file_read(&rows, &entry.id, sizeof(MessageId));
		if (bsearch(&entry.id, left_out, ids.len / sizeof(MessageId), sizeof(MessageId),
					compare_message_ids) == NULL)
			appendBinaryStringInfo(&entries, (char *) &entry, sizeof(IndexEntry));
		entry.position = stage_file_skip_bytes(&rows);
	}
	qsort(entries.data, entries.len / sizeof(IndexEntry), sizeof(IndexEntry),
		  compare_entries);

	index = stage_file_create(INDEX_FILE, PG_GETARG_OID(0));
	stage_file_write(&index, entries.data, entries.len);
	stage_file_finish(&index);
	PG_RETURN_VOID();
}

/* Opens it at the rows of a message, or of the next.  Returns false if there is none. */
bool
open_stage_index(StageFile *index, const MessageId *first)
{
	int64 size = stage_file_size(INDEX_FILE, GetUserId());
	int64 high = size / (int64) sizeof(IndexEntry);
	int64 low = 0;

	if (size < 0)
		return false;
	*index = stage_file_open(INDEX_FILE, GetUserId());
	while (low < high)
	{
		int64 middle = (low + high) / 2;
		IndexEntry entry;

		stage_file_seek(index, middle * (int64) sizeof(IndexEntry));
		stage_file_read(index, &entry, sizeof(IndexEntry));
		if (compare_message_ids(&entry.id, first) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	stage_file_seek(index, low * (int64) sizeof(IndexEntry));
	return true;
}

/* Puts "rows" at the index's next row.  Past the last message it closes both files. */
bool
seek_indexed_row(StageFile *index, const MessageId *last, StageFile *rows)
{
	IndexEntry entry;

	if (stage_file_has_more(index))
	{
		stage_file_read(index, &entry, sizeof(IndexEntry));
		if (compare_message_ids(&entry.id, last) <= 0)
		{
			stage_file_seek(rows, entry.position);
			return true;
		}
		stage_file_close(index);
	}
	stage_file_close(rows);
	return false;
}
