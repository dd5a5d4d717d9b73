/*
 * path.h
 *		Paths into a record, such as $.a.b[0] and $["odd key"].
 */
#ifndef KAFKA_FDW_PATH_H
#define KAFKA_FDW_PATH_H

#include "format/value/fault.h"
#include "format/value/variant.h"

#define PATH_MAX_STEPS 100
#define PATH_MAX_INDEX 999999

typedef struct PathStep
{
	Bytes key; /* NULL in a step to an element */
	size_t index;
	struct PathStep *next;
} PathStep;

/* "$" alone has no steps.  The keys may point into the text. */
extern bool path_parse(Bytes text, Arena *arena, PathStep **steps, Fault *fault);

/* Whether "inner" begins with all the steps of "outer", and has more. */
extern bool path_is_inside(const PathStep *inner, const PathStep *outer);

/*
 * Keys match exactly: a member, or else the union's branch that the value came in.
 * Returns NULL if there is no such value.  It goes into a string that a schema calls
 * JSON and, with "opens_strings", into one that has no schema.
 */
extern const Variant *path_follow(const PathStep *step, const Variant *value,
								  bool opens_strings, Arena *arena);

#endif
