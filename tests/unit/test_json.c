/*
 * test_json.c
 *		Reading and writing JSON, keys, paths and Connect's schemas.
 */
#include "format/connect.h"
#include "format/json/json.h"
#include "format/value/path.h"
#include "format/text/unicode.h"
#include "unit.h"

/* One decoder reads them all in turn, so each meets the guesses of the one before. */
static const char *const messages[][2] = {
	{"{\"a\":1,\"b\":\"x\"}", "[1,\"x\"]"},
	{"{\"b\":\"x\",\"a\":1}", "[1,\"x\"]"},
	{" { \"a\" : [ 1 , {} ] ,\r\n\t\"b\" : null } ", "[[ 1 , {} ],null]"},
	{" { \"a\" :  true}", "[true,null]"},
	{"{\"z\":{\"a\":[[],{\"b\":2}]},\"ab\":3}", "[null,null]"},
	{"{\"\\u0061\":-0.0e+1,\"B\":false}", "[-0.0e+1,false]"},
	{"{\"a\":1,\"A\":2,\"B\":3,\"b\":4,\"b\":5}", "[1,5]"},
	{"{\"\\ud800\":1,\"\":2}", "[null,null]"},
	{"{}", "[null,null]"},
	{"[ ]", ""},
	{"[{\"a\":1} , {\"b\":2}]", "[1,null][null,2]"},
	{"{\"a\":1}\r\n\n{\"a\":2}\n", "[1,null][2,null]"},
	{UTF8_BOM "{\"a\":1}", "[1,null]"},
	{"", "fault at 0: the message is empty"},
	{" \n", "fault at 2: the message is empty"},
	{"42", "fault at 0: expected a JSON object"},
	{"[{},1]", "fault at 4: expected a JSON object"},
	{"[{},]", "fault at 4: expected a JSON object"},
	{"[{} {}]", "fault at 4: expected \",\" or \"]\""},
	{"[{}", "fault at 3: the JSON text is cut short"},
	{"{}{}", "fault at 2: there is more after the end of the JSON value"},
	{"[]\n{}", "fault at 3: there is more after the end of the JSON value"},
	{"{a:1}", "fault at 1: expected a key in double quotes"},
	{"{\"a\":1,}", "fault at 7: expected a key in double quotes"},
	{"{\"z\":[1,]}", "fault at 8: expected a JSON value"},
	{"{\"z\":[1}}", "fault at 7: expected \",\" or \"]\""},
	{"{\"z\" 1}", "fault at 5: expected \":\""},
	{"{\"z\":01}", "fault at 5: a number has a leading zero"},
	{"{\"z\":1.}", "fault at 7: expected a digit"},
	{"{\"a\":NaN,\"z\":[Infinity],\"b\":-Infinity}", "[\"NaN\",\"-Infinity\"]"},
	{"{\"z\":-NaN}", "fault at 6: expected a digit"},
	{"{\"z\":Inf}", "fault at 5: expected a JSON value"},
	{"{\"z\":-Inf", "fault at 9: the JSON text is cut short"},
	{"{\"z\":tru", "fault at 8: the JSON text is cut short"},
	{"{\"z\":\"\\x\"}", "fault at 7: a string has an unknown escape"},
	{"{\"z\":\"\\u12\"}", "fault at 10: \\u needs four hexadecimal digits"},
	{"{\"z\":\"\t\"}", "fault at 6: a string has a raw control character"},
	{"{\"z\":\"\xCF\xF0\"}", "fault at 6: the text is not valid UTF-8"},
};

static Variant *
parsed(const char *text)
{
	Variant *tree = arena_alloc(arena, sizeof(Variant));
	Fault fault;

	CHECK_FOR(json_parse(fenced(bytes_of(text)), tree, arena, &fault), bytes_of(text));
	return tree;
}

static Bytes
as_json(const Variant *value)
{
	ByteBuf out = {.arena = arena};
	const Variant *invalid = value ? json_print(&out, value) : NULL;

	return invalid ? invalid->bytes : buf_bytes(&out);
}

TEST(json_messages_give_their_records_or_a_fault)
{
	for (Want want = WANT_VALUE; want <= WANT_TREE; want++)
	{
		Decoder *decoder = json_decoder_create(arena);
		Shape *shape = shape_of("ab", want);

		for (size_t i = 0; i < 2 * COUNT(messages); i++)
			CHECK_TEXT(decoded(decoder, shape, bytes_of(messages[i / 2][0])),
					   messages[i / 2][1]);
		CHECK_TEXT(decoded(decoder, shape, LITERAL("\0\0\0\xFF{{\"a\":1}")), "[1,null]");
	}
}

static Bytes
nested(size_t depth)
{
	ByteBuf text = {.arena = arena};

	buf_add_string(&text, "{\"a\":");
	for (size_t i = 2; i < 2 * depth; i++)
		buf_add_char(&text, i <= depth ? '[' : ']');
	buf_add_char(&text, '}');
	return buf_bytes(&text);
}

TEST(json_depth_is_limited_whatever_is_wanted)
{
	for (Want want = WANT_NOTHING; want <= WANT_TREE; want++)
	{
		Decoder *decoder = json_decoder_create(arena);
		Shape *shape = shape_of("a", want);

		CHECK(decoded(decoder, shape, nested(MAX_DEPTH)).data[0] == '[');
		CHECK_TEXT(decoded(decoder, shape, nested(MAX_DEPTH + 1)),
				   "fault at 1004: values are nested over 1000 deep");
	}
}

TEST(json_records_may_have_more_keys_than_there_are_guesses)
{
	Decoder *decoder = json_decoder_create(arena);
	Shape *shape = shape_of("ab", WANT_VALUE);
	ByteBuf text = {.arena = arena};

	for (int i = 0; i < 3000; i++)
		buf_add_string(&text, i == 0 ? "{\"a\":0" : i % 2 ? ",\"z\":1" : ",\"a\":2");
	buf_add_string(
		&text,
		",\"a key that is a good deal too long to be kept in any of the guesses\":3,\"B\":4}");
	for (int i = 0; i < 2; i++)
		CHECK_TEXT(decoded(decoder, shape, buf_bytes(&text)), "[2,4]");

	buf_add_char(&text, '\0');
	shape_fill(shape, parsed(text.data));
	CHECK_TEXT(as_json(shape_value(shape, 0)), "2");
	CHECK_TEXT(as_json(shape_value(shape, 1)), "4");
}

TEST(damaged_json_is_judged_alike_whatever_is_wanted_or_guessed)
{
	Bytes good = LITERAL(
		"{\"a\":[1.5e-3,{\"k\":\"\\u0416\\n\xD0\x96\"},[]], \"z\":{\"y\":[true,null]},"
		"\"B\":\"a string that is longer than one vector\",\"n\":-1234567890123456789}");
	Decoder *decoders[3];
	Shape *shapes[3];
	int accepted = 0;

	for (Want want = WANT_NOTHING; want <= WANT_TREE; want++)
	{
		decoders[want] = json_decoder_create(arena);
		shapes[want] = shape_of("ab", want);
	}
	for (int i = 0; i < 40000; i++)
	{
		Bytes text = mutated(good, "{}[]\",:\\u0e.-1ab \n");
		Bytes results[3];
		bool valid;

		for (Want want = WANT_NOTHING; want <= WANT_TREE; want++)
			results[want] = decoded(decoders[want], shapes[want], text);
		valid = results[WANT_TREE].data[0] != 'f';
		accepted += valid;
		CHECK_FOR(bytes_equal(results[WANT_VALUE], results[WANT_TREE]), text);
		CHECK_FOR(valid ? results[WANT_NOTHING].data[0] != 'f'
						: bytes_equal(results[WANT_NOTHING], results[WANT_TREE]),
				  text);
		if (i % 50 == 0)
			CHECK_FOR(
				bytes_equal(decoded(json_decoder_create(arena), shapes[WANT_TREE], text),
							results[WANT_TREE]),
				text);
	}
	CHECK(accepted > 4000 && accepted < 36000);
}

TEST(json_strings_go_both_ways)
{
	static const char *const halves[] = {"\\ud83d", "\\ude00", "\\ud83dx", "\\ud83d\\n",
										 "\\ud83d\\u0041"};
	char ascii[128];
	ByteBuf out = {.arena = arena};
	Bytes text;

	for (size_t i = 0; i < sizeof(ascii); i++)
		ascii[i] = (char) i;
	json_print_string(&out, (Bytes){ascii, sizeof(ascii)});
	buf_add_char(&out, '\0');
	CHECK(json_string_text(parsed(out.data), arena, &text));
	CHECK(bytes_equal(text, (Bytes){ascii, sizeof(ascii)}));

	CHECK(json_string_text(parsed("\"\\ud83d\\uDE00\\u0416\\u20ac\\/\""), arena, &text));
	CHECK_TEXT(text, "😀Ж€/");
	for (size_t i = 0; i < COUNT(halves); i++)
		CHECK(!json_unescape(fenced(bytes_of(halves[i])), arena, &text));
	CHECK_TEXT(
		json_replace_nuls(fenced(LITERAL("\"\\u0000a\\\\u0000\\u0000\"")), "?", arena),
		"\"?a\\\\u0000?\"");
}

TEST(keys_fold_in_latin_greek_and_cyrillic)
{
	static const char *const pairs[][2] = {{"UserID", "userid"}, {"ЁЖИК_Ї", "ёжик_ї"},
										   {"ÉÑÜŸ", "éñüÿ"},	 {"ŁŠȘİ", "łšși"},
										   {"ΟΔΌΣ", "οδός"},	 {"ỆҚ", "ệқ"}};

	for (size_t i = 0; i < COUNT(pairs); i++)
	{
		CHECK_FOR(folded_equal(bytes_of(pairs[i][0]), bytes_of(pairs[i][1])),
				  bytes_of(pairs[i][0]));
		CHECK(folded_hash(bytes_of(pairs[i][0])) == folded_hash(bytes_of(pairs[i][1])));
	}
	CHECK(!folded_equal(LITERAL("é"), LITERAL("e")));
	CHECK(!folded_equal(LITERAL("×"), LITERAL("÷")));
	CHECK(!folded_equal(LITERAL("a"), LITERAL("ab")));
}

TEST(paths_lead_to_values_or_nowhere)
{
	static const char *const paths[][2] = {{"$.a.b[1]", "2"},
										   {"$[\"odd \\\"key\\\"\"][0].я", "3"},
										   {"$.a", "{\"b\":[1,2]}"},
										   {"$.a.b[2]", ""},
										   {"$.A", ""},
										   {"$.a[0]", ""},
										   {"$.a.b.c.d", ""}};
	static const char *const refused[] = {
		"",		 "a.b", "$a",		  "$.",		"$..a",	   "$.*",	 "$[",	 "$[]",
		"$[-1]", "$[1", "$[1000000]", "$[\"a]", "$[\"a\\", "$['a']", "$.a b"};
	const Variant *tree =
		parsed("{\"a\":0,\"a\":{\"b\":[1,2]},\"odd \\\"key\\\"\":[{\"я\":3}]}");
	PathStep *steps;
	Fault fault;

	for (size_t i = 0; i < COUNT(paths); i++)
	{
		CHECK_FOR(path_parse(fenced(bytes_of(paths[i][0])), arena, &steps, &fault),
				  bytes_of(paths[i][0]));
		CHECK_TEXT(as_json(path_follow(steps, tree, false, arena)), paths[i][1]);
	}
	for (size_t i = 0; i < COUNT(refused); i++)
		CHECK_FOR(!path_parse(fenced(bytes_of(refused[i])), arena, &steps, &fault),
				  bytes_of(refused[i]));
}

#define DECIMAL "{\"name\":\"org.apache.kafka.connect.data.Decimal\""

TEST(connect_schemas_give_values_their_types)
{
	static const char *const cases[][3] = {
		{DECIMAL ",\"parameters\":{\"scale\":\"2\"}}", "\"\\/w==\"", "-0.01"},
		{DECIMAL ",\"parameters\":{\"scale\":\"2\"}}", "19.99", "19.99"},
		{DECIMAL ",\"parameters\":{\"scale\":\"2\"}}", "\"19.99\"",
		 "the value is not base64"},
		{DECIMAL ",\"parameters\":{\"scale\":\"2\"}}", "\"\"", "a decimal has no bytes"},
		{DECIMAL ",\"parameters\":{\"scale\":99999}}", "\"AQ==\"",
		 "a decimal has too many digits"},
		{DECIMAL "}", "\"1234\"", "a decimal comes with no scale"},
		{"{\"name\":\"io.debezium.data.VariableScaleDecimal\"}",
		 "{\"scale\":1,\"value\":\"B88=\"}", "199.9"},
		{"{\"type\":\"array\",\"items\":{\"name\":\"io.debezium.time.Date\"}}",
		 "[1, null]", "[\"1970-01-02\",null]"},
		{"{\"type\":\"map\",\"values\":{\"type\":\"bytes\"}}", "{\"k\":\"AAE=\"}",
		 "{\"k\":\"\\\\x0001\"}"},
		{"{\"fields\":[{\"field\":\"b\",\"name\":\"io.debezium.time.MicroTime\"},{\"field\":\"a\"}]}",
		 "{\"a\":1,\"z\":2,\"b\":3}", "{\"a\":1,\"z\":2,\"b\":\"00:00:00.000003\"}"},
		{"{\"fields\":[{\"field\":\"a\",\"type\":\"int32\"}]}", "{\"a\": 1}",
		 "{\"a\": 1}"},
		{"{\"fields\":[1,[]],\"type\":7}", "{\"a\": 1}", "{\"a\": 1}"}};

	for (size_t i = 0; i < COUNT(cases); i++)
	{
		Variant *value = parsed(cases[i][1]);

		connect_apply(connect_compile(parsed(cases[i][0]), arena), value, arena);
		CHECK_TEXT(as_json(value), cases[i][2]);
	}
}
