/*
 * pool.c
 *		Protobuf types: collecting them and finding them.
 */
#include "format/protobuf/proto.h"

const ProtoKindInfo proto_kinds[PROTO_KINDS] = {
	[PROTO_UNRESOLVED] = {"", WIRE_LENGTH, VALUE_NULL, 0},
	[PROTO_DOUBLE] = {"double", WIRE_FIXED64, VALUE_DOUBLE, 64},
	[PROTO_FLOAT] = {"float", WIRE_FIXED32, VALUE_FLOAT, 32},
	[PROTO_INT64] = {"int64", WIRE_VARINT, VALUE_INT, 64},
	[PROTO_UINT64] = {"uint64", WIRE_VARINT, VALUE_UINT, 64},
	[PROTO_INT32] = {"int32", WIRE_VARINT, VALUE_INT, 32},
	[PROTO_FIXED64] = {"fixed64", WIRE_FIXED64, VALUE_UINT, 64},
	[PROTO_FIXED32] = {"fixed32", WIRE_FIXED32, VALUE_UINT, 32},
	[PROTO_BOOL] = {"bool", WIRE_VARINT, VALUE_BOOL, 0},
	[PROTO_STRING] = {"string", WIRE_LENGTH, VALUE_STRING, 0},
	[PROTO_GROUP] = {"", WIRE_GROUP, VALUE_OBJECT, 0},
	[PROTO_MESSAGE] = {"", WIRE_LENGTH, VALUE_OBJECT, 0},
	[PROTO_BYTES] = {"bytes", WIRE_LENGTH, VALUE_BYTES, 0},
	[PROTO_UINT32] = {"uint32", WIRE_VARINT, VALUE_UINT, 32},
	[PROTO_ENUM] = {"", WIRE_VARINT, VALUE_STRING, 32},
	[PROTO_SFIXED32] = {"sfixed32", WIRE_FIXED32, VALUE_INT, 32},
	[PROTO_SFIXED64] = {"sfixed64", WIRE_FIXED64, VALUE_INT, 64},
	[PROTO_SINT32] = {"sint32", WIRE_VARINT, VALUE_INT, 32},
	[PROTO_SINT64] = {"sint64", WIRE_VARINT, VALUE_INT, 64}};

/* With no parent it adds a file.  Returns NULL past the limits. */
ProtoType *
proto_add_type(ProtoPool *pool, const ProtoType *parent, Bytes name)
{
	ProtoType *type = arena_zero(pool->arena, sizeof(ProtoType));
	int depth = 0;

	for (const ProtoType *outer = parent; outer; outer = outer->parent)
		depth++;
	type->name = parent ? qualify_name(parent->name, name, pool->arena) : name;
	if (++pool->count > SCHEMA_MAX_NAMES || depth > SCHEMA_MAX_DEPTH ||
		type->name.len > SCHEMA_MAX_NAME_LENGTH)
	{
		(void) proto_refuse(
			pool, "it has over %d types, %d levels of them or %d bytes in a name",
			SCHEMA_MAX_NAMES, SCHEMA_MAX_DEPTH, SCHEMA_MAX_NAME_LENGTH);
		return NULL;
	}

	type->parent = parent;
	type->field_space.arena = pool->arena;
	*(pool->last ? &pool->last->next : &pool->first) = type;
	pool->last = type;
	if (parent == NULL)
		pool->last_file = type;
	return type;
}

void
proto_add_field(ProtoType *type, const ProtoField *field)
{
	buf_add(&type->field_space, field, sizeof(ProtoField));
	type->fields = (ProtoField *) type->field_space.data;
	type->nfields++;
	if (field->oneof > type->noneofs)
		type->noneofs = field->oneof;
}

void
proto_inherit_features(ProtoFeatures *features, ProtoFeatures outer)
{
	if (features->presence == 0)
		features->presence = outer.presence;
	if (features->repetition == 0)
		features->repetition = outer.repetition;
	if (features->nesting == 0)
		features->nesting = outer.nesting;
}

/* Call it once the file's own features are set. */
void
proto_set_syntax(ProtoType *file, Bytes syntax)
{
	bool proto2 = syntax.len == 0 || bytes_are(syntax, "proto2");

	proto_inherit_features(
		&file->features, (ProtoFeatures){bytes_are(syntax, "proto3") ? PRESENCE_IMPLICIT
																	 : PRESENCE_EXPLICIT,
										 proto2 ? REPETITION_EXPANDED : REPETITION_PACKED,
										 NESTING_LENGTH});
}

/* Takes a full name; or a short one, in the package of the last file. */
const ProtoType *
proto_find(const ProtoPool *pool, Bytes name)
{
	Bytes names[] = {name, qualify_name(pool->last_file->name, name, pool->arena)};

	for (int i = 0; i < 2; i++)
		for (const ProtoType *type = pool->first; type; type = type->next)
			if (type->is_indexed && bytes_equal(type->name, names[i]))
				return type;
	return NULL;
}

const ProtoType *
proto_child(const ProtoType *parent, int64_t index)
{
	for (const ProtoType *type = parent->next; type && type->parent; type = type->next)
		if (type->parent == parent && type->is_indexed && index-- == 0)
			return type;
	return NULL;
}

const ProtoType *
proto_read_indexes(Wire *wire, const ProtoType *file)
{
	const ProtoType *type = file;
	uint64_t count;
	uint64_t index;

	if (!wire_varint(wire, &count))
		return NULL;

	/* An empty list stands for the first message. */
	if (count == 0)
		type = proto_child(file, 0);
	for (; count > 1 && type != NULL; count -= 2)
	{
		if (!wire_varint(wire, &index))
			return NULL;
		type = index % 2 == 0 ? proto_child(type, unzigzag(index)) : NULL;
	}
	if (type != NULL && count == 0)
		return type;
	(void) wire_fail(wire, FAULT_SYNTAX, "its prefix names no message of its schema");
	return NULL;
}

static void
print_index_path(ByteBuf *out, const ProtoType *type, int64_t depth)
{
	int64_t index = 0;

	if (type->parent == NULL)
	{
		print_varint(out, zigzag(depth));
		return;
	}
	print_index_path(out, type->parent, depth + 1);
	while (proto_child(type->parent, index) != type)
		index++;
	print_varint(out, zigzag(index));
}

void
proto_print_indexes(ByteBuf *out, const ProtoType *type)
{
	if (type->parent->parent == NULL && proto_child(type->parent, 0) == type)
		buf_add_char(out, 0);
	else
		print_index_path(out, type, 0);
}
