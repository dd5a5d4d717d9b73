/*
 * decimal.h
 *		Decimals as Java keeps them: a big-endian two's complement integer,
 *		to be divided by 10^scale.
 */
#ifndef KAFKA_FDW_DECIMAL_H
#define KAFKA_FDW_DECIMAL_H

#include "format/value/arena.h"

/* Conversion takes quadratic time; this is close to 10,000 digits. */
#define DECIMAL_MAX_BYTES 4096

/* As much as a column can declare.  A value of one byte spells this many digits. */
#define DECIMAL_MAX_SCALE 1000

extern void print_decimal(ByteBuf *out, Bytes unscaled, int scale);

/*
 * Gives the fewest bytes for a number in plain notation.  Fails if that would
 * lose a digit at this scale, or pass the limits.
 */
extern bool parse_decimal(Bytes text, int scale, Arena *arena, Bytes *unscaled);

#endif
