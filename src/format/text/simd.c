/*
 * simd.c
 *		The kernels behind simd.h, and the choice among them.
 */
#include "format/text/simd.h"

#include "format/text/unicode.h"

#define PREFETCH_DISTANCE 2048
#define EACH_BYTE(c) (UINT64_C(0x0101010101010101) * (uint8_t) (c))

static inline uint64_t
load_word(const char *p)
{
	uint64_t word;

	memcpy(&word, p, sizeof(word));
	return word;
}

static inline bool
has_byte_below(uint64_t word, char limit)
{
	return ((word - EACH_BYTE(limit)) & ~word & EACH_BYTE(0x80)) != 0;
}

static const char *
find_stop_portable(const char *p, const char *end, char a, char b)
{
	for (; end - p >= 8; p += 8)
	{
		uint64_t word = load_word(p);

		if (has_byte_below(word ^ EACH_BYTE(a), 1) ||
			has_byte_below(word ^ EACH_BYTE(b), 1) || has_byte_below(word, ' '))
			break;
	}
	while (p < end && !is_stop(*p, a, b))
		p++;
	return p;
}

static const char *
find_bad_utf8_portable(const char *p, const char *end)
{
	while (p < end)
	{
		bool ascii = end - p >= 8 && (load_word(p) & EACH_BYTE(0x80)) == 0;
		int len = ascii ? 8 : utf8_length(p, end);

		if (len == 0)
			break;
		p += len;
	}
	return p;
}

#ifdef USE_SIMD
/*
 * The UTF-8 check is the first to touch a message, which another thread wrote.
 * The next message usually lies right behind it, and a hint cannot fault.
 */
static inline void
prefetch_ahead(const char *p)
{
	__builtin_prefetch((const void *) ((uintptr_t) p + PREFETCH_DISTANCE));
}

#define WIDTH 16
#define KERNEL(name) name##_sse2
#define NARROWER(name) name##_portable
#define TARGET
#define HIGH_BITS(vector) ((unsigned) _mm_movemask_epi8((__m128i) (vector)))
#include "format/text/simd_kernels.h"

#define WIDTH 32
#define KERNEL(name) name##_avx2
#define NARROWER(name) name##_sse2
#define TARGET __attribute__((target("avx2")))
#define HIGH_BITS(vector) ((unsigned) _mm256_movemask_epi8((__m256i) (vector)))
#include "format/text/simd_kernels.h"
#endif

static const SimdKernels kernels[] = {
#ifdef USE_SIMD
	{"avx2", find_stop_avx2, find_bad_utf8_avx2},
	{"sse2", find_stop_sse2, find_bad_utf8_sse2},
#endif
	{"portable", find_stop_portable, find_bad_utf8_portable},
	{NULL, NULL, NULL}};

const SimdKernels *simd = kernels;

#ifdef USE_SIMD
static __attribute__((constructor)) void
choose_kernels(void)
{
	__builtin_cpu_init();
	if (!__builtin_cpu_supports("avx2"))
		simd++;
}
#endif
