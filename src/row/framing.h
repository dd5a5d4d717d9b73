/*
 * framing.h
 *		Naming the compressions and wrappings that producers put around a message.
 */
#ifndef KAFKA_FDW_FRAMING_H
#define KAFKA_FDW_FRAMING_H

#include "format/value/message.h"

typedef struct Framing
{
	const char *name; /* follows "it looks like" */
	const char *cure; /* a hint */
	bool is_text;	  /* so a good CSV line or key may begin in the same way */
	bool is_avro;	  /* format 'avro' reads it */
} Framing;

/* What bytes that could not be read seem to be, or NULL.  It only words errors. */
extern const Framing *recognise_framing(Bytes bytes);

#endif
