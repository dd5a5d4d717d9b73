/*
 * infer.h
 *		Working out a table for a topic.
 */
#ifndef KAFKA_FDW_INFER_H
#define KAFKA_FDW_INFER_H

#include "foreign/fdwapi.h"

#include "format/outline.h"
#include "option/option.h"
#include "row/framing.h"

/* What some of a topic's messages, or its schemas, say of it. */
typedef struct Inference
{
	Format format;
	Envelope envelope;	   /* auto, unless the messages are change events */
	Variant row;		   /* an outline, of the row inside any envelope */
	bool wrapped;		   /* in Kafka Connect's schema and payload */
	const char *delimiter; /* for CSV */
	CsvHeader csv_header;
	const char *key_type;	/* NULL if no message has a key */
	const char *value_type; /* for format 'raw' */
	bool needs_registry;	/* most messages name a schema that could not be had */
	bool needs_encoding;	/* they are text, but not UTF-8 */
	const Framing *framing; /* most have this, which is not read; or NULL */
	bool has_misfits;		/* some messages are not in the format */
} Inference;

/* How much of a table's options is to be taken as it is. */
typedef enum Given
{
	GIVEN_NOTHING,
	GIVEN_FORMAT,
	GIVEN_DELIMITER /* and the format, csv */
} Given;

/* infer_format.c; the list is of Message pointers */
extern Inference *infer_format(const ServerOptions *server, const TableOptions *given,
							   Given known, List *messages);

/* proposal.c; a built-in type, as SQL spells it. */
extern const char *outline_type_name(const Variant *outline);

/* Whether some server gives every table a column of this name. */
extern bool is_reserved_column_name(const char *name);

/* infer.c; infer_topic gives no NOTICE, and NULL if no message has a value */
extern Inference *infer_topic(const ServerOptions *server, const TableOptions *given,
							  Given known);
extern char *infer_table(const ServerOptions *server, const char *topic);

/* import.c */
extern void set_import_routine(FdwRoutine *routine);

#endif
