/*
 * arena.h
 *		Arenas on top of memory contexts.
 */
#ifndef KAFKA_FDW_UTIL_ARENA_H
#define KAFKA_FDW_UTIL_ARENA_H

#include "format/value/arena.h"

/* The arena lasts as long as the current memory context. */
extern Arena *arena_create(void);

/* Takes back all that it gave out. */
extern void arena_reset(Arena *arena);

#endif
