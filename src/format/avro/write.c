/*
 * write.c
 *		Values to Avro's binary encoding.
 */
#include <stdio.h>

#include "format/avro/avro.h"
#include "format/fit.h"
#include "format/json/json.h"
#include "format/text/binary.h"
#include "format/text/unicode.h"

typedef struct AvroEncoder
{
	Encoder base;
	const AvroType *type;
	bool is_bare; /* the type is no row's */
} AvroEncoder;

typedef struct Writer
{
	ByteBuf *out;
	Arena *arena;
	Fault *fault;
	Bytes field; /* the innermost, for faults */
	int depth;
	int in_default;
	int steps_left; /* unions in unions, and defaults in defaults, could take for ever */
} Writer;

/* How well a union's branch suits a value; the best are tried first. */
typedef enum Suitability
{
	SUITS_WELL,
	SUITS_SOMEWHAT,
	SUITS_AT_BEST,
	SUITS_NEVER
} Suitability;

static bool write_value(Writer *writer, const AvroType *type, const Variant *value);

static bool
refuse(Writer *writer, const AvroType *type, const Variant *value)
{
	char decimal[sizeof("decimal(2147483647, 2147483647)")];
	Bytes name = type->name;

	if (type->precision > 0)
	{
		(void) snprintf(decimal, sizeof(decimal), "decimal(%d, %d)", type->precision,
						type->scale);
		name = bytes_of(decimal);
	}
	return fit_refuse(value, writer->field, name, writer->arena, writer->fault);
}

static void
print_long(ByteBuf *out, int64_t value)
{
	print_varint(out, zigzag(value));
}

static void
print_bytes(ByteBuf *out, Bytes bytes)
{
	print_long(out, (int64_t) bytes.len);
	buf_add(out, bytes.data, bytes.len);
}

static bool
decimal_bytes(const AvroType *type, const Variant *value, ByteBuf *out)
{
	int scale = type->scale;
	Bytes unscaled;

	if (!fit_decimal(value, type->precision, &scale, out->arena, &unscaled))
		return false;
	if (type->scale == AVRO_ANY_SCALE)
	{
		print_bytes(out, unscaled);
		print_long(out, scale);
		return true;
	}
	while (out->len + unscaled.len < type->count)
		buf_add_char(out, (char) (unscaled.data[0] & 0x80 ? 0xFF : 0));
	buf_add(out, unscaled.data, unscaled.len);
	return true;
}

static bool
duration_bytes(const Variant *value, ByteBuf *out)
{
	Variant span;

	if (!fit_interval(value, &span) || span.months < 0 || span.days < 0 ||
		span.integer < 0 || span.integer % 1000 != 0 || span.integer / 1000 > UINT32_MAX)
		return false;
	print_little_endian(out, (uint64_t) span.months, 4);
	print_little_endian(out, (uint64_t) span.days, 4);
	print_little_endian(out, (uint64_t) span.integer / 1000, 4);
	return true;
}

static bool
binary_of(Writer *writer, const AvroType *type, const Variant *value, Bytes *bytes)
{
	ByteBuf out = {.arena = writer->arena};
	bool ok;

	/* In a default, each byte is spelt as the character of that number. */
	if (writer->in_default)
		return json_string_text(value, writer->arena, bytes) &&
			   parse_latin1(*bytes, writer->arena, bytes);
	if (type->yields == VALUE_DECIMAL)
		ok = decimal_bytes(type, value, &out);
	else if (type->yields == VALUE_INTERVAL)
		ok = duration_bytes(value, &out);
	else if (type->yields == VALUE_UUID && value->kind == VALUE_STRING)
	{
		ok = parse_uuid(value->bytes, (uint8_t *) buf_reserve(&out, UUID_BYTES));
		out.len = UUID_BYTES;
	}
	else
		return fit_bytes(value, writer->arena, bytes);
	*bytes = buf_bytes(&out);
	return ok;
}

static bool
integer_of(Writer *writer, const AvroType *type, const Variant *value, int64_t *integer)
{
	ValueKind kind = type->connect ? connect_kind(type->connect) : type->yields;
	int scale = type->connect ? connect_scale(type->connect) : type->scale;

	if (kind < VALUE_DATE || kind > VALUE_INTERVAL
			? !fit_integer(value, INT64_MIN, INT64_MAX, integer)
			: !fit_count(value, kind, scale, writer->arena, integer))
		return false;
	return type->kind == AVRO_LONG || *integer == (int32_t) *integer;
}

static bool
holds_json(const AvroType *type)
{
	return type->kind == AVRO_STRING && type->connect_kind == VALUE_TEXT;
}

static bool
write_text(Writer *writer, const AvroType *type, const Variant *value)
{
	ByteBuf json = {.arena = writer->arena};
	uint8_t uuid[UUID_BYTES];
	Bytes text;

	if (holds_json(type) && variant_is_nested(value))
	{
		json_print(&json, value);
		text = buf_bytes(&json);
	}
	else if (!fit_text(value, writer->arena, &text))
		return false;

	if (type->kind == AVRO_STRING)
	{
		print_bytes(writer->out, text);
		return type->yields != VALUE_UUID || writer->in_default || parse_uuid(text, uuid);
	}
	for (size_t i = 0; i < type->count; i++)
	{
		if (bytes_equal(type->parts[i].name, text))
		{
			print_long(writer->out, (int64_t) i);
			return true;
		}
	}
	return false;
}

static bool
write_scalar(Writer *writer, const AvroType *type, const Variant *value)
{
	int64_t integer;
	double real;
	bool truth;
	Bytes bytes;

	switch (type->kind)
	{
		case AVRO_BOOLEAN:
			if (!fit_bool(value, &truth))
				return false;
			buf_add_char(writer->out, (char) truth);
			return true;
		case AVRO_INT:
		case AVRO_LONG:
			if (!integer_of(writer, type, value, &integer))
				return false;
			print_long(writer->out, integer);
			return true;
		case AVRO_FLOAT:
		case AVRO_DOUBLE:
			if (!fit_real(value, type->kind == AVRO_FLOAT, writer->arena, &real))
				return false;
			print_ieee(writer->out, real, type->kind == AVRO_FLOAT);
			return true;
		case AVRO_BYTES:
		case AVRO_FIXED:
			if (!binary_of(writer, type, value, &bytes))
				return false;
			if (type->kind == AVRO_BYTES && !type->has_no_length)
				print_long(writer->out, (int64_t) bytes.len);
			buf_add(writer->out, bytes.data, bytes.len);
			return type->kind == AVRO_BYTES || bytes.len == type->count;
		case AVRO_STRING:
		case AVRO_ENUM:
			return write_text(writer, type, value);
		default:
			return value->kind == VALUE_NULL;
	}
}

static bool
write_record(Writer *writer, const AvroType *type, const Variant *object)
{
	static const Variant null = {.kind = VALUE_NULL};
	const Variant **members = fit_members(object, type->parts, sizeof(AvroPart),
										  type->count, writer->arena, writer->fault);
	Bytes outer = writer->field;
	bool ok = members != NULL;

	for (size_t i = 0; ok && i < type->count; i++)
	{
		const AvroPart *field = &type->parts[i];

		writer->field = field->name;
		if (members[i] != NULL)
			ok = write_value(writer, field->type, members[i]);
		else if (writer->in_default && writer->steps_left-- <= 0)
			ok = fault_set(writer->fault, FAULT_LIMIT, 0,
						   "a default has more than %d values", FREE_VALUES);
		else if (field->fallback != NULL)
		{
			writer->in_default++;
			ok = write_value(writer, field->type, field->fallback);
			writer->in_default--;
		}
		else
			ok = write_value(writer, field->type, &null) ||
				 fault_set(writer->fault, FAULT_FIELD_COUNT, 0,
						   "the schema's field \"%.*s\" has no value and no default",
						   NAME_ARGS(field->name));
	}
	writer->field = outer;
	return ok;
}

static bool
write_block(Writer *writer, const AvroType *type, const Variant *parent)
{
	if (parent->count > 0)
		print_long(writer->out, parent->count);
	for (const Variant *item = parent->first; item; item = item->next)
	{
		if (type->kind == AVRO_MAP)
			print_bytes(writer->out, item->name);
		if (item->name_check == NAME_HALF_SURROGATE)
			return refuse(writer, type, parent);
		if (!write_value(writer, type->items, item))
			return false;
	}
	print_long(writer->out, 0);
	return true;
}

static bool
write_nested(Writer *writer, const AvroType *type, const Variant *value)
{
	bool ok;

	if (value->kind != type->yields)
		return refuse(writer, type, value);
	if (writer->depth == MAX_DEPTH)
		return fault_set(writer->fault, FAULT_LIMIT, 0, "it is nested more than %d deep",
						 MAX_DEPTH);
	writer->depth++;
	ok = (type->kind == AVRO_RECORD ? write_record : write_block)(writer, type, value);
	writer->depth--;
	return ok;
}

static Suitability
suitability(const Writer *writer, const AvroType *branch, const Variant *value)
{
	ValueKind kind = branch->yields;

	if ((kind == VALUE_NULL) != (value->kind == VALUE_NULL))
		return SUITS_NEVER;
	if (kind == value->kind || (kind == VALUE_INT && value->kind == VALUE_NUMBER))
		return SUITS_WELL;

	/* A default is of the first branch that can take it, and spells bytes as a string. */
	if (writer->in_default && value->kind == VALUE_STRING &&
		(branch->kind == AVRO_BYTES || branch->kind == AVRO_FIXED || kind == VALUE_UUID))
		return SUITS_WELL;

	/* Nearly anything goes into a string, and any number into a float. */
	return kind == VALUE_STRING || kind == VALUE_FLOAT ? SUITS_AT_BEST : SUITS_SOMEWHAT;
}

static bool
is_all_null(const Variant *value)
{
	if (value->kind != VALUE_OBJECT || value->bytes.data != NULL)
		return value->kind == VALUE_NULL;
	for (const Variant *member = value->first; member; member = member->next)
		if (!is_all_null(member))
			return false;
	return true;
}

static const AvroPart *
branch_named(const AvroType *type, Bytes name)
{
	for (const AvroPart *part = type->parts; part < type->parts + type->count; part++)
		if (part->branch.base.is_named(&part->branch.base, name))
			return part;
	return NULL;
}

/* Paths that name branches make such an object.  A JSON document is only data. */
static bool
names_branches(const AvroType *type, const Variant *value)
{
	if (value->kind != VALUE_OBJECT || value->bytes.data != NULL)
		return false;
	for (const Variant *member = value->first; member; member = member->next)
		if (branch_named(type, member->name) == NULL)
			return false;
	return value->count > 0;
}

/* Writes the one branch whose columns have a value; with none, a null. */
static bool
write_named_branch(Writer *writer, const AvroType *type, const Variant *object)
{
	const Variant *chosen = NULL;
	const AvroPart *part;

	for (const Variant *member = object->first; member; member = member->next)
	{
		if (is_all_null(member))
			continue;
		if (chosen != NULL)
			return fault_set(
				writer->fault, FAULT_FIELD_COUNT, 0,
				"branches \"%.*s\" and \"%.*s\" of one union both have a value",
				NAME_ARGS(chosen->name), NAME_ARGS(member->name));
		chosen = member;
	}
	if (chosen == NULL && object->count == 1 && !branch_named(type, bytes_of("null")))
		chosen = object->first;
	if (chosen == NULL)
		return write_value(writer, type, &(Variant){.kind = VALUE_NULL});
	part = branch_named(type, chosen->name);
	print_long(writer->out, part - type->parts);
	return write_value(writer, part->type, chosen);
}

static bool
write_union(Writer *writer, const AvroType *type, const Variant *value)
{
	size_t start = writer->out->len;
	bool tried = false;
	Fault first;

	if (names_branches(type, value))
		return write_named_branch(writer, type, value);
	for (Suitability wanted = SUITS_WELL; wanted < SUITS_NEVER; wanted++)
	{
		for (size_t i = 0; i < type->count; i++)
		{
			if (suitability(writer, type->parts[i].type, value) != wanted ||
				(tried && writer->steps_left-- <= 0))
				continue;
			writer->out->len = start;
			print_long(writer->out, (int64_t) i);
			if (write_value(writer, type->parts[i].type, value))
				return true;
			if (!tried)
				first = *writer->fault;
			tried = true;
		}
	}
	if (!tried)
		return refuse(writer, type, value);
	*writer->fault = first;
	return false;
}

static bool
write_value(Writer *writer, const AvroType *type, const Variant *value)
{
	bool keeps_json = holds_json(type);

	for (size_t i = 0; type->kind == AVRO_UNION && i < type->count; i++)
		keeps_json |= holds_json(type->parts[i].type);
	if (value->kind == VALUE_JSON && !keeps_json)
	{
		Variant *tree = arena_zero(writer->arena, sizeof(Variant));

		if (!json_parse(value->bytes, tree, writer->arena, writer->fault))
			return false;
		value = tree;
	}

	if (type->kind == AVRO_UNION)
		return write_union(writer, type, value);
	if (type->yields >= VALUE_OBJECT)
		return write_nested(writer, type, value);
	return write_scalar(writer, type, value) || refuse(writer, type, value);
}

static bool
avro_encode(Encoder *base, const Variant *record, ByteBuf *out, Fault *fault)
{
	Writer writer = {out, out->arena, fault, bytes_of("$"), .steps_left = FREE_VALUES};
	const AvroEncoder *encoder = (AvroEncoder *) base;

	/* A message that is one value, and no record, comes from the only column. */
	if (encoder->is_bare && record->kind == VALUE_OBJECT && record->count == 1 &&
		!(encoder->type->kind == AVRO_UNION && names_branches(encoder->type, record)))
		record = record->first;
	return write_value(&writer, encoder->type, record);
}

/* The field must have a default. */
bool
avro_write_default(const AvroPart *field, ByteBuf *out, Fault *fault)
{
	Writer writer = {out,		  out->arena,	   fault,
					 field->name, .in_default = 1, .steps_left = FREE_VALUES};

	return write_value(&writer, field->type, field->fallback);
}

Encoder *
avro_encoder_create(const AvroType *type, Arena *arena)
{
	AvroEncoder *encoder = arena_alloc(arena, sizeof(AvroEncoder));

	*encoder = (AvroEncoder){{avro_encode}, type, !avro_may_be_row(type)};
	return &encoder->base;
}
