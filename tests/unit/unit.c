/*
 * unit.c
 *		A small test runner.
 */
#include <setjmp.h>
#include <stdio.h>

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
		empty_arena();
	}
	printf("%zu passed, %zu failed\n", ntests - failed, failed);
	return failed > 0 || ntests == 0;
}
