/*
 * sink_reader.h
 *		Reads a sink's messages as changes, and converts only the columns that it uses.
 *
 * This runs on each segment, as the connector's owner.
 */
#ifndef KAFKA_FDW_SINK_READER_H
#define KAFKA_FDW_SINK_READER_H

#include "connector/request.h"
#include "row/read/reader.h"

typedef struct SinkReader
{
	const StageRequest *request;
	RowReader *rows;
	int natts;		   /* of the arrays that it fills */
	List *key_indexes; /* in those arrays */
	StageResult result;
} SinkReader;

/* The paired columns follow the stage's own, and those that are passed over come last. */
extern SinkReader sink_reader_for_stage(const StageRequest *request);

/* Each column has its place in the foreign table, which has this many attributes. */
extern SinkReader sink_reader_for_table(const StageRequest *request, int natts);

extern bool sink_reader_needs_headers(const SinkReader *reader);
extern bool sink_reader_lacks_key(const SinkReader *reader, const bool *nulls);
extern bool sink_reader_key_differs(const SinkReader *reader, TupleDesc columns,
									const Datum *values, const Datum *other);
extern StageResult sink_reader_end(SinkReader *reader);

/* Whether such a change is stored as a row: a sink may log deletes and truncates. */
static inline bool
is_stored_as_row(const StageRequest *request, ChangeKind kind)
{
	return kind == CHANGE_ROW || (kind == CHANGE_TRUNCATE ? request->records_truncates
														  : request->records_deletes);
}

#endif
