/*
 * test_csv.c
 *		Reading and writing CSV.
 */
#include "format/csv/csv.h"
#include "format/json/json.h"
#include "format/text/unicode.h"
#include "unit.h"

typedef enum DialectName
{
	PLAIN,
	BACKSLASH,
	WIDE,
	TABS,
	DIALECTS
} DialectName;

static CsvDialect
dialect(DialectName name)
{
	static const char *const parts[DIALECTS][4] = {{",", "\"", "\"", ""},
												   {";", "'", "\\", "\\N"},
												   {"¦", "«", "»", "NULL"},
												   {"\t", "\"", "\"", ""}};

	return (CsvDialect){bytes_of(parts[name][0]), bytes_of(parts[name][1]),
						bytes_of(parts[name][2]), bytes_of(parts[name][3]),
						name == BACKSLASH,		  false};
}

TEST(csv_messages_give_their_records_or_a_fault)
{
	static const struct
	{
		DialectName dialect;
		const char *columns;
		const char *message;
		const char *expected;
	} cases[] = {
		{PLAIN, "ab", "1,x", "[\"1\",\"x\"]"},
		{PLAIN, "ab", ",\"\"\r\n", "[null,\"\"]"},
		{PLAIN, "ab", UTF8_BOM "\n1,2\n \r\n\n3, 4 \n\n", "[\"1\",\"2\"][\"3\",\" 4 \"]"},
		{PLAIN, "ab", "\"x,\r\n\"\"y\"\"\",5\" disk",
		 "[\"x,\\r\\n\\\"y\\\"\",\"5\\\" disk\"]"},
		{PLAIN, "ab", "1, \"x,y\"", "[\"1\",\"x,y\"]"},
		{PLAIN, "ab", "\n", ""},
		{PLAIN, "a", "\n", "[null]"},
		{PLAIN, "a", "x\n\r\ny\n", "[\"x\"][null][\"y\"]"},
		{PLAIN, "", "1,2\n3", "[][]"},
		{PLAIN, "a", "", "fault at 0: the message is empty"},
		{PLAIN, "ab", "1,2\n3", "fault at 4: a line has 1 field where the table has 2"},
		{PLAIN, "ab", "1,2,", "fault at 0: a line has 3 fields where the table has 2"},
		{PLAIN, "ab", "1,\"x", "fault at 2: a quoted field is never closed"},
		{PLAIN, "ab", "1,\"x\"y", "fault at 5: there is text after a closing quote"},
		{PLAIN, "ab", "1,x\r2,y",
		 "fault at 3: a carriage return outside quotes has no line feed after it"},
		{PLAIN, "ab", "1,\xFF", "fault at 2: the text is not valid UTF-8"},
		{BACKSLASH, "ab", "'a\nb'\n\\N;'\\N'\n;'\\'\\\\\\x'",
		 "[null,\"\\\\N\"][\"\",\"'\\\\\\\\x\"]"},
		{BACKSLASH, "ab", "a;b\n", ""},
		{BACKSLASH, "abc", "c; 'A';b \n1;2;3", "[\"2\",\"3\",\"1\"]"},
		{BACKSLASH, "abc", "c;a;a\n1;2;3", "[\"1\",\"2\",\"3\"]"},
		{BACKSLASH, "ab", "b;a\n1",
		 "fault at 4: a line has 1 field where the header has 2"},
		{WIDE, "ab", "§¦«¦»«»»©«", "[\"§\",\"¦«»©\"]"},
		{TABS, "ab", "\t\"x\"\n\t", "[null,\"x\"][null,null]"},
	};

	for (size_t i = 0; i < COUNT(cases); i++)
		CHECK_TEXT(decoded(csv_decoder_create(dialect(cases[i].dialect), arena),
						   shape_of(cases[i].columns, WANT_VALUE),
						   bytes_of(cases[i].message)),
				   cases[i].expected);
}

static void
add_random_fields(Variant *record, size_t count)
{
	static const char *const pieces[] = {",",	";",	"\t", "\"",	  "'",	   "\\",
										 "\\N", "NULL", " ",  "\n",	  "\r",	   "¦",
										 "«",	"»",	"§",  "text", UTF8_BOM};
	Variant *field = NULL;

	while (count-- > 0)
	{
		ByteBuf text = {.arena = arena};

		for (size_t n = random_below(random_below(4) ? 3 : 30); n > 0; n--)
			buf_add_string(&text, pieces[random_below(COUNT(pieces))]);
		field = variant_append(record, field, arena);
		field->name = LITERAL("a;name");
		variant_set_bytes(field, random_below(5) ? VALUE_STRING : VALUE_NULL,
						  buf_bytes(&text));
	}
}

TEST(csv_reads_back_what_it_wrote_and_survives_damage)
{
	for (DialectName name = PLAIN; name < DIALECTS; name++)
		for (size_t count = 1; count <= 3; count++)
		{
			Encoder *encoder = csv_encoder_create(dialect(name), arena);
			Decoder *decoder = csv_decoder_create(dialect(name), arena);
			Shape *wanted = shape_of(&"abc"[3 - count], WANT_VALUE);
			Shape *unwanted = shape_of(&"abc"[3 - count], WANT_NOTHING);

			for (int i = 0; i < 3000; i++)
			{
				Variant record = {.kind = VALUE_ARRAY};
				ByteBuf csv = {.arena = arena};
				ByteBuf json = {.arena = arena};
				Bytes damaged;
				Fault fault;

				add_random_fields(&record, count);
				json_print(&json, &record);
				CHECK(encoder->encode(encoder, &record, &csv, &fault));
				CHECK_FOR(bytes_equal(decoded(decoder, wanted, buf_bytes(&csv)),
									  buf_bytes(&json)),
						  buf_bytes(&csv));

				damaged = mutated(buf_bytes(&csv), ",;\"'\\\r\n\xC2");
				CHECK_FOR((decoded(decoder, wanted, damaged).data[0] == 'f') ==
							  (decoded(decoder, unwanted, damaged).data[0] == 'f'),
						  damaged);
			}
		}
}
