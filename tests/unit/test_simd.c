/*
 * test_simd.c
 *		Every kernel against a plain loop.
 */
#include "format/text/unicode.h"
#include "unit.h"

/* By decoding each character, which is not how the product does it. */
static const char *
first_bad_character(const char *p, const char *end)
{
	static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};

	while (p < end)
	{
		int len = __builtin_clz(~((uint32_t) (uint8_t) *p << 24));
		uint32_t code = (uint8_t) *p & (0x7FU >> len);

		if (len == 1 || len > 4 || end - p < len)
			return p;
		for (int i = 1; i < len; i++)
		{
			if ((uint8_t) p[i] >> 6 != 2)
				return p;
			code = code << 6 | (p[i] & 0x3F);
		}
		if (code < least[len] || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF))
			return p;
		p += len > 0 ? len : 1;
	}
	return end;
}

static void
check_utf8_kernels(Bytes text)
{
	const char *end = text.data + text.len;
	const char *expected = first_bad_character(text.data, end);

	for (const SimdKernels *kernels = simd; kernels->name != NULL; kernels++)
		CHECK_FOR(kernels->find_bad_utf8(text.data, end) == expected,
				  bytes_of(kernels->name));
}

TEST(utf8_kernels_agree_on_every_pair_of_bytes)
{
	static const size_t places[] = {0, 2, 15, 31, 34, 63, 76, 77, 78};
	char *text = (char *) fenced((Bytes){arena_zero(arena, 80), 80}).data;

	for (size_t i = 0; i < COUNT(places); i++)
		for (unsigned pair = 0x7F00; pair <= 0xFFFF; pair++)
		{
			char *p = (char *) memset(text, 'a', 80) + places[i];

			p[0] = (char) (pair >> 8);
			p[1] = (char) pair;
			for (int j = 2;
				 j < 2 + (pair >= 0xE000) + (pair >= 0xF000) && p + j < text + 80; j++)
				p[j] = (char) 0x80;
			check_utf8_kernels((Bytes){text, 80});
		}
}

TEST(utf8_kernels_agree_on_damaged_text)
{
	static const uint32_t codes[] = {'a',	 0x7F,	 0x80,	 0x416,	  0x7FF,   0x800,
									 0xD7FF, 0xE000, 0xFFFF, 0x10000, 0x10FFFF};

	for (int round = 0; round < 40000; round++)
	{
		ByteBuf text = {.arena = arena};
		size_t rarity = 1 + random_below(40);

		for (size_t n = random_below(130); n > 0; n--)
			print_code_point(
				&text, random_below(rarity) ? 'a' : codes[random_below(COUNT(codes))]);
		CHECK(is_utf8(fenced(buf_bytes(&text))));
		check_utf8_kernels(
			fenced(mutated(buf_bytes(&text), "a\x80\xBF\xC0\xD0\xE0\xED\xF0\xF4\xF5")));
	}
}

TEST(stop_kernels_find_each_byte_at_each_place)
{
	static const char bytes[] = {'"', '\\', 0,	  '\n',		   0x1F,
								 ' ', '!',	0x7F, (char) 0x80, (char) 0xA2};

	for (size_t len = 0; len < 100; len++)
	{
		char *text = (char *) fenced((Bytes){arena_zero(arena, len), len}).data;

		CHECK(len > 0 || find_stop(text, text, '"', '\\') == text);
		for (size_t at = 0; at < len; at++)
			for (size_t i = 0; i < COUNT(bytes); i++)
			{
				const char *expected = text + (i < 5 ? at : len);

				memset(text, at % 2 ? 'x' : 0xD0, len);
				text[at] = bytes[i];
				CHECK(find_stop(text, text + len, '"', '\\') == expected);
				for (const SimdKernels *kernels = simd; kernels->name != NULL; kernels++)
					CHECK(kernels->find_stop(text, text + len, '"', '\\') == expected);
			}
	}
}

TEST(digit_runs_and_prefixes_end_where_they_should)
{
	char prefix[64];

	memset(prefix, '7', sizeof(prefix));
	for (size_t len = 1; len <= sizeof(prefix); len++)
		for (size_t run = 0; run <= len; run++)
		{
			char *text = (char *) fenced((Bytes){prefix, len}).data;

			if (run < len)
				text[run] = "/:\xB7"[run % 3];
			CHECK(skip_digits(text, text + len) == text + run);
			for (size_t wanted = 0; wanted <= sizeof(prefix); wanted++)
				CHECK(has_prefix(text, text + len, prefix, wanted) == (wanted <= run));
		}
}
