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

/* For Protobuf it gives the message of that name, or else the file's first. */
extern RecordType compile_texts(Format format, const List *texts, const char *message,
								const char *source, Arena *arena);
extern Registry open_registry(const ServerOptions *server, Format format, Arena *arena);
extern const char *subject_of(const TableOptions *options);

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
extern void outline_record_type(RecordType type, Variant *outline, Arena *arena);

/* schema_writer.c; the columns are TableColumns */
extern Encoder *schema_encoder_create(const ServerOptions *server,
									  const TableOptions *options, const List *columns,
									  Arena *plan);

#endif
