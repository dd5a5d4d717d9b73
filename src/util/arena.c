/*
 * arena.c
 *		Arenas on top of memory contexts.
 */
#include "postgres.h"

#include "compat/compat.h"
#include "util/arena.h"

typedef struct ContextArena
{
	Arena arena;
	char *first_block;		/* kept across resets, so that most rows allocate nothing */
	MemoryContext overflow; /* has all other blocks */
	bool overflowed;
} ContextArena;

static void *
allocate_block(Arena *arena, size_t size)
{
	ContextArena *self = (ContextArena *) arena;

	self->overflowed = true;
	return MemoryContextAlloc(self->overflow, size);
}

Arena *
arena_create(void)
{
	ContextArena *self = palloc0(sizeof(ContextArena));

	self->arena.allocate = allocate_block;
	self->first_block = palloc(ARENA_BLOCK_SIZE);
	self->overflow = AllocSetContextCreate(CurrentMemoryContext, "kafka_fdw arena",
										   ALLOCSET_DEFAULT_SIZES);
	arena_reset(&self->arena);
	return &self->arena;
}

void
arena_reset(Arena *arena)
{
	ContextArena *self = (ContextArena *) arena;

	if (self->overflowed)
		MemoryContextReset(self->overflow);
	self->overflowed = false;
	arena->free = self->first_block;
	arena->room = ARENA_BLOCK_SIZE;
}
