/*
 * resolve.c
 *		Avro's schema resolution: reading a writer's data by a reader's schema.
 *
 * The result is a copy of the writer's type, with the reader's names and defaults.
 * Nothing is lost on the way: a value keeps its precision and its logical type, and a
 * field that the reader lacks stays.  What cannot be resolved is a fault only for
 * the messages that have such a value.
 */
#include "format/avro/avro.h"
#include "format/json/json.h"

/* A named type, resolved.  Each pair is made once, which also ends recursion. */
typedef struct Pair
{
	const AvroType *writer;
	const AvroType *reader;
	AvroType result;
	struct Pair *next;
} Pair;

typedef struct Resolver
{
	Arena *arena;
	Pair *first;
	Pair **end;
	int count;
	Bytes field; /* the innermost, for faults */
} Resolver;

/* How well a reader's type suits a writer's; a union's best branch is taken. */
typedef enum Fitness
{
	FITS_NOT,
	FITS_BY_PROMOTION,
	FITS_BY_SHORT_NAME,
	FITS_BY_ALIAS,
	FITS_EXACTLY
} Fitness;

static const AvroType *resolve(Resolver *resolver, const AvroType *writer,
							   const AvroType *reader);

static const AvroType *
mismatch_of(Resolver *resolver, const Fault *fault)
{
	AvroType *type = arena_alloc(resolver->arena, sizeof(AvroType));
	ByteBuf text = {.arena = resolver->arena};

	buf_add_string(&text, fault->message);
	*type = (AvroType){.kind = AVRO_MISMATCH,
					   .yields = VALUE_JSON,
					   .name = bytes_of(""),
					   .text = buf_bytes(&text)};
	return type;
}

#define mismatch(resolver, fault, ...)                                                   \
	(fault_set(fault, FAULT_SCHEMA, 0, __VA_ARGS__), mismatch_of(resolver, fault))

static bool
has_alias(const Variant *aliases, Bytes name, Arena *arena)
{
	Bytes text;

	if (aliases == NULL || aliases->kind != VALUE_ARRAY)
		return false;
	for (const Variant *alias = aliases->first; alias; alias = alias->next)
		if (json_string_text(alias, arena, &text) && bytes_equal(text, name))
			return true;
	return false;
}

static Fitness
fitness_of_name(const AvroType *writer, const AvroType *reader, Arena *arena)
{
	const Variant *aliases = variant_member(reader->definition, bytes_of("aliases"));

	if (bytes_equal(writer->name, reader->name))
		return FITS_EXACTLY;
	if (has_alias(aliases, writer->name, arena))
		return FITS_BY_ALIAS;
	return bytes_equal(writer->short_name, reader->short_name) ||
				   has_alias(aliases, writer->short_name, arena)
			   ? FITS_BY_SHORT_NAME
			   : FITS_NOT;
}

static bool
is_text_or_bytes(const AvroType *type)
{
	return type->kind == AVRO_STRING || type->kind == AVRO_BYTES;
}

/* The writer's type is no union. */
static Fitness
fitness(const AvroType *writer, const AvroType *reader, Arena *arena)
{
	if (writer->kind != reader->kind)
		return (writer->kind >= AVRO_INT && writer->kind < reader->kind &&
				reader->kind <= AVRO_DOUBLE) ||
					   (is_text_or_bytes(writer) && is_text_or_bytes(reader))
				   ? FITS_BY_PROMOTION
				   : FITS_NOT;
	if (writer->kind == AVRO_FIXED && writer->count != reader->count)
		return FITS_NOT;
	return writer->definition ? fitness_of_name(writer, reader, arena) : FITS_EXACTLY;
}

static AvroType *
copy_type(Resolver *resolver, const AvroType *type)
{
	return memcpy(arena_alloc(resolver->arena, sizeof(AvroType)), type, sizeof(AvroType));
}

/* Its parts are resolved later, so that a chain of names cannot exhaust the stack. */
static const AvroType *
resolve_named(Resolver *resolver, const AvroType *writer, const AvroType *reader)
{
	Pair *pair;
	Fault fault;

	for (pair = resolver->first; pair != NULL; pair = pair->next)
		if (pair->writer == writer && pair->reader == reader)
			return &pair->result;
	if (++resolver->count > SCHEMA_MAX_NAMES)
		return mismatch(
			resolver, &fault,
			"the reader's schema and the writer's make over %d pairs of types",
			SCHEMA_MAX_NAMES);
	pair = arena_alloc(resolver->arena, sizeof(Pair));
	*pair = (Pair){writer, reader, *writer, NULL};
	*resolver->end = pair;
	resolver->end = &pair->next;
	return &pair->result;
}

static bool
is_plain(const AvroType *type)
{
	return type->connect == NULL && !type->has_no_length &&
		   type->yields == (type->kind == AVRO_STRING ? VALUE_STRING : VALUE_BYTES);
}

/* Neither is a union, and they fit. */
static const AvroType *
resolve_fitting(Resolver *resolver, const AvroType *writer, const AvroType *reader)
{
	AvroType *copy;

	if (writer->kind == AVRO_RECORD || writer->kind == AVRO_ENUM)
		return resolve_named(resolver, writer, reader);
	if (is_text_or_bytes(writer) && is_plain(writer) && is_plain(reader))
		return reader;
	if (writer->items == NULL)
		return writer;
	copy = copy_type(resolver, writer);
	copy->items = resolve(resolver, writer->items, reader->items);
	return copy;
}

/*
 * For a writer's type that is no union.  The result is a branch if the reader's is
 * one.
 */
static AvroPart
resolve_branch(Resolver *resolver, const AvroType *writer, const AvroType *reader)
{
	bool is_union = reader->kind == AVRO_UNION;
	const AvroType *best = reader;
	Fitness best_fitness = FITS_NOT;
	AvroPart part = {.name = writer->name};
	Fault fault;

	for (size_t i = 0; i < (is_union ? reader->count : 1); i++)
	{
		const AvroType *type = is_union ? reader->parts[i].type : reader;
		Fitness own = fitness(writer, type, resolver->arena);

		if (own > best_fitness)
		{
			best = type;
			best_fitness = own;
			part.branch = avro_branch(reader, type);
		}
	}
	if (best_fitness == FITS_NOT)
		part.type =
			mismatch(resolver, &fault,
					 "the reader's schema has no match for type %.*s in field \"%.*s\"",
					 NAME_ARGS(writer->name), NAME_ARGS(resolver->field));
	else
		part.type = resolve_fitting(resolver, writer, best);
	return part;
}

static const AvroType *
resolve(Resolver *resolver, const AvroType *writer, const AvroType *reader)
{
	bool has_index = writer->kind == AVRO_UNION;
	size_t count = has_index ? writer->count : 1;
	AvroType *result;

	if (!has_index && reader->kind != AVRO_UNION)
		return resolve_branch(resolver, writer, reader).type;

	result = copy_type(resolver, has_index ? writer : reader);
	result->has_no_index = !has_index;
	result->count = count;
	result->parts = arena_alloc(resolver->arena, count * sizeof(AvroPart));
	for (size_t i = 0; i < count; i++)
	{
		AvroPart *part = &result->parts[i];

		*part =
			resolve_branch(resolver, has_index ? writer->parts[i].type : writer, reader);

		/* Where the reader has no name for the branch, paths use the writer's. */
		if (reader->kind != AVRO_UNION || part->branch.type == NULL)
			part->branch =
				has_index ? writer->parts[i].branch : avro_branch(reader, writer);
	}
	return result;
}

static const AvroPart *
part_named(const AvroType *type, Bytes name)
{
	for (size_t i = 0; i < type->count; i++)
		if (bytes_equal(type->parts[i].name, name))
			return &type->parts[i];
	return NULL;
}

static void
resolve_symbols(Resolver *resolver, Pair *pair)
{
	const Variant *given = variant_member(pair->reader->definition, bytes_of("default"));
	const AvroPart *fallback = NULL;
	Bytes name;
	Fault fault;

	if (json_string_text(given, resolver->arena, &name))
		fallback = part_named(pair->reader, name);
	for (size_t i = 0; i < pair->writer->count; i++)
	{
		AvroPart *symbol = &pair->result.parts[i];

		if (part_named(pair->reader, symbol->name) != NULL)
			continue;
		if (fallback != NULL)
			symbol->name = fallback->name;
		else
			symbol->type = mismatch(
				resolver, &fault,
				"the reader's enum \"%.*s\" has no symbol \"%.*s\", and no default",
				NAME_ARGS(pair->reader->name), NAME_ARGS(symbol->name));
	}
}

static const AvroType *
resolve_default(Resolver *resolver, const AvroPart *field)
{
	ByteBuf out = {.arena = resolver->arena};
	Fault fault;

	if (field->fallback == NULL)
		return mismatch(resolver, &fault,
						"it has no field \"%.*s\", and the reader's schema no default",
						NAME_ARGS(field->name));
	if (!avro_write_default(field, &out, &fault))
		return fault.code == FAULT_LIMIT
				   ? mismatch_of(resolver, &fault)
				   : mismatch(
						 resolver, &fault,
						 "the reader's default for field \"%.*s\" is not of its type",
						 NAME_ARGS(field->name));
	return copy_type(resolver, &(AvroType){.kind = AVRO_DEFAULT,
										   .yields = VALUE_JSON,
										   .items = field->type,
										   .name = field->type->name,
										   .text = buf_bytes(&out)});
}

/* A field's own name comes before any alias, on both sides. */
static const AvroPart *
written_field(const Pair *pair, const AvroPart *wanted, const bool *taken, Arena *arena)
{
	const AvroPart *field = part_named(pair->writer, wanted->name);

	for (size_t i = 0; field == NULL && i < pair->writer->count; i++)
		if (!taken[i] && has_alias(wanted->aliases, pair->writer->parts[i].name, arena) &&
			part_named(pair->reader, pair->writer->parts[i].name) == NULL)
			field = &pair->writer->parts[i];
	return field;
}

static void
resolve_fields(Resolver *resolver, Pair *pair)
{
	AvroType *result = &pair->result;
	bool *taken = arena_zero(resolver->arena, pair->writer->count);

	for (size_t i = 0; i < pair->reader->count; i++)
	{
		const AvroPart *wanted = &pair->reader->parts[i];
		const AvroPart *field = written_field(pair, wanted, taken, resolver->arena);
		size_t index = field ? (size_t) (field - pair->writer->parts) : result->count++;
		AvroPart *part = &result->parts[index];

		resolver->field = wanted->name;
		*part = field ? *field : *wanted;
		part->name = wanted->name;
		part->type = field ? resolve(resolver, field->type, wanted->type)
						   : resolve_default(resolver, wanted);
		if (field != NULL)
			taken[index] = true;
	}
}

const AvroType *
avro_resolve(const AvroType *writer, const AvroType *reader, Arena *arena)
{
	Resolver resolver = {arena, NULL, &resolver.first, 0, bytes_of("$")};
	const AvroType *result = resolve(&resolver, writer, reader);

	for (Pair *pair = resolver.first; pair != NULL; pair = pair->next)
	{
		size_t size = pair->writer->count * sizeof(AvroPart);

		pair->result.parts =
			memcpy(arena_alloc(arena, size + pair->reader->count * sizeof(AvroPart)),
				   pair->writer->parts, size);
		(pair->writer->kind == AVRO_ENUM ? resolve_symbols : resolve_fields)(&resolver,
																			 pair);
	}
	return result;
}
