/*
 * avro_schema.c
 *		Fuzzes Avro schemas.  The input is a schema, then a message or a row.
 */
#include "fuzz.h"

void
fuzz(Bytes input)
{
	Bytes text = take_section(&input);
	Schema schema = {NULL, NULL};
	Fault fault;

	if (!is_utf8(text) ||
		(schema.avro = avro_compile(text, &(AvroNames){NULL, 0}, arena, &fault)) == NULL)
		return;
	check_outline(schema);
	check_data(schema, input);
}
