/*
 * cursor.h
 *		Taking short text apart, a piece at a time.
 *
 * Each take_ function moves on only if it returns true.
 */
#ifndef KAFKA_FDW_CURSOR_H
#define KAFKA_FDW_CURSOR_H

#include "format/text/number.h"

typedef struct Cursor
{
	const char *p;
	const char *end;
} Cursor;

static inline Cursor
cursor_at(Bytes text)
{
	return (Cursor){text.data, text.data + text.len};
}

static inline bool
is_letter(char c)
{
	return (uint8_t) ((c | 0x20) - 'a') < 26;
}

static inline char
ascii_upper(char c)
{
	return is_letter(c) ? (char) (c & ~0x20) : c;
}

static inline bool
is_space(char c)
{
	return c == ' ' || (c >= '\t' && c <= '\r');
}

static inline Bytes
trim_space(Bytes text)
{
	for (; text.len > 0 && is_space(text.data[0]); text.len--)
		text.data++;
	while (text.len > 0 && is_space(text.data[text.len - 1]))
		text.len--;
	return text;
}

static inline size_t
count_char(Bytes text, char c)
{
	size_t count = 0;

	for (size_t i = 0; i < text.len; i++)
		count += text.data[i] == c;
	return count;
}

/* The next character, or zero at the end. */
static inline char
peek_char(const Cursor *text)
{
	return text->p < text->end ? *text->p : '\0';
}

static inline bool
take_char(Cursor *text, char c)
{
	if (text->p == text->end || *text->p != c)
		return false;
	text->p++;
	return true;
}

static inline bool
take_bytes(Cursor *text, Bytes bytes)
{
	if ((size_t) (text->end - text->p) < bytes.len ||
		memcmp(text->p, bytes.data, bytes.len) != 0)
		return false;
	text->p += bytes.len;
	return true;
}

/* Ignores the case of ASCII letters, whatever the locale. */
static inline bool
take_word(Cursor *text, const char *word, size_t len)
{
	if ((size_t) (text->end - text->p) < len)
		return false;
	for (size_t i = 0; i < len; i++)
		if (ascii_upper(text->p[i]) != ascii_upper(word[i]))
			return false;
	text->p += len;
	return true;
}

/* Takes all the characters that pass a test, which may be none. */
static inline Bytes
take_while(Cursor *text, bool (*test)(char c))
{
	const char *start = text->p;

	while (text->p < text->end && test(*text->p))
		text->p++;
	return bytes_between(start, text->p);
}

/* Takes as many digits as it may; that is nine at most. */
static inline bool
take_number(Cursor *text, int fewest, int most, int *result)
{
	const char *p = text->p;

	for (*result = 0; p < text->end && p - text->p < most && is_digit(*p); p++)
		*result = *result * 10 + (*p - '0');
	if (p - text->p < fewest)
		return false;
	text->p = p;
	return true;
}

#endif
