/*
 * outline.c
 *		Protobuf types to outlines, and outlines to the text of a .proto file.
 */
#include "format/outline.h"
#include "format/protobuf/proto.h"

#define LARGEST_UINT64_DIGITS 20

/* A type of its own that a derived file is still to define. */
typedef struct Pending
{
	const Variant *outline;
	int number;
	struct Pending *next;
} Pending;

typedef struct Deriver
{
	ByteBuf body;
	Pending *last;
	bool uses[VALUE_INVALID]; /* by ValueKind */
} Deriver;

static void outline_field(const ProtoField *field, Variant *outline, int depth,
						  Arena *arena);

static void
outline_members(const ProtoType *type, Variant *outline, int depth, Arena *arena)
{
	Variant *member = NULL;

	outline->kind = VALUE_OBJECT;
	outline->declared = true;
	for (size_t i = 0; i < type->nfields; i++)
	{
		member = variant_append(outline, member, arena);
		member->name = type->fields[i].name;
		outline_field(&type->fields[i], member, outline_depth_of(member->name, depth),
					  arena);
	}
}

static void
outline_one(const ProtoField *field, Variant *outline, int depth, Arena *arena)
{
	const ProtoKindInfo *info = &proto_kinds[field->kind];

	outline->declared = true;
	if (info->yields == VALUE_UINT && info->bits == 64)
		variant_set_integer(outline, VALUE_DECIMAL, LARGEST_UINT64_DIGITS, 0);
	else if (info->yields == VALUE_UINT || info->yields == VALUE_INT)
		variant_set_integer(outline, VALUE_INT,
							info->yields == VALUE_UINT ? 64 : info->bits, 0);
	else if (info->yields != VALUE_OBJECT)
		outline->kind = info->yields;
	else if ((outline->kind = proto_meaning_kinds[field->type->meaning]) == VALUE_NULL)
		outline_field(field->type->fields, outline, depth, arena);
	else if (outline_ends(outline, depth))
		outline->kind = VALUE_JSON;
	else if (outline->kind == VALUE_OBJECT)
		outline_members(field->type, outline, depth, arena);
}

static void
outline_field(const ProtoField *field, Variant *outline, int depth, Arena *arena)
{
	if (!field->repeated)
	{
		outline_one(field, outline, depth, arena);
		return;
	}
	outline->kind = VALUE_ARRAY;
	outline->declared = true;
	if (proto_is_map(field) || outline_ends(outline, depth))
		outline->kind = VALUE_JSON;
	else
		outline_one(field, variant_append(outline, NULL, arena), depth + 1, arena);
}

void
proto_outline(const ProtoType *type, Variant *outline, Arena *arena)
{
	outline_members(type, outline, 0, arena);
}

static const char *
scalar_name(const Variant *outline)
{
	switch (outline->kind)
	{
		case VALUE_BOOL:
			return "bool";
		case VALUE_INT:
			return outline_width(outline) == 64 ? "int64" : "int32";
		case VALUE_FLOAT:
			return "float";
		case VALUE_DOUBLE:
			return "double";
		case VALUE_BYTES:
			return "bytes";
		case VALUE_DATE:
			return ".google.type.Date";
		case VALUE_TIMESTAMP:
		case VALUE_TIMESTAMPTZ:
			return ".google.protobuf.Timestamp";
		case VALUE_JSON:
			return ".kafka_fdw.Json";
		default:
			return "string";
	}
}

static void
print_own_name(ByteBuf *out, const Pending *type)
{
	buf_add_string(out, type->outline->kind == VALUE_ARRAY ? "List" : "Row");
	if (type->number > 1)
		print_signed(out, type->number);
}

static void
derive_field(Deriver *deriver, const char *label, const Variant *outline, Bytes name,
			 int number)
{
	ByteBuf *out = &deriver->body;

	buf_add_string(out, label);
	deriver->uses[outline->kind] = true;
	if (outline->kind == VALUE_OBJECT || outline->kind == VALUE_ARRAY)
	{
		Pending *type = arena_alloc(out->arena, sizeof(Pending));

		*type = (Pending){outline, deriver->last->number + 1, NULL};
		deriver->last = deriver->last->next = type;
		buf_add_string(out, ".kafka_fdw.");
		print_own_name(out, type);
	}
	else
		buf_add_string(out, scalar_name(outline));
	buf_add_char(out, ' ');
	buf_add(out, name.data, name.len);
	buf_add_string(out, " = ");
	print_signed(out, number);
	buf_add_string(out, ";\n");
}

/* A repeated field can neither be NULL nor hold one, so an array gets a message. */
static bool
derive_message(Deriver *deriver, const Pending *type, Fault *fault)
{
	const Variant *member = type->outline->first;
	ByteBuf *out = &deriver->body;

	buf_add_string(out, "message ");
	print_own_name(out, type);
	buf_add_string(out, " {\n");
	if (type->outline->kind == VALUE_ARRAY)
	{
		derive_field(deriver, "  repeated ", member, bytes_of("items"), 1);
		buf_add_string(out, "  repeated uint32 null_positions = 2;\n");
		member = NULL;
	}
	for (int number = 1; member != NULL; member = member->next, number++)
	{
		if (!check_field_name(member->name, fault))
			return false;
		derive_field(deriver, "  optional ", member, member->name, number);
	}
	buf_add_string(out, "}\n");
	return true;
}

bool
proto_derive(const Variant *outline, ByteBuf *out, Fault *fault)
{
	Pending row = {outline, 1, NULL};
	Deriver deriver = {.body = {.arena = out->arena}, .last = &row};

	for (const Pending *type = &row; type != NULL; type = type->next)
		if (!derive_message(&deriver, type, fault))
			return false;

	buf_add_string(out, "syntax = \"proto3\";\npackage kafka_fdw;\n");
	if (deriver.uses[VALUE_TIMESTAMP] || deriver.uses[VALUE_TIMESTAMPTZ])
		buf_add_string(out, "import \"google/protobuf/timestamp.proto\";\n");
	if (deriver.uses[VALUE_DATE])
		buf_add_string(out, "import \"google/type/date.proto\";\n");
	buf_add(out, deriver.body.data, deriver.body.len);
	if (deriver.uses[VALUE_JSON])
		buf_add_string(out, "message Json {\n  string text = 1;\n}\n");
	return true;
}
