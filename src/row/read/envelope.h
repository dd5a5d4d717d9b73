/*
 * envelope.h
 *		Finding the row inside Kafka Connect's wrapper and Debezium's events.
 */
#ifndef KAFKA_FDW_ENVELOPE_H
#define KAFKA_FDW_ENVELOPE_H

#include "format/codec.h"
#include "format/connect.h"
#include "option/option.h"

/* The fields that a row's shape must have room for, beyond its columns. */
#define WRAPPER_FIELDS 2

typedef struct Unwrapper
{
	Shape *row;
	Shape *outer;	  /* what the decoder fills; the row's own shape but for Debezium */
	int schema_field; /* NO_FIELD if Connect's wrapper is not looked for */
	int payload_field;

	/* The schema that came last, which nearly always comes again */
	Arena *schema_arena;
	Bytes schema_text;
	const ConnectType *schema;

	/* The current record */
	Variant op;
	bool null_payload;
} Unwrapper;

/* "columns" are the table's TableColumns, and "row" has their fields already. */
extern Unwrapper *unwrapper_create(const TableOptions *options, const List *columns,
								   Shape *row, Arena *plan);

/* Turns the decoded record into the row.  False if it is malformed. */
extern bool unwrap(Unwrapper *unwrapper, Decoding *decoding);

/* Makes it that of a message with no value. */
extern void unwrap_tombstone(Unwrapper *unwrapper);

#endif
