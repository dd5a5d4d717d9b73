/*
 * link.c
 *		Resolves the type that each Protobuf field names, and checks the result.
 */
#include <stdlib.h>

#include "format/protobuf/proto.h"

/* The types by name, while a pool is being linked. */
typedef struct Linker
{
	ProtoPool *pool;
	Shape *names;
	const ProtoType **types; /* by the name's number */
} Linker;

/* Looks from the innermost scope outwards. */
static const ProtoType *
resolve(const Linker *linker, Bytes scope, Bytes name)
{
	Arena *arena = linker->pool->arena;
	ProtoType *undefined;

	if (bytes_begin_with(name, "."))
	{
		name = (Bytes){name.data + 1, name.len - 1};
		scope.len = 0;
	}
	for (;; scope = name_scope(scope))
	{
		KeyMatch match;
		int number = shape_find(linker->names, qualify_name(scope, name, arena), &match);

		if (match == MATCH_EXACT)
			return linker->types[number];
		if (scope.len == 0)
			break;
	}

	/* A registry has these built in, so it gives no reference to them. */
	if (!bytes_begin_with(name, "google.") && !bytes_begin_with(name, "confluent."))
		return NULL;
	undefined = arena_zero(arena, sizeof(ProtoType));
	undefined->name = name;
	undefined->meaning = MEANS_UNDEFINED;
	return undefined;
}

static bool
link_field(const Linker *linker, const ProtoType *owner, ProtoField *field)
{
	const ProtoType *file = owner;

	while (file->parent != NULL)
		file = file->parent;
	proto_inherit_features(&field->features, file->features);
	if (field->number < 1 || field->number > PROTO_MAX_NUMBER)
		return proto_refuse(linker->pool, "field \"%.*s\" has no valid number",
							NAME_ARGS(field->name));

	if (*proto_kinds[field->kind].name == '\0')
	{
		field->type = resolve(linker, owner->name, field->type_name);
		if (field->type == NULL)
			return proto_refuse(linker->pool, "type \"%.*s\" is not defined",
								NAME_ARGS(field->type_name));
		if (field->type->is_enum)
			field->kind = PROTO_ENUM;
		else if (field->kind != PROTO_GROUP)
			field->kind = field->features.nesting == NESTING_DELIMITED &&
								  !proto_is_map(field) && !owner->is_map_entry
							  ? PROTO_GROUP
							  : PROTO_MESSAGE;
	}

	if (owner->is_map_entry)
		field->features.presence = PRESENCE_IMPLICIT;
	else if (field->features.presence == PRESENCE_IMPLICIT &&
			 (field->oneof > 0 || proto_kinds[field->kind].yields == VALUE_OBJECT))
		field->features.presence = PRESENCE_EXPLICIT;
	return true;
}

static int
compare_numbers(const void *a, const void *b)
{
	return *(const int32_t *) a - *(const int32_t *) b;
}

/* Two fields with one number would read each other's values. */
static bool
check_numbers(ProtoPool *pool, const ProtoType *type)
{
	int32_t *numbers = arena_alloc(pool->arena, type->nfields * sizeof(int32_t));

	for (size_t i = 0; i < type->nfields; i++)
		numbers[i] = type->fields[i].number;
	qsort(numbers, type->nfields, sizeof(int32_t), compare_numbers);
	for (size_t i = 1; i < type->nfields; i++)
		if (numbers[i] == numbers[i - 1])
			return proto_refuse(pool, "\"%.*s\" has two fields numbered %d",
								NAME_ARGS(type->name), numbers[i]);
	return true;
}

static bool
link_message(const Linker *linker, ProtoType *type)
{
	const ProtoField *fields = type->fields;

	for (size_t i = 0; i < type->nfields; i++)
		if (!link_field(linker, type, &type->fields[i]))
			return false;
	if (type->is_map_entry &&
		(type->nfields != 2 || type->noneofs > 0 || fields[0].type != NULL ||
		 fields[0].kind == PROTO_BYTES || fields[0].repeated || fields[1].repeated))
		return proto_refuse(linker->pool, "\"%.*s\" is not a valid entry of a map",
							NAME_ARGS(type->name));
	type->meaning = proto_meaning(type);
	return check_numbers(linker->pool, type);
}

bool
proto_link(ProtoPool *pool)
{
	const ProtoType *last_file = pool->last_file;
	Linker linker = {pool, NULL, NULL};

	if (!proto_add_built_in(pool))
		return false;
	pool->last_file = last_file;

	linker.names = shape_create(pool->count, pool->arena);
	linker.types = arena_alloc(pool->arena, (size_t) pool->count * sizeof(ProtoType *));
	for (const ProtoType *type = pool->first; type; type = type->next)
	{
		int known = linker.names->nfields;
		int number;

		if (type->parent == NULL)
			continue;
		number = shape_add(linker.names, type->name, true, WANT_NOTHING);
		if (number == known || type->origin != PROTO_SPARE)
			linker.types[number] = type;
	}

	for (ProtoType *type = pool->first; type; type = type->next)
		if (type->parent != NULL && !type->is_enum && !link_message(&linker, type))
			return false;
	return true;
}
