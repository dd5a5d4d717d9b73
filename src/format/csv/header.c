/*
 * header.c
 *		Matching the names in a CSV header to a shape's fields, as JSON's keys are.
 */
#include <stdlib.h>

#include "format/csv/header.h"

void
csv_names_begin(CsvNames *names, const Shape *shape, Arena *arena)
{
	size_t nfields = (size_t) shape->nfields;

	if (names->shape != shape)
	{
		names->shape = shape;
		names->matches = arena_alloc(arena, nfields);
		names->slots = arena_alloc(arena, nfields * sizeof(CsvSlot));
	}
	memset(names->matches, MATCH_NONE, nfields);
	names->width = 0;
}

static Bytes
without_blanks(Bytes name)
{
	const char *start = name.data;
	const char *end = start + name.len;

	while (start < end && (*start == ' ' || *start == '\t'))
		start++;
	while (start < end && (end[-1] == ' ' || end[-1] == '\t'))
		end--;
	return bytes_between(start, end);
}

bool
csv_names_add(CsvNames *names, Bytes name)
{
	size_t position = names->width++;
	KeyMatch match;
	int field = shape_find(names->shape, name, &match);

	if (field == NO_FIELD)
		field = shape_find(names->shape, without_blanks(name), &match);
	if (field == NO_FIELD)
		return false;
	if (match > names->matches[field])
	{
		names->matches[field] = (uint8_t) match;
		names->slots[field] = (CsvSlot){position, field, false};
	}
	else if (match == names->matches[field])
		names->slots[field].is_repeated = true;
	return true;
}

static int
compare_positions(const void *a, const void *b)
{
	size_t first = ((const CsvSlot *) a)->position;
	size_t second = ((const CsvSlot *) b)->position;

	return (first > second) - (first < second);
}

void
csv_names_end(CsvNames *names)
{
	names->nslots = 0;
	names->repeated = names->misplaced = NO_FIELD;
	for (int field = 0; field < names->shape->nfields; field++)
	{
		if (names->matches[field] == MATCH_NONE)
			continue;
		if (names->slots[field].is_repeated)
			names->repeated = field;
		else if (names->misplaced == NO_FIELD &&
				 names->slots[field].position != (size_t) field)
			names->misplaced = field;
		names->slots[names->nslots++] = names->slots[field];
	}
	qsort(names->slots, (size_t) names->nslots, sizeof(CsvSlot), compare_positions);
}
