/*
 * fault.h
 *		Why bytes could not be decoded, or a record encoded.
 */
#ifndef KAFKA_FDW_FAULT_H
#define KAFKA_FDW_FAULT_H

#include "format/value/message.h"

typedef enum FaultCode
{
	FAULT_SYNTAX,
	FAULT_CUT_SHORT,
	FAULT_ENCODING,
	FAULT_FIELD_COUNT,
	FAULT_HEADER,
	FAULT_LIMIT,
	FAULT_ENVELOPE,
	FAULT_UNFRAMED, /* it names no schema */
	FAULT_SCHEMA	/* or one that will not do */
} FaultCode;

typedef struct Fault
{
	FaultCode code;
	size_t position;   /* in bytes from the start of the message */
	char message[200]; /* UTF-8, in lower case */
	const char *hint;  /* a constant that names the cure, or NULL */
} Fault;

/* Always returns false, for the caller to pass on. */
extern bool fault_set(Fault *fault, FaultCode code, size_t position, const char *format,
					  ...) __attribute__((cold, format(printf, 4, 5)));

#endif
