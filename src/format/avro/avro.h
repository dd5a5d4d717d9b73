/*
 * avro.h
 *		Avro's binary encoding, as version 1.12 of its specification has it.
 */
#ifndef KAFKA_FDW_AVRO_H
#define KAFKA_FDW_AVRO_H

#include "format/connect.h"
#include "format/wire.h"

#define AVRO_DURATION_BYTES 12

/* In the order of their names in schema.c */
typedef enum AvroKind
{
	AVRO_NULL,
	AVRO_BOOLEAN,
	AVRO_INT,
	AVRO_LONG,
	AVRO_FLOAT,
	AVRO_DOUBLE,
	AVRO_BYTES,
	AVRO_STRING,
	AVRO_RECORD,
	AVRO_ENUM,
	AVRO_FIXED,
	AVRO_ARRAY,
	AVRO_MAP,
	AVRO_UNION
} AvroKind;

typedef struct AvroType AvroType;

/* A record's field, an enum's symbol or a union's branch. */
typedef struct AvroPart
{
	Bytes name;
	const AvroType *type;
	const Variant *fallback; /* the default, as JSON; or NULL */
} AvroPart;

/* The scale of a big-decimal, whose values each have their own. */
#define AVRO_ANY_SCALE (-1)

struct AvroType
{
	AvroKind kind;
	ValueKind yields; /* by its logical type, if it has one */
	int scale;
	int precision; /* a decimal's digits, or the bits of an int that Connect narrows */
	size_t count;  /* of parts, or of a fixed's bytes */
	AvroPart *parts;
	const AvroType *items;		/* of an array or map */
	const ConnectType *connect; /* finishes each value, if set */
	ValueKind connect_kind;		/* for outlines, if not VALUE_NULL */
	Bytes name;					/* its own, or else its logical or basic type's */
	AvroType *previous_named;
};

/* The named types that schemas have defined so far.  Zero it to begin. */
typedef struct AvroNames
{
	AvroType *last;
	int count;
} AvroNames;

static inline bool
avro_may_be_row(const AvroType *type)
{
	return type->yields == VALUE_OBJECT || type->kind == AVRO_UNION;
}

/* schema.c: the result points into the text.  Returns NULL on a fault. */
extern const AvroType *avro_compile(Bytes text, AvroNames *names, Arena *arena,
									Fault *fault);
extern void avro_outline(const AvroType *type, Variant *outline, Arena *arena);
extern bool avro_derive(const Variant *outline, ByteBuf *out, Fault *fault);

/* read.c: the record is all of a message from decoding->position on. */
extern Decoder *avro_decoder_create(const AvroType *type, const Shape *shape,
									Arena *arena);

/* write.c */
extern Encoder *avro_encoder_create(const AvroType *type, Arena *arena);

#endif
