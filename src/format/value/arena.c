/*
 * arena.c
 *		The slow paths of arenas and buffers.
 */
#include "format/value/arena.h"

#define BUF_INITIAL_SIZE 64

void *
arena_extend(Arena *arena, size_t size)
{
	char *block;

	/* A large piece gets its own block, so that the current one is not wasted. */
	if (size > ARENA_BLOCK_SIZE / 4)
		return arena->allocate(arena, size);

	block = arena->allocate(arena, ARENA_BLOCK_SIZE);
	arena->free = block + size;
	arena->room = ARENA_BLOCK_SIZE - size;
	return block;
}

void
buf_grow(ByteBuf *buf, size_t more)
{
	size_t size = 2 * buf->len + more + BUF_INITIAL_SIZE;
	char *data = arena_alloc(buf->arena, size);

	if (buf->len > 0)
		memcpy(data, buf->data, buf->len);
	buf->data = data;
	buf->size = size;
}
