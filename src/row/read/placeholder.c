/*
 * placeholder.c
 *		What Debezium sends in place of a large value that an update left alone.
 *
 * The form follows the source column's type: the text or its bytes; an array of one of
 * those; for integer and date arrays, a number for each byte; for uuid[], a UUID made
 * from the bytes; for hstore, a map from the text to itself, or that map as JSON text.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "format/json/json.h"
#include "format/text/binary.h"
#include "format/text/unicode.h"
#include "row/convert/convert.h"
#include "row/read/placeholder.h"
#include "util/encoding.h"

#define HEX_PREFIX "hex:"
#define MIN_BYTES_FOR_HEX 8

/* As Java decodes: one U+FFFD for a stray byte, or for a character that is cut short. */
static Bytes
bytes_as_text(Bytes bytes, Arena *arena)
{
	const char *end = bytes.data + bytes.len;
	ByteBuf out = {.arena = arena};

	for (const char *p = bytes.data; p < end;)
	{
		int length = utf8_length(p, end);

		if (length > 0)
			buf_add(&out, p, (size_t) length);
		else
		{
			char padded[UTF8_MAX_BYTES] = {*p, '\x80', '\x80', '\x80'};

			for (length = 1; length < UTF8_MAX_BYTES && p + length < end; length++)
			{
				padded[length] = p[length];
				if (utf8_length(padded, padded + UTF8_MAX_BYTES) <= length)
					break;
			}
			buf_add_string(&out, UTF8_REPLACEMENT);
		}
		p += length;
	}
	return buf_bytes(&out);
}

/* A version 3 UUID: the MD5 of the bytes, with the version and variant set. */
static Bytes
uuid_of(Bytes bytes, Arena *arena)
{
	char *digest = TextDatumGetCString(DirectFunctionCall1(md5_bytea, varlena_of(bytes)));
	ByteBuf out = {.arena = arena};
	char uuid[UUID_BYTES];

	parse_hex(bytes_of(digest), arena, &bytes);
	memcpy(uuid, bytes.data, UUID_BYTES);
	uuid[6] = (char) ((uuid[6] & 0x0F) | 0x30);
	uuid[8] = (char) ((uuid[8] & 0x3F) | 0x80);
	print_uuid(&out, uuid);
	return buf_bytes(&out);
}

static void
allow_start(Placeholder *placeholder, Bytes form)
{
	if (form.len > 0)
		placeholder->may_begin[(uint8) form.data[0]] = true;
}

static Placeholder *
create_forms(Bytes bytes, Arena *plan)
{
	Placeholder *placeholder = palloc0(sizeof(Placeholder));
	ByteBuf base64 = {.arena = plan};
	ByteBuf url = {.arena = plan};
	ByteBuf hex = {.arena = plan};

	print_base64(&base64, bytes);
	for (size_t i = 0; i < base64.len; i++)
		buf_add_char(&url, base64.data[i] == '+'   ? '-'
						   : base64.data[i] == '/' ? '_'
												   : base64.data[i]);
	if (bytes.len >= MIN_BYTES_FOR_HEX)
		print_hex(&hex, bytes);

	placeholder->bytes = bytes;
	placeholder->text = bytes_as_text(bytes, plan);
	placeholder->base64 = buf_bytes(&base64);
	placeholder->base64_url = buf_bytes(&url);
	placeholder->hex = (Bytes){hex.data, hex.len};
	placeholder->uuid = uuid_of(bytes, plan);

	/* Generous enough for escapes and indentation */
	placeholder->max_length = 32 * bytes.len + 256;
	return placeholder;
}

Placeholder *
placeholder_create(const char *setting, Arena *plan)
{
	Bytes text = to_utf8(bytes_of(setting));
	Placeholder *first = create_forms(text, plan);
	size_t prefix = strlen(HEX_PREFIX);
	Bytes bytes;

	/* To PostgreSQL's connector "hex:" is a prefix, and to Oracle's it is text. */
	if (strncmp(setting, HEX_PREFIX, prefix) == 0 &&
		parse_hex((Bytes){text.data + prefix, text.len - prefix}, plan, &bytes))
		first->other = create_forms(bytes, plan);

	allow_start(first, bytes_of("\\"));
	allow_start(first, bytes_of("{"));
	for (const Placeholder *forms = first; forms != NULL; forms = forms->other)
	{
		allow_start(first, forms->text);
		allow_start(first, forms->base64);
		allow_start(first, forms->base64_url);
		allow_start(first, forms->hex);
		allow_start(first, forms->uuid);
		if (forms->bytes.len > 0)
			allow_start(first, bytes_of(psprintf("%d", (int8) forms->bytes.data[0])));
	}
	return first;
}

static bool
text_of(const Variant *value, Arena *scratch, Bytes *text)
{
	*text = value->bytes;
	return (value->kind == VALUE_STRING || value->kind == VALUE_TEXT) &&
		   (!value->escaped || json_unescape(value->bytes, scratch, text));
}

static bool
scalar_matches(const Placeholder *forms, const Variant *value, Arena *scratch)
{
	Bytes text;

	if (value->kind == VALUE_BYTES)
		return bytes_equal(value->bytes, forms->bytes);
	return text_of(value, scratch, &text) &&
		   (bytes_equal(text, forms->text) || bytes_equal(text, forms->base64) ||
			bytes_equal(text, forms->base64_url) ||
			(forms->hex.data != NULL && bytes_equal(text, forms->hex)));
}

static bool
numbers_match(const Placeholder *forms, const Variant *array)
{
	const char *byte = forms->bytes.data;

	for (const Variant *item = array->first; item; item = item->next, byte++)
	{
		int64_t number = item->integer;

		if (!(item->kind == VALUE_NUMBER
				  ? parse_integer(item->bytes, &number)
				  : item->kind == VALUE_INT || item->kind == VALUE_DATE) ||
			number != (int8) *byte)
			return false;
	}
	return true;
}

static bool
tree_matches(const Placeholder *forms, const Variant *tree, Arena *scratch)
{
	Bytes text;

	if (tree->kind == VALUE_OBJECT)
		return tree->count == 1 && bytes_equal(tree->first->name, forms->text) &&
			   text_of(tree->first, scratch, &text) && bytes_equal(text, forms->text);
	if (tree->kind != VALUE_ARRAY || tree->count == 0)
		return false;
	if (tree->count == forms->bytes.len && numbers_match(forms, tree))
		return true;
	return tree->count == 1 &&
		   (scalar_matches(forms, tree->first, scratch) ||
			(text_of(tree->first, scratch, &text) && bytes_equal(text, forms->uuid)));
}

/* Whether JSON text, escaped or not, is worth parsing. */
static bool
may_hold_placeholder(const Placeholder *placeholder, Bytes json)
{
	for (size_t i = 0; i < json.len; i++)
	{
		char c = json.data[i];

		if (c == '"')
			return i + 1 < json.len && (placeholder->text.len == 0 ||
										placeholder->may_begin[(uint8) json.data[i + 1]]);
		if (memchr("[{\\ \t\r\n", c, 7) == NULL)
			return placeholder->may_begin[(uint8) c];
	}
	return false;
}

bool
placeholder_matches(const Placeholder *placeholder, const Variant *value, Arena *scratch)
{
	bool is_tree = value->kind == VALUE_OBJECT || value->kind == VALUE_ARRAY;
	const Variant *tree = value;

	if (!is_tree && value->bytes.len > placeholder->max_length)
		return false;
	if (!is_tree && value->kind != VALUE_BYTES &&
		may_hold_placeholder(placeholder, value->bytes))
	{
		tree = json_expand(json_open_string(value, scratch), scratch);

		/* Only hstore's form comes as JSON in a string. */
		if (value->kind != VALUE_JSON && tree->kind != VALUE_OBJECT)
			tree = value;
	}
	for (const Placeholder *forms = placeholder; forms != NULL; forms = forms->other)
		if (scalar_matches(forms, value, scratch) || tree_matches(forms, tree, scratch))
			return true;
	return false;
}
