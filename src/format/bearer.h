/*
 * bearer.h
 *		What an OAUTHBEARER login sends: a token, and extensions.
 *
 * No fault repeats any of the text, which may be a secret.
 */
#ifndef KAFKA_FDW_BEARER_H
#define KAFKA_FDW_BEARER_H

#include "format/value/arena.h"
#include "format/value/fault.h"

#define MAX_EXTENSIONS 16

typedef struct Extensions
{
	const char *items[2 * MAX_EXTENSIONS]; /* a name, its value, the next name... */
	size_t nitems;
} Extensions;

/* Reads "name=value,...".  The items point into the text, which is cut up for them. */
extern bool parse_extensions(char *text, Extensions *extensions, Fault *fault);

/*
 * Finds the token in a file's content.  A JWT must be whole, and good at "now", in
 * seconds since 1970; only a broker can judge any other token.  A fault's message
 * completes the sentence "the file ...".
 */
extern bool parse_token_file(Bytes content, int64_t now, Arena *arena, Bytes *token,
							 Fault *fault);

#endif
