/*
 * arena.h
 *		Memory that the caller lends to the formats, and takes back all at once.
 */
#ifndef KAFKA_FDW_ARENA_H
#define KAFKA_FDW_ARENA_H

#include <string.h>

#include "format/value/message.h"

/* The fuzzers make it 0, so that the sanitizer sees the ends of every piece. */
#ifndef ARENA_BLOCK_SIZE
#define ARENA_BLOCK_SIZE ((size_t) 64 * 1024)
#endif

typedef struct Arena
{
	char *free;
	size_t room;

	/* Gets a block from the owner.  On failure it does not return. */
	void *(*allocate)(struct Arena *arena, size_t size);
} Arena;

/* Bytes being written.  Set the arena and zero the rest to begin. */
typedef struct ByteBuf
{
	Arena *arena;
	char *data;
	size_t len;
	size_t size;
} ByteBuf;

extern void *arena_extend(Arena *arena, size_t size);
extern void buf_grow(ByteBuf *buf, size_t more);

static inline void *
arena_alloc(Arena *arena, size_t size)
{
	size_t aligned = (size + 8) & ~(size_t) 7;
	char *start = arena->free;

	if (aligned > arena->room)
		return arena_extend(arena, aligned);
	arena->free += aligned;
	arena->room -= aligned;
	return start;
}

static inline void *
arena_zero(Arena *arena, size_t size)
{
	return memset(arena_alloc(arena, size), 0, size);
}

/* Most values are so short that calling memcpy would cost more than copying. */
static inline void
quick_copy(char *to, const char *from, size_t len)
{
	if (len > 16)
		memcpy(to, from, len);
	else if (len >= 8)
	{
		memcpy(to, from, 8);
		memcpy(to + len - 8, from + len - 8, 8);
	}
	else if (len >= 4)
	{
		memcpy(to, from, 4);
		memcpy(to + len - 4, from + len - 4, 4);
	}
	else if (len > 0)
	{
		to[0] = from[0];
		to[len / 2] = from[len / 2];
		to[len - 1] = from[len - 1];
	}
}

/* Makes room at the end and returns it; the caller adds what it used to len. */
static inline char *
buf_reserve(ByteBuf *buf, size_t more)
{
	if (more >= buf->size - buf->len)
		buf_grow(buf, more);
	return buf->data + buf->len;
}

static inline void
buf_add(ByteBuf *buf, const void *data, size_t len)
{
	quick_copy(buf_reserve(buf, len), data, len);
	buf->len += len;
}

static inline void
buf_add_char(ByteBuf *buf, char c)
{
	*buf_reserve(buf, 1) = c;
	buf->len++;
}

static inline void
buf_add_string(ByteBuf *buf, const char *string)
{
	buf_add(buf, string, strlen(string));
}

/* Never NULL, even when empty. */
static inline Bytes
buf_bytes(const ByteBuf *buf)
{
	return (Bytes){buf->data ? buf->data : "", buf->len};
}

static inline Bytes
bytes_of(const char *string)
{
	return (Bytes){string, strlen(string)};
}

static inline Bytes
bytes_between(const char *start, const char *end)
{
	return (Bytes){start, (size_t) (end - start)};
}

static inline bool
bytes_equal(Bytes a, Bytes b)
{
	return a.len == b.len && memcmp(a.data, b.data, a.len) == 0;
}

static inline bool
bytes_begin_with(Bytes bytes, const char *prefix)
{
	return bytes.len >= strlen(prefix) && memcmp(bytes.data, prefix, strlen(prefix)) == 0;
}

static inline bool
bytes_are(Bytes bytes, const char *string)
{
	return bytes_equal(bytes, bytes_of(string));
}

#endif
