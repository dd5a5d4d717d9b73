/*
 * shape.c
 *		Matching keys to fields.
 */
#include "format/value/shape.h"

#include "format/text/unicode.h"

/* Room for the keys of a record that no field takes. */
#define SPARE_GUESSES 128

Shape *
shape_create(int max_fields, Arena *arena)
{
	Shape *shape = arena_zero(arena, sizeof(Shape));
	size_t count = (size_t) max_fields;
	size_t nbuckets = 4;

	while (nbuckets < 4 * count)
		nbuckets *= 2;
	shape->mask = (uint32_t) nbuckets - 1;
	shape->buckets = arena_zero(arena, nbuckets * sizeof(int));
	shape->fields = arena_zero(arena, count * sizeof(ShapeField));
	shape->matches = arena_zero(arena, count);
	shape->values = arena_zero(arena, count * sizeof(Variant));
	shape->nguesses = count + SPARE_GUESSES;
	shape->guesses = arena_zero(arena, shape->nguesses * sizeof(KeyGuess));
	return shape;
}

int
shape_add(Shape *shape, Bytes name, bool exact_only, Want want)
{
	KeyMatch match;
	int field = shape_find(shape, name, &match);
	uint32_t bucket = folded_hash(name);

	if (match == MATCH_EXACT)
	{
		shape->fields[field].exact_only &= exact_only;
		shape->fields[field].begins_path |= exact_only;
		if (want > shape->fields[field].want)
			shape->fields[field].want = want;
		return field;
	}

	while (shape->buckets[bucket & shape->mask] != 0)
		bucket++;
	shape->fields[shape->nfields] = (ShapeField){name, exact_only, want, exact_only};
	shape->buckets[bucket & shape->mask] = ++shape->nfields;
	return shape->nfields - 1;
}

int
shape_find(const Shape *shape, Bytes key, KeyMatch *match)
{
	int found = NO_FIELD;

	for (uint32_t bucket = folded_hash(key); shape->buckets[bucket & shape->mask];
		 bucket++)
	{
		int number = shape->buckets[bucket & shape->mask] - 1;
		const ShapeField *field = &shape->fields[number];

		if (bytes_equal(field->name, key))
		{
			*match = MATCH_EXACT;
			return number;
		}
		if (found == NO_FIELD && !field->exact_only && folded_equal(field->name, key))
			found = number;
	}
	*match = found == NO_FIELD ? MATCH_NONE : MATCH_FOLDED;
	return found;
}

void
shape_guess(const Shape *shape, Bytes key, Bytes spelling, KeyGuess *guess)
{
	KeyMatch match;

	guess->field = shape_find(shape, key, &match);
	guess->match = (uint8_t) match;
	guess->want =
		(uint8_t) (match == MATCH_NONE ? WANT_NOTHING : shape->fields[guess->field].want);
	guess->len = (uint16_t) (spelling.len <= sizeof(guess->text) ? spelling.len : 0);
	memcpy(guess->text, spelling.data, guess->len);

	if (shape->strays != NULL && match != MATCH_EXACT &&
		shape_find(shape->strays, key, &match) == NO_FIELD)
		*shape->has_new_stray = true;
}

void
shape_fill(Shape *shape, const Variant *object)
{
	KeyGuess *guess = shape->guesses;

	shape_clear(shape);
	shape->whole = *object;
	shape->nkeys = object->count;
	for (const Variant *member = object->first; member; member = member->next)
	{
		Variant *slot;

		if (guess->len == 0 ||
			!bytes_equal(member->name, (Bytes){guess->text, guess->len}))
			shape_guess(shape, member->name, member->name, guess);
		slot = shape_claim(shape, guess);
		if (slot != NULL)
			*slot = *member;

		/* The last guess serves all the keys that have none of their own. */
		if (guess < shape->guesses + shape->nguesses - 1)
			guess++;
	}
}
