/*
 * csv.h
 *		CSV, as RFC 4180 has it.  Fields go to a shape by position, or by a header.
 */
#ifndef KAFKA_FDW_CSV_H
#define KAFKA_FDW_CSV_H

#include "format/codec.h"

/* How many lines after the first are searched for a header, to name a title above it. */
#define CSV_TITLE_LINES 10

#define CSV_TITLE_HINT                                                                   \
	"Have the producer put the header first, with no title or \"sep=\" line above it."

/* All in UTF-8; the first three are one character each. */
typedef struct CsvDialect
{
	Bytes delimiter;
	Bytes quote;
	Bytes escape;
	Bytes null;
	bool header;  /* each message begins with one */
	bool by_name; /* and that alone says which field is which */
} CsvDialect;

extern Decoder *csv_decoder_create(CsvDialect dialect, Arena *arena);

/* It takes records of scalars only. */
extern Encoder *csv_encoder_create(CsvDialect dialect, Arena *arena);

/* Whether the character c is at p. */
static inline bool
csv_is_at(const char *p, const char *end, Bytes c)
{
	return p < end && *p == c.data[0] &&
		   (c.len == 1 || ((size_t) (end - p) >= c.len && memcmp(p, c.data, c.len) == 0));
}

#endif
