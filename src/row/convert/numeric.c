/*
 * numeric.c
 *		The numeric type's stored form, from text and to it.
 *
 * The server keeps this form private, but cannot change it without breaking
 * pg_upgrade.  After a header come 16-bit groups of four decimal digits, with
 * no zero group at either end.  The weight is the first one's power of 10000.
 */
#include "postgres.h"

#include "compat/compat.h"
#include "format/text/number.h"
#include "row/convert/numeric.h"

#define GROUP_DIGITS 4

/* The top two bits of the header say which form it has. */
#define FORM_MASK 0xC000
#define FORM_LONG_NEGATIVE 0x4000
#define FORM_SHORT 0x8000
#define FORM_SPECIAL 0xC000

/* A long header has the scale, and the weight follows it. */
#define LONG_SCALE_MASK 0x3FFF

#define SHORT_NEGATIVE 0x2000
#define SHORT_SCALE_SHIFT 7
#define SHORT_SCALE_MASK 0x3F
#define SHORT_WEIGHT_MASK 0x7F
#define SHORT_WEIGHT_SIGN 0x40

typedef struct Grouper
{
	uint16 *first;
	uint16 *next;
	unsigned group;
	int missing; /* digits until the group is whole */
	int weight;
} Grouper;

static inline void
end_group(Grouper *grouper)
{
	if (grouper->group != 0 || grouper->next > grouper->first)
		*grouper->next++ = (uint16) grouper->group;
	else
		grouper->weight--;
	grouper->group = 0;
	grouper->missing = GROUP_DIGITS;
}

static inline void
add_digit(Grouper *grouper, char digit)
{
	grouper->group = grouper->group * 10 + (unsigned) (digit - '0');
	if (--grouper->missing == 0)
		end_group(grouper);
}

bool
build_numeric(Bytes text, int32 typmod, char *out)
{
	const char *end = text.data + text.len;
	bool negative = text.len > 0 && text.data[0] == '-';
	const char *p = text.data + negative;
	const char *point = p;
	uint16 *header = (uint16 *) VARDATA(out);
	Grouper grouper = {.first = header + 1, .next = header + 1};
	int whole;
	int scale;

	while (point < end && is_digit(*point))
		point++;
	if (point == p || (point < end && *point != '.') || text.len > NUMERIC_TEXT_LIMIT)
		return false;
	while (p < point && *p == '0')
		p++;
	whole = (int) (point - p);
	scale = point < end ? (int) (end - point) - 1 : 0;

	if (typmod >= (int32) VARHDRSZ)
	{
		int precision = (typmod - VARHDRSZ) >> 16;

		if (scale > typmod_scale(typmod))
			return false;
		scale = typmod_scale(typmod);
		if (whole > precision - scale || scale > NUMERIC_TEXT_LIMIT)
			return false;
	}

	grouper.weight = (whole + GROUP_DIGITS - 1) / GROUP_DIGITS - 1;
	grouper.missing = (whole + GROUP_DIGITS - 1) % GROUP_DIGITS + 1;
	for (; p < point; p++)
		add_digit(&grouper, *p);
	for (p = point < end ? point + 1 : end; p < end; p++)
	{
		if (!is_digit(*p))
			return false;
		add_digit(&grouper, *p);
	}
	if (grouper.group != 0)
	{
		grouper.group *= (unsigned) powers_of_ten[grouper.missing];
		end_group(&grouper);
	}
	while (grouper.next > grouper.first && grouper.next[-1] == 0)
		grouper.next--;

	/* Zero has no groups, no weight and no sign. */
	*header = (uint16) (FORM_SHORT | scale << SHORT_SCALE_SHIFT);
	if (grouper.next > grouper.first)
		*header |= (negative ? SHORT_NEGATIVE : 0) | (grouper.weight & SHORT_WEIGHT_MASK);
	SET_VARSIZE(out, (char *) grouper.next - out);
	return true;
}

/* A value with a one-byte length is not aligned. */
static uint16
word_at(Bytes words, int index)
{
	uint16 word = 0;

	if (index >= 0 && (size_t) index < words.len / sizeof(word))
		memcpy(&word, words.data + index * sizeof(word), sizeof(word));
	return word;
}

bool
print_numeric(ByteBuf *out, Datum numeric)
{
	struct varlena *stored = PG_DETOAST_DATUM_PACKED(numeric);
	Bytes words = {VARDATA_ANY(stored), VARSIZE_ANY_EXHDR(stored)};
	int header = word_at(words, 0);
	bool is_short = (header & FORM_MASK) == FORM_SHORT;
	size_t header_size = (is_short ? 1 : 2) * sizeof(uint16);
	Bytes groups;
	int weight = (int16) word_at(words, 1);
	int scale = header & LONG_SCALE_MASK;
	int next;

	if ((header & FORM_MASK) == FORM_SPECIAL)
		return false;
	groups = (Bytes){words.data + header_size, words.len - header_size};
	if (is_short)
	{
		weight = ((header & SHORT_WEIGHT_MASK) ^ SHORT_WEIGHT_SIGN) - SHORT_WEIGHT_SIGN;
		scale = header >> SHORT_SCALE_SHIFT & SHORT_SCALE_MASK;
	}

	if (header & (is_short ? SHORT_NEGATIVE : FORM_LONG_NEGATIVE))
		buf_add_char(out, '-');
	print_unsigned(out, weight < 0 ? 0 : word_at(groups, 0));
	for (next = weight < 0 ? weight + 1 : 1; next <= weight; next++)
	{
		put_digits(buf_reserve(out, GROUP_DIGITS), word_at(groups, next), GROUP_DIGITS);
		out->len += GROUP_DIGITS;
	}
	if (scale > 0)
		buf_add_char(out, '.');
	for (; scale > 0; scale -= GROUP_DIGITS, next++)
	{
		put_digits(buf_reserve(out, GROUP_DIGITS), word_at(groups, next), GROUP_DIGITS);
		out->len += Min(scale, GROUP_DIGITS);
	}
	return true;
}
