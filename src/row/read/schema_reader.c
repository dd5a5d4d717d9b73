/*
 * schema_reader.c
 *		Reading each message by the schema that it names.
 *
 * What is wrong with a message makes it bad.  What is wrong with the registry,
 * or with a schema in it, is an error.
 */
#include "postgres.h"

#include "compat/compat.h"
#include "row/schema.h"
#include "util/arena.h"

#define MAGIC_ID 0
#define MAGIC_GUID 1
#define GUID_PREFIX_LENGTH (1 + UUID_BYTES)
#define SCHEMA_HEADER "__value_schema_id"

/* Past either, a scan forgets the schemas that it has compiled. */
#define MAX_COMPILED 1000
#define MAX_COMPILED_SIZE ((size_t) 16 * 1024 * 1024)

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
	MemoryContext context; /* has the registry's arena and the known frames */
	KnownFrame *known;
	int count;
	size_t size;
} FramedDecoder;

static Decoder *
decoder_for(RecordType type, const Shape *shape, Arena *arena)
{
	return type.avro ? avro_decoder_create(type.avro, shape, arena)
					 : proto_decoder_create(type.proto, shape, arena);
}

bool
find_frame(const Message *message, Frame *frame)
{
	*frame = (Frame){message->value, false, CONFLUENT_PREFIX_LENGTH};
	for (int i = 0; i < message->nheaders; i++)
	{
		if (strcmp(message->headers[i].name, SCHEMA_HEADER) == 0)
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

static uint32
frame_id(const Frame *frame)
{
	return __builtin_bswap32((uint32) little_endian((Bytes){frame->bytes.data + 1, 4}));
}

static char *
frame_name(const Frame *frame, Arena *arena)
{
	Variant guid = {.kind = VALUE_UUID, .bytes = {frame->bytes.data + 1, UUID_BYTES}};
	Bytes text;

	if (frame->bytes.data[0] == MAGIC_ID)
		return psprintf("schema %u", frame_id(frame));
	text = variant_text(&guid, arena);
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
	else if (schema->format != decoder->registry.format)
		fault_set(&known->fault, FAULT_SCHEMA, 0, "its %s is for format '%s'",
				  frame_name(frame, arena), option_keyword("format", schema->format));
	else if (compile_framed(schema, frame, arena, &type, &known->fault))
		known->decoder = decoder_for(type, shape, arena);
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

	if (!find_frame(decoding->message, &frame))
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

Decoder *
schema_decoder_create(const ServerOptions *server, const TableOptions *options,
					  const Shape *shape, Arena *plan)
{
	FramedDecoder *decoder;

	if (is_bare(options))
		return decoder_for(type_from_options(options, plan), shape, plan);

	decoder = palloc0(sizeof(FramedDecoder));
	decoder->base.next = framed_next;
	decoder->registry = open_registry(server, options->format, NULL);
	decoder->context = AllocSetContextCreate(CurrentMemoryContext, "kafka_fdw schemas",
											 ALLOCSET_DEFAULT_SIZES);
	forget_frames(decoder);
	return &decoder->base;
}
