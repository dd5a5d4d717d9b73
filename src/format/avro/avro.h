/*
 * avro.h
 *		Avro's binary encoding, as version 1.12 of its specification has it.
 */
#ifndef KAFKA_FDW_AVRO_H
#define KAFKA_FDW_AVRO_H

#include "format/connect.h"
#include "format/wire.h"

#define AVRO_DURATION_BYTES 12

/* The most that one container file may have */
#define AVRO_MAX_INFLATED_MB 64
#define AVRO_MAX_EMBEDDED_SCHEMA_MB 1
#define AVRO_MAX_CONTAINED_VALUES 200000000

/* Two bytes that mark a single object, and its schema's fingerprint. */
#define AVRO_SINGLE_MARK "\xC3\x01"
#define AVRO_SINGLE_PREFIX_LENGTH 10

#define AVRO_CONTAINER_MARK "Obj\x01"

/* Up to the union, in the order of their names in schema.c */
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
	AVRO_UNION,

	/* Only avro_resolve makes these, and they can only be read. */
	AVRO_DEFAULT, /* takes no bytes: it is "text", as a value of "items" */
	AVRO_MISMATCH /* makes the message malformed, for the reason in "text" */
} AvroKind;

typedef struct AvroType AvroType;

typedef struct AvroBranch
{
	Branch base;
	const AvroType *owner; /* the union that has the name */
	const AvroType *type;
} AvroBranch;

/* A record's field, an enum's symbol or a union's branch. */
typedef struct AvroPart
{
	Bytes name;
	const AvroType *type;	 /* of a symbol: NULL, or an AVRO_MISMATCH */
	const Variant *fallback; /* the default, as JSON; or NULL */
	const Variant *aliases;	 /* as JSON; or NULL */
	AvroBranch branch;
} AvroPart;

/* The scale of a big-decimal, whose values each have their own. */
#define AVRO_ANY_SCALE (-1)

struct AvroType
{
	AvroKind kind;
	ValueKind yields; /* by its logical type, if it has one */
	int scale;
	int precision; /* a decimal's digits, or the bits of an int that Connect narrows */
	bool has_no_index;	/* a reader's union, where the writer had one type */
	bool has_no_length; /* bytes that are the whole of a registry's message */
	size_t count;		/* of parts, or of a fixed's bytes */
	AvroPart *parts;
	const AvroType *items;		/* of an array or map */
	const ConnectType *connect; /* finishes each value, if set */
	ValueKind connect_kind;		/* for outlines, if not VALUE_NULL */
	Bytes name;					/* its own, or else its logical or basic type's */
	Bytes short_name;			/* its own with no namespace, or else its basic type's */
	const Variant *definition;	/* as JSON, if it is named */
	int number; /* from 1 among the named types, in the order of their definitions */
	AvroType *previous_named; /* in its bucket */
	Bytes text;
};

#define AVRO_NAME_BUCKETS 256

/* The named types that schemas have defined so far.  Zero it to begin. */
typedef struct AvroNames
{
	AvroType *last[AVRO_NAME_BUCKETS]; /* by the name's hash */
	int count;
} AvroNames;

typedef struct AvroBlock
{
	uint64_t records;
	Bytes data;
	size_t position; /* in the message */
} AvroBlock;

/* A container file that is being read. */
typedef struct AvroContainer
{
	Bytes schema; /* UTF-8 */
	bool is_deflated;
	Bytes sync;
	AvroBlock *block; /* the one that is being read */
	AvroBlock *end;
	uint64_t records_read;
	uint64_t records_left;
	size_t values_left;
} AvroContainer;

/* schema.c: the result points into the text.  Returns NULL on a fault. */
extern const AvroType *avro_compile(Bytes text, AvroNames *names, Arena *arena,
									Fault *fault);

/*
 * The type of a message after a registry's prefix, as Confluent's serializers
 * write it.
 */
extern const AvroType *avro_framed_type(const AvroType *type, Arena *arena);
extern Bytes avro_kind_name(AvroKind kind);
extern bool avro_derive(const Variant *outline, ByteBuf *out, Fault *fault);

/* outline.c */
extern void avro_outline(const AvroType *type, Variant *outline, Arena *arena);

/* branch.c */
extern AvroBranch avro_branch(const AvroType *owner, const AvroType *type);

/* Whether it is a record or a map, or a union that has one. */
extern bool avro_may_be_row(const AvroType *type);

/* fingerprint.c: the type must have been compiled from one text. */
extern Bytes avro_canonical_form(const AvroType *type, Arena *arena);
extern uint64_t avro_fingerprint(const AvroType *type, Arena *arena);

/* resolve.c: a type that reads what the writer wrote, as the reader would have it. */
extern const AvroType *avro_resolve(const AvroType *writer, const AvroType *reader,
									Arena *arena);

/* read.c: the record is all of a message from decoding->position on. */
extern Decoder *avro_decoder_create(const AvroType *type, const Shape *shape,
									Arena *arena);

/* Has such a decoder read one record from the wire, and no more. */
extern bool avro_read_record(const Decoder *decoder, Wire *wire, Decoding *decoding);

/* container.c.  These two check the header alone, and all but the records. */
extern bool avro_container_peek(AvroContainer *container, Wire *wire);
extern bool avro_container_open(AvroContainer *container, Bytes message, Arena *arena,
								Fault *fault);

/* The decoder is avro_decoder_create's, for the container's schema. */
extern DecodeStatus avro_container_next(AvroContainer *container, const Decoder *decoder,
										Decoding *decoding);

/* write.c */
extern Encoder *avro_encoder_create(const AvroType *type, Arena *arena);
extern bool avro_write_default(const AvroPart *field, ByteBuf *out, Fault *fault);

static inline bool
avro_read_long(Wire *wire, int64_t *result)
{
	uint64_t raw;

	if (!wire_varint(wire, &raw))
		return false;
	*result = unzigzag(raw);
	return true;
}

static inline bool
avro_read_bytes(Wire *wire, Bytes *bytes)
{
	int64_t len;

	return avro_read_long(wire, &len) &&
		   (len >= 0 || wire_fail(wire, FAULT_SYNTAX, "a length is negative")) &&
		   wire_take(wire, (uint64_t) len, bytes);
}

#endif
