/*
 * extract.h
 *		Datums to values, the same under every session's settings.
 */
#ifndef KAFKA_FDW_EXTRACT_H
#define KAFKA_FDW_EXTRACT_H

#include "row/write/spell.h"

typedef struct Extractor Extractor;

extern Extractor *extractor_create(Oid type, int32 typmod, const ColumnOptions *options,
								   Medium medium, Arena *scratch);

/*
 * Sets all of a value but its name and its place in a tree.  It may point into
 * the Datum, the scratch arena and the current memory context.
 *
 * numeric comes as VALUE_NUMBER, and json and jsonb as VALUE_JSON.  Whatever
 * has no kind of its own, such as an infinite date, is its type's text.
 */
extern void extract_value(Extractor *extractor, Datum datum, bool isnull, Variant *value);

#endif
