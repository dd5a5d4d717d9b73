/*
 * outline.h
 *		A record's type, in no schema language.
 *
 * An outline is a tree of Variants, each standing for all values of its kind.
 * An array has one element.  VALUE_JSON stands for any JSON, and VALUE_NULL for
 * a type that is not known; VALUE_TEXT is JSON that comes in a string.  "declared"
 * says that schemas alone gave the type, and "bytes" has a member's default as SQL
 * reads it.  Tables and schemas are derived from each other through outlines.
 */
#ifndef KAFKA_FDW_OUTLINE_H
#define KAFKA_FDW_OUTLINE_H

#include "format/value/variant.h"

/* The bits of a VALUE_INT, or the digits of a VALUE_DECIMAL (0 for any number). */
#define outline_width(outline) ((outline)->integer)

/* A schema's outline goes no deeper than a table needs; all below is JSON. */
#define OUTLINE_DEPTH 3

/* More than a table has room for */
#define OUTLINE_MAX_MEMBERS 1500

/* As many as a numeric column can declare */
#define OUTLINE_MAX_DIGITS 1000

/* A member's depth.  Of all nested records, only a change event's row has columns. */
static inline int
outline_depth_of(Bytes name, int parent_depth)
{
	return parent_depth == 0 && (bytes_are(name, "after") || bytes_are(name, "before"))
			   ? 1
			   : OUTLINE_DEPTH - 1;
}

static inline bool
outline_ends(const Variant *outline, int depth)
{
	return outline->kind == VALUE_ARRAY ? depth >= OUTLINE_DEPTH
										: outline->kind == VALUE_OBJECT && depth > 1;
}

/* Finds an object's member, or adds it at the end. */
extern Variant *outline_member(Variant *object, Bytes name, Arena *arena);

/* Makes it a decimal; one of any size, if no column could declare these. */
extern void outline_set_decimal(Variant *outline, int64_t digits, int64_t scale);

/* Notes a schema's default, unless it is one that only stands in for a function. */
extern void outline_set_default(Variant *outline, const Variant *value, Arena *arena);

/* Whether both are objects with the same names, or neither is an object. */
extern bool outline_has_same_members(const Variant *outline, const Variant *other);

/* These widen an outline to cover another, or a value from JSON or CSV. */
extern void outline_merge(Variant *outline, const Variant *other, Arena *arena);
extern void outline_observe(Variant *outline, const Variant *value, int depth,
							Arena *arena);

#endif
