/*
 * avro_schema.c
 *		Fuzzes Avro schemas.  The input is a schema, then a message or a row.
 */
#include "fuzz.h"

/* A canonical form is JSON, however odd the names in it are. */
static void
check_canonical_form(const AvroType *type)
{
	Bytes form = avro_canonical_form(type, arena);
	Fault fault;

	CHECK_FOR(json_parse(form, NULL, arena, &fault), form);
}

void
fuzz(Bytes input)
{
	Bytes text = take_section(&input);
	Schema schema = {NULL, NULL};
	Fault fault;

	if (!is_utf8(text) ||
		(schema.avro = avro_compile(text, &(AvroNames){0}, arena, &fault)) == NULL)
		return;
	check_canonical_form(schema.avro);
	check_outline(schema);
	check_data(schema, input);
}
