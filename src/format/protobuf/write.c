/*
 * write.c
 *		Values to Protobuf's wire format.
 */
#include "format/fit.h"
#include "format/json/json.h"
#include "format/protobuf/proto.h"

typedef struct ProtoEncoder
{
	Encoder base;
	const ProtoType *type;
} ProtoEncoder;

typedef struct Writer
{
	ByteBuf *out;
	Arena *arena;
	Fault *fault;
	Bytes field; /* the innermost of the user's, for faults */
	int depth;	 /* counted as a reader does */
} Writer;

static bool write_field(Writer *writer, const ProtoField *field, const Variant *value);

static bool
refuse(Writer *writer, const ProtoField *field, const Variant *value)
{
	Bytes type =
		field->type ? field->type->name : bytes_of(proto_kinds[field->kind].name);

	return fit_refuse(value, writer->field, proto_is_map(field) ? bytes_of("map") : type,
					  writer->arena, writer->fault);
}

static void
print_tag(ByteBuf *out, const ProtoField *field, WireType wire)
{
	print_varint(out, (uint64_t) field->number << 3 | wire);
}

/* Leaves one byte for a length, which is nearly always enough. */
static size_t
begin_length(ByteBuf *out, const ProtoField *field)
{
	print_tag(out, field, WIRE_LENGTH);
	buf_add_char(out, 0);
	return out->len;
}

static void
end_length(ByteBuf *out, size_t start)
{
	size_t len = out->len - start;
	char varint[VARINT_MAX_BYTES];
	size_t width;

	print_varint(out, len);
	width = out->len - start - len;
	memcpy(varint, out->data + start + len, width);
	if (width > 1)
		memmove(out->data + start - 1 + width, out->data + start, len);
	memcpy(out->data + start - 1, varint, width);
	out->len--;
}

static bool
enum_bits(const ProtoType *type, const Variant *value, Arena *arena, int64_t *number)
{
	Bytes text;

	if (!json_string_text(value, arena, &text))
		return fit_integer(value, INT32_MIN, INT32_MAX, number);
	for (size_t i = 0; i < type->nfields; i++)
	{
		*number = type->fields[i].number;
		if (bytes_equal(type->fields[i].name, text))
			return true;
	}

	/* A number that has no name is read as its digits. */
	return parse_integer(text, number) && *number == (int32_t) *number;
}

static bool
integer_bits(const ProtoField *field, const Variant *value, Arena *arena, uint64_t *bits)
{
	const ProtoKindInfo *info = &proto_kinds[field->kind];
	int64_t max = info->bits == 32 ? INT32_MAX : INT64_MAX;
	int64_t integer;
	bool truth;

	if (info->yields == VALUE_UINT)
		return fit_unsigned(value, 2 * (uint64_t) max + 1, bits);
	if (info->yields == VALUE_BOOL)
	{
		*bits = fit_bool(value, &truth) && truth;
		return value->kind == VALUE_BOOL;
	}
	if (field->kind == PROTO_ENUM ? !enum_bits(field->type, value, arena, &integer)
								  : !fit_integer(value, -max - 1, max, &integer))
		return false;
	*bits = field->kind == PROTO_SINT32 || field->kind == PROTO_SINT64
				? zigzag(integer)
				: (uint64_t) integer;
	return true;
}

/* Writes what follows the tag. */
static bool
write_scalar(Writer *writer, const ProtoField *field, const Variant *value)
{
	const ProtoKindInfo *info = &proto_kinds[field->kind];
	uint64_t bits;
	double real;
	Bytes bytes;

	if (info->wire == WIRE_LENGTH)
	{
		if (!(field->kind == PROTO_STRING ? fit_text : fit_bytes)(value, writer->arena,
																  &bytes))
			return refuse(writer, field, value);
		print_varint(writer->out, bytes.len);
		buf_add(writer->out, bytes.data, bytes.len);
	}
	else if (field->kind == PROTO_FLOAT || field->kind == PROTO_DOUBLE)
	{
		if (!fit_real(value, field->kind == PROTO_FLOAT, writer->arena, &real))
			return refuse(writer, field, value);
		print_ieee(writer->out, real, field->kind == PROTO_FLOAT);
	}
	else if (!integer_bits(field, value, writer->arena, &bits))
		return refuse(writer, field, value);
	else if (info->wire == WIRE_VARINT)
		print_varint(writer->out, bits);
	else
		print_little_endian(writer->out, bits, (size_t) info->bits / 8);
	return true;
}

static bool
descend(Writer *writer)
{
	return ++writer->depth <= MAX_DEPTH ||
		   fault_set(writer->fault, FAULT_LIMIT, 0, "it is nested more than %d deep",
					 MAX_DEPTH);
}

/* A JSON column's text is taken apart, unless the field holds JSON text. */
static bool
expand(Writer *writer, const ProtoField *field, const Variant **value)
{
	Variant *tree;

	if ((*value)->kind != VALUE_JSON ||
		(field->type != NULL && field->type->meaning == MEANS_JSON_TEXT))
		return true;
	tree = arena_zero(writer->arena, sizeof(Variant));
	if (!json_parse((*value)->bytes, tree, writer->arena, writer->fault))
		return false;
	*value = tree;
	return true;
}

static bool
write_absence(Writer *writer, const ProtoField *field, bool is_null)
{
	if (field->features.presence == PRESENCE_REQUIRED)
		return fault_set(writer->fault, FAULT_FIELD_COUNT, 0,
						 "the schema's required field \"%.*s\" has no value",
						 NAME_ARGS(field->name));
	return !is_null ||
		   (!field->repeated && field->features.presence != PRESENCE_IMPLICIT) ||
		   fault_set(
			   writer->fault, FAULT_SYNTAX, 0,
			   "field \"%.*s\" is not optional, so NULL would read back as zero or empty",
			   NAME_ARGS(field->name));
}

static bool
write_members(Writer *writer, const ProtoType *type, const Variant *object)
{
	const Variant **members = fit_members(object, type->fields, sizeof(ProtoField),
										  type->nfields, writer->arena, writer->fault);
	bool *chosen = arena_zero(writer->arena, (size_t) type->noneofs + 1);
	Bytes outer = writer->field;
	bool ok = members != NULL;

	for (size_t i = 0; ok && i < type->nfields; i++)
	{
		const ProtoField *field = &type->fields[i];
		const Variant *value = members[i];

		writer->field = field->name;
		if (value != NULL && !expand(writer, field, &value))
			return false;
		if (value == NULL || value->kind == VALUE_NULL)
			ok = write_absence(writer, field, value != NULL);
		else if (field->oneof > 0 && chosen[field->oneof])
			ok = fault_set(writer->fault, FAULT_SYNTAX, 0,
						   "field \"%.*s\" is not the only one of its oneof with a value",
						   NAME_ARGS(field->name));
		else
			ok = chosen[field->oneof] = write_field(writer, field, value);
	}
	writer->field = outer;
	return ok;
}

static bool
write_meaning(Writer *writer, const ProtoField *field, const Variant *value)
{
	const ProtoType *type = field->type;
	Variant *parts = arena_zero(writer->arena, type->nfields * sizeof(Variant));

	if ((value->kind == VALUE_NULL && type->meaning != MEANS_JSON_VALUE) ||
		!proto_from_meaning(type, value, parts, writer->arena))
		return refuse(writer, field, value);
	for (size_t i = 0; i < type->nfields; i++)
		if (parts[i].kind != VALUE_NULL &&
			!write_field(writer, &type->fields[i], &parts[i]))
			return false;
	return true;
}

static bool write_one(Writer *writer, const ProtoField *field, const Variant *value);

static bool
write_entry(Writer *writer, const ProtoType *type, const Variant *member)
{
	Variant key = {.kind = VALUE_STRING, .bytes = member->name};

	/* Keys other than strings are spelt as JSON spells their values. */
	if (member->name_check == NAME_HALF_SURROGATE ||
		(type->fields[0].kind != PROTO_STRING &&
		 !json_parse(member->name, &key, writer->arena, writer->fault)))
		return refuse(writer, &type->fields[0],
					  &(Variant){.kind = VALUE_STRING, .bytes = member->name});
	return write_one(writer, &type->fields[0], &key) &&
		   write_one(writer, &type->fields[1], member);
}

/* Writes a tag and one value: a single field's, an element or an entry. */
static bool
write_one(Writer *writer, const ProtoField *field, const Variant *value)
{
	ByteBuf *out = writer->out;
	size_t start = 0;
	bool ok;

	if (!expand(writer, field, &value))
		return false;
	if (field->kind != PROTO_MESSAGE)
		print_tag(out, field, proto_kinds[field->kind].wire);
	else
		start = begin_length(out, field);
	if (proto_kinds[field->kind].yields != VALUE_OBJECT)
		return write_scalar(writer, field, value);

	if (!descend(writer))
		return false;
	if (proto_is_map(field))
		ok = write_entry(writer, field->type, value);
	else if (field->type->meaning != MEANS_ITSELF)
		ok = write_meaning(writer, field, value);
	else
		ok = value->kind == VALUE_OBJECT ? write_members(writer, field->type, value)
										 : refuse(writer, field, value);
	writer->depth--;

	if (field->kind == PROTO_GROUP)
		print_tag(out, field, WIRE_GROUP_END);
	else
		end_length(out, start);
	return ok;
}

static bool
write_field(Writer *writer, const ProtoField *field, const Variant *value)
{
	WireType wire = proto_kinds[field->kind].wire;
	bool packed = field->features.repetition == REPETITION_PACKED &&
				  wire != WIRE_LENGTH && wire != WIRE_GROUP;
	bool is_map = proto_is_map(field);
	size_t start = 0;

	if (!field->repeated)
		return write_one(writer, field, value);
	if (value->kind != (is_map ? VALUE_OBJECT : VALUE_ARRAY))
		return refuse(writer, field, value);
	if (value->count == 0)
		return true;

	writer->depth += !is_map;
	if (packed)
		start = begin_length(writer->out, field);
	for (const Variant *child = value->first; child; child = child->next)
	{
		const Variant *element = child;

		if (packed ? !expand(writer, field, &element) ||
						 !write_scalar(writer, field, element)
				   : !write_one(writer, field, element))
			return false;
	}
	if (packed)
		end_length(writer->out, start);
	writer->depth -= !is_map;
	return true;
}

static bool
proto_encode(Encoder *base, const Variant *record, ByteBuf *out, Fault *fault)
{
	Writer writer = {out, out->arena, fault, bytes_of("$"), 1};

	return write_members(&writer, ((ProtoEncoder *) base)->type, record);
}

Encoder *
proto_encoder_create(const ProtoType *type, Arena *arena)
{
	ProtoEncoder *encoder = arena_alloc(arena, sizeof(ProtoEncoder));

	*encoder = (ProtoEncoder){{proto_encode}, type};
	return &encoder->base;
}
