/*
 * reader.h
 *		Messages to rows.
 */
#ifndef KAFKA_FDW_READER_H
#define KAFKA_FDW_READER_H

#include "nodes/bitmapset.h"
#include "utils/rel.h"

#include "format/value/message.h"
#include "option/option.h"
#include "registry/registry.h"
#include "row/convert/problem.h"
#include "row/read/change.h"

typedef struct RowReader RowReader;

/*
 * Compiles the column plan in the current memory context, and checks the
 * table's columns.  "used" has the numbers of the attributes that the query
 * needs; the others always come back NULL.
 */
extern RowReader *row_reader_create(Relation rel, const ServerOptions *server,
									const TableOptions *options, const Bitmapset *used);

/* The same for a list of TableColumns, in rows of "natts" values. */
extern RowReader *row_reader_for_columns(const List *columns, int natts,
										 const ServerOptions *server,
										 const TableOptions *options,
										 const Bitmapset *used);

/* Whether messages must come with their headers. */
extern bool row_reader_needs_headers(const RowReader *reader);

/* Whether it begins subtransactions, to catch the errors of bad messages or fillers. */
extern bool row_reader_needs_subtransactions(const RowReader *reader);

/* Begins a message, which must stay valid until row_reader_next returns false. */
extern void row_reader_open(RowReader *reader, const Message *message);

/*
 * Fills in the message's next row, allocating in the current memory context.
 * Returns false when it has no more, or no message is open.
 */
extern bool row_reader_next(RowReader *reader, Datum *values, bool *nulls);

/* For a sink.  The first must be called before any message is opened. */
extern void row_reader_follow_changes(RowReader *reader, const ChangeRules *rules);
extern void row_reader_raise_errors(RowReader *reader);
extern const Change *row_reader_change(const RowReader *reader);
extern ChangeSummary row_reader_summary(const RowReader *reader);

/* Whether the last row's message has a field for a column, even a null one. */
extern bool row_reader_has_field(const RowReader *reader, int index);

/* That field as it was decoded, or NULL.  It may be put in "space". */
extern const Variant *row_reader_value(const RowReader *reader, int index,
									   Variant *space);

/* Why the last message was bad, or NULL.  Under returns_bad_messages it gave no row. */
extern const Problem *row_reader_problem(const RowReader *reader);

/* What the registry has said of the ids whose denial makes a message bad. */
extern IdAnswers row_reader_id_answers(const RowReader *reader, bool of_keys);

/* Drops the open message and begins error_limit's count anew, for a rescan. */
extern void row_reader_restart(RowReader *reader);

/* Gives the scan's closing warnings. */
extern void row_reader_finish(RowReader *reader);

extern int64 row_reader_bad_messages(const RowReader *reader);

#endif
