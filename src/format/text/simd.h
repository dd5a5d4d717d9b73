/*
 * simd.h
 *		Looking through many bytes at a time, never past the end.
 *
 * Short runs are handled inline with SSE2, which every x86-64 has.  Long ones
 * go to the best kernels for the processor that we find ourselves on.
 */
#ifndef KAFKA_FDW_SIMD_H
#define KAFKA_FDW_SIMD_H

#include "format/text/number.h"

#if defined(__x86_64__) && !defined(NO_SIMD)
#define USE_SIMD
#include <immintrin.h>
#endif

#define PREFIX_ROOM 32
#define INLINE_BLOCKS 4

typedef struct SimdKernels
{
	const char *name;
	const char *(*find_stop)(const char *p, const char *end, char a, char b);
	const char *(*find_bad_utf8)(const char *p, const char *end);
} SimdKernels;

/* Those that this processor can run, best first.  The last has no name. */
extern const SimdKernels *simd;

#ifdef USE_SIMD
static inline __m128i
load_16(const char *p)
{
	return _mm_loadu_si128((const __m128i *) p);
}

static inline __m128i
at_most_16(__m128i bytes, char limit)
{
	return _mm_cmpeq_epi8(_mm_min_epu8(bytes, _mm_set1_epi8(limit)), bytes);
}

static inline uint64_t
equal_16(const char *a, const char *b)
{
	return (unsigned) _mm_movemask_epi8(_mm_cmpeq_epi8(load_16(a), load_16(b)));
}

static inline unsigned
stops_16(const char *p, char a, char b)
{
	__m128i bytes = load_16(p);

	return (unsigned) _mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(a)) |
										_mm_cmpeq_epi8(bytes, _mm_set1_epi8(b)) |
										at_most_16(bytes, ' ' - 1));
}
#endif

static inline bool
is_stop(char c, char a, char b)
{
	return c == a || c == b || (uint8_t) c < ' ';
}

/* The first byte that is a, b or a control character; or the end. */
static inline const char *
find_stop(const char *p, const char *end, char a, char b)
{
#ifdef USE_SIMD
	for (int block = 0; block < INLINE_BLOCKS && end - p >= 16; block++, p += 16)
	{
		unsigned stops = stops_16(p, a, b);

		if (stops)
			return p + __builtin_ctz(stops);
	}
#endif
	if (end - p >= 16)
		return simd->find_stop(p, end, a, b);
	while (p < end && !is_stop(*p, a, b))
		p++;
	return p;
}

/* The start of the first character that is not valid UTF-8; or the end. */
static inline const char *
find_bad_utf8(const char *p, const char *end)
{
	return simd->find_bad_utf8(p, end);
}

static inline bool
is_utf8(Bytes text)
{
	return find_bad_utf8(text.data, text.data + text.len) == text.data + text.len;
}

static inline const char *
skip_digits(const char *p, const char *end)
{
#ifdef USE_SIMD
	if (end - p >= 16)
	{
		__m128i values = _mm_sub_epi8(load_16(p), _mm_set1_epi8('0'));
		int run = __builtin_ctz(~(unsigned) _mm_movemask_epi8(at_most_16(values, 9)));

		p += run;
		if (run < 16)
			return p;
	}
#endif
	while (p < end && is_digit(*p))
		p++;
	return p;
}

/* Whether [p, end) begins with a prefix, at which PREFIX_ROOM bytes can be read. */
static inline bool
has_prefix(const char *p, const char *end, const char *prefix, size_t len)
{
#ifdef USE_SIMD
	if (end - p >= PREFIX_ROOM && len <= PREFIX_ROOM)
	{
		uint64_t same = equal_16(p, prefix);

		if (len > 16)
			same |= equal_16(p + 16, prefix + 16) << 16;
		return (size_t) __builtin_ctzll(~same) >= len;
	}
#endif
	return (size_t) (end - p) >= len && memcmp(p, prefix, len) == 0;
}

#endif
