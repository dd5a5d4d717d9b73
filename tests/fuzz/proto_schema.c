/*
 * proto_schema.c
 *		Fuzzes Protobuf descriptors and source files, each with a message or a row.
 */
#include "fuzz.h"

static void
check_file(bool (*add)(ProtoPool *pool, Bytes file), Bytes file, Bytes input)
{
	Fault fault;
	ProtoPool pool = {.arena = arena, .fault = &fault};
	Wire indexes = wire_open(input, arena, &fault);
	Schema schema = {NULL, NULL};

	if (!add(&pool, file) || !proto_link(&pool))
		return;
	if ((schema.proto = proto_read_indexes(&indexes, pool.last_file)) != NULL)
		input = bytes_between(indexes.p, indexes.end);
	else if ((schema.proto = proto_child(pool.last_file, 0)) == NULL)
		return;
	check_outline(schema);
	check_data(schema, input);
}

void
fuzz(Bytes input)
{
	Bytes file = take_section(&input);

	check_file(proto_add_descriptor_set, file, input);
	if (is_utf8(file))
		check_file(proto_add_source, file, input);
}
