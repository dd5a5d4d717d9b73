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
	IdAnswers answers;
	bool is_key;
	Decoder *unframed;	   /* for Avro messages that name no schema; or NULL */
	MemoryContext context; /* has the registry's arena and the known frames */
	KnownFrame *known;
	int count;
	size_t size;
} FramedDecoder;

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
	const TableOptions *options = decoder->registry.table;
	const RegistrySchema *schema;
	RecordType type;

	require_registry(decoder->registry.server, options->format);
	schema = fetch_framed(&decoder->registry, frame);
	decoder->answers.found_any |= schema != NULL;
	decoder->answers.denied_any |= schema == NULL;
	decoder->count++;
	decoder->size += schema ? schema->size + reader_schema_size(options) : 0;
	if (schema == NULL)
		fault_set(&known->fault, FAULT_SCHEMA, 0,
				  "the registry has no %s, or hides it from this user",
				  frame_name(frame, arena));
	else if (decoder->registry.format == FORMAT_RAW && schema->format == FORMAT_JSON)
		known->decoder = &json_key_decoder;
	else if (decoder->registry.format != FORMAT_RAW &&
			 schema->format != decoder->registry.format)
		fault_set(&known->fault, FAULT_SCHEMA, 0, "its %s is for format '%s'",
				  frame_name(frame, arena), option_keyword("format", schema->format));
	else if (compile_framed(schema, frame, arena, &type, &known->fault))
	{
		TypeDecoder *typed =
			type_decoder_create(options, type, decoder->is_key, shape, arena);

		typed->schema.id = schema_id(frame, arena);
		known->decoder = &typed->base;
	}
	else
		return known;

	known->bytes = (Bytes){
		memcpy(palloc(frame->length), frame->bytes.data, frame->length), frame->length};
	known->next = decoder->known;
	return decoder->known = known;
}

/* With no registry, only a container file has a schema; see check_id_answers. */
static DecodeStatus
unframed_next(FramedDecoder *decoder, Decoding *decoding)
{
	if (decoder->registry.server->schema_registry_url == NULL)
	{
		bool has_schema = is_avro_container(decoding->message->value);

		decoder->answers.found_any |= has_schema;
		decoder->answers.denied_any |= !has_schema;
	}
	return decoder->unframed->next(decoder->unframed, decoding);
}

static DecodeStatus
framed_next(Decoder *base, Decoding *decoding)
{
	FramedDecoder *decoder = (FramedDecoder *) base;
	const KnownFrame *known = decoder->known;
	Frame frame;

	if (!find_frame_in(decoding->message,
					   decoder->is_key ? KEY_SCHEMA_HEADER : VALUE_SCHEMA_HEADER, &frame))
	{
		if (decoder->unframed != NULL)
			return unframed_next(decoder, decoding);
		refuse_unframed(&decoding->fault);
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
create_decoder(const ServerOptions *server, const TableOptions *options, bool is_key,
			   const Shape *shape, Arena *plan)
{
	Decoder *unframed = options->format == FORMAT_AVRO
							? avro_reader_create(options, is_key, shape, plan)
							: NULL;
	FramedDecoder *decoder;

	if (is_bare(options) && unframed != NULL)
		return unframed;
	if (is_bare(options))
		return &type_decoder_create(options, type_from_options(options, plan), is_key,
									shape, plan)
					->base;

	/* Avro's container files need no registry, so that waits for a message that does. */
	if (unframed == NULL || options->schema_subject != NULL)
		require_registry(server, options->format);

	decoder = palloc0(sizeof(FramedDecoder));
	decoder->base.next = framed_next;
	decoder->is_key = is_key;
	decoder->unframed = unframed;
	decoder->registry =
		(Registry){.server = server, .format = options->format, .table = options};
	decoder->context = AllocSetContextCreate(CurrentMemoryContext, "kafka_fdw schemas",
											 ALLOCSET_DEFAULT_SIZES);
	forget_frames(decoder);
	return &decoder->base;
}

Decoder *
schema_decoder_create(const ServerOptions *server, const TableOptions *options,
					  const Shape *shape, Arena *plan)
{
	return create_decoder(server, options, false, shape, plan);
}

Decoder *
key_decoder_create(const ServerOptions *server, const TableOptions *options,
				   const Shape *shape, Arena *plan)
{
	return create_decoder(server, options, true, shape, plan);
}

IdAnswers
schema_decoder_answers(const Decoder *decoder)
{
	return decoder != NULL && decoder->next == framed_next
			   ? ((const FramedDecoder *) decoder)->answers
			   : (IdAnswers){false, false};
}
