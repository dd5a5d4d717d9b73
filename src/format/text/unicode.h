/*
 * unicode.h
 *		UTF-8, one character at a time.
 */
#ifndef KAFKA_FDW_UNICODE_H
#define KAFKA_FDW_UNICODE_H

#include "format/value/arena.h"

#define UTF8_MAX_BYTES 4
#define UTF8_BOM "\xEF\xBB\xBF"
#define UTF8_REPLACEMENT "\xEF\xBF\xBD"

static inline bool
is_utf8_continuation(char c)
{
	return (c & 0xC0) == 0x80;
}

/* The length of the character at p, or 0 if it is not valid. */
static inline int
utf8_length(const char *p, const char *end)
{
	uint8_t lead = (uint8_t) *p;
	uint8_t second;
	int len;

	if (lead < 0x80)
		return 1;
	len = 2 + (lead >= 0xE0) + (lead >= 0xF0);
	if (lead < 0xC2 || lead > 0xF4 || end - p < len)
		return 0;
	for (int i = 1; i < len; i++)
		if (!is_utf8_continuation(p[i]))
			return 0;

	/* Overlong forms, surrogates and all that is past U+10FFFF */
	second = (uint8_t) p[1];
	if (lead == (second < 0xA0 ? 0xE0 : 0xED) || lead == (second < 0x90 ? 0xF0 : 0xF4))
		return 0;
	return len;
}

static inline Bytes
skip_bom(Bytes text)
{
	size_t len = strlen(UTF8_BOM);

	if (text.len >= len && memcmp(text.data, UTF8_BOM, len) == 0)
		return (Bytes){text.data + len, text.len - len};
	return text;
}

extern void print_code_point(ByteBuf *out, uint32_t code);

/* Makes a byte of each character of valid text.  Fails on one past U+00FF. */
extern bool parse_latin1(Bytes text, Arena *arena, Bytes *result);

/* These ignore case in Latin, Greek and Cyrillic.  The text must be valid. */
extern uint32_t folded_hash(Bytes text);
extern bool folded_equal(Bytes a, Bytes b);

#endif
