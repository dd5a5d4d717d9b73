/*
 * schema_reader.c
 *		Reading each message by the schema that it names.
 *
 * What is wrong with a message makes it bad.  What is wrong with the registry,
 * or with a schema in it, is an error.
 */
#include "postgres.h"

#include "compat/compat.h"
#include "format/json/json.h"
#include "row/schema.h"
#include "util/arena.h"

#define MAGIC_ID 0
#define MAGIC_GUID 1
#define GUID_PREFIX_LENGTH (1 + UUID_BYTES)
#define VALUE_SCHEMA_HEADER "__value_schema_id"
#define KEY_SCHEMA_HEADER "__key_schema_id"

/* Past either, a scan forgets the schemas that it has compiled. */
#define MAX_COMPILED 1000
#define MAX_COMPILED_SIZE ((size_t) 16 * 1024 * 1024)

/* Reads by one schema, and says which. */
typedef struct SchemaDecoder
{
	Decoder base;
	Decoder *inner;
	WriterSchema schema;
} SchemaDecoder;

typedef struct KnownFrame
{
	Bytes bytes;
	Decoder *decoder; /* NULL if its messages are bad */
	Fault fault;
	struct KnownFrame *next;
} KnownFrame;

typedef struct FramedDecoder
{
	Decoder base;
	Registry registry;
	const char *header;	   /* which may name the schema */
	MemoryContext context; /* has the registry's arena and the known frames */
	KnownFrame *known;
	int count;
	size_t size;
} FramedDecoder;

void
outline_record_type(RecordType type, Variant *outline, Arena *arena)
{
	if (type.proto != NULL)
		proto_outline(type.proto, outline, arena);
	else
		avro_outline(type.avro, outline, arena);
}

static DecodeStatus
schema_next(Decoder *base, Decoding *decoding)
{
	SchemaDecoder *decoder = (SchemaDecoder *) base;

	decoding->schema = &decoder->schema;
	decoding->branch.data = NULL;
	return decoder->inner->next(decoder->inner, decoding);
}

static Decoder *
decoder_for(RecordType type, Variant id, const Shape *shape, Arena *arena)
{
	SchemaDecoder *decoder = arena_zero(arena, sizeof(SchemaDecoder));

	decoder->base.next = schema_next;
	decoder->inner = type.avro ? avro_decoder_create(type.avro, shape, arena)
							   : proto_decoder_create(type.proto, shape, arena);
	decoder->schema.id = id;
	decoder->schema.name = type.avro ? type.avro->name : type.proto->name;
	outline_record_type(type, &decoder->schema.outline, arena);
	return &decoder->base;
}

/* A key whose schema is a JSON Schema, which says nothing that we need. */
static DecodeStatus
json_key_next(Decoder *base, Decoding *decoding)
{
	Bytes key = decoding->message->value;
	const char *start = key.data + decoding->position;

	decoding->schema = NULL;
	return check_text(key, start, &decoding->fault) &&
				   json_parse(bytes_between(start, key.data + key.len),
							  &decoding->shape->whole, decoding->arena, &decoding->fault)
			   ? DECODE_LAST
			   : DECODE_MALFORMED;
}

static Decoder json_key_decoder = {json_key_next};

static bool
find_frame_in(const Message *message, const char *header, Frame *frame)
{
	*frame = (Frame){message->value, false, CONFLUENT_PREFIX_LENGTH};
	for (int i = 0; i < message->nheaders; i++)
	{
		if (strcmp(message->headers[i].name, header) == 0)
		{
			frame->bytes = message->headers[i].value;
			frame->in_header = true;
		}
	}
	if (frame->bytes.len < CONFLUENT_PREFIX_LENGTH)
		return false;
	if (frame->bytes.data[0] == MAGIC_ID)
		return true;
	frame->length = GUID_PREFIX_LENGTH;
	return frame->in_header && frame->bytes.data[0] == MAGIC_GUID &&
		   frame->bytes.len >= GUID_PREFIX_LENGTH;
}

bool
find_frame(const Message *message, Frame *frame)
{
	return find_frame_in(message, VALUE_SCHEMA_HEADER, frame);
}

bool
names_key_schema(const Message *message)
{
	Frame frame;

	return find_frame_in(message, KEY_SCHEMA_HEADER, &frame);
}

static uint32
frame_id(const Frame *frame)
{
	return __builtin_bswap32((uint32) little_endian((Bytes){frame->bytes.data + 1, 4}));
}

static Variant
schema_id(const Frame *frame, Arena *arena)
{
	Variant guid = {.kind = VALUE_UUID, .bytes = {frame->bytes.data + 1, UUID_BYTES}};

	if (frame->bytes.data[0] == MAGIC_ID)
		return (Variant){.kind = VALUE_INT, .integer = frame_id(frame)};
	return (Variant){.kind = VALUE_STRING, .bytes = variant_text(&guid, arena)};
}

static char *
frame_name(const Frame *frame, Arena *arena)
{
	Variant id = schema_id(frame, arena);
	Bytes text = variant_text(&id, arena);

	return psprintf("schema %.*s", (int) text.len, text.data);
}

RegistrySchema *
fetch_framed(const Registry *registry, const Frame *frame)
{
	return frame->bytes.data[0] == MAGIC_ID
			   ? registry_by_id(registry, frame_id(frame))
			   : registry_by_guid(registry, frame->bytes.data + 1);
}

/* Takes Protobuf's indexes into the frame.  False if they are bad. */
bool
compile_framed(const RegistrySchema *schema, Frame *frame, Arena *arena, RecordType *type,
			   Fault *fault)
{
	Wire wire = wire_open(frame->bytes, arena, fault);

	*type = compile_texts(schema->format, schema->texts, NULL,
						  psprintf("the registry's %s", frame_name(frame, arena)), arena);
	if (type->proto == NULL)
		return true;
	wire.p += frame->length;
	type->proto = proto_read_indexes(&wire, type->proto->parent);
	frame->length = (size_t) (wire.p - wire.start);
	return type->proto != NULL;
}

static void
forget_frames(FramedDecoder *decoder)
{
	MemoryContext caller = MemoryContextSwitchTo(decoder->context);

	MemoryContextDeleteChildren(decoder->context);
	MemoryContextReset(decoder->context);
	decoder->registry.arena = arena_create();
	decoder->known = NULL;
	decoder->count = 0;
	decoder->size = 0;
	MemoryContextSwitchTo(caller);
}

static const KnownFrame *
learn_frame(FramedDecoder *decoder, Frame *frame, const Shape *shape)
{
	Arena *arena = decoder->registry.arena;
	KnownFrame *known = palloc0(sizeof(KnownFrame));
	const RegistrySchema *schema = fetch_framed(&decoder->registry, frame);
	RecordType type;

	decoder->count++;
	decoder->size += schema ? schema->size : 0;
	if (schema == NULL)
		fault_set(&known->fault, FAULT_SCHEMA, 0, "the registry has no %s",
				  frame_name(frame, arena));
	else if (decoder->registry.format == FORMAT_RAW && schema->format == FORMAT_JSON)
		known->decoder = &json_key_decoder;
	else if (decoder->registry.format != FORMAT_RAW &&
			 schema->format != decoder->registry.format)
		fault_set(&known->fault, FAULT_SCHEMA, 0, "its %s is for format '%s'",
				  frame_name(frame, arena), option_keyword("format", schema->format));
	else if (compile_framed(schema, frame, arena, &type, &known->fault))
		known->decoder = decoder_for(type, schema_id(frame, arena), shape, arena);
	else
		return known;

	known->bytes = (Bytes){
		memcpy(palloc(frame->length), frame->bytes.data, frame->length), frame->length};
	known->next = decoder->known;
	return decoder->known = known;
}

static DecodeStatus
framed_next(Decoder *base, Decoding *decoding)
{
	FramedDecoder *decoder = (FramedDecoder *) base;
	const KnownFrame *known = decoder->known;
	Frame frame;

	if (!find_frame_in(decoding->message, decoder->header, &frame))
	{
		fault_set(&decoding->fault, FAULT_UNFRAMED, 0, "it does not name its schema");
		return DECODE_MALFORMED;
	}
	while (known != NULL && !frame_begins_with(&frame, known->bytes))
		known = known->next;

	if (known == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(decoder->context);

		if (decoder->count >= MAX_COMPILED || decoder->size >= MAX_COMPILED_SIZE)
			forget_frames(decoder);
		known = learn_frame(decoder, &frame, decoding->shape);
		MemoryContextSwitchTo(caller);
	}
	if (known->decoder == NULL)
	{
		decoding->fault = known->fault;
		return DECODE_MALFORMED;
	}
	decoding->position = frame.in_header ? 0 : known->bytes.len;
	return known->decoder->next(known->decoder, decoding);
}

static Decoder *
create_decoder(const ServerOptions *server, const TableOptions *options,
			   const char *header, const Shape *shape, Arena *plan)
{
	FramedDecoder *decoder;

	if (is_bare(options))
		return decoder_for(type_from_options(options, plan),
						   (Variant){.kind = VALUE_NULL}, shape, plan);

	decoder = palloc0(sizeof(FramedDecoder));
	decoder->base.next = framed_next;
	decoder->header = header;
	decoder->registry = open_registry(server, options->format, NULL);
	decoder->context = AllocSetContextCreate(CurrentMemoryContext, "kafka_fdw schemas",
											 ALLOCSET_DEFAULT_SIZES);
	forget_frames(decoder);
	return &decoder->base;
}

Decoder *
schema_decoder_create(const ServerOptions *server, const TableOptions *options,
					  const Shape *shape, Arena *plan)
{
	return create_decoder(server, options, VALUE_SCHEMA_HEADER, shape, plan);
}

Decoder *
key_decoder_create(const ServerOptions *server, const TableOptions *options,
				   const Shape *shape, Arena *plan)
{
	return create_decoder(server, options, KEY_SCHEMA_HEADER, shape, plan);
}
