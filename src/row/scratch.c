/*
 * scratch.c
 *		Arenas on top of memory contexts.
 */
#include "postgres.h"

#include "compat/compat.h"
#include "row/scratch.h"

typedef struct Scratch
{
	Arena arena;
	char *first_block;		/* kept across resets, so that most rows allocate nothing */
	MemoryContext overflow; /* has all other blocks */
	bool overflowed;
} Scratch;

static void *
allocate_block(Arena *arena, size_t size)
{
	Scratch *scratch = (Scratch *) arena;

	scratch->overflowed = true;
	return MemoryContextAlloc(scratch->overflow, size);
}

Arena *
scratch_create(void)
{
	Scratch *scratch = palloc0(sizeof(Scratch));

	scratch->arena.allocate = allocate_block;
	scratch->first_block = palloc(ARENA_BLOCK_SIZE);
	scratch->overflow = AllocSetContextCreate(CurrentMemoryContext, "kafka_fdw scratch",
											  ALLOCSET_DEFAULT_SIZES);
	scratch_reset(&scratch->arena);
	return &scratch->arena;
}

void
scratch_reset(Arena *arena)
{
	Scratch *scratch = (Scratch *) arena;

	if (scratch->overflowed)
		MemoryContextReset(scratch->overflow);
	scratch->overflowed = false;
	arena->free = scratch->first_block;
	arena->room = ARENA_BLOCK_SIZE;
}
