/*
 * fuzz.c
 *		libFuzzer's entry point, and the properties that several targets check.
 */
#include <stdio.h>
#include <stdlib.h>

#include "fuzz.h"

extern int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz(fenced((Bytes){(const char *) data, size}));
	empty_arena();
	return 0;
}

void
unit_fail(const char *file, int line, const char *expected, Bytes actual)
{
	fprintf(stderr, "%s:%d: expected %s\n\t%.*s\n", file, line, expected,
			(int) actual.len, actual.data);
	abort();
}

static void *
allocate_for_good(Arena *owner, size_t size)
{
	static char space[1024 * 1024] __attribute__((aligned(8)));
	static size_t used;

	(void) owner;
	CHECK(size <= sizeof(space) - used);
	used += size;
	return space + used - size;
}

Arena *lasting_arena = &(Arena){.allocate = allocate_for_good};

Bytes
read_file(const char *name)
{
	FILE *file = fopen(name, "r");
	ByteBuf text = {.arena = lasting_arena};

	CHECK_FOR(file != NULL, bytes_of(name));
	for (int c = getc(file); c != EOF; c = getc(file))
		buf_add_char(&text, (char) c);
	fclose(file);
	return buf_bytes(&text);
}

Bytes
take_section(Bytes *input)
{
	static const char mark[] = "\n%%\n";
	const char *end = input->data + input->len;
	const char *found = memmem(input->data, input->len, mark, strlen(mark));
	Bytes section = bytes_between(input->data, found ? found : end);

	*input = bytes_between(found ? found + strlen(mark) : end, end);
	return fenced(section);
}

void
check_printing(const Variant *value)
{
	ByteBuf out = {.arena = arena};
	Fault fault;

	if (json_print(&out, value) != NULL)
		return;
	CHECK_FOR(is_utf8(buf_bytes(&out)), buf_bytes(&out));
	CHECK_FOR(json_parse(buf_bytes(&out), NULL, arena, &fault) ||
				  fault.code == FAULT_LIMIT,
			  buf_bytes(&out));
}

static Decoder *
decoder_of(Schema schema, Shape *shape)
{
	shape->takes_bare_whole = true;
	return schema.avro ? avro_decoder_create(schema.avro, shape, arena)
					   : proto_decoder_create(schema.proto, shape, arena);
}

/* Returns the record, or NULL after setting the fault. */
static const Variant *
read_whole(Schema schema, Bytes message, Fault *fault)
{
	Shape *shape = shape_of(FIELDS, WANT_TREE);
	Decoding decoding = {
		.message = &(Message){.value = fenced(message)}, .shape = shape, .arena = arena};
	Decoder *decoder;

	shape->whole_wanted = true;
	decoder = decoder_of(schema, shape);
	if (decoder->next(decoder, &decoding) != DECODE_MALFORMED)
		return &shape->whole;
	*fault = decoding.fault;
	return NULL;
}

/* What we write, we must be able to read. */
static void
check_writing(Schema schema, const Variant *record)
{
	Encoder *encoder = schema.avro ? avro_encoder_create(schema.avro, arena)
								   : proto_encoder_create(schema.proto, arena);
	ByteBuf out = {.arena = arena};
	Fault fault;

	if (record->kind == VALUE_OBJECT && encoder->encode(encoder, record, &out, &fault))
		CHECK_FOR(read_whole(schema, buf_bytes(&out), &fault) ||
					  fault.code == FAULT_LIMIT,
				  bytes_of(fault.message));
}

void
check_data(Schema schema, Bytes input)
{
	Fault fault;
	const Variant *record = read_whole(schema, input, &fault);
	Variant row;

	/* Whether a message is bad must not depend on the fields that are wanted. */
	for (Want want = WANT_NOTHING; want <= WANT_VALUE; want++)
	{
		Shape *shape = shape_of(FIELDS, want);

		CHECK(is_fault(decoded(decoder_of(schema, shape), shape, input)) == !record);
	}
	if (record != NULL)
	{
		check_printing(record);
		check_writing(schema, record);
	}
	if (is_utf8(input) && json_parse(input, &row, arena, &fault))
		check_writing(schema, &row);
}

void
check_outline(Schema schema)
{
	Variant outline = {.kind = VALUE_NULL};
	Variant merged = {.kind = VALUE_NULL};

	if (schema.avro)
		avro_outline(schema.avro, &outline, arena);
	else
		proto_outline(schema.proto, &outline, arena);
	outline_merge(&merged, &outline, arena);
	outline_merge(&merged, &outline, arena);
	CHECK(merged.kind == outline.kind || merged.kind == VALUE_JSON);
}
