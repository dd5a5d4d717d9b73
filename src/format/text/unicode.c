/*
 * unicode.c
 *		Encoding characters, and comparing them without case.
 *
 * The folding is fixed here, so that keys match alike under every locale.
 */
#include "format/text/unicode.h"

/* Capitals from first to last, a step apart, each with its small letter at an offset. */
typedef struct CaseRange
{
	uint16_t first;
	uint16_t last;
	uint8_t step;
	int16_t offset;
} CaseRange;

static const CaseRange case_ranges[] = {
	{0x00C0, 0x00D6, 1, 32},						   /* Latin-1 */
	{0x00D8, 0x00DE, 1, 32},   {0x0100, 0x012E, 2, 1}, /* Latin Extended-A */
	{0x0130, 0x0130, 1, -199}, {0x0132, 0x0136, 2, 1},
	{0x0139, 0x0147, 2, 1},	   {0x014A, 0x0176, 2, 1},
	{0x0178, 0x0178, 1, -121}, {0x0179, 0x017D, 2, 1},
	{0x01A0, 0x01A4, 2, 1}, /* Latin Extended-B */
	{0x01AF, 0x01AF, 1, 1},	   {0x01CD, 0x01DB, 2, 1},
	{0x01DE, 0x01EE, 2, 1},	   {0x01F8, 0x021E, 2, 1},
	{0x0222, 0x0232, 2, 1},	   {0x0386, 0x0386, 1, 38}, /* Greek */
	{0x0388, 0x038A, 1, 37},   {0x038C, 0x038C, 1, 64},
	{0x038E, 0x038F, 1, 63},   {0x0391, 0x03AB, 1, 32},
	{0x03C2, 0x03C2, 1, 1},	   {0x0400, 0x040F, 1, 80}, /* Cyrillic */
	{0x0410, 0x042F, 1, 32},   {0x0460, 0x0480, 2, 1},
	{0x048A, 0x04BE, 2, 1},	   {0x04C0, 0x04C0, 1, 15},
	{0x04C1, 0x04CD, 2, 1},	   {0x04D0, 0x052E, 2, 1},
	{0x1E00, 0x1E94, 2, 1}, /* Latin Extended Additional */
	{0x1EA0, 0x1EFE, 2, 1},	   {0, 0, 0, 0}};

void
print_code_point(ByteBuf *out, uint32_t code)
{
	int trailing = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
	static const uint8_t leads[] = {0x00, 0xC0, 0xE0, 0xF0};

	buf_add_char(out, (char) (leads[trailing] | code >> (6 * trailing)));
	while (trailing-- > 0)
		buf_add_char(out, (char) (0x80 | (code >> (6 * trailing) & 0x3F)));
}

/* Takes a character from the front of the text, and returns it in small case. */
static inline uint32_t
take_folded(Bytes *text)
{
	uint32_t code = (uint8_t) *text->data++;

	text->len--;
	if (code < 0x80)
		return code >= 'A' && code <= 'Z' ? code + ('a' - 'A') : code;

	code &= 0x1FU >> ((code >= 0xE0) + (code >= 0xF0));
	for (; text->len > 0 && is_utf8_continuation(*text->data); text->len--)
		code = code << 6 | (*text->data++ & 0x3F);
	for (const CaseRange *range = case_ranges; range->step && code >= range->first;
		 range++)
		if (code <= range->last && (code - range->first) % range->step == 0)
			return (uint32_t) ((int) code + range->offset);
	return code;
}

uint32_t
folded_hash(Bytes text)
{
	uint32_t hash = 0;

	while (text.len > 0)
		hash = (hash + take_folded(&text)) * 0x9E3779B1U;
	return hash ^ hash >> 16;
}

bool
folded_equal(Bytes a, Bytes b)
{
	while (a.len > 0 && b.len > 0)
		if (take_folded(&a) != take_folded(&b))
			return false;
	return a.len == b.len;
}

bool
parse_latin1(Bytes text, Arena *arena, Bytes *result)
{
	ByteBuf out = {.arena = arena};

	for (size_t i = 0; i < text.len; i++)
	{
		uint8_t byte = (uint8_t) text.data[i];

		if (byte > 0xC3)
			return false;
		if (byte >= 0x80)
			byte = (uint8_t) (byte << 6 | (text.data[++i] & 0x3F));
		buf_add_char(&out, (char) byte);
	}
	*result = buf_bytes(&out);
	return true;
}
