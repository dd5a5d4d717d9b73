/*
 * token_file.c
 *		OAUTHBEARER tokens from a file that another program keeps fresh.
 *
 * This runs on librdkafka's background thread.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "format/bearer.h"
#include "login/login.h"
#include "util/secret.h"

/* Opening a pipe would block, and hang the client's destruction. */
static bool
read_content(const char *path, char *buffer, Bytes *content, Fault *fault)
{
	int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	struct stat status;
	ssize_t length = -1;

	if (file >= 0 && fstat(file, &status) == 0 && !S_ISREG(status.st_mode))
		fault_set(fault, FAULT_SYNTAX, 0, "is not a regular file");
	else if (file < 0 || (length = read(file, buffer, MAX_TOKEN_SIZE + 1)) < 0)
		fault_set(fault, FAULT_SYNTAX, 0, "cannot be read: %m");
	else if (length > MAX_TOKEN_SIZE)
		fault_set(fault, FAULT_LIMIT, 0, "is larger than %d bytes", MAX_TOKEN_SIZE);
	if (file >= 0)
		close(file);

	*content = (Bytes){buffer, (size_t) length};
	return length >= 0 && length <= MAX_TOKEN_SIZE;
}

/*
 * Returns the token, which the caller must wipe, in the arena; or else NULL, and says
 * why.
 */
char *
read_token_file(const char *path, Arena *arena, char *problem, size_t size)
{
	char *buffer = arena_alloc(arena, MAX_TOKEN_SIZE + 1);
	char *result = NULL;
	Bytes content;
	Bytes token;
	Fault fault;

	if (read_content(path, buffer, &content, &fault) &&
		parse_token_file(content, time(NULL), arena, &token, &fault))
		result = memcpy(arena_zero(arena, token.len + 1), token.data, token.len);
	else
		snprintf(problem, size, "oauth_token_file \"%.200s\" %s", path, fault.message);
	wipe_bytes(buffer, MAX_TOKEN_SIZE + 1);
	return result;
}
