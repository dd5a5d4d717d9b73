/*
 * json.c
 *		Fuzzes the JSON scanner, and Kafka Connect's schemas with their payloads.
 */
#include "fuzz.h"

static void
check_connect(const Variant *schema, Variant *payload)
{
	Variant outline = {.kind = VALUE_NULL};

	if (schema == NULL || schema->kind != VALUE_OBJECT || payload == NULL)
		return;
	connect_outline(schema, &outline, arena);
	outline_merge(arena_zero(arena, sizeof(Variant)), &outline, arena);
	connect_apply(connect_compile(schema, arena), payload, arena);
	check_printing(payload);
	check_printing(json_open_string(payload, arena));
}

static bool
has_nonfinite(const Variant *value)
{
	if (value->kind == VALUE_OBJECT || value->kind == VALUE_ARRAY)
		for (const Variant *child = value->first; child; child = child->next)
			if (has_nonfinite(child))
				return true;
	return value->kind == VALUE_DOUBLE;
}

static void
check_quoting(Bytes json)
{
	Variant tree;
	Fault fault;

	CHECK(json_parse(json_quote_nonfinite(json, arena), &tree, arena, &fault));
	CHECK(!has_nonfinite(&tree));
}

static void
check_tree(Bytes input)
{
	Variant tree;
	Variant outline = {.kind = VALUE_NULL};
	Fault fault;
	bool is_valid = json_parse(input, NULL, arena, &fault);

	CHECK(json_parse(input, &tree, arena, &fault) == is_valid);
	if (!is_valid)
		return;
	CHECK(json_parse(json_replace_nuls(input, "?", arena), NULL, arena, &fault));
	check_quoting(input);
	check_printing(&tree);
	outline_observe(&outline, &tree, 0, arena);
	check_connect(variant_member(&tree, LITERAL("schema")),
				  variant_member(&tree, LITERAL("payload")));
}

void
fuzz(Bytes input)
{
	bool is_bad = false;

	for (Want want = WANT_NOTHING; want <= WANT_TREE; want++)
	{
		Shape *shape = shape_of("abcd", want);
		Decoder *decoder = json_decoder_create(arena);
		Bytes outcome = decoded(decoder, shape, input);

		/* The second pass guesses each key, which must change nothing. */
		CHECK_FOR(bytes_equal(decoded(decoder, shape, input), outcome), outcome);
		CHECK_FOR(want == WANT_NOTHING || is_fault(outcome) == is_bad, outcome);
		is_bad = is_fault(outcome);
	}
	if (is_utf8(input))
		check_tree(input);
}
