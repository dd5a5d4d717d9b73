/*
 * read.c
 *		Avro's binary encoding to values.
 *
 * Wherever the place for a value is NULL, the value is only checked.
 */
#include "format/avro/avro.h"

/* A field of the shape whose name is that of a top-level union's branch. */
typedef struct BranchField
{
	const Branch *branch;
	int field;
	struct BranchField *next;
} BranchField;

typedef struct AvroDecoder
{
	Decoder base;
	const AvroType *type;
	BranchField *branch_fields;

	/* If the type is a record, and only some of its fields are wanted */
	KeyGuess *keys;
	Variant names; /* an object whose members are all NULL */
} AvroDecoder;

static bool read_value(Wire *wire, const AvroType *type, Variant *value);

static inline bool
read_string(Wire *wire, Bytes *text)
{
	return avro_read_bytes(wire, text) && wire_check_text(wire, *text);
}

static inline bool
read_binary(Wire *wire, const AvroType *type, Bytes *bytes)
{
	if (type->kind == AVRO_FIXED)
		return wire_take(wire, type->count, bytes);
	return type->has_no_length ? wire_take(wire, (uint64_t) (wire->end - wire->p), bytes)
							   : avro_read_bytes(wire, bytes);
}

/* Reads the index of an enum's symbol or of a union's branch. */
static inline bool
read_choice(Wire *wire, const AvroType *type, const AvroPart **part)
{
	int64_t index;

	if (!avro_read_long(wire, &index))
		return false;
	if ((uint64_t) index >= type->count)
		return wire_fail(wire, FAULT_SYNTAX, "%.*s has no %s %lld", NAME_ARGS(type->name),
						 type->kind == AVRO_ENUM ? "symbol" : "branch",
						 (long long) index);
	*part = &type->parts[index];
	return true;
}

static inline bool
read_branch(Wire *wire, const AvroType *type, const AvroPart **part)
{
	*part = type->parts;
	return type->has_no_index || read_choice(wire, type, part);
}

static bool
refuse_mismatch(Wire *wire, const AvroType *type)
{
	(void) wire_fail(wire, FAULT_SCHEMA, "%.*s", (int) type->text.len, type->text.data);
	wire->fault->hint =
		"Give avro_reader_schema the alias, default or union branch that it lacks.";
	return false;
}

static bool
read_default(Wire *wire, const AvroType *type, Variant *value)
{
	Wire inner = *wire;

	inner.start = inner.p = type->text.data;
	inner.end = inner.p + type->text.len;
	if (!read_value(&inner, type->items, value))
	{
		wire->fault->position = (size_t) (wire->p - wire->start);
		return false;
	}
	wire->values_left = inner.values_left;
	return true;
}

static void
set_big_decimal(Variant *value, Bytes bytes)
{
	Fault fault;
	Wire inner = wire_open(bytes, NULL, &fault);
	int64_t scale;

	if (avro_read_bytes(&inner, &bytes) && avro_read_long(&inner, &scale) &&
		inner.p == inner.end)
		variant_set_decimal(value, bytes, scale);
	else
		variant_set_bytes(value, VALUE_INVALID, bytes_of("a big-decimal is malformed"));
}

static void
set_duration(Variant *value, Bytes bytes)
{
	uint64_t months = little_endian((Bytes){bytes.data, 4});
	uint64_t days = little_endian((Bytes){bytes.data + 4, 4});

	if (months > INT32_MAX || days > INT32_MAX)
	{
		variant_set_bytes(value, VALUE_INVALID, bytes_of("a duration is too long"));
		return;
	}
	value->kind = VALUE_INTERVAL;
	value->months = (int32_t) months;
	value->days = (int32_t) days;
	value->integer = (int64_t) little_endian((Bytes){bytes.data + 8, 4}) * 1000;
}

static void
set_binary(Variant *value, const AvroType *type, Bytes bytes)
{
	if (type->yields == VALUE_INTERVAL)
		set_duration(value, bytes);
	else if (type->yields != VALUE_DECIMAL)
		variant_set_bytes(value, type->yields, bytes);
	else if (type->scale == AVRO_ANY_SCALE)
		set_big_decimal(value, bytes);
	else
		variant_set_decimal(value, bytes, type->scale);
}

static bool
read_record(Wire *wire, const AvroType *type, Variant *record)
{
	Variant *member = NULL;

	if (!wire_count_values(wire, type->count))
		return false;
	for (size_t i = 0; i < type->count; i++)
	{
		if (record != NULL)
		{
			member = variant_append(record, member, wire->arena);
			member->name = type->parts[i].name;
		}
		if (!read_value(wire, type->parts[i].type, member))
			return false;
	}
	return true;
}

/* An array or map comes in blocks; a negative count is followed by the block's size. */
static bool
read_blocks(Wire *wire, const AvroType *type, Variant *parent)
{
	Variant *item = NULL;
	int64_t count;

	while (avro_read_long(wire, &count))
	{
		uint64_t left = count < 0 ? 0 - (uint64_t) count : (uint64_t) count;
		int64_t size = 0;
		const char *start;
		Bytes key = {NULL, 0};

		if (count == 0)
			return true;
		if ((count < 0 && !avro_read_long(wire, &size)) || !wire_count_values(wire, left))
			return false;
		for (start = wire->p; left > 0; left--)
		{
			if (type->kind == AVRO_MAP && !read_string(wire, &key))
				return false;
			if (parent != NULL)
			{
				item = variant_append(parent, item, wire->arena);
				item->name = key;
			}
			if (!read_value(wire, type->items, item))
				return false;
		}
		if (count < 0 && wire->p - start != size)
			return wire_fail(wire, FAULT_SYNTAX, "a block is not of its stated size");
	}
	return false;
}

static bool
read_nested(Wire *wire, const AvroType *type, Variant *value)
{
	if (type->kind > AVRO_UNION)
		return type->kind == AVRO_DEFAULT ? read_default(wire, type, value)
										  : refuse_mismatch(wire, type);
	if (value != NULL)
		value->kind = type->yields;
	if (!wire_descend(wire) ||
		!(type->kind == AVRO_RECORD ? read_record : read_blocks)(wire, type, value))
		return false;
	wire->depth--;
	return true;
}

static inline __attribute__((always_inline)) bool
read_scalar(Wire *wire, const AvroType *type, Variant *value)
{
	const AvroPart *symbol;
	int64_t integer;
	Bytes bytes;

	switch (type->kind)
	{
		case AVRO_BOOLEAN:
			if (!wire_take(wire, 1, &bytes))
				return false;
			variant_set_integer(value, VALUE_BOOL, bytes.data[0], 0);
			return (uint8_t) bytes.data[0] <= 1 ||
				   wire_fail(wire, FAULT_SYNTAX, "a boolean is neither 0 nor 1");
		case AVRO_INT:
		case AVRO_LONG:
			if (!avro_read_long(wire, &integer))
				return false;
			variant_set_integer(value, type->yields, integer, type->scale);
			return type->kind == AVRO_LONG || integer == (int32_t) integer ||
				   wire_fail(wire, FAULT_SYNTAX, "an int has more than 32 bits");
		case AVRO_FLOAT:
			if (!wire_take(wire, sizeof(float), &bytes))
				return false;
			variant_set_ieee(value, little_endian(bytes), true);
			return true;
		case AVRO_DOUBLE:
			if (!wire_take(wire, sizeof(double), &bytes))
				return false;
			variant_set_ieee(value, little_endian(bytes), false);
			return true;
		case AVRO_STRING:
			value->kind = VALUE_STRING;
			return read_string(wire, &value->bytes);
		case AVRO_ENUM:
			if (!read_choice(wire, type, &symbol))
				return false;
			variant_set_bytes(value, VALUE_STRING, symbol->name);
			return symbol->type == NULL || refuse_mismatch(wire, symbol->type);
		case AVRO_BYTES:
		case AVRO_FIXED:
			if (!read_binary(wire, type, &bytes))
				return false;
			set_binary(value, type, bytes);
			return true;
		default:
			return true;
	}
}

static inline __attribute__((always_inline)) bool
read_value_inline(Wire *wire, const AvroType *type, Variant *value)
{
	const AvroPart *part;
	Variant unwanted;

	if (type->kind == AVRO_UNION)
	{
		if (!read_branch(wire, type, &part))
			return false;
		type = part->type;
		if (value != NULL)
			value->branch = &part->branch.base;
	}
	if (!(type->yields >= VALUE_OBJECT
			  ? read_nested(wire, type, value)
			  : read_scalar(wire, type, value ? value : &unwanted)))
		return false;
	if (type->connect != NULL && value != NULL)
	{
		const Branch *branch = value->branch;

		connect_apply(type->connect, value, wire->arena);
		value->branch = branch;
	}
	return true;
}

static bool
read_value(Wire *wire, const AvroType *type, Variant *value)
{
	return read_value_inline(wire, type, value);
}

/* The usual case: values go straight to their places in the shape. */
static bool
read_row(Wire *wire, const AvroDecoder *decoder, Shape *shape)
{
	const AvroType *type = decoder->type;

	shape_clear(shape);
	shape->whole = decoder->names;
	shape->nkeys = type->count;
	wire->depth++;
	if (!wire_count_values(wire, type->count))
		return false;
	for (size_t i = 0; i < type->count; i++)
	{
		Variant *place = shape_claim(shape, &decoder->keys[i]);

		if (place != NULL)
			*place = (Variant){.kind = VALUE_NULL};
		if (!read_value_inline(wire, type->parts[i].type, place))
			return false;
	}
	return true;
}

/* Makes the current record of a value that is not one.  False if nothing takes it. */
static bool
place_bare_value(const AvroDecoder *decoder, const Variant *value, Decoding *decoding)
{
	Shape *shape = decoding->shape;
	Variant record = {.kind = VALUE_OBJECT};

	if (shape->bare_name.data != NULL)
	{
		*variant_append(&record, NULL, decoding->arena) = *value;
		record.first->name = shape->bare_name;
	}
	shape_fill(shape, &record);
	if (decoding->takes_any_value || shape->takes_bare_whole)
	{
		shape->whole = *value;
		shape->nkeys = 0;
		return true;
	}
	return record.count > 0 || decoder->branch_fields != NULL;
}

static bool
read_whole(Wire *wire, const AvroDecoder *decoder, Decoding *decoding)
{
	const AvroType *type = decoder->type;
	Shape *shape = decoding->shape;
	Variant row = {.kind = VALUE_NULL};
	const AvroPart *part = NULL;

	if (type->kind == AVRO_UNION)
	{
		if (!read_branch(wire, type, &part))
			return false;
		type = part->type;
		decoding->branch = part->name;
	}
	if (!read_value(wire, type, &row))
		return false;
	row.branch = part ? &part->branch.base : NULL;

	if (row.kind == VALUE_OBJECT)
		shape_fill(shape, &row);
	else if (!place_bare_value(decoder, &row, decoding))
	{
		(void) wire_fail(wire, FAULT_SYNTAX, "it is of type %.*s, and not a record",
						 NAME_ARGS(type->name));
		wire->fault->hint = "Give the table a column with path '$'.";
		return false;
	}

	for (const BranchField *named = decoder->branch_fields; named; named = named->next)
	{
		if (named->branch != row.branch || shape->matches[named->field] != MATCH_NONE)
			continue;
		shape->matches[named->field] = MATCH_EXACT;
		shape->values[named->field] = row;

		/* The path leads on into the record, so none of its fields is passed over. */
		shape->nkeys = 0;
	}
	return true;
}

static inline bool
read_top(Wire *wire, const AvroDecoder *decoder, Decoding *decoding)
{
	return decoder->keys ? read_row(wire, decoder, decoding->shape)
						 : read_whole(wire, decoder, decoding);
}

bool
avro_read_record(const Decoder *decoder, Wire *wire, Decoding *decoding)
{
	return read_top(wire, (const AvroDecoder *) decoder, decoding);
}

static DecodeStatus
avro_next(Decoder *base, Decoding *decoding)
{
	Wire wire = wire_open(decoding->message->value, decoding->arena, &decoding->fault);

	wire.p += decoding->position;
	if (read_top(&wire, (AvroDecoder *) base, decoding) &&
		(wire.p == wire.end ||
		 wire_fail(&wire, FAULT_SYNTAX, "bytes are left over after the record")))
		return DECODE_LAST;
	return DECODE_MALFORMED;
}

static void
find_branch_fields(AvroDecoder *decoder, const Shape *shape, Arena *arena)
{
	for (size_t i = 0; i < decoder->type->count; i++)
	{
		const Branch *branch = &decoder->type->parts[i].branch.base;

		for (int field = 0; field < shape->nfields; field++)
		{
			BranchField *named;

			if (!shape->fields[field].begins_path ||
				!branch->is_named(branch, shape->fields[field].name))
				continue;
			named = arena_alloc(arena, sizeof(BranchField));
			*named = (BranchField){branch, field, decoder->branch_fields};
			decoder->branch_fields = named;
		}
	}
}

Decoder *
avro_decoder_create(const AvroType *type, const Shape *shape, Arena *arena)
{
	AvroDecoder *decoder = arena_zero(arena, sizeof(AvroDecoder));
	Variant *member = NULL;

	decoder->base.next = avro_next;
	decoder->type = type;
	if (type->kind == AVRO_UNION)
		find_branch_fields(decoder, shape, arena);
	if (type->kind != AVRO_RECORD || type->connect != NULL || shape->whole_wanted)
		return &decoder->base;

	decoder->keys = arena_alloc(arena, type->count * sizeof(KeyGuess));
	decoder->names.kind = VALUE_OBJECT;
	for (size_t i = 0; i < type->count; i++)
	{
		member = variant_append(&decoder->names, member, arena);
		member->name = type->parts[i].name;
		shape_guess(shape, member->name, member->name, &decoder->keys[i]);
	}
	return &decoder->base;
}
