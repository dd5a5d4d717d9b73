/*
 * scratch.h
 *		Arenas on top of memory contexts.
 */
#ifndef KAFKA_FDW_SCRATCH_H
#define KAFKA_FDW_SCRATCH_H

#include "format/arena.h"

/* The arena lasts as long as the current memory context. */
extern Arena *scratch_create(void);

/* Takes back all that it gave out. */
extern void scratch_reset(Arena *arena);

#endif
