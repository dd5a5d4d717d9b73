/*
 * codec.h
 *		What every format offers: messages to records, and records to messages.
 *
 * An implementation puts a Decoder or Encoder at the start of its own state.
 */
#ifndef KAFKA_FDW_CODEC_H
#define KAFKA_FDW_CODEC_H

#include "format/text/simd.h"
#include "format/value/fault.h"
#include "format/value/shape.h"

/* A zero byte and a schema's id. */
#define CONFLUENT_PREFIX_LENGTH 5

typedef enum DecodeStatus
{
	DECODE_MALFORMED, /* see the fault */
	DECODE_NONE,	  /* no record, and the message is at its end */
	DECODE_LAST,	  /* a record, and the message is at its end */
	DECODE_MORE		  /* a record, and the rest is still unchecked */
} DecodeStatus;

/* The schema that a record was written by. */
typedef struct WriterSchema
{
	Variant id; /* the registry's, or VALUE_NULL */
	Bytes name; /* NULL if it has none */
	Variant outline;
	bool is_merged; /* for whoever gathers outlines, to do so once */
} WriterSchema;

typedef enum DoubtKind
{
	DOUBT_NONE,
	DOUBT_UNEXPECTED_HEADER, /* a first line has the fields' names */
	DOUBT_MISPLACED_NAME,	 /* a header has only some, and one is in another place */
	DOUBT_NO_NAMES			 /* a header that alone places the fields has none */
} DoubtKind;

/* The first sign that CSV which can be read may not be read as its writer meant. */
typedef struct Doubt
{
	DoubtKind kind;
	Bytes name; /* the misplaced one */
	int32_t partition;
	int64_t offset;
} Doubt;

/* One pass over a message. */
typedef struct Decoding
{
	const Message *message; /* not a tombstone */
	size_t position;		/* 0 to begin; then the decoder's own */
	Shape *shape;			/* the same for all of a decoder's life */
	Arena *arena;			/* emptied before each record */
	Fault fault;
	bool takes_any_value; /* one that is no object goes to the shape's "whole" */
	WriterSchema *schema; /* the last record's, or NULL */
	Bytes branch;		  /* its type's name, if that schema is a union */
	Doubt *doubt;		  /* where to note one, or NULL */

	/* If set, it is told each name that a CSV header has beyond the shape's. */
	void (*note_extra_name)(void *arg, Bytes name);
	void *note_arg;
} Decoding;

typedef struct Decoder
{
	/*
	 * Makes the next record the shape's current one, as shape_fill does for a
	 * tree.  It checks all of the record, whichever fields are wanted.
	 */
	DecodeStatus (*next)(struct Decoder *decoder, Decoding *decoding);
} Decoder;

typedef struct Encoder
{
	/* Appends the message for a VALUE_OBJECT whose names are the same in each call. */
	bool (*encode)(struct Encoder *encoder, const Variant *record, ByteBuf *out,
				   Fault *fault);
} Encoder;

/* Checks that a message has UTF-8 text, and some, from "start" to its end. */
static inline bool
check_text(Bytes message, const char *start, Fault *fault)
{
	const char *end = message.data + message.len;
	const char *bad = find_bad_utf8(start, end);

	if (start == end)
		return fault_set(fault, FAULT_CUT_SHORT, message.len, "the message is empty");
	if (bad < end)
		return fault_set(fault, FAULT_ENCODING, (size_t) (bad - message.data),
						 "the text is not valid UTF-8");
	return true;
}

#endif
