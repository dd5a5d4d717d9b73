/*
 * proto.h
 *		Protocol Buffers: proto2, proto3 and editions.
 */
#ifndef KAFKA_FDW_PROTO_H
#define KAFKA_FDW_PROTO_H

#include "format/wire.h"

#define PROTO_MAX_NUMBER ((1 << 29) - 1)

typedef enum WireType
{
	WIRE_VARINT = 0,
	WIRE_FIXED64 = 1,
	WIRE_LENGTH = 2,
	WIRE_GROUP = 3,
	WIRE_GROUP_END = 4,
	WIRE_FIXED32 = 5
} WireType;

/* Numbered as in descriptor.proto */
typedef enum ProtoKind
{
	PROTO_UNRESOLVED,
	PROTO_DOUBLE,
	PROTO_FLOAT,
	PROTO_INT64,
	PROTO_UINT64,
	PROTO_INT32,
	PROTO_FIXED64,
	PROTO_FIXED32,
	PROTO_BOOL,
	PROTO_STRING,
	PROTO_GROUP,
	PROTO_MESSAGE,
	PROTO_BYTES,
	PROTO_UINT32,
	PROTO_ENUM,
	PROTO_SFIXED32,
	PROTO_SFIXED64,
	PROTO_SINT32,
	PROTO_SINT64,
	PROTO_KINDS
} ProtoKind;

typedef struct ProtoKindInfo
{
	const char *name;
	WireType wire;
	ValueKind yields;
	int bits;
} ProtoKindInfo;

extern const ProtoKindInfo proto_kinds[PROTO_KINDS];

/* What a type stands for, beyond its fields. */
typedef enum ProtoMeaning
{
	MEANS_ITSELF,
	MEANS_UNDEFINED, /* one of Google's or Confluent's that is not built in */
	MEANS_FIRST,	 /* its one field: a wrapper, Struct or ListValue */
	MEANS_JSON_VALUE,
	MEANS_JSON_TEXT,
	MEANS_LIST, /* elements, and the places of NULLs among them */
	MEANS_TIMESTAMP,
	MEANS_DURATION,
	MEANS_DATE,
	MEANS_TIME,
	MEANS_DECIMAL
} ProtoMeaning;

typedef enum ProtoOrigin
{
	PROTO_FROM_SCHEMA,
	PROTO_WELL_KNOWN, /* built in, and replaces a schema's type of the same name */
	PROTO_SPARE		  /* built in, and gives way to one */
} ProtoOrigin;

/* Those of an edition's features that bear on the wire.  Zero is "inherit". */
typedef struct ProtoFeatures
{
	int presence;
	int repetition;
	int nesting;
} ProtoFeatures;

#define PRESENCE_EXPLICIT 1
#define PRESENCE_IMPLICIT 2
#define PRESENCE_REQUIRED 3
#define REPETITION_PACKED 1
#define REPETITION_EXPANDED 2
#define NESTING_LENGTH 1
#define NESTING_DELIMITED 2

typedef struct ProtoType ProtoType;

/* A message's field, or an enum's value. */
typedef struct ProtoField
{
	Bytes name;
	int32_t number;
	ProtoKind kind;
	bool repeated;
	int oneof;				/* from 1, or 0 */
	ProtoFeatures features; /* all set, once linked */
	Bytes type_name;
	const ProtoType *type;
} ProtoField;

/* A message or enum; or a file, which is named after its package. */
struct ProtoType
{
	Bytes name; /* in full */
	bool is_enum;
	bool is_map_entry;
	bool is_indexed; /* Confluent's prefix counts it among its parent's messages */
	ProtoOrigin origin;
	ProtoMeaning meaning;
	ProtoFeatures features; /* of a file */
	ProtoField *fields;
	size_t nfields;
	int noneofs;
	ByteBuf field_space;
	const ProtoType *parent;
	ProtoType *next; /* in its pool */
};

/* The types of some files, in the order of their definitions. */
typedef struct ProtoPool
{
	Arena *arena;
	Fault *fault;
	ProtoType *first;
	ProtoType *last;
	int count;
	const ProtoType *last_file;
} ProtoPool;

/* One field as it is on the wire. */
typedef struct ProtoItem
{
	int32_t number;
	WireType wire;
	uint64_t bits;
	Bytes bytes;
} ProtoItem;

#define proto_refuse(pool, ...)                                                          \
	(fault_set((pool)->fault, FAULT_SYNTAX, 0, __VA_ARGS__), false)

/* pool.c.  Set a pool's arena and fault, add files, and link it. */
extern ProtoType *proto_add_type(ProtoPool *pool, const ProtoType *parent, Bytes name);
extern void proto_add_field(ProtoType *type, const ProtoField *field);
extern void proto_set_syntax(ProtoType *file, Bytes syntax);
extern void proto_inherit_features(ProtoFeatures *features, ProtoFeatures outer);

/* These return NULL if there is no such message. */
extern const ProtoType *proto_find(const ProtoPool *pool, Bytes name);
extern const ProtoType *proto_child(const ProtoType *parent, int64_t index);

/* Confluent's list of indexes, which leads from a file to one of its messages. */
extern const ProtoType *proto_read_indexes(Wire *wire, const ProtoType *file);
extern void proto_print_indexes(ByteBuf *out, const ProtoType *type);

static inline bool
proto_is_map(const ProtoField *field)
{
	return field->repeated && field->type != NULL && field->type->is_map_entry;
}

/* link.c: call it once, after the last file is added. */
extern bool proto_link(ProtoPool *pool);

/* descriptor.c and source.c.  The pool points into what it is given. */
extern bool proto_add_descriptor(ProtoPool *pool, Bytes file);
extern bool proto_add_descriptor_set(ProtoPool *pool, Bytes set);
extern bool proto_add_source(ProtoPool *pool, Bytes text);

/* built_in.c */
extern bool proto_add_built_in(ProtoPool *pool);

/* known.c */
extern const ValueKind proto_meaning_kinds[]; /* VALUE_NULL for that of the first field */
extern ProtoMeaning proto_meaning(const ProtoType *type);

/* Between what a type means and its fields, which are in an array. */
extern void proto_to_meaning(const ProtoType *type, const Variant *fields, Variant *value,
							 Arena *arena);
extern bool proto_from_meaning(const ProtoType *type, const Variant *value,
							   Variant *fields, Arena *arena);

/* outline.c */
extern void proto_outline(const ProtoType *type, Variant *outline, Arena *arena);
extern bool proto_derive(const Variant *outline, ByteBuf *out, Fault *fault);

/* read.c: the record is all of a message from decoding->position on. */
extern Decoder *proto_decoder_create(const ProtoType *type, const Shape *shape,
									 Arena *arena);

/* Reads a field of no particular type; a group's contents are passed over. */
extern bool proto_read_item(Wire *wire, ProtoItem *item);

/* write.c */
extern Encoder *proto_encoder_create(const ProtoType *type, Arena *arena);

#endif
