/*
 * read.c
 *		Protobuf's wire format to values.
 *
 * Fields come in any order and any number of times, so a message is gathered in
 * slots: one for each field, then one for each oneof, whose integer is the
 * index plus one of the field that is set.  A repeated field's slot has its last
 * element in "next"; a message's has its own slots in "first".  Finishing turns
 * the slots into members.  Wherever slots are NULL, the bytes are only checked.
 */
#include "format/protobuf/proto.h"

typedef struct ProtoDecoder
{
	Decoder base;
	const ProtoType *type;
	KeyGuess *keys;
	bool *wanted;
} ProtoDecoder;

static bool read_fields(Wire *wire, const ProtoType *type, int32_t group, Variant *slots,
						const bool *wanted);
static void finish_message(const ProtoType *type, Variant *slots, Variant *value,
						   Arena *arena);

static inline bool
read_tag(Wire *wire, ProtoItem *item)
{
	uint64_t tag;

	if (!wire_varint(wire, &tag))
		return false;
	item->number = (int32_t) (tag >> 3);
	item->wire = (WireType) (tag & 7);
	return (tag >> 3 >= 1 && tag >> 3 <= PROTO_MAX_NUMBER &&
			item->wire <= WIRE_FIXED32) ||
		   wire_fail(wire, FAULT_SYNTAX, "a field's tag is not valid");
}

/* Reads what follows a tag, unless that begins a group. */
static inline __attribute__((always_inline)) bool
read_payload(Wire *wire, ProtoItem *item)
{
	switch (item->wire)
	{
		case WIRE_VARINT:
			return wire_varint(wire, &item->bits);
		case WIRE_LENGTH:
			return wire_varint(wire, &item->bits) &&
				   wire_take(wire, item->bits, &item->bytes);
		case WIRE_FIXED32:
			if (!wire_take(wire, sizeof(uint32_t), &item->bytes))
				return false;
			item->bits = little_endian(item->bytes);
			return true;
		case WIRE_FIXED64:
			if (!wire_take(wire, sizeof(uint64_t), &item->bytes))
				return false;
			item->bits = little_endian(item->bytes);
			return true;
		default:
			return wire_fail(wire, FAULT_SYNTAX, "a group ends where none began");
	}
}

static bool
pass_over(Wire *wire, ProtoItem *item)
{
	static const ProtoType unknown;

	return item->wire == WIRE_GROUP
			   ? read_fields(wire, &unknown, item->number, NULL, NULL)
			   : read_payload(wire, item);
}

bool
proto_read_item(Wire *wire, ProtoItem *item)
{
	return read_tag(wire, item) && pass_over(wire, item);
}

/* Fields are mostly numbered in order.  Of an enum's aliases the first counts. */
static inline const ProtoField *
find_number(const ProtoType *type, int32_t number)
{
	size_t guess = (size_t) number - 1;

	if (guess < type->nfields && type->fields[guess].number == number && !type->is_enum)
		return &type->fields[guess];
	for (size_t i = 0; i < type->nfields; i++)
		if (type->fields[i].number == number)
			return &type->fields[i];
	return NULL;
}

static inline __attribute__((always_inline)) void
set_scalar(const ProtoField *field, const ProtoItem *item, Variant *value)
{
	const ProtoKindInfo *info = &proto_kinds[field->kind];
	uint64_t bits = info->bits == 32 ? (uint32_t) item->bits : item->bits;
	const ProtoField *symbol;

	switch (field->kind)
	{
		case PROTO_DOUBLE:
		case PROTO_FLOAT:
			variant_set_ieee(value, bits, field->kind == PROTO_FLOAT);
			break;
		case PROTO_STRING:
		case PROTO_BYTES:
			variant_set_bytes(value, info->yields, item->bytes);
			break;
		case PROTO_BOOL:
			variant_set_integer(value, VALUE_BOOL, bits != 0, 0);
			break;
		case PROTO_SINT32:
		case PROTO_SINT64:
			variant_set_integer(value, VALUE_INT, unzigzag(bits), 0);
			break;
		case PROTO_INT32:
		case PROTO_SFIXED32:
			variant_set_integer(value, VALUE_INT, (int32_t) bits, 0);
			break;
		case PROTO_ENUM:
			variant_set_integer(value, VALUE_INT, (int32_t) bits, 0);
			symbol = find_number(field->type, (int32_t) bits);
			value->has_number = symbol != NULL;
			if (symbol != NULL)
				variant_set_bytes(value, VALUE_STRING, symbol->name);
			break;
		default:
			variant_set_integer(value, (int64_t) bits < 0 ? info->yields : VALUE_INT,
								(int64_t) bits, 0);
			break;
	}
}

static size_t
count_slots(const ProtoType *type)
{
	return type->nfields + (size_t) type->noneofs;
}

static Variant *
make_slots(const ProtoType *type, Arena *arena)
{
	return arena_zero(arena, count_slots(type) * sizeof(Variant));
}

/* Where a field's next value goes. */
static inline Variant *
place_value(Wire *wire, const ProtoField *field, Variant *slot)
{
	if (slot == NULL || !field->repeated)
		return slot;
	return slot->next = variant_append(slot, slot->next, wire->arena);
}

/* A map's entry becomes a member, named after its key. */
static void
finish_entry(const ProtoType *type, Variant *slots, Variant *member, Arena *arena)
{
	if (type->fields[1].kind == PROTO_MESSAGE && slots[1].first == NULL)
		slots[1].first = make_slots(type->fields[1].type, arena);
	finish_message(type, slots, member, arena);
	memcpy(member, &slots[1], offsetof(Variant, name));
	member->name = variant_text(&slots[0], arena);
}

/* A second occurrence of a single message is merged into the first. */
static bool
read_nested(Wire *wire, const ProtoField *field, ProtoItem *item, Variant *value)
{
	const ProtoType *type = field->type;
	const char *end = wire->end;
	bool in_array = field->repeated && !type->is_map_entry;
	size_t values_left;

	if (!wire_count_values(wire, count_slots(type)) || (in_array && !wire_descend(wire)))
		return false;
	values_left = wire->values_left;
	if (value != NULL && value->first == NULL)
		value->first = make_slots(type, wire->arena);

	if (item->wire == WIRE_LENGTH)
	{
		if (!read_payload(wire, item))
			return false;
		wire->end = wire->p;
		wire->p = item->bytes.data;
	}
	if (!read_fields(wire, type, item->wire == WIRE_GROUP ? item->number : 0,
					 value ? value->first : NULL, NULL))
		return false;
	wire->end = end;
	wire->depth -= in_array;

	/* An entry that has no message for its value gets an empty one, which counts too. */
	if (type->is_map_entry && type->fields[1].kind == PROTO_MESSAGE &&
		wire->values_left == values_left &&
		!wire_count_values(wire, count_slots(type->fields[1].type)))
		return false;

	if (value != NULL && field->repeated)
		(in_array ? finish_message : finish_entry)(type, value->first, value,
												   wire->arena);
	return true;
}

static bool
read_packed(Wire *wire, const ProtoField *field, ProtoItem *item, Variant *slot)
{
	const char *end = wire->end;

	if (!read_payload(wire, item))
		return false;
	wire->end = wire->p;
	wire->p = item->bytes.data;
	item->wire = proto_kinds[field->kind].wire;
	while (wire->p < wire->end)
	{
		if (!read_payload(wire, item))
			return false;
		if (slot != NULL)
			set_scalar(field, item, place_value(wire, field, slot));
	}
	wire->end = end;
	return true;
}

static inline bool
read_field(Wire *wire, const ProtoField *field, ProtoItem *item, Variant *slot)
{
	const ProtoKindInfo *info = &proto_kinds[field->kind];

	if (field->type != NULL && field->type->meaning == MEANS_UNDEFINED)
	{
		if (slot != NULL)
			proto_to_meaning(field->type, NULL, place_value(wire, field, slot),
							 wire->arena);
		return pass_over(wire, item);
	}
	if (item->wire != info->wire)
	{
		if (field->repeated && item->wire == WIRE_LENGTH && info->wire != WIRE_GROUP)
			return read_packed(wire, field, item, slot);

		/* Google's parsers would pass over it, and the wrong schema give zeros. */
		return wire_fail(wire, FAULT_SYNTAX, "field \"%.*s\" has the wrong wire type",
						 NAME_ARGS(field->name));
	}
	if (field->type != NULL && info->yields == VALUE_OBJECT)
		return read_nested(wire, field, item, place_value(wire, field, slot));

	if (!read_payload(wire, item) ||
		(field->kind == PROTO_STRING && !wire_check_text(wire, item->bytes)))
		return false;
	if (slot != NULL)
		set_scalar(field, item, place_value(wire, field, slot));
	return true;
}

/* Reads to the wire's end, or to that of the group with this number. */
static bool
read_fields(Wire *wire, const ProtoType *type, int32_t group, Variant *slots,
			const bool *wanted)
{
	ProtoItem item = {0};

	if (!wire_descend(wire))
		return false;
	while (wire->p < wire->end || group != 0)
	{
		const ProtoField *field;
		size_t index;

		if (!read_tag(wire, &item))
			return false;
		if (item.wire == WIRE_GROUP_END && item.number == group)
			break;
		if ((field = find_number(type, item.number)) == NULL)
		{
			if (!pass_over(wire, &item))
				return false;
			continue;
		}

		index = (size_t) (field - type->fields);
		if (field->oneof > 0 && slots != NULL)
		{
			int64_t *chosen = &slots[type->nfields + (size_t) field->oneof - 1].integer;

			if (*chosen > 0 && *chosen != (int64_t) index + 1)
				slots[*chosen - 1] = (Variant){.kind = VALUE_NULL};
			*chosen = (int64_t) index + 1;
		}
		if (!read_field(wire, field, &item,
						slots && (!wanted || wanted[index]) ? &slots[index] : NULL))
			return false;
	}
	wire->depth--;
	return true;
}

static inline void
finish_slot(const ProtoField *field, Variant *slot, Arena *arena)
{
	static const ProtoItem zero = {.bytes = {"", 0}};

	slot->name = field->name;
	slot->next = NULL;
	if (field->repeated)
		slot->kind = proto_is_map(field) ? VALUE_OBJECT : VALUE_ARRAY;
	else if (slot->kind != VALUE_NULL)
		return;
	else if (proto_kinds[field->kind].yields != VALUE_OBJECT)
	{
		if (field->features.presence == PRESENCE_IMPLICIT)
			set_scalar(field, &zero, slot);
	}
	else if (slot->first != NULL)
		finish_message(field->type, slot->first, slot, arena);
}

/* Makes an object of the slots; a field that is not set is left out, or NULL. */
static inline void
link_members(const ProtoType *type, Variant *slots, bool with_nulls, Variant *value)
{
	Variant **link = &value->first;

	variant_set_integer(value, VALUE_OBJECT, 0, 0);
	for (size_t i = 0; i < type->nfields; i++)
	{
		if (slots[i].kind == VALUE_NULL && !with_nulls)
			continue;
		*link = &slots[i];
		link = &slots[i].next;
		value->count++;
	}
}

static void
finish_message(const ProtoType *type, Variant *slots, Variant *value, Arena *arena)
{
	for (size_t i = 0; i < type->nfields; i++)
		finish_slot(&type->fields[i], &slots[i], arena);
	if (type->meaning == MEANS_ITSELF)
		link_members(type, slots, false, value);
	else
		proto_to_meaning(type, slots, value, arena);
}

static DecodeStatus
proto_next(Decoder *base, Decoding *decoding)
{
	const ProtoDecoder *decoder = (ProtoDecoder *) base;
	const ProtoType *type = decoder->type;
	Wire wire = wire_open(decoding->message->value, decoding->arena, &decoding->fault);
	Variant *slots = make_slots(type, decoding->arena);
	Shape *shape = decoding->shape;

	wire.p += decoding->position;
	if (!read_fields(&wire, type, 0, slots, decoder->wanted))
		return DECODE_MALFORMED;

	shape_clear(shape);
	shape->nkeys = type->nfields;
	for (size_t i = 0; i < type->nfields; i++)
	{
		Variant *place = shape_claim(shape, &decoder->keys[i]);

		finish_slot(&type->fields[i], &slots[i], decoding->arena);
		if (place != NULL)
			*place = slots[i];
	}
	shape->whole = (Variant){.kind = VALUE_NULL};
	link_members(type, slots, true, &shape->whole);
	return DECODE_LAST;
}

Decoder *
proto_decoder_create(const ProtoType *type, const Shape *shape, Arena *arena)
{
	ProtoDecoder *decoder = arena_zero(arena, sizeof(ProtoDecoder));

	decoder->base.next = proto_next;
	decoder->type = type;
	decoder->wanted = arena_alloc(arena, type->nfields * sizeof(bool));
	decoder->keys = arena_alloc(arena, type->nfields * sizeof(KeyGuess));
	for (size_t i = 0; i < type->nfields; i++)
	{
		shape_guess(shape, type->fields[i].name, type->fields[i].name, &decoder->keys[i]);
		decoder->wanted[i] = shape->whole_wanted || decoder->keys[i].want != WANT_NOTHING;
	}
	return &decoder->base;
}
