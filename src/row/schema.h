/*
 * schema.h
 *		Avro and Protobuf tables: their schemas, from options or from a registry.
 */
#ifndef KAFKA_FDW_SCHEMA_H
#define KAFKA_FDW_SCHEMA_H

#include "format/avro/avro.h"
#include "format/protobuf/proto.h"
#include "registry/registry.h"

/* One of the two is set. */
typedef struct RecordType
{
	const AvroType *avro;
	const ProtoType *proto;
} RecordType;

/* The schema that a message names, and how. */
typedef struct Frame
{
	Bytes bytes; /* from the magic byte on */
	bool in_header;
	size_t length; /* of the magic byte and the id; then also of any indexes */
} Frame;

/* Reads by one schema, and says which. */
typedef struct TypeDecoder
{
	Decoder base;
	Decoder *inner;
	WriterSchema schema;
} TypeDecoder;

static inline void
name_writer_schema(TypeDecoder *decoder, Decoding *decoding)
{
	decoding->schema = &decoder->schema;
	decoding->branch.data = NULL;
}

static inline void
refuse_unframed(Fault *fault)
{
	fault_set(fault, FAULT_UNFRAMED, 0, "it does not name its schema");
}

/* Each writer's schema is compiled along with this many bytes more. */
static inline size_t
reader_schema_size(const TableOptions *options)
{
	return options->avro_reader_schema ? strlen(options->avro_reader_schema) : 0;
}

/* No frame is the start of another, so this tells whether it is the known one. */
static inline bool
frame_begins_with(const Frame *frame, Bytes known)
{
	return known.len <= frame->bytes.len &&
		   memcmp(known.data, frame->bytes.data, known.len) == 0;
}

/* schema.c */
extern void check_schema_options(const TableOptions *options);
extern bool is_bare(const TableOptions *options);
extern TableOptions *options_for_key(const ServerOptions *server,
									 const TableOptions *options, Format format);
extern RecordType type_from_options(const TableOptions *options, Arena *arena);

/* A writer's type with the table's avro_reader_schema, if any, applied. */
extern RecordType as_read(const TableOptions *options, RecordType type, Arena *arena);

/* For a registry's texts.  Of Protobuf it gives the message named, or else the first. */
extern RecordType compile_texts(Format format, const List *texts, const char *message,
								const char *source, Arena *arena);

/* Fails if the server has none, with a hint for a table in that format. */
extern void require_registry(const ServerOptions *server, Format format);

/* type_reader.c */
extern TypeDecoder *type_decoder_create(const TableOptions *options, RecordType type,
										bool is_key, const Shape *shape, Arena *arena);
extern void plan_bare_values(Shape *shape, const List *columns,
							 const TableOptions *options);

/* A type that is no record's is outlined as one whose only field is "value". */
extern void outline_record_type(RecordType type, Variant *outline, Arena *arena);

/* avro_reader.c */
extern Decoder *avro_reader_create(const TableOptions *options, bool is_key,
								   const Shape *shape, Arena *plan);
extern bool is_avro_container(Bytes value);

/* Widens an outline by a container file's schema.  False if its header is bad. */
extern bool outline_avro_container(const TableOptions *options, Bytes value,
								   Variant *outline, Arena *arena);

/* schema_reader.c */
extern bool find_frame(const Message *message, Frame *frame);
extern RegistrySchema *fetch_framed(const Registry *registry, const Frame *frame);
extern bool compile_framed(const RegistrySchema *schema, Frame *frame, Arena *arena,
						   RecordType *type, Fault *fault);
extern Decoder *schema_decoder_create(const ServerOptions *server,
									  const TableOptions *options, const Shape *shape,
									  Arena *plan);

/* Reads a message whose value is a key.  With FORMAT_RAW, the registry says which. */
extern Decoder *key_decoder_create(const ServerOptions *server,
								   const TableOptions *options, const Shape *shape,
								   Arena *plan);
extern bool names_key_schema(const Message *message);

/* What the registry has said of the ids so far.  Takes any decoder, or NULL. */
extern IdAnswers schema_decoder_answers(const Decoder *decoder);

/* schema_writer.c; the columns are TableColumns */
extern Encoder *schema_encoder_create(const ServerOptions *server,
									  const TableOptions *options, const List *columns,
									  Arena *plan);

#endif
