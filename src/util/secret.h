/*
 * secret.h
 *		Keeps passwords out of freed memory.
 */
#ifndef KAFKA_FDW_SECRET_H
#define KAFKA_FDW_SECRET_H

/* Overwrites a string.  The compiler may drop a memset that comes before a free. */
static inline void
wipe_secret(char *text)
{
	for (volatile char *p = text; *p != '\0'; p++)
		*p = '\0';
}

#endif
