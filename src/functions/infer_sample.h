/*
 * infer_sample.h
 *		What the guesses at a topic's format share.
 */
#ifndef KAFKA_FDW_INFER_SAMPLE_H
#define KAFKA_FDW_INFER_SAMPLE_H

#include "miscadmin.h"

#include "format/codec.h"
#include "functions/infer.h"
#include "row/read/placeholder.h"
#include "util/arena.h"

/* What the records would show of their rows, if they were all of one envelope. */
typedef struct Candidate
{
	Variant row;
	int records;
} Candidate;

typedef struct Sample
{
	List *messages;
	Arena *arena;
	Arena *scratch;		   /* for a record */
	Candidate *candidates; /* by Envelope; that of auto counts every record */
	Shape **event_shapes;  /* likewise, as they are needed */
	const Placeholder *placeholder;
} Sample;

static inline DecodeStatus
next_record(Decoder *decoder, Decoding *decoding)
{
	CHECK_FOR_INTERRUPTS();
	arena_reset(decoding->arena);
	return decoder->next(decoder, decoding);
}

/* A message is good or bad as a whole.  Returns its number of records, or -1. */
static inline int
count_records(Decoder *decoder, Decoding decoding)
{
	DecodeStatus status;
	int count = 0;

	while ((status = next_record(decoder, &decoding)) == DECODE_MORE)
		count++;
	return status == DECODE_MALFORMED ? -1 : count + (status == DECODE_LAST);
}

/*
 * infer_csv.c; returns how many messages fit.  If they are known to be CSV, one field
 * will do.  A header that the options have need not prove itself.
 */
extern int guess_csv(Inference *inference, TableOptions options, bool is_known,
					 const Sample *sample);

#endif
