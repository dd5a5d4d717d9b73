/*
 * numeric.h
 *		The numeric type's stored form, from text and to it.
 */
#ifndef KAFKA_FDW_NUMERIC_H
#define KAFKA_FDW_NUMERIC_H

#include "format/value/arena.h"

/* The longest text, and the greatest scale, that build_numeric takes. */
#define NUMERIC_TEXT_LIMIT 63

/* Room for what it builds from text of some length. */
#define NUMERIC_ROOM(len) (VARHDRSZ + 2 + 2 * ((len) / 4 + 2))

/* From PostgreSQL 15 on, a scale is eleven bits with a sign. */
static inline int
typmod_scale(int32 typmod)
{
	return (((typmod - VARHDRSZ) & 0x7FF) ^ 1024) - 1024;
}

/*
 * Builds what numeric_in would for plain notation that needs no rounding, at an
 * aligned address.  False means "ask numeric_in".
 */
extern bool build_numeric(Bytes text, int32 typmod, char *out);

/* Appends what numeric_out would.  False for NaN and the infinities. */
extern bool print_numeric(ByteBuf *out, Datum numeric);

#endif
