/*
 * string.c
 *		The escapes in JSON strings.
 */
#include "format/json/json.h"

#include "format/text/binary.h"
#include "format/text/cursor.h"
#include "format/text/unicode.h"

#define UNIT_LENGTH 6 /* of \uXXXX */
#define HIGH_SURROGATE 0xD800
#define LOW_SURROGATE 0xDC00

/* Each short escape's letter, and its meaning at the same place. */
static const char letters[] = "\"\\/bfnrt";
static const char meanings[] = "\"\\/\b\f\n\r\t";

static uint32_t
code_unit(const char *escape)
{
	uint32_t unit = 0;

	for (int i = 2; i < UNIT_LENGTH; i++)
		unit = unit << 4 | (uint32_t) hex_digit_value(escape[i]);
	return unit;
}

static bool
is_surrogate(uint32_t unit, uint32_t half)
{
	return (unit & 0xFC00) == half;
}

/* Takes \uXXXX, or a pair of them.  Returns NULL for half a pair. */
static const char *
unescape_unicode(const char *p, const char *end, ByteBuf *out)
{
	uint32_t code = code_unit(p);

	if (is_surrogate(code, LOW_SURROGATE))
		return NULL;
	if (is_surrogate(code, HIGH_SURROGATE))
	{
		p += UNIT_LENGTH;
		if (p == end || p[0] != '\\' || p[1] != 'u' ||
			!is_surrogate(code_unit(p), LOW_SURROGATE))
			return NULL;
		code = 0x10000 + ((code - HIGH_SURROGATE) << 10) + (code_unit(p) - LOW_SURROGATE);
	}
	print_code_point(out, code);
	return p + UNIT_LENGTH;
}

bool
json_unescape(Bytes escaped, Arena *arena, Bytes *text)
{
	ByteBuf out = {.arena = arena};
	const char *end = escaped.data + escaped.len;
	const char *p = escaped.data;

	buf_reserve(&out, escaped.len);
	while (p < end)
	{
		if (*p != '\\')
		{
			const char *stop = find_stop(p + 1, end, '\\', '\\');

			buf_add(&out, p, (size_t) (stop - p));
			p = stop;
		}
		else if (p[1] != 'u')
		{
			buf_add_char(&out, meanings[strchr(letters, p[1]) - letters]);
			p += 2;
		}
		else if ((p = unescape_unicode(p, end, &out)) == NULL)
			return false;
	}
	*text = buf_bytes(&out);
	return true;
}

bool
json_string_text(const Variant *value, Arena *arena, Bytes *text)
{
	if (value == NULL || value->kind != VALUE_STRING)
		return false;
	*text = value->bytes;
	return !value->escaped || json_unescape(value->bytes, arena, text);
}

Bytes
json_replace_nuls(Bytes json, const char *replacement, Arena *arena)
{
	ByteBuf out = {.arena = arena};
	const char *end = json.data + json.len;
	const char *copied = json.data;

	for (const char *p = copied; (p = memchr(p, '\\', (size_t) (end - p))) != NULL;
		 p += 2)
	{
		if (p[1] != 'u' || code_unit(p) != 0)
			continue;
		buf_add(&out, copied, (size_t) (p - copied));
		buf_add_string(&out, replacement);
		copied = p + UNIT_LENGTH;
	}
	if (copied == json.data)
		return json;
	buf_add(&out, copied, (size_t) (end - copied));
	return buf_bytes(&out);
}

static void
print_escape(ByteBuf *out, char c)
{
	const char *meaning = memchr(meanings, c, strlen(meanings));

	buf_add_char(out, '\\');
	if (meaning != NULL)
		buf_add_char(out, letters[meaning - meanings]);
	else
	{
		buf_add_string(out, "u00");
		print_hex(out, (Bytes){&c, 1});
	}
}

void
json_print_string(ByteBuf *out, Bytes text)
{
	const char *end = text.data + text.len;
	const char *p = text.data;

	buf_add_char(out, '"');
	while (p < end)
	{
		const char *stop = find_stop(p, end, '"', '\\');

		buf_add(out, p, (size_t) (stop - p));
		if (stop == end)
			break;
		print_escape(out, *stop);
		p = stop + 1;
	}
	buf_add_char(out, '"');
}

static bool
has_word(Bytes text, const char *word)
{
	const char *end = text.data + text.len;

	for (const char *p = text.data; (p = memchr(p, word[0], (size_t) (end - p))); p++)
		if (take_bytes(&(Cursor){p, end}, bytes_of(word)))
			return true;
	return false;
}

Bytes
json_quote_nonfinite(Bytes json, Arena *arena)
{
	Cursor rest = cursor_at(json);
	ByteBuf out = {.arena = arena};
	bool in_string = false;

	if (!has_word(json, "NaN") && !has_word(json, "Infinity"))
		return json;
	while (rest.p < rest.end)
	{
		const char *start = rest.p;

		if (!in_string && (take_bytes(&rest, bytes_of("NaN")) ||
						   take_bytes(&rest, bytes_of("Infinity")) ||
						   take_bytes(&rest, bytes_of("-Infinity"))))
		{
			json_print_string(&out, bytes_between(start, rest.p));
			continue;
		}
		in_string ^= *start == '"';
		rest.p += *start == '\\' ? 2 : 1;
		buf_add(&out, start, (size_t) (rest.p - start));
	}
	return buf_bytes(&out);
}
