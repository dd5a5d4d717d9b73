/*
 * envelope.h
 *		Finding the row inside Kafka Connect's wrapper and a change event.
 */
#ifndef KAFKA_FDW_ENVELOPE_H
#define KAFKA_FDW_ENVELOPE_H

#include "row/read/event.h"
#include "row/read/wrapper.h"

/* What ExtractNewRecordState adds to a row, to say what happened to it */
#define OP_FLAG "__op"
#define DELETED_FLAG "__deleted"

/* The fields that a row's shape must have room for, beyond its columns. */
#define ENVELOPE_FIELDS (WRAPPER_FIELDS + 2)

typedef struct Unwrapper
{
	const TableOptions *options;
	Shape *row;
	Shape *outer;	  /* what the decoder fills; the row's own shape but for events */
	int schema_field; /* NO_FIELD if Connect's wrapper is not looked for */
	int payload_field;
	int op_field; /* NO_FIELD if the flags are not looked for */
	int deleted_field;
	bool keeps_truncates; /* also where they come as DDL */
	Wrapper wrapper;

	/* The current record */
	Event event;
	Variant op; /* for the __op column */
	bool null_payload;
	bool has_no_row; /* it is DDL or the like */
	WriterSchema *schema;
} Unwrapper;

extern Unwrapper *unwrapper_create(const TableOptions *options, Shape *row, int ncolumns,
								   Arena *plan);

/* Call it once both shapes have the fields of "columns", the table's TableColumns. */
extern void unwrapper_add_fields(Unwrapper *unwrapper, const List *columns,
								 bool wants_op);

/* Turns the decoded record into its first row.  False if it is malformed. */
extern bool unwrap(Unwrapper *unwrapper, Decoding *decoding);

static inline bool
unwrapper_has_more(const Unwrapper *unwrapper)
{
	return unwrapper->event.is_list && unwrapper->event.row->next != NULL;
}

/* Goes on to the record's next row, if it has more. */
extern void unwrap_next(Unwrapper *unwrapper);

/* Makes it that of a message with no value. */
extern void unwrap_tombstone(Unwrapper *unwrapper);

#endif
