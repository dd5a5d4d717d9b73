/*
 * infer.h
 *		Working out a table for a topic.
 */
#ifndef KAFKA_FDW_INFER_H
#define KAFKA_FDW_INFER_H

#include "foreign/fdwapi.h"

#include "format/outline.h"
#include "option/option.h"

/* What some of a topic's messages, or its schemas, say of it. */
typedef struct Inference
{
	Format format;
	Variant row;		   /* an outline */
	bool wrapped;		   /* in Kafka Connect's schema and payload */
	const char *delimiter; /* for CSV */
	bool csv_header;
	const char *key_type;	/* NULL if no message has a key */
	const char *value_type; /* for format 'raw' */
	bool has_misfits;		/* some messages are not in the format */
} Inference;

/* infer_format.c; the list is of Message pointers */
extern Inference *infer_format(const ServerOptions *server, const char *topic,
							   List *messages);

/* infer_ddl.c */
extern char *write_ddl(const Inference *inference, const char *server, const char *topic);

/* infer.c */
extern char *infer_table(const ServerOptions *server, const char *topic);

/* import.c */
extern void set_import_routine(FdwRoutine *routine);

#endif
