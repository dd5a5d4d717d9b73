/*
 * shape.h
 *		The named fields that are looked for in a record, and what was found.
 *
 * A key goes to the field that it spells exactly, or else to the first that it
 * spells ignoring case.  Fields that nobody wants take part too, so that the
 * outcome is the same for every query.
 */
#ifndef KAFKA_FDW_SHAPE_H
#define KAFKA_FDW_SHAPE_H

#include "format/value/variant.h"

#define NO_FIELD (-1)

/* A match replaces an earlier one unless it is worse. */
typedef enum KeyMatch
{
	MATCH_NONE,
	MATCH_FOLDED,
	MATCH_EXACT
} KeyMatch;

typedef enum Want
{
	WANT_NOTHING,
	WANT_VALUE, /* if nested, it may come as VALUE_JSON */
	WANT_TREE
} Want;

typedef struct ShapeField
{
	Bytes name;
	bool exact_only;
	Want want;
	bool begins_path; /* so it may name a branch of a top-level union */
} ShapeField;

/* How the key at some place in the last record was spelt, and where it went. */
typedef struct KeyGuess
{
	char text[56];
	int32_t field;
	uint16_t len; /* 0 if there is no guess */
	uint8_t match;
	uint8_t want;
} KeyGuess;

typedef struct Shape
{
	ShapeField *fields;
	int nfields;
	int *buckets; /* field numbers plus one, by folded hash */
	uint32_t mask;
	KeyGuess *guesses; /* for shape_fill */
	size_t nguesses;
	bool whole_wanted; /* so a decoder may leave out no member */

	/* A message that is one value, and no record, is malformed unless one is set. */
	Bytes bare_name;	   /* the value is the field of this name */
	bool takes_bare_whole; /* and it is "whole" as well */

	/*
	 * If "strays" is set, shape_guess raises the flag for a key that is spelt as no
	 * field is, here or there.  So finding new keys costs nothing while keys repeat.
	 */
	const struct Shape *strays;
	bool *has_new_stray;

	/* The current record */
	Variant whole;
	size_t nkeys;
	uint8_t *matches; /* a KeyMatch for each field */
	Variant *values;  /* set for the fields that are matched and wanted */
} Shape;

extern Shape *shape_create(int max_fields, Arena *arena);

/* Returns the field's number, which is an earlier one's if the name is the same. */
extern int shape_add(Shape *shape, Bytes name, bool exact_only, Want want);

extern int shape_find(const Shape *shape, Bytes key, KeyMatch *match);

/* Looks a key up, and remembers the outcome under "spelling" if that fits. */
extern void shape_guess(const Shape *shape, Bytes key, Bytes spelling, KeyGuess *guess);

/* Makes a VALUE_OBJECT the current record. */
extern void shape_fill(Shape *shape, const Variant *object);

static inline void
shape_clear(Shape *shape)
{
	memset(shape->matches, MATCH_NONE, (size_t) shape->nfields);
	shape->whole.kind = VALUE_NULL;
	shape->nkeys = 0;
}

/* Notes a key, and returns where its value goes; or NULL if nobody wants it. */
static inline Variant *
shape_claim(Shape *shape, const KeyGuess *key)
{
	if (key->field == NO_FIELD || key->match < shape->matches[key->field])
		return NULL;
	shape->matches[key->field] = key->match;
	return key->want == WANT_NOTHING ? NULL : &shape->values[key->field];
}

/* A wanted field's value in the current record, or NULL. */
static inline Variant *
shape_value(const Shape *shape, int field)
{
	return shape->matches[field] != MATCH_NONE ? &shape->values[field] : NULL;
}

#endif
