/*
 * fingerprint.c
 *		A schema's Parsing Canonical Form, and the CRC-64-AVRO of that.
 */
#include "format/avro/avro.h"
#include "format/json/json.h"

/* Both the polynomial and the first value */
#define CRC_64_AVRO UINT64_C(0xC15D213AA4D7A795)

static void print_type(ByteBuf *out, const AvroType *type, int *defined);

static void
print_parts(ByteBuf *out, const AvroType *type, int *defined)
{
	buf_add_char(out, '[');
	for (size_t i = 0; i < type->count; i++)
	{
		const AvroPart *part = &type->parts[i];

		buf_add_string(out, i > 0 ? "," : "");
		if (type->kind == AVRO_ENUM)
			json_print_string(out, part->name);
		else if (type->kind == AVRO_UNION)
			print_type(out, part->type, defined);
		else
		{
			buf_add_string(out, "{\"name\":");
			json_print_string(out, part->name);
			buf_add_string(out, ",\"type\":");
			print_type(out, part->type, defined);
			buf_add_char(out, '}');
		}
	}
	buf_add_char(out, ']');
}

static void
print_definition(ByteBuf *out, const AvroType *type, int *defined)
{
	static const char *const attributes[] = {[AVRO_RECORD] = ",\"fields\":",
											 [AVRO_ENUM] = ",\"symbols\":",
											 [AVRO_FIXED] = ",\"size\":",
											 [AVRO_ARRAY] = ",\"items\":",
											 [AVRO_MAP] = ",\"values\":"};

	buf_add_char(out, '{');
	if (type->definition != NULL)
	{
		*defined = type->number;
		buf_add_string(out, "\"name\":");
		json_print_string(out, type->name);
		buf_add_char(out, ',');
	}
	buf_add_string(out, "\"type\":");
	json_print_string(out, avro_kind_name(type->kind));
	buf_add_string(out, attributes[type->kind]);
	if (type->kind == AVRO_FIXED)
		print_unsigned(out, type->count);
	else if (type->items != NULL)
		print_type(out, type->items, defined);
	else
		print_parts(out, type, defined);
	buf_add_char(out, '}');
}

/* Named types are met in the order of their numbers, and "defined" is the last so far. */
static void
print_type(ByteBuf *out, const AvroType *type, int *defined)
{
	if (type->kind < AVRO_RECORD)
		json_print_string(out, avro_kind_name(type->kind));
	else if (type->kind == AVRO_UNION)
		print_parts(out, type, defined);
	else if (type->definition != NULL && type->number <= *defined)
		json_print_string(out, type->name);
	else
		print_definition(out, type, defined);
}

Bytes
avro_canonical_form(const AvroType *type, Arena *arena)
{
	ByteBuf out = {.arena = arena};
	int defined = 0;

	print_type(&out, type, &defined);
	return buf_bytes(&out);
}

uint64_t
avro_fingerprint(const AvroType *type, Arena *arena)
{
	Bytes form = avro_canonical_form(type, arena);
	uint64_t crc = CRC_64_AVRO;

	for (size_t i = 0; i < form.len; i++)
	{
		crc ^= (uint8_t) form.data[i];
		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? CRC_64_AVRO : 0);
	}
	return crc;
}
