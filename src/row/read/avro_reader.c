/*
 * avro_reader.c
 *		Avro messages that name no registry's schema: bare ones, single objects and
 *		container files.
 *
 * A bare record can begin with any bytes, the marks of the other two included.  So
 * unless it has the table's own fingerprint, a message is first tried as a bare one.
 */
#include "postgres.h"

#include "compat/compat.h"
#include "format/outline.h"
#include "row/schema.h"
#include "util/arena.h"

/* Past either, a scan forgets the containers' schemas that it has compiled. */
#define MAX_EMBEDDED 100
#define MAX_EMBEDDED_SIZE ((size_t) 1024 * 1024)

typedef struct EmbeddedSchema
{
	Bytes text;
	TypeDecoder *decoder; /* NULL if it is not valid */
	Fault fault;
	struct EmbeddedSchema *next;
} EmbeddedSchema;

typedef struct AvroReader
{
	Decoder base;
	const TableOptions *options;
	bool is_key;
	bool is_bare;
	Decoder *own; /* by avro_schema; or NULL */
	uint64 fingerprint;

	Arena *schema_arena;
	EmbeddedSchema *schemas;
	int count;
	size_t size;

	/* The open container file */
	Arena *file_arena;
	AvroContainer file;
	TypeDecoder *records;
} AvroReader;

bool
is_avro_container(Bytes value)
{
	return bytes_begin_with(value, AVRO_CONTAINER_MARK);
}

bool
outline_avro_container(const TableOptions *options, Bytes value, Variant *outline,
					   Arena *arena)
{
	Arena *scratch;
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "kafka_fdw container", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	RecordType type = {NULL, NULL};
	Variant own = {.kind = VALUE_NULL};
	AvroContainer file;
	Fault fault;
	Wire wire = wire_open(value, NULL, &fault);

	scratch = arena_create();
	if (avro_container_peek(&file, &wire))
		type.avro = avro_compile(file.schema, &(AvroNames){0}, scratch, &fault);
	if (type.avro != NULL)
	{
		outline_record_type(as_read(options, type, scratch), &own, scratch);
		outline_merge(outline, &own, arena);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return type.avro != NULL;
}

static const EmbeddedSchema *
learn_schema(AvroReader *reader, Bytes text, const Shape *shape)
{
	Arena *arena = reader->schema_arena;
	RecordType type = {NULL, NULL};
	EmbeddedSchema *schema;
	Fault fault;

	if (reader->count >= MAX_EMBEDDED || reader->size >= MAX_EMBEDDED_SIZE)
	{
		arena_reset(arena);
		reader->schemas = NULL;
		reader->size = reader->count = 0;
	}
	reader->count++;
	reader->size += text.len + reader_schema_size(reader->options);

	schema = arena_zero(arena, sizeof(EmbeddedSchema));
	text.data = memcpy(arena_alloc(arena, text.len), text.data, text.len);
	schema->text = text;
	if ((type.avro = avro_compile(text, &(AvroNames){0}, arena, &fault)) != NULL)
		schema->decoder = type_decoder_create(reader->options, type, false, shape, arena);
	else
		fault_set(&schema->fault, FAULT_SYNTAX, strlen(AVRO_CONTAINER_MARK),
				  "the container file's schema is not valid: %s", fault.message);
	schema->next = reader->schemas;
	return reader->schemas = schema;
}

static bool
open_container(AvroReader *reader, Decoding *decoding)
{
	const EmbeddedSchema *schema = reader->schemas;

	arena_reset(reader->file_arena);
	if (!avro_container_open(&reader->file, decoding->message->value, reader->file_arena,
							 &decoding->fault))
		return false;
	while (schema != NULL && !bytes_equal(schema->text, reader->file.schema))
		schema = schema->next;
	if (schema == NULL)
		schema = learn_schema(reader, reader->file.schema, decoding->shape);
	if (schema->decoder == NULL)
	{
		decoding->fault = schema->fault;
		return false;
	}
	reader->records = schema->decoder;

	/* Only a container's records leave a position other than 0 for the next call. */
	decoding->position = strlen(AVRO_CONTAINER_MARK);
	return true;
}

static DecodeStatus
next_in_container(AvroReader *reader, Decoding *decoding)
{
	name_writer_schema(reader->records, decoding);
	return avro_container_next(&reader->file, reader->records->inner, decoding);
}

static inline bool
has_single_prefix(Bytes value, uint64 *fingerprint)
{
	if (value.len < AVRO_SINGLE_PREFIX_LENGTH ||
		!bytes_begin_with(value, AVRO_SINGLE_MARK))
		return false;
	*fingerprint =
		little_endian((Bytes){value.data + strlen(AVRO_SINGLE_MARK), sizeof(uint64)});
	return true;
}

static void
refuse_fingerprint(const AvroReader *reader, uint64 fingerprint, Fault *fault)
{
	const char *option = reader->is_key ? "key_avro_schema" : "avro_schema";

	/* The bytes are shown in their order in the message, as Avro's tools show them. */
	if (reader->own == NULL)
		fault_set(fault, FAULT_SCHEMA, 0,
				  "it is a single object with fingerprint %016llx, and there is no %s",
				  (unsigned long long) __builtin_bswap64(fingerprint), option);
	else
		fault_set(
			fault, FAULT_SCHEMA, 0,
			"it is a single object with fingerprint %016llx, and that of %s is %016llx",
			(unsigned long long) __builtin_bswap64(fingerprint), option,
			(unsigned long long) __builtin_bswap64(reader->fingerprint));
	fault->hint = "Give the table the schema that the message was written by.";
}

static DecodeStatus
avro_reader_next(Decoder *base, Decoding *decoding)
{
	AvroReader *reader = (AvroReader *) base;
	Bytes value = decoding->message->value;
	uint64 fingerprint = 0;
	bool is_single;

	if (decoding->position != 0)
		return next_in_container(reader, decoding);
	is_single = has_single_prefix(value, &fingerprint);
	if (reader->own != NULL)
	{
		if (is_single && fingerprint == reader->fingerprint)
		{
			decoding->position = AVRO_SINGLE_PREFIX_LENGTH;
			return reader->own->next(reader->own, decoding);
		}
		if (reader->is_bare && reader->own->next(reader->own, decoding) == DECODE_LAST)
			return DECODE_LAST;
	}

	if (is_avro_container(value) && !reader->is_key)
		return open_container(reader, decoding) ? next_in_container(reader, decoding)
												: DECODE_MALFORMED;
	if (is_single)
		refuse_fingerprint(reader, fingerprint, &decoding->fault);
	else if (!reader->is_bare)
		refuse_unframed(&decoding->fault);
	return DECODE_MALFORMED;
}

Decoder *
avro_reader_create(const TableOptions *options, bool is_key, const Shape *shape,
				   Arena *plan)
{
	AvroReader *reader = palloc0(sizeof(AvroReader));

	reader->base.next = avro_reader_next;
	reader->options = options;
	reader->is_key = is_key;
	reader->is_bare = is_bare(options);
	reader->schema_arena = arena_create();
	reader->file_arena = arena_create();
	if (options->avro_schema != NULL)
	{
		RecordType type = type_from_options(options, plan);

		reader->own = &type_decoder_create(options, type, is_key, shape, plan)->base;
		reader->fingerprint = avro_fingerprint(type.avro, plan);
	}
	return &reader->base;
}
