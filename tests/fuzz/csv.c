/*
 * csv.c
 *		Fuzzes the CSV scanner.  The first byte chooses the dialect.
 */
#include "fuzz.h"

#include "format/csv/csv.h"

/* Any two pieces of text must read back as they were written. */
static void
check_round_trip(CsvDialect dialect, Bytes first, Bytes second)
{
	Encoder *encoder = csv_encoder_create(dialect, arena);
	Variant b = {.kind = VALUE_TEXT, .bytes = second, .name = LITERAL("b")};
	Variant a = {.kind = VALUE_TEXT, .bytes = first, .name = LITERAL("a"), .next = &b};
	ByteBuf message = {.arena = arena};
	ByteBuf expected = {.arena = arena};
	Fault fault;

	CHECK(encoder->encode(encoder, &(Variant){.kind = VALUE_OBJECT, .first = &a},
						  &message, &fault));
	json_print(&expected, &(Variant){.kind = VALUE_ARRAY, .first = &a});
	CHECK_FOR(bytes_equal(decoded(csv_decoder_create(dialect, arena),
								  shape_of("ab", WANT_VALUE), buf_bytes(&message)),
						  buf_bytes(&expected)),
			  buf_bytes(&message));
}

/* Whatever the lines under it are, a header in another order only moves the fields. */
static void
check_reordering(CsvDialect dialect, Bytes lines)
{
	ByteBuf text = {.arena = arena};
	Message message;
	Decoding by_name = {
		.message = &message, .shape = shape_of("ab", WANT_VALUE), .arena = arena};
	Decoding by_position = {
		.message = &message, .shape = shape_of("xy", WANT_VALUE), .arena = arena};
	Decoder *first;
	Decoder *second;
	DecodeStatus status;

	buf_add_char(&text, 'B');
	buf_add(&text, dialect.delimiter.data, dialect.delimiter.len);
	buf_add_string(&text, "a\n");
	buf_add(&text, lines.data, lines.len);
	message = (Message){.value = fenced(buf_bytes(&text))};
	dialect.header = true;
	first = csv_decoder_create(dialect, arena);
	dialect.by_name = false;
	second = csv_decoder_create(dialect, arena);

	do
	{
		status = first->next(first, &by_name);
		CHECK_FOR(status == second->next(second, &by_position), lines);
		for (int i = 0; i < 2 && status >= DECODE_LAST; i++)
		{
			const Variant *moved = shape_value(by_name.shape, 1 - i);
			const Variant *field = shape_value(by_position.shape, i);

			CHECK_FOR(moved->kind == field->kind &&
						  bytes_equal(moved->bytes, field->bytes),
					  lines);
		}
	} while (status == DECODE_MORE);
}

/* A decoder remembers the last header, which must not change what the next one means. */
static void
check_after(CsvDialect dialect, const char *fields, Bytes first, Bytes second)
{
	Decoder *used = csv_decoder_create(dialect, arena);
	Shape *shape = shape_of(fields, WANT_VALUE);

	decoded(used, shape, first);
	CHECK_FOR(bytes_equal(decoded(used, shape, second),
						  decoded(csv_decoder_create(dialect, arena),
								  shape_of(fields, WANT_VALUE), second)),
			  second);
}

void
fuzz(Bytes input)
{
	static const char *const delimiters[] = {",", "\t", " ", "§"};
	static const char *const quotes[] = {"\"", "«"};
	uint8_t choice = input.len > 0 ? (uint8_t) input.data[0] : 0;
	Bytes quote = bytes_of(quotes[choice >> 2 & 1]);
	CsvDialect dialect = {bytes_of(delimiters[choice & 3]),
						  quote,
						  choice & 8 ? LITERAL("\\") : quote,
						  choice & 16 ? LITERAL("\\N") : LITERAL(""),
						  choice & (32 | 128),
						  choice & 128};
	const char *fields = choice & 64 ? "abc" : "a";
	Bytes text = bytes_between(input.data + (input.len > 0), input.data + input.len);
	Bytes first;

	CHECK(is_fault(decoded(csv_decoder_create(dialect, arena),
						   shape_of(fields, WANT_VALUE), text)) ==
		  is_fault(decoded(csv_decoder_create(dialect, arena),
						   shape_of(fields, WANT_NOTHING), text)));

	check_reordering(dialect, text);
	check_after(dialect, fields, text, text);
	first = take_section(&text);
	check_after(dialect, fields, first, text);
	if (is_utf8(first) && is_utf8(text))
		check_round_trip(dialect, first, text);
}
