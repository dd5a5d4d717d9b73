/*
 * wrapper.c
 *		Kafka Connect's {"schema": .., "payload": ..}, around a value or a key.
 */
#include "postgres.h"

#include "format/json/json.h"
#include "row/read/wrapper.h"
#include "util/arena.h"

static void
compile_schema(Wrapper *wrapper, Bytes text)
{
	Arena *arena = wrapper->arena;
	Variant copy = {0};
	const Variant *tree;

	arena_reset(arena);
	variant_set_bytes(
		&copy, VALUE_JSON,
		(Bytes){memcpy(arena_alloc(arena, text.len), text.data, text.len), text.len});
	tree = json_expand(&copy, arena);
	wrapper->type = connect_compile(tree, arena);
	wrapper->text = copy.bytes;
	wrapper->schema = (WriterSchema){.id.kind = VALUE_NULL};
	json_string_text(variant_member(tree, bytes_of("name")), arena,
					 &wrapper->schema.name);
	if (wrapper->wants_outline)
		connect_outline(tree, &wrapper->schema.outline, arena);
}

WriterSchema *
wrapper_apply(Wrapper *wrapper, const Variant *schema, Variant *payload, Arena *scratch)
{
	if (schema->kind == VALUE_NULL)
		return NULL;
	if (!bytes_equal(schema->bytes, wrapper->text))
		compile_schema(wrapper, schema->bytes);
	connect_apply(wrapper->type, payload, scratch);
	return &wrapper->schema;
}

WriterSchema *
wrapper_remove(Wrapper *wrapper, Variant *tree, Arena *scratch)
{
	const Variant *schema = variant_member(tree, bytes_of("schema"));
	const Variant *payload = variant_member(tree, bytes_of("payload"));

	if (!is_wrapper(tree->count, schema, payload))
		return NULL;
	*tree = *payload;
	return wrapper_apply(wrapper, schema, tree, scratch);
}
