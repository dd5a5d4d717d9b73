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

void
fuzz(Bytes input)
{
	static const char *const delimiters[] = {",", "\t", " ", "§"};
	static const char *const quotes[] = {"\"", "«"};
	uint8_t choice = input.len > 0 ? (uint8_t) input.data[0] : 0;
	Bytes quote = bytes_of(quotes[choice >> 2 & 1]);
	CsvDialect dialect = {bytes_of(delimiters[choice & 3]), quote,
						  choice & 8 ? LITERAL("\\") : quote,
						  choice & 16 ? LITERAL("\\N") : LITERAL(""), choice & 32};
	const char *fields = choice & 64 ? "abc" : "a";
	Bytes text = bytes_between(input.data + (input.len > 0), input.data + input.len);
	Bytes first;

	CHECK(is_fault(decoded(csv_decoder_create(dialect, arena),
						   shape_of(fields, WANT_VALUE), text)) ==
		  is_fault(decoded(csv_decoder_create(dialect, arena),
						   shape_of(fields, WANT_NOTHING), text)));

	first = take_section(&text);
	if (is_utf8(first) && is_utf8(text))
		check_round_trip(dialect, first, text);
}
