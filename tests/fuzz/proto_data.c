/*
 * proto_data.c
 *		Fuzzes Protobuf messages, and rows to be written, under every_type.proto.
 */
#include "fuzz.h"

void
fuzz(Bytes input)
{
	static Fault fault;
	static ProtoPool pool = {.fault = &fault};

	if (pool.arena == NULL)
	{
		pool.arena = lasting_arena;
		CHECK_FOR(proto_add_source(&pool, read_file("every_type.proto")) &&
					  proto_link(&pool),
				  bytes_of(fault.message));
	}
	check_data((Schema){.proto = proto_find(&pool, LITERAL("R"))}, input);
}
