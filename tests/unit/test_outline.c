/*
 * test_outline.c
 *		Outlines of schemas, their defaults, and merging them.
 */
#include "format/avro/avro.h"
#include "format/json/json.h"
#include "format/outline.h"
#include "unit.h"

#define DECIMAL "\"type\":\"bytes\",\"name\":\"" CONNECT_DECIMAL "\""

static Variant *
tree_of(const char *json)
{
	Variant *tree = arena_zero(arena, sizeof(Variant));
	Fault fault;

	CHECK_FOR(json_parse(bytes_of(json), tree, arena, &fault), bytes_of(json));
	return tree;
}

/* The outline of a struct's or record's only field, from that field's attributes. */
static Variant *
field_outline(const char *attributes, bool is_avro)
{
	Variant *outline = arena_zero(arena, sizeof(Variant));
	ByteBuf text = {.arena = arena};
	Fault fault;

	buf_add_string(
		&text, is_avro
				   ? "{\"type\":\"record\",\"name\":\"R\",\"fields\":[{\"name\":\"f\","
				   : "{\"type\":\"struct\",\"fields\":[{\"field\":\"f\",");
	buf_add_string(&text, attributes);
	buf_add(&text, "}]}", 4);
	if (is_avro)
		avro_outline(avro_compile(bytes_of(text.data), &(AvroNames){0}, arena, &fault),
					 outline, arena);
	else
		connect_outline(tree_of(text.data), outline, arena);
	return outline->first;
}

TEST(defaults_are_sql_text)
{
	static const struct
	{
		bool is_avro;
		const char *field;
		const char *expected;
	} cases[] = {
		{false, "\"type\":\"string\",\"default\":\"a\\\"\"", "a\""},
		{false, "\"type\":\"string\",\"default\":\"\\u0000\"", "none"},
		{false, DECIMAL ",\"parameters\":{\"scale\":\"2\"},\"default\":\"B88=\"",
		 "19.99"},
		{false, "\"name\":\"io.debezium.time.Date\",\"default\":1", "1970-01-02"},
		{false, "\"name\":\"io.debezium.time.MicroTimestamp\",\"default\":0", "none"},
		{false,
		 "\"name\":\"io.debezium.time.ZonedTimestamp\",\"default\":\"1970-01-01T00:00:00Z\"",
		 "none"},
		{false,
		 "\"name\":\"io.debezium.data.Uuid\",\"default\":\"00000000-0000-0000-0000-000000000000\"",
		 "none"},
		{false, "\"type\":\"array\",\"items\":{},\"default\":[]", "none"},
		{true, "\"type\":[\"null\",\"int\"],\"default\":null", "none"},
		{true, "\"type\":[\"int\",\"null\"],\"default\":0", "0"},
		{true, "\"type\":\"boolean\",\"default\":true", "true"},
		{true,
		 "\"type\":{\"type\":\"int\",\"connect.name\":\"io.debezium.time.Date\"},\"default\":1",
		 "1970-01-02"},
		{true,
		 "\"type\":{\"type\":\"bytes\",\"logicalType\":\"decimal\",\"scale\":2},\"default\":\"\\u0007\\u00cf\"",
		 "19.99"}};

	for (size_t i = 0; i < COUNT(cases); i++)
	{
		Bytes text = field_outline(cases[i].field, cases[i].is_avro)->bytes;

		CHECK_TEXT(text.data ? text : LITERAL("none"), cases[i].expected);
	}
}

TEST(the_first_default_stays_and_values_undeclare)
{
	Variant outline = {.kind = VALUE_NULL};

	outline_merge(
		&outline,
		field_outline(
			"\"type\":{\"type\":\"int\",\"connect.type\":\"int8\"},\"default\":1", true),
		arena);
	CHECK(outline_width(&outline) == 16);
	outline_merge(&outline, field_outline("\"type\":\"int32\",\"default\":2", false),
				  arena);
	outline_observe(&outline, tree_of("null"), 0, arena);
	CHECK(outline.declared && outline_width(&outline) == 32);
	outline_observe(&outline, tree_of("3"), 0, arena);
	CHECK(!outline.declared && outline_width(&outline) == 64);
	CHECK_TEXT(outline.bytes, "1");
}

static Variant
random_scalar(void)
{
	Variant outline = {
		.kind = (ValueKind) (VALUE_STRING + random_below(VALUE_OBJECT - VALUE_STRING))};

	if (outline.kind == VALUE_INT)
		outline_width(&outline) = 16 << random_below(3);
	else if (outline.kind == VALUE_DECIMAL)
		outline_set_decimal(&outline, (int64_t) random_below(40),
							(int64_t) random_below(10));
	return outline;
}

static bool
is_same(const Variant *a, const Variant *b)
{
	return a->kind == b->kind && outline_width(a) == outline_width(b) &&
		   a->scale == b->scale;
}

TEST(merging_is_idempotent_and_in_no_order)
{
	for (int i = 0; i < 20000; i++)
	{
		Variant a = random_scalar();
		Variant b = random_scalar();
		Variant ab = a;
		Variant ba = b;

		outline_merge(&ab, &b, arena);
		outline_merge(&ba, &a, arena);
		CHECK(is_same(&ab, &ba));
		outline_merge(&ab, &a, arena);
		outline_merge(&ab, &b, arena);
		outline_merge(&ab, &ba, arena);
		CHECK(is_same(&ab, &ba));
	}
}

/* A header has no schema, so the key's own values tell the types. */
TEST(a_value_is_typed_like_another)
{
	static const struct
	{
		Variant model;
		const char *json;
		const char *expected;
	} cases[] = {{{.kind = VALUE_DATE}, "1", "1970-01-02"},
				 {{.kind = VALUE_DATE}, "\"1970-01-02\"", "refused"},
				 {{.kind = VALUE_TIMESTAMP, .scale = 3}, "1", "1970-01-01T00:00:00.001"},
				 {{.kind = VALUE_DECIMAL, .scale = 2}, "1.5", "1.5"},
				 {{.kind = VALUE_DECIMAL, .scale = 2}, "\"B88=\"", "19.99"},
				 {{.kind = VALUE_DECIMAL}, "{\"scale\":1,\"value\":\"B88=\"}", "199.9"},
				 {{.kind = VALUE_BYTES}, "\"AP8=\"", "\\x00ff"},
				 {{.kind = VALUE_BITS, .scale = 3}, "\"Ag==\"", "010"},
				 {{.kind = VALUE_STRING}, "1", "refused"},
				 {{.kind = VALUE_INT}, "\"1\"", "refused"}};

	for (size_t i = 0; i < COUNT(cases); i++)
	{
		Variant *value = tree_of(cases[i].json);

		CHECK_TEXT(connect_type_like(value, &cases[i].model, arena)
					   ? variant_text(value, arena)
					   : LITERAL("refused"),
				   cases[i].expected);
	}
}
