/*
 * avro_container.c
 *		Fuzzes Avro container files, each with the schema that it has in it.
 */
#include "fuzz.h"

/* The arena is not emptied between records, so a long file is left early. */
#define MAX_RECORDS 20

/* How many records were read; less than 0 if there was a fault after those. */
static int
read_records(Bytes input, Want want)
{
	Shape *shape = shape_of(FIELDS, want);
	Decoding decoding = {
		.message = &(Message){.value = input}, .shape = shape, .arena = arena};
	DecodeStatus status = DECODE_MORE;
	AvroContainer file;
	const AvroType *type;
	Decoder *decoder;
	int count = 0;

	if (!avro_container_open(&file, input, arena, &decoding.fault))
	{
		CHECK(decoding.fault.position <= input.len);
		return -1;
	}
	if (!(type = avro_compile(file.schema, &(AvroNames){0}, arena, &decoding.fault)))
		return -1;
	shape->whole_wanted = want == WANT_TREE;
	shape->bare_name = bytes_of("a");
	decoder = avro_decoder_create(type, shape, arena);
	for (; status == DECODE_MORE && count < MAX_RECORDS; count++)
	{
		status = avro_container_next(&file, decoder, &decoding);
		if (status == DECODE_MALFORMED)
		{
			CHECK(decoding.fault.position <= input.len);
			return -1 - count;
		}
		if (status != DECODE_NONE && shape->whole_wanted)
			check_printing(&shape->whole);
	}
	return count;
}

void
fuzz(Bytes input)
{
	CHECK(read_records(input, WANT_TREE) == read_records(input, WANT_NOTHING));
}
