/*
 * header.h
 *		Matching the names in a CSV header to a shape's fields.
 */
#ifndef KAFKA_FDW_CSV_HEADER_H
#define KAFKA_FDW_CSV_HEADER_H

#include "format/value/shape.h"

/* Where in a line one of the shape's fields is. */
typedef struct CsvSlot
{
	size_t position;
	int field;
	bool is_repeated; /* another name matches the field as well as this one */
} CsvSlot;

typedef struct CsvNames
{
	const Shape *shape;
	size_t width;	  /* how many names the header has */
	uint8_t *matches; /* a KeyMatch for each of the shape's fields */
	CsvSlot *slots; /* by field while names are added; then the matched ones, in order */
	int nslots;

	/* A field of each kind, or NO_FIELD */
	int repeated;
	int misplaced; /* its position is not its number */
} CsvNames;

/* Begins a header.  The struct must be zero at first; the arena must last as long. */
extern void csv_names_begin(CsvNames *names, const Shape *shape, Arena *arena);

/* Returns whether the name is some field's. */
extern bool csv_names_add(CsvNames *names, Bytes name);
extern void csv_names_end(CsvNames *names);

/* Whether the header has each field's name once, and nothing else. */
static inline bool
csv_names_are_exact(const CsvNames *names)
{
	return names->nslots == names->shape->nfields &&
		   names->width == (size_t) names->nslots;
}

#endif
