/*
 * variant.h
 *		A value of any format, on its way to or from a column.
 */
#ifndef KAFKA_FDW_VARIANT_H
#define KAFKA_FDW_VARIANT_H

#include "format/value/arena.h"

/* Trees are walked by recursion, so no decoder may build a deeper one. */
#define MAX_DEPTH 1000

#define UUID_BYTES 16

/* Each kind names the fields that hold it.  All text is valid UTF-8. */
typedef enum ValueKind
{
	VALUE_NULL,
	VALUE_NUMBER,	   /* bytes: a number as JSON spells it */
	VALUE_STRING,	   /* bytes */
	VALUE_TEXT,		   /* bytes: untyped, as a CSV field is, so json columns parse it */
	VALUE_BOOL,		   /* integer: 0 or 1 */
	VALUE_INT,		   /* integer */
	VALUE_UINT,		   /* integer, cast from unsigned */
	VALUE_FLOAT,	   /* real, widened from single precision */
	VALUE_DOUBLE,	   /* real */
	VALUE_BYTES,	   /* bytes */
	VALUE_UUID,		   /* bytes: UUID_BYTES of them */
	VALUE_DECIMAL,	   /* see variant_set_decimal */
	VALUE_DATE,		   /* integer: days since 1970, within 32 bits */
	VALUE_TIME,		   /* integer: 10^-scale seconds since midnight; scale is 0 to 9 */
	VALUE_TIMESTAMP,   /* the same since 1970, on a clock with no zone */
	VALUE_TIMESTAMPTZ, /* the same since 1970 UTC */
	VALUE_INTERVAL,	   /* months, days, and microseconds in integer */
	VALUE_BITS,		   /* bytes, the lowest first, and the number of bits in scale */
	VALUE_TIMETZ,	   /* only in outlines; such a value is a string */
	VALUE_OBJECT,	   /* first and count; bytes has its JSON text, if it came as such */
	VALUE_ARRAY,	   /* likewise */
	VALUE_JSON,		   /* bytes: valid JSON text that has not been made a tree */
	VALUE_INVALID	   /* bytes: the reason why no column can take it */
} ValueKind;

typedef enum NameCheck
{
	NAME_UNCHECKED,
	NAME_NO_NUL,
	NAME_HALF_SURROGATE
} NameCheck;

/* The branch of a union that a value came in. */
typedef struct Branch
{
	/* Whether a path's step with this key stands for the branch */
	bool (*is_named)(const struct Branch *branch, Bytes key);
} Branch;

/* Zero is the right value for every field that a kind does not name. */
typedef struct Variant
{
	ValueKind kind;
	bool escaped;		/* the string still has its JSON escapes */
	bool no_nul;		/* the text is known to be free of zero bytes */
	bool declared;		/* a string by a Connect schema; a count in an epoch's unit */
	uint8_t name_check; /* a NameCheck */
	union
	{
		int32_t scale;
		int32_t months;
		uint32_t count;
	};
	union
	{
		int32_t days;
		struct
		{
			bool is_zoned;	 /* a string that a schema calls a point in time */
			bool is_single;	 /* a number that a schema calls a float */
			bool is_decoded; /* a string or array out of a string that held a document */
			bool has_number; /* a string that names an enum's number, in integer */
		};
	};
	Bytes bytes;
	union
	{
		int64_t integer;
		double real;
		struct Variant *first;
	};
	const Branch *branch; /* or NULL */
	Bytes name;			  /* in an object */
	struct Variant *next; /* in an object or array */
} Variant;

static inline bool
variant_is_textual(const Variant *value)
{
	return value->kind >= VALUE_NUMBER && value->kind <= VALUE_TEXT;
}

static inline bool
variant_is_nested(const Variant *value)
{
	return value->kind >= VALUE_OBJECT && value->kind <= VALUE_JSON;
}

static inline bool
variant_is_enum(const Variant *value)
{
	return value->kind == VALUE_STRING && value->has_number;
}

static inline void
variant_set_bytes(Variant *value, ValueKind kind, Bytes bytes)
{
	value->kind = kind;
	value->bytes = bytes;
}

static inline void
variant_set_integer(Variant *value, ValueKind kind, int64_t integer, int scale)
{
	value->kind = kind;
	value->integer = integer;
	value->scale = scale;
}

/* Adds a NULL child after "last", which is NULL for the first one. */
static inline Variant *
variant_append(Variant *parent, Variant *last, Arena *arena)
{
	Variant *child = arena_zero(arena, sizeof(Variant));

	*(last ? &last->next : &parent->first) = child;
	parent->count++;
	return child;
}

/* A big-endian two's complement integer times 10^-scale; invalid if too large. */
extern void variant_set_decimal(Variant *value, Bytes unscaled, int64_t scale);

/* These return NULL unless "parent" is a tree that has the child. */
extern Variant *variant_member(const Variant *parent, Bytes name);
extern Variant *variant_member_any_case(const Variant *parent, Bytes name);
extern Variant *variant_element(const Variant *parent, size_t index);

/* Appends a scalar as SQL's input functions read it; strings go as they are. */
extern void variant_print(ByteBuf *out, const Variant *value);
extern Bytes variant_text(const Variant *value, Arena *arena);

#endif
