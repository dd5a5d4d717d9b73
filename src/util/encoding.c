/*
 * encoding.c
 *		Between UTF-8 on the wire and the database's encoding.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "format/text/simd.h"
#include "format/text/unicode.h"
#include "util/encoding.h"
#include "util/guard.h"

#define EXCERPT_BYTES 200

bool
server_takes_utf8(void)
{
	int encoding = GetDatabaseEncoding();

	return encoding == PG_UTF8 || encoding == PG_SQL_ASCII;
}

static bool
is_ascii(Bytes text)
{
	for (size_t i = 0; i < text.len; i++)
		if (IS_HIGHBIT_SET(text.data[i]))
			return false;
	return true;
}

Bytes
to_server(Bytes utf8)
{
	const char *converted;

	if (server_takes_utf8() || is_ascii(utf8))
		return utf8;
	converted = pg_any_to_server(utf8.data, (int) utf8.len, PG_UTF8);
	return converted == utf8.data ? utf8 : bytes_of(converted);
}

Bytes
to_utf8(Bytes text)
{
	const char *converted;

	if (GetDatabaseEncoding() == PG_UTF8 || is_ascii(text))
		return text;
	converted = pg_server_to_any(text.data, (int) text.len, PG_UTF8);
	return converted == text.data ? text : bytes_of(converted);
}

const char *
replacement_character(void)
{
	return server_takes_utf8() ? UTF8_REPLACEMENT : "?";
}

static void
try_conversion(void *utf8)
{
	to_server(*(Bytes *) utf8);
}

bool
is_storable(Bytes bytes)
{
	if (!is_utf8(bytes) || memchr(bytes.data, '\0', bytes.len) != NULL)
		return false;
	return server_takes_utf8() || run_guarded(try_conversion, &bytes, false) == NULL;
}

/* Replaces zero bytes, invalid ones, and characters longer than max_length. */
static Bytes
replace_characters(Bytes bytes, int max_length, Arena *arena)
{
	ByteBuf out = {.arena = arena};
	const char *end = bytes.data + bytes.len;
	int len;

	for (const char *p = bytes.data; p < end; p += Max(len, 1))
	{
		len = *p == '\0' ? 0 : utf8_length(p, end);
		if (len == 0 || len > max_length)
			buf_add_string(&out, replacement_character());
		else
			buf_add(&out, p, len);
	}
	return buf_bytes(&out);
}

Bytes
make_storable(Bytes bytes, Arena *arena)
{
	Bytes valid = replace_characters(bytes, UTF8_MAX_BYTES, arena);

	return is_storable(valid) ? valid : replace_characters(bytes, 1, arena);
}

char *
excerpt(Bytes bytes, Arena *arena)
{
	Bytes text = {bytes.data, Min(bytes.len, EXCERPT_BYTES)};

	while (text.len > 0 && text.len < bytes.len &&
		   is_utf8_continuation(text.data[text.len]))
		text.len--;
	return psprintf("%s%s", server_string(make_storable(text, arena)),
					text.len < bytes.len ? "..." : "");
}

char *
server_string(Bytes utf8)
{
	Bytes text = to_server(utf8);

	return pnstrdup(text.data, text.len);
}
