/*
 * simd_kernels.h
 *		The vector kernels, which simd.c includes once for each width.
 *
 * It first defines the macros that are undefined at the end.  A last
 * partial block is read by stepping back over bytes already seen.
 */
#ifdef WIDTH

typedef uint8_t KERNEL(Vector) __attribute__((vector_size(WIDTH), aligned(1), may_alias));
#define LOAD(p) (*(const KERNEL(Vector) *) (p))

static TARGET const char *
KERNEL(find_stop)(const char *p, const char *end, char a, char b)
{
	if (end - p < WIDTH)
		return NARROWER(find_stop)(p, end, a, b);

	for (const char *last = end - WIDTH;; p = last - p > WIDTH ? p + WIDTH : last)
	{
		KERNEL(Vector) bytes = LOAD(p);
		unsigned stops =
			HIGH_BITS((bytes == (uint8_t) a) | (bytes == (uint8_t) b) | (bytes < ' '));

		if (stops)
			return p + __builtin_ctz(stops);
		if (p == last)
			return end;
	}
}

/* Judges each byte of a block by the three before it. */
static inline TARGET bool
KERNEL(block_is_utf8)(const char *p)
{
	KERNEL(Vector) byte = LOAD(p);
	KERNEL(Vector) back1 = LOAD(p - 1);
	KERNEL(Vector) back2 = LOAD(p - 2);
	KERNEL(Vector) back3 = LOAD(p - 3);

	if (HIGH_BITS(byte | back3) == 0)
		return true;
	return HIGH_BITS(
			   /* A byte continues a character exactly when one is unfinished. */
			   (((back1 >= 0xC0) | (back2 >= 0xE0) | (back3 >= 0xF0)) ^
				((byte & 0xC0) == 0x80)) |
			   /* Overlong forms */
			   ((byte & 0xFE) == 0xC0) | ((back1 == 0xE0) & (byte < 0xA0)) |
			   ((back1 == 0xF0) & (byte < 0x90)) |
			   /* Surrogates, and all that is past U+10FFFF */
			   ((back1 == 0xED) & (byte >= 0xA0)) | ((back1 == 0xF4) & (byte >= 0x90)) |
			   (byte >= 0xF5)) == 0;
}

static TARGET const char *
KERNEL(find_bad_utf8)(const char *start, const char *end)
{
	const char *p = start;
	const char *last;

	if (end - start < WIDTH + 2 * UTF8_MAX_BYTES)
		return NARROWER(find_bad_utf8)(start, end);

	last = end - WIDTH;
	for (; p < last && HIGH_BITS(LOAD(p)) == 0; p += WIDTH)
		prefetch_ahead(p);
	if (p >= last && HIGH_BITS(LOAD(last)) == 0)
		return end;

	/* The first block needs three bytes behind it. */
	while (p - start < UTF8_MAX_BYTES - 1)
	{
		int len = utf8_length(p, end);

		if (len == 0)
			return p;
		p += len;
	}
	for (; p < last && KERNEL(block_is_utf8)(p); p += WIDTH)
		prefetch_ahead(p);
	if (p >= last)
		p = KERNEL(block_is_utf8)(last) ? end : last;

	/* All before p is good, but its last character may be unfinished. */
	do
		p--;
	while (is_utf8_continuation(*p));
	return find_bad_utf8_portable(p, end);
}

#undef LOAD
#undef WIDTH
#undef KERNEL
#undef NARROWER
#undef TARGET
#undef HIGH_BITS
#endif
