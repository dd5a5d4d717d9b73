/*
 * avro_data.c
 *		Fuzzes Avro messages, and rows to be written, under every_type.avsc.
 */
#include "fuzz.h"

void
fuzz(Bytes input)
{
	static const AvroType *type;
	Fault fault;

	if (type == NULL)
		type = avro_compile(read_file("every_type.avsc"), &(AvroNames){0}, lasting_arena,
							&fault);
	CHECK_FOR(type != NULL, bytes_of(fault.message));
	check_data((Schema){.avro = type}, input);
}
