/*
 * binary.h
 *		Bytes spelt as text: hexadecimal, base64 and UUIDs.
 */
#ifndef KAFKA_FDW_BINARY_H
#define KAFKA_FDW_BINARY_H

#include "format/value/arena.h"

/* A hexadecimal digit's value, or -1. */
static inline int
hex_digit_value(char c)
{
	extern const uint8_t hex_values_plus_one[256];

	return hex_values_plus_one[(uint8_t) c] - 1;
}

extern void print_hex(ByteBuf *out, Bytes bytes);
extern void print_uuid(ByteBuf *out, const char *uuid);
extern void print_base64(ByteBuf *out, Bytes bytes);

/* Takes only the usual 8-4-4-4-12 form. */
extern bool parse_uuid(Bytes text, uint8_t *uuid);

extern bool parse_hex(Bytes text, Arena *arena, Bytes *bytes);

/* The same, after any \x or 0x. */
extern bool parse_prefixed_hex(Bytes text, Arena *arena, Bytes *bytes);

/* Takes the standard alphabet, padded. */
extern bool parse_base64(Bytes text, Arena *arena, Bytes *result);

/* Takes the alphabet for URLs too, with or without padding and line breaks. */
extern bool parse_any_base64(Bytes text, Arena *arena, Bytes *result);

#endif
