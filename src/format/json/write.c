/*
 * write.c
 *		Values as JSON text.
 */
#include <math.h>

#include "format/json/json.h"

typedef struct JsonEncoder
{
	Encoder base;
	Arena *arena;
	Bytes *keys; /* for each member, the text before its value */
} JsonEncoder;

bool
json_is_number(const Variant *value)
{
	if (value->kind == VALUE_FLOAT || value->kind == VALUE_DOUBLE)
		return isfinite(value->real);
	return value->kind == VALUE_NUMBER || value->kind == VALUE_INT ||
		   value->kind == VALUE_UINT || value->kind == VALUE_DECIMAL;
}

static const Variant *
print_tree(ByteBuf *out, const Variant *tree)
{
	bool object = tree->kind == VALUE_OBJECT;

	buf_add_char(out, object ? '{' : '[');
	for (const Variant *child = tree->first; child; child = child->next)
	{
		const Variant *invalid;

		if (child != tree->first)
			buf_add_char(out, ',');
		if (object)
		{
			json_print_string(out, child->name);
			buf_add_char(out, ':');
		}
		if ((invalid = json_print(out, child)) != NULL)
			return invalid;
	}
	buf_add_char(out, object ? '}' : ']');
	return NULL;
}

const Variant *
json_print(ByteBuf *out, const Variant *value)
{
	if (value->kind == VALUE_INVALID)
		return value;
	if (variant_is_nested(value) && value->bytes.data == NULL)
		return print_tree(out, value);

	if (json_is_number(value) || variant_is_nested(value) || value->kind == VALUE_NULL ||
		value->kind == VALUE_BOOL)
		variant_print(out, value);
	else if ((variant_is_textual(value) && !value->escaped) || value->kind == VALUE_BYTES)
		json_print_string(out, variant_text(value, out->arena));
	else
	{
		buf_add_char(out, '"');
		variant_print(out, value);
		buf_add_char(out, '"');
	}
	return NULL;
}

static void
prepare_keys(JsonEncoder *encoder, const Variant *record)
{
	Bytes *key = encoder->keys =
		arena_alloc(encoder->arena, record->count * sizeof(Bytes));

	for (const Variant *member = record->first; member; member = member->next)
	{
		ByteBuf text = {.arena = encoder->arena};

		if (member != record->first)
			buf_add_char(&text, ',');
		json_print_string(&text, member->name);
		buf_add_char(&text, ':');
		*key++ = buf_bytes(&text);
	}
}

static bool
json_encode(Encoder *base, const Variant *record, ByteBuf *out, Fault *fault)
{
	JsonEncoder *encoder = (JsonEncoder *) base;
	const Bytes *key;
	bool nested = false;

	if (encoder->keys == NULL)
		prepare_keys(encoder, record);

	key = encoder->keys;
	buf_add_char(out, '{');
	for (const Variant *member = record->first; member; member = member->next, key++)
	{
		buf_add(out, key->data, key->len);
		json_print(out, member);
		nested |= variant_is_nested(member);
	}
	buf_add_char(out, '}');

	/* A json column can be nested more deeply than we would read back. */
	return !nested || out->len / 2 <= MAX_DEPTH ||
		   json_parse(buf_bytes(out), NULL, out->arena, fault);
}

Encoder *
json_encoder_create(Arena *arena)
{
	JsonEncoder *encoder = arena_zero(arena, sizeof(JsonEncoder));

	encoder->base.encode = json_encode;
	encoder->arena = arena;
	return &encoder->base;
}
