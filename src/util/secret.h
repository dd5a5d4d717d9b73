/*
 * secret.h
 *		Keeps passwords out of freed memory.
 */
#ifndef KAFKA_FDW_SECRET_H
#define KAFKA_FDW_SECRET_H

/* The compiler may drop a memset that comes before a free. */
static inline void
wipe_bytes(char *bytes, size_t size)
{
	for (volatile char *p = bytes; p < bytes + size; p++)
		*p = '\0';
}

static inline void
wipe_secret(char *text)
{
	wipe_bytes(text, strlen(text));
}

#endif
