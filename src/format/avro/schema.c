/*
 * schema.c
 *		Avro schemas: compiling them, and deriving them from outlines.
 */
#include "format/avro/avro.h"
#include "format/fit.h"
#include "format/json/json.h"
#include "format/outline.h"
#include "format/text/calendar.h"
#include "format/text/decimal.h"
#include "format/text/unicode.h"

typedef struct Compiler
{
	AvroNames *names;
	Arena *arena;
	Fault *fault;
	int depth;
} Compiler;

static const struct
{
	const char *name;
	ValueKind yields;
} basic_types[] = {
	{"null", VALUE_NULL},	{"boolean", VALUE_BOOL},  {"int", VALUE_INT},
	{"long", VALUE_INT},	{"float", VALUE_FLOAT},	  {"double", VALUE_DOUBLE},
	{"bytes", VALUE_BYTES}, {"string", VALUE_STRING}, {"record", VALUE_OBJECT},
	{"enum", VALUE_STRING}, {"fixed", VALUE_BYTES},	  {"array", VALUE_ARRAY},
	{"map", VALUE_OBJECT},	{"union", VALUE_JSON}};

/* The first for each ValueKind is the one that derived schemas use. */
static const struct LogicalType
{
	const char *name;
	AvroKind kind;
	ValueKind yields;
	int scale;
	size_t size; /* of a fixed, if it matters */
} logical_types[] = {
	{"decimal", AVRO_BYTES, VALUE_DECIMAL, 0, 0},
	{"decimal", AVRO_FIXED, VALUE_DECIMAL, 0, 0},
	{"big-decimal", AVRO_BYTES, VALUE_DECIMAL, AVRO_ANY_SCALE, 0},
	{"uuid", AVRO_STRING, VALUE_UUID, 0, 0},
	{"uuid", AVRO_FIXED, VALUE_UUID, 0, UUID_BYTES},
	{"date", AVRO_INT, VALUE_DATE, 0, 0},
	{"time-micros", AVRO_LONG, VALUE_TIME, SCALE_MICROS, 0},
	{"time-millis", AVRO_INT, VALUE_TIME, SCALE_MILLIS, 0},
	{"timestamp-micros", AVRO_LONG, VALUE_TIMESTAMPTZ, SCALE_MICROS, 0},
	{"timestamp-millis", AVRO_LONG, VALUE_TIMESTAMPTZ, SCALE_MILLIS, 0},
	{"timestamp-nanos", AVRO_LONG, VALUE_TIMESTAMPTZ, SCALE_NANOS, 0},
	{"local-timestamp-micros", AVRO_LONG, VALUE_TIMESTAMP, SCALE_MICROS, 0},
	{"local-timestamp-millis", AVRO_LONG, VALUE_TIMESTAMP, SCALE_MILLIS, 0},
	{"local-timestamp-nanos", AVRO_LONG, VALUE_TIMESTAMP, SCALE_NANOS, 0},
	{"duration", AVRO_FIXED, VALUE_INTERVAL, 0, AVRO_DURATION_BYTES},
	{NULL, AVRO_NULL, VALUE_NULL, 0, 0}};

#define refuse(compiler, ...)                                                            \
	(fault_set((compiler)->fault, FAULT_SYNTAX, 0, __VA_ARGS__), false)

static bool compile(Compiler *compiler, const Variant *schema, Bytes space,
					const AvroType **result);

static const Variant *
attribute(const Variant *schema, const char *name)
{
	return variant_member(schema, bytes_of(name));
}

static bool
text_attribute(Compiler *compiler, const Variant *schema, const char *name, Bytes *text)
{
	return json_string_text(attribute(schema, name), compiler->arena, text);
}

/* Connect spells its parameters as strings. */
static bool
count_attribute(const Variant *schema, const char *name, int64_t max, int64_t *count)
{
	const Variant *value = attribute(schema, name);

	return value != NULL && variant_is_textual(value) &&
		   parse_integer(value->bytes, count) && *count >= 0 && *count <= max;
}

static const AvroType *
find_named(const Compiler *compiler, Bytes name)
{
	const AvroType *type = compiler->names->last[folded_hash(name) % AVRO_NAME_BUCKETS];

	while (type != NULL && !bytes_equal(type->name, name))
		type = type->previous_named;
	return type;
}

static Bytes
full_name(Compiler *compiler, Bytes space, Bytes name)
{
	if (memchr(name.data, '.', name.len) != NULL)
		return name;
	return qualify_name(space, name, compiler->arena);
}

/* A later definition hides an earlier one, which references make common. */
static bool
define_name(Compiler *compiler, const Variant *schema, Bytes space, AvroType *type)
{
	AvroNames *names = compiler->names;
	AvroType **bucket;
	size_t scope;
	Bytes name;

	if (!text_attribute(compiler, schema, "name", &name))
		return refuse(compiler, "a %s has no name", basic_types[type->kind].name);
	if (++names->count > SCHEMA_MAX_NAMES)
		return refuse(compiler, "it defines more than %d types", SCHEMA_MAX_NAMES);
	text_attribute(compiler, schema, "namespace", &space);
	type->name = full_name(compiler, space, name);
	if (type->name.len > SCHEMA_MAX_NAME_LENGTH)
		return refuse(compiler, "a name has more than %d bytes", SCHEMA_MAX_NAME_LENGTH);
	scope = name_scope(type->name).len;
	type->short_name = bytes_between(type->name.data + (scope > 0 ? scope + 1 : 0),
									 type->name.data + type->name.len);
	type->definition = schema;
	type->number = names->count;
	bucket = &names->last[folded_hash(type->name) % AVRO_NAME_BUCKETS];
	type->previous_named = *bucket;
	*bucket = type;
	return true;
}

static bool
compile_part(Compiler *compiler, const Variant *item, Bytes space, const AvroType *type,
			 AvroPart *part)
{
	if (type->kind == AVRO_ENUM)
		return json_string_text(item, compiler->arena, &part->name) ||
			   refuse(compiler, "a symbol of \"%.*s\" is not a string",
					  NAME_ARGS(type->name));
	if (type->kind == AVRO_UNION)
	{
		if (!compile(compiler, item, space, &part->type))
			return false;
		part->name = part->type->name;
		part->branch = avro_branch(type, part->type);
		return part->type->kind != AVRO_UNION ||
			   refuse(compiler, "a union is directly inside another");
	}

	if (!text_attribute(compiler, item, "name", &part->name))
		return refuse(compiler, "a field of \"%.*s\" has no name", NAME_ARGS(type->name));
	part->fallback = attribute(item, "default");
	part->aliases = attribute(item, "aliases");
	return compile(compiler, attribute(item, "type"), space, &part->type);
}

static bool
compile_parts(Compiler *compiler, const Variant *list, Bytes space, AvroType *type)
{
	if (list == NULL || list->kind != VALUE_ARRAY)
		return refuse(compiler, "\"%.*s\" has no list of %s", NAME_ARGS(type->name),
					  type->kind == AVRO_ENUM ? "symbols" : "fields");
	type->parts = arena_zero(compiler->arena, list->count * sizeof(AvroPart));
	for (const Variant *item = list->first; item; item = item->next)
		if (!compile_part(compiler, item, space, type, &type->parts[type->count++]))
			return false;
	return true;
}

/* Avro would have a bad decimal read as bytes, but those could pass for a number. */
static bool
compile_decimal(Compiler *compiler, const Variant *attributes, AvroType *type)
{
	int64_t scale = 0;
	int64_t precision;

	if (attribute(attributes, "scale") != NULL &&
		!count_attribute(attributes, "scale", DECIMAL_MAX_SCALE, &scale))
		return refuse(compiler, "a decimal's scale is not between 0 and %d",
					  DECIMAL_MAX_SCALE);
	type->yields = VALUE_DECIMAL;
	type->scale = (int) scale;
	if ((count_attribute(attributes, "precision", INT32_MAX, &precision) ||
		 count_attribute(attributes, CONNECT_PRECISION, INT32_MAX, &precision)) &&
		precision >= scale)
		type->precision = (int) precision;
	return true;
}

/* A logical type that is unknown, or on the wrong type, is ignored. */
static bool
compile_logical(Compiler *compiler, const Variant *schema, AvroType *type)
{
	Bytes name = bytes_of("");

	text_attribute(compiler, schema, "logicalType", &name);
	for (const struct LogicalType *logical = logical_types; logical->name; logical++)
	{
		if (logical->kind != type->kind || !bytes_are(name, logical->name) ||
			(logical->size != 0 && logical->size != type->count))
			continue;
		type->yields = logical->yields;
		type->scale = logical->scale;
		if (type->kind != AVRO_FIXED)
			type->name = name;
		return !bytes_are(name, "decimal") || compile_decimal(compiler, schema, type);
	}

	if (type->kind == AVRO_INT &&
		text_attribute(compiler, schema, "connect.type", &name) &&
		(bytes_are(name, "int8") || bytes_are(name, "int16")))
		type->precision = 16;
	if (!text_attribute(compiler, schema, "connect.name", &name))
		return true;
	if (type->kind == AVRO_BYTES && bytes_are(name, CONNECT_DECIMAL))
		return compile_decimal(compiler, attribute(schema, "connect.parameters"), type);
	type->connect = connect_named_type(name, attribute(schema, "connect.parameters"),
									   compiler->arena);
	if (type->connect != NULL)
		type->connect_kind = connect_outline_kind(type->connect);
	return true;
}

/* Compiles the attributes of a type whose kind is set. */
static bool
compile_definition(Compiler *compiler, const Variant *schema, Bytes space, AvroType *type)
{
	AvroKind kind = type->kind;
	int64_t size;

	if (kind == AVRO_UNION)
		return compile_parts(compiler, schema, space, type);
	if (kind == AVRO_ARRAY || kind == AVRO_MAP)
		return compile(compiler, attribute(schema, kind == AVRO_MAP ? "values" : "items"),
					   space, &type->items);
	if (kind >= AVRO_RECORD && !define_name(compiler, schema, space, type))
		return false;

	if (kind == AVRO_FIXED)
	{
		if (!count_attribute(schema, "size", INT32_MAX, &size))
			return refuse(compiler, "\"%.*s\" has no valid size", NAME_ARGS(type->name));
		type->count = (size_t) size;
	}
	else if (kind >= AVRO_RECORD &&
			 !compile_parts(compiler,
							attribute(schema, kind == AVRO_ENUM ? "symbols" : "fields"),
							name_scope(type->name), type))
		return false;
	return compile_logical(compiler, schema, type);
}

static bool
compile_type(Compiler *compiler, const Variant *schema, Bytes space,
			 const AvroType **result)
{
	const Variant *inner = attribute(schema, "type");
	AvroKind kind = AVRO_UNION;
	AvroType *type;
	Bytes name;

	if (inner != NULL && variant_is_nested(inner))
		return compile(compiler, inner, space, result);
	if (schema == NULL || schema->kind != VALUE_ARRAY)
	{
		if (!json_string_text(inner ? inner : schema, compiler->arena, &name))
			return refuse(compiler, "a type is missing");
		for (kind = AVRO_NULL; kind < AVRO_UNION; kind++)
			if (bytes_are(name, basic_types[kind].name) && (inner || kind < AVRO_RECORD))
				break;
		if (kind == AVRO_UNION)
			return (*result = find_named(compiler, full_name(compiler, space, name))) ||
				   (*result = find_named(compiler, name)) ||
				   refuse(compiler, "type \"%.*s\" is not defined", NAME_ARGS(name));
	}

	*result = type = arena_zero(compiler->arena, sizeof(AvroType));
	type->kind = kind;
	type->yields = basic_types[kind].yields;
	type->name = type->short_name = avro_kind_name(kind);
	return compile_definition(compiler, schema, space, type);
}

static bool
compile(Compiler *compiler, const Variant *schema, Bytes space, const AvroType **result)
{
	bool ok;

	if (++compiler->depth > SCHEMA_MAX_DEPTH)
		return refuse(compiler, "it is nested more than %d deep", SCHEMA_MAX_DEPTH);
	ok = compile_type(compiler, schema, space, result);
	compiler->depth--;
	return ok;
}

const AvroType *
avro_compile(Bytes text, AvroNames *names, Arena *arena, Fault *fault)
{
	Compiler compiler = {names, arena, fault, 0};
	Variant *schema = arena_zero(arena, sizeof(Variant));
	const AvroType *type;

	if (!json_parse(text, schema, arena, fault) ||
		!compile(&compiler, schema, bytes_of(""), &type))
		return NULL;
	return type;
}

const AvroType *
avro_framed_type(const AvroType *type, Arena *arena)
{
	AvroType *copy;

	if (type->kind != AVRO_BYTES)
		return type;
	copy = memcpy(arena_alloc(arena, sizeof(AvroType)), type, sizeof(AvroType));
	copy->has_no_length = true;
	return copy;
}

Bytes
avro_kind_name(AvroKind kind)
{
	return bytes_of(basic_types[kind].name);
}

static void
derive_scalar(const Variant *outline, ByteBuf *out)
{
	const struct LogicalType *logical = logical_types;
	AvroKind kind = outline_width(outline) == 64 ? AVRO_LONG : AVRO_NULL;

	while (logical->name != NULL && logical->yields != outline->kind)
		logical++;
	if (logical->name != NULL)
		kind = logical->kind;
	while (logical->name == NULL && basic_types[kind].yields != outline->kind)
		kind++;

	if (logical->name != NULL)
		buf_add_string(out, "{\"type\":");
	json_print_string(out, bytes_of(basic_types[kind].name));
	if (logical->name == NULL)
		return;
	buf_add_string(out, ",\"logicalType\":");
	json_print_string(out, bytes_of(logical->name));
	if (outline->kind == VALUE_DECIMAL)
	{
		buf_add_string(out, ",\"precision\":");
		print_signed(out, outline_width(outline));
		buf_add_string(out, ",\"scale\":");
		print_signed(out, outline->scale);
	}
	buf_add_char(out, '}');
}

static bool derive_record(const Variant *outline, int *records, ByteBuf *out,
						  Fault *fault);

static bool
derive_nullable(const Variant *outline, int *records, ByteBuf *out, Fault *fault)
{
	bool ok = true;

	buf_add_string(out, "[\"null\",");
	if (outline->kind == VALUE_OBJECT)
		ok = derive_record(outline, records, out, fault);
	else if (outline->kind == VALUE_ARRAY)
	{
		buf_add_string(out, "{\"type\":\"array\",\"items\":");
		ok = derive_nullable(outline->first, records, out, fault);
		buf_add_char(out, '}');
	}
	else if (outline->kind == VALUE_JSON)
		buf_add_string(out,
					   "{\"type\":\"string\",\"connect.name\":\"" DEBEZIUM_JSON "\"}");
	else
		derive_scalar(outline, out);
	buf_add_char(out, ']');
	return ok;
}

static bool
derive_record(const Variant *outline, int *records, ByteBuf *out, Fault *fault)
{
	buf_add_string(out, "{\"type\":\"record\",\"name\":\"kafka_fdw.Row");
	if (++*records > 1)
		print_signed(out, *records);
	buf_add_string(out, "\",\"fields\":[");
	for (const Variant *member = outline->first; member; member = member->next)
	{
		buf_add_string(out, member == outline->first ? "{\"name\":" : ",{\"name\":");
		json_print_string(out, member->name);
		buf_add_string(out, ",\"type\":");
		if (!check_field_name(member->name, fault) ||
			!derive_nullable(member, records, out, fault))
			return false;
		buf_add_string(out, ",\"default\":null}");
	}
	buf_add_string(out, "]}");
	return true;
}

bool
avro_derive(const Variant *outline, ByteBuf *out, Fault *fault)
{
	int records = 0;

	return derive_record(outline, &records, out, fault);
}
