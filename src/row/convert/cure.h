/*
 * cure.h
 *		Hints for the errors of input functions, which know nothing of our options.
 */
#ifndef KAFKA_FDW_CURE_H
#define KAFKA_FDW_CURE_H

#include "format/value/arena.h"

#define AS_TEXT_HINT "Declare the column as text, and convert it in the query."

/* For the usual spellings of a missing value; else NULL. */
extern const char *null_if_hint(Bytes text);

/* For text that a type has refused; or NULL.  Arrays and composites have parts. */
extern const char *conversion_hint(Oid type, bool has_parts, bool is_nested, Bytes text,
								   Arena *arena);

#endif
