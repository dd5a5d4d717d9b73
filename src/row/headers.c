/*
 * headers.c
 *		A message's headers, as the __headers column has them.
 */
#include "postgres.h"

#include "format/json/json.h"
#include "format/text/binary.h"
#include "row/headers.h"
#include "util/encoding.h"

Bytes
find_header(const Message *message, const char *name)
{
	for (int i = message->nheaders - 1; i >= 0; i--)
		if (strcmp(message->headers[i].name, name) == 0)
			return message->headers[i].value;
	return (Bytes){NULL, 0};
}

static void
header_to_tree(const MessageHeader *header, Variant *object, Arena *arena)
{
	Variant *key = variant_append(object, NULL, arena);
	Variant *value = variant_append(object, key, arena);
	ByteBuf base64 = {.arena = arena};

	object->kind = VALUE_OBJECT;
	key->name = bytes_of("key");
	variant_set_bytes(key, VALUE_STRING, make_storable(bytes_of(header->name), arena));

	value->name = bytes_of("value");
	if (header->value.data == NULL)
		return;
	variant_set_bytes(value, VALUE_STRING, header->value);
	if (!is_storable(header->value))
	{
		print_base64(&base64, header->value);
		value->name = bytes_of("base64");
		value->bytes = buf_bytes(&base64);
	}
}

void
headers_to_tree(const Message *message, Variant *tree, Arena *arena)
{
	Variant *last = NULL;

	*tree = (Variant){.kind = VALUE_ARRAY};
	for (int i = 0; i < message->nheaders; i++)
	{
		last = variant_append(tree, last, arena);
		header_to_tree(&message->headers[i], last, arena);
	}
}

Bytes
headers_to_json(const Message *message, Arena *arena)
{
	Variant tree = {0};
	ByteBuf json = {.arena = arena};

	headers_to_tree(message, &tree, arena);
	(void) json_print(&json, &tree);
	return buf_bytes(&json);
}

static void
refuse_headers(const char *reason)
{
	ereport(
		ERROR,
		(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		 errmsg("invalid value for column \"__headers\": %s", reason),
		 errhint(
			 "Give {\"name\": \"value\"}, or [{\"key\": \"name\", \"value\": \"value\"}] with \"base64\" in place of \"value\" for bytes.")));
}

/* A string's own text, and any other value's JSON. */
static Bytes
header_value(const Variant *value, Arena *arena)
{
	Bytes text = {NULL, 0};

	if (value == NULL || value->kind == VALUE_NULL ||
		json_string_text(value, arena, &text))
		return text;
	return variant_text(value, arena);
}

static void
read_pair(const Variant *pair, Bytes *name, Bytes *value, Arena *arena)
{
	const Variant *text = variant_member(pair, bytes_of("value"));
	const Variant *base64 = variant_member(pair, bytes_of("base64"));

	if (!json_string_text(variant_member(pair, bytes_of("key")), arena, name))
		refuse_headers("an element has no \"key\" that is a string");
	if (pair->count != (text || base64 ? 2 : 1))
		refuse_headers(
			"an element has more than a \"key\" and one of \"value\" and \"base64\"");

	*value = header_value(text, arena);
	if (base64 != NULL &&
		!(json_string_text(base64, arena, value) && parse_base64(*value, arena, value)))
		refuse_headers("a \"base64\" value is not base64");
}

void
headers_from_tree(const Variant *tree, ByteBuf *headers)
{
	if (tree->kind == VALUE_NULL)
		return;
	if (tree->kind != VALUE_OBJECT && tree->kind != VALUE_ARRAY)
		refuse_headers("it is not an object or array");

	for (const Variant *child = tree->first; child; child = child->next)
	{
		Bytes name = child->name;
		MessageHeader header;

		if (tree->kind == VALUE_OBJECT)
			header.value = header_value(child, headers->arena);
		else
			read_pair(child, &name, &header.value, headers->arena);
		header.name = pnstrdup(name.data, name.len);
		buf_add(headers, &header, sizeof(header));
	}
}
