/*
 * support.c
 *		Memory, shapes and decoding, for the unit tests and the fuzzers.
 */
#include <stdlib.h>

#include "format/json/json.h"
#include "unit.h"

static void **blocks;
static size_t nblocks;

static void *
allocate(Arena *owner, size_t size)
{
	(void) owner;
	if ((nblocks & (nblocks - 1)) == 0)
	{
		void **larger = realloc(blocks, (2 * nblocks + 1) * sizeof(void *));

		if (larger == NULL)
			abort();
		blocks = larger;
	}
	if ((blocks[nblocks] = malloc(size)) == NULL)
		abort();
	return blocks[nblocks++];
}

static Arena test_arena = {.allocate = allocate};
Arena *arena = &test_arena;

void
empty_arena(void)
{
	while (nblocks > 0)
		free(blocks[--nblocks]);
	arena->room = 0;
}

Bytes
fenced(Bytes bytes)
{
	char *copy = allocate(arena, bytes.len > 0 ? bytes.len : 1);

	/* An empty copy lies at its block's end. */
	return (Bytes){(char *) memcpy(copy, bytes.data, bytes.len) + (bytes.len == 0),
				   bytes.len};
}

Shape *
shape_of(const char *letters, Want want)
{
	Shape *shape = shape_create((int) strlen(letters), arena);

	for (; *letters != '\0'; letters++)
		shape_add(shape, (Bytes){letters, 1}, false, want);
	return shape;
}

static void
print_record(ByteBuf *out, const Shape *shape)
{
	buf_add_char(out, '[');
	for (int i = 0; i < shape->nfields; i++)
	{
		const Variant *value = shape->fields[i].want ? shape_value(shape, i) : NULL;

		if (i > 0)
			buf_add_char(out, ',');
		json_print(out, value ? value : &(Variant){.kind = VALUE_NULL});
	}
	buf_add_char(out, ']');
}

Bytes
decoded(Decoder *decoder, Shape *shape, Bytes message)
{
	Decoding decoding = {
		.message = &(Message){.value = fenced(message)}, .shape = shape, .arena = arena};
	ByteBuf out = {.arena = arena};
	DecodeStatus status;

	do
	{
		status = decoder->next(decoder, &decoding);
		if (status == DECODE_MORE || status == DECODE_LAST)
			print_record(&out, shape);
	} while (status == DECODE_MORE);

	if (status == DECODE_MALFORMED)
	{
		CHECK_FOR(decoding.fault.position <= message.len, message);
		out.len = 0;
		buf_add_string(&out, "fault at ");
		print_unsigned(&out, decoding.fault.position);
		buf_add_string(&out, ": ");
		buf_add_string(&out, decoding.fault.message);
	}
	return buf_bytes(&out);
}

bool
is_fault(Bytes outcome)
{
	return outcome.len > 0 && outcome.data[0] == 'f';
}
