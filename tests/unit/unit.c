/*
 * unit.c
 *		A small test runner.
 */
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

#include "format/json.h"
#include "unit.h"

#define MAX_TESTS 1000

typedef struct Test
{
	const char *name;
	void (*run)(void);
} Test;

static Test tests[MAX_TESTS];
static size_t ntests;
static jmp_buf failure;
static uint64_t random_state;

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
unit_register(const char *name, void (*test)(void))
{
	tests[ntests++] = (Test){name, test};
}

void
unit_fail(const char *file, int line, const char *expected, Bytes actual)
{
	printf("%s:%d: expected %s\n\t%.*s\n", file, line, expected, (int) actual.len,
		   actual.data);
	longjmp(failure, 1);
}

void
unit_check_text(const char *file, int line, Bytes actual, const char *expected)
{
	if (!bytes_are(actual, expected))
		unit_fail(file, line, expected, actual);
}

Bytes
fenced(Bytes bytes)
{
	char *copy = allocate(arena, bytes.len > 0 ? bytes.len : 1);

	/* An empty copy lies at its block's end. */
	return (Bytes){(char *) memcpy(copy, bytes.data, bytes.len) + (bytes.len == 0),
				   bytes.len};
}

uint64_t
random_bits(void)
{
	random_state ^= random_state << 13;
	random_state ^= random_state >> 7;
	random_state ^= random_state << 17;
	return random_state;
}

size_t
random_below(size_t limit)
{
	return (random_bits() >> 11) % limit;
}

Bytes
mutated(Bytes bytes, const char *alphabet)
{
	for (size_t edits = 1 + random_below(3); edits > 0; edits--)
	{
		ByteBuf out = {.arena = arena};
		size_t at = random_below(bytes.len + 1);
		size_t rest = at + random_below(random_below(20) > 0 ? 2 : bytes.len + 1);

		buf_add(&out, bytes.data, at);
		if (random_below(3) > 0)
			buf_add_char(&out, random_below(8) > 0
								   ? alphabet[random_below(strlen(alphabet))]
								   : (char) random_bits());
		if (rest < bytes.len)
			buf_add(&out, bytes.data + rest, bytes.len - rest);
		bytes = buf_bytes(&out);
	}
	return bytes;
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

static bool
passes(const Test *test)
{
	random_state = UINT64_C(0x2545F4914F6CDD1D);
	if (setjmp(failure) != 0)
		return false;
	test->run();
	return true;
}

int
main(void)
{
	size_t failed = 0;

	for (size_t i = 0; i < ntests; i++)
	{
		if (!passes(&tests[i]))
		{
			printf("FAILED %s\n", tests[i].name);
			failed++;
		}
		while (nblocks > 0)
			free(blocks[--nblocks]);
		arena->room = 0;
	}
	printf("%zu passed, %zu failed\n", ntests - failed, failed);
	return failed > 0 || ntests == 0;
}
