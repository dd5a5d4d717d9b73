/*
 * spell.h
 *		A column's options, applied in reverse to a value that is being written.
 */
#ifndef KAFKA_FDW_SPELL_H
#define KAFKA_FDW_SPELL_H

#include "format/text/time_pattern.h"
#include "row/null_if.h"

/* What a value is written into. */
typedef enum Medium
{
	MEDIUM_TEXT, /* a CSV field or a header, where an array is its SQL literal */
	MEDIUM_JSON,
	MEDIUM_SCHEMA /* a field that may take only one sort of value */
} Medium;

typedef struct Speller
{
	bool is_needed; /* there is some option to apply */
	Oid type;		/* under any domain */
	int32 typmod;
	const ColumnOptions *options;
	Arena *scratch;
	bool has_parts; /* it is an array or a composite */
	bool encodes_elements;
	const TimePattern *pattern;
	NullIf null_if;
	Variant null; /* what NULL is written as */
} Speller;

extern Speller plan_speller(Oid type, int32 typmod, const ColumnOptions *options,
							Medium medium, Arena *scratch);

/* Changes the value in place, or refuses one that would not read back equal. */
extern void spell_value(const Speller *speller, Variant *value);

#endif
