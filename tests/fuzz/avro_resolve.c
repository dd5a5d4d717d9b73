/*
 * avro_resolve.c
 *		Fuzzes Avro's schema resolution.  The input is a writer's schema, a reader's,
 *		then a message.
 */
#include "fuzz.h"

static const AvroType *
take_schema(Bytes *input)
{
	Bytes text = take_section(input);
	Fault fault;

	return is_utf8(text) ? avro_compile(text, &(AvroNames){0}, arena, &fault) : NULL;
}

static Bytes
outcome(const AvroType *type, Want want, Bytes message)
{
	Shape *shape = shape_of(FIELDS, want);

	shape->bare_name = bytes_of("a");
	return decoded(avro_decoder_create(type, shape, arena), shape, message);
}

void
fuzz(Bytes input)
{
	const AvroType *writer = take_schema(&input);
	const AvroType *reader = take_schema(&input);
	const AvroType *resolved;
	Bytes plain;
	bool is_bad;

	if (writer == NULL || reader == NULL)
		return;
	resolved = avro_resolve(writer, reader, arena);
	check_outline((Schema){.avro = resolved});
	is_bad = is_fault(outcome(resolved, WANT_TREE, input));
	CHECK(is_bad == is_fault(outcome(resolved, WANT_NOTHING, input)));

	/* A reader takes the same bytes, so it cannot make good what is cut short. */
	plain = outcome(writer, WANT_NOTHING, input);
	CHECK(is_bad || !memmem(plain.data, plain.len, "cut short", strlen("cut short")));
}
