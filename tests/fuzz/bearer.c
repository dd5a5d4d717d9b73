/*
 * bearer.c
 *		Fuzzes OAUTHBEARER's texts.  The input is read as a token's file, as a JWT's
 *claims, and as a list of extensions.
 */
#include "fuzz.h"

#include "format/bearer.h"
#include "format/text/binary.h"

#define NOW 1800000000

/*
 * A byte 1 would end the field of the login's message, and let the rest pass for
 * another.
 */
static void
check_field(Bytes text)
{
	CHECK(text.len > 0);
	for (size_t i = 0; i < text.len; i++)
		CHECK(text.data[i] >= ' ' && text.data[i] <= '~');
}

static void
check_token_file(Bytes content)
{
	Bytes token;
	Fault fault;

	if (parse_token_file(content, NOW, arena, &token, &fault))
		check_field(token);
	else
		check_field(bytes_of(fault.message));
}

void
fuzz(Bytes input)
{
	char *text = memcpy(arena_zero(arena, input.len + 1), input.data, input.len);
	ByteBuf jwt = {.arena = arena};
	Extensions extensions;
	Fault fault;

	check_token_file(input);

	print_base64(&jwt, bytes_of("{\"alg\":\"RS256\"}"));
	buf_add_char(&jwt, '.');
	print_base64(&jwt, input);
	buf_add_string(&jwt, ".signature");
	check_token_file(buf_bytes(&jwt));

	if (parse_extensions(text, &extensions, &fault))
		for (size_t i = 0; i < extensions.nitems; i++)
			check_field(bytes_of(extensions.items[i]));
}
