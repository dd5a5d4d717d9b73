/*
 * schema_writer.c
 *		Choosing the schema to write by, or deriving one from the table.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "compat/compat.h"
#include "format/json_schema/json_schema.h"
#include "format/outline.h"
#include "row/column.h"
#include "row/schema.h"
#include "util/encoding.h"

typedef struct FramedEncoder
{
	Encoder base;
	Registry registry;
	const List *columns;
	MemoryContext context;

	/* From the first row on, so that an INSERT of none registers nothing */
	Encoder *encoder;
	ByteBuf prefix;
} FramedEncoder;

static const struct
{
	Oid type;
	ValueKind kind;
	int width;
} outlines[] = {{BOOLOID, VALUE_BOOL},			 {INT2OID, VALUE_INT, 32},
				{INT4OID, VALUE_INT, 32},		 {INT8OID, VALUE_INT, 64},
				{FLOAT4OID, VALUE_FLOAT},		 {FLOAT8OID, VALUE_DOUBLE},
				{BYTEAOID, VALUE_BYTES},		 {UUIDOID, VALUE_UUID},
				{DATEOID, VALUE_DATE},			 {TIMEOID, VALUE_TIME},
				{TIMESTAMPOID, VALUE_TIMESTAMP}, {TIMESTAMPTZOID, VALUE_TIMESTAMPTZ},
				{JSONOID, VALUE_JSON},			 {JSONBOID, VALUE_JSON}};

static void outline_type(Oid type, int32 typmod, const ColumnOptions *options,
						 Format format, Variant *outline, Arena *arena);

static void
outline_composite(Oid type, const ColumnOptions *options, Format format, Variant *outline,
				  Arena *arena)
{
	TupleDesc desc = lookup_rowtype_tupdesc_copy(type, -1);

	outline->kind = VALUE_OBJECT;
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(desc, i);

		if (!attribute->attisdropped)
			outline_type(attribute->atttypid, attribute->atttypmod, options, format,
						 outline_member(outline,
										to_utf8(bytes_of(NameStr(attribute->attname))),
										arena),
						 arena);
	}
}

/* What extract_value makes of the type.  All that has no kind of its own is text. */
static void
outline_type(Oid type, int32 typmod, const ColumnOptions *options, Format format,
			 Variant *outline, Arena *arena)
{
	Oid base = getBaseTypeAndTypmod(type, &typmod);
	int precision = (typmod - (int32) VARHDRSZ) >> 16;
	int scale;

	check_stack_depth();
	outline->kind = VALUE_STRING;
	if (is_written_as_string(base, options))
		return;
	if (OidIsValid(array_element_type(base)))
	{
		outline->kind = VALUE_ARRAY;
		outline_type(array_element_type(base), typmod, options, format,
					 variant_append(outline, NULL, arena), arena);
	}
	else if (type_is_rowtype(base))
		outline_composite(base, options, format, outline, arena);
	else if (options->decimal == DECIMAL_BASE64 && is_number_type(base))
		return;
	else if (format == FORMAT_JSON &&
			 (base == NUMERICOID ||
			  (options->epoch != EPOCH_UNSET && is_epoch_type(base))))
		outline->kind = VALUE_NUMBER;
	else if (options->epoch != EPOCH_UNSET && is_epoch_type(base))
		variant_set_integer(outline, VALUE_INT, 64, 0);
	else if (base == NUMERICOID && get_declared_scale(base, typmod, &scale) &&
			 scale >= 0 && scale <= precision)
		variant_set_integer(outline, VALUE_DECIMAL, precision, scale);
	else
	{
		for (int i = 0; i < lengthof(outlines); i++)
			if (outlines[i].type == base)
				variant_set_integer(outline, outlines[i].kind, outlines[i].width, 0);
	}
}

static void
refuse_to_derive(const TableOptions *options, const char *reason, const char *hint)
{
	ereport(ERROR, (errcode(ERRCODE_INVALID_TABLE_DEFINITION),
					errmsg("cannot derive a schema for topic \"%s\": %s", options->topic,
						   reason),
					errhint("%s", hint)));
}

static Bytes
derive_schema(const TableOptions *options, const List *columns, Arena *arena)
{
	Variant outline = {.kind = VALUE_OBJECT};
	ByteBuf text = {.arena = arena};
	ListCell *cell;
	Fault fault;

	foreach(cell, columns)
	{
		const TableColumn *column = lfirst(cell);
		Variant *node = &outline;

		if (column->role != ROLE_PAYLOAD)
			continue;
		if (column->path == NULL)
			refuse_to_derive(
				options,
				psprintf("the path of column \"%s\" names no field", column->name),
				"Register a schema for the subject first.");
		for (const PathStep *step = column->path; step != NULL; step = step->next)
		{
			if (step->key.data == NULL)
				refuse_to_derive(
					options,
					psprintf("the path of column \"%s\" has an index", column->name),
					"Register a schema for the subject first.");
			node->kind = VALUE_OBJECT;
			node = outline_member(node, step->key, arena);
		}
		outline_type(column->type, column->typmod, column->options, options->format, node,
					 arena);

		/* JSON has that text for a NULL, whatever the column's type. */
		if (options->format == FORMAT_JSON && column->options->null_if != NULL &&
			node->kind != VALUE_STRING)
			node->kind = VALUE_JSON;
	}
	if (options->format == FORMAT_JSON)
		json_schema_derive(&outline, &text);
	else if (!(options->format == FORMAT_AVRO ? avro_derive
											  : proto_derive)(&outline, &text, &fault))
		refuse_to_derive(options, excerpt(bytes_of(fault.message), arena),
						 "Give the column a path of ASCII letters, digits and "
						 "underscores, such as '$.name'.");
	return buf_bytes(&text);
}

/* Segments that find no schema all register the same text, and so get one id. */
static const RegistrySchema *
choose_schema(const FramedEncoder *encoder, const char *subject)
{
	const Registry *registry = &encoder->registry;
	const char *given = registry->table->avro_schema;
	const RegistrySchema *schema = registry_latest(registry, subject);
	Bytes text;

	/* A table's own schema is no way round the subject's rules. */
	if (schema != NULL && (given == NULL || schema->unsafe_rule != NULL))
		return schema;
	text = given ? to_utf8(bytes_of(given))
				 : derive_schema(registry->table, encoder->columns, registry->arena);

	schema = registry_register(registry, text, given == NULL);
	if (schema == NULL)
		schema = registry_latest(registry, subject);
	return schema != NULL ? schema : registry_register(registry, text, false);
}

static void
check_schema(const RegistrySchema *schema, Format format, const char *source,
			 Arena *arena)
{
	if (schema->unsafe_rule != NULL)
		ereport(
			ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg(
				 "cannot write by %s, which has a rule \"%s\" that may encrypt or transform",
				 source, excerpt(bytes_of(schema->unsafe_rule), arena)),
			 errdetail("Rules are not carried out, so values would be sent as they are."),
			 errhint("Write this topic with a serializer that carries out the rule.")));
	if (schema->format != format)
		ereport(ERROR, (errcode(ERRCODE_INVALID_TABLE_DEFINITION),
						errmsg("%s is for format '%s'", source,
							   option_keyword("format", schema->format)),
						errhint("Change the table's format, or its schema_subject.")));
}

static Encoder *
json_encoder_for(const RegistrySchema *schema, const char *source, Arena *arena)
{
	Fault fault;
	Encoder *encoder =
		json_schema_encoder_create(*(Bytes *) llast(schema->texts), arena, &fault);

	if (encoder == NULL)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("%s is not valid: %s", source,
							   excerpt(bytes_of(fault.message), arena))));
	return encoder;
}

static Encoder *
encoder_for(RecordType type, Arena *arena)
{
	return type.avro ? avro_encoder_create(type.avro, arena)
					 : proto_encoder_create(type.proto, arena);
}

static void
prepare(FramedEncoder *encoder)
{
	const TableOptions *options = encoder->registry.table;
	Arena *arena = encoder->registry.arena;
	const char *subject = registry_subject(options);
	const RegistrySchema *schema = choose_schema(encoder, subject);
	char *source =
		psprintf("the schema of subject \"%s\"", server_string(bytes_of(subject)));
	RecordType type;

	check_schema(schema, options->format, source, arena);
	buf_add_char(&encoder->prefix, 0);
	print_little_endian(&encoder->prefix, __builtin_bswap32((uint32) schema->id), 4);
	if (schema->format == FORMAT_JSON)
	{
		encoder->encoder = json_encoder_for(schema, source, arena);
		return;
	}
	type = compile_texts(schema->format, schema->texts, options->protobuf_message, source,
						 arena);
	if (type.proto != NULL)
		proto_print_indexes(&encoder->prefix, type.proto);
	encoder->encoder = encoder_for(type, arena);
}

static bool
framed_encode(Encoder *base, const Variant *record, ByteBuf *out, Fault *fault)
{
	FramedEncoder *encoder = (FramedEncoder *) base;

	if (unlikely(encoder->encoder == NULL))
	{
		MemoryContext caller = MemoryContextSwitchTo(encoder->context);

		prepare(encoder);
		MemoryContextSwitchTo(caller);
	}
	buf_add(out, encoder->prefix.data, encoder->prefix.len);
	return encoder->encoder->encode(encoder->encoder, record, out, fault);
}

Encoder *
schema_encoder_create(const ServerOptions *server, const TableOptions *options,
					  const List *columns, Arena *plan)
{
	FramedEncoder *encoder;

	if (is_bare(options))
		return encoder_for(type_from_options(options, plan), plan);

	require_registry(server, options->format);
	encoder = palloc(sizeof(FramedEncoder));
	*encoder = (FramedEncoder){.base = {framed_encode},
							   .registry = {server, options->format, plan, options},
							   .columns = columns,
							   .context = CurrentMemoryContext,
							   .prefix = {.arena = plan}};
	return &encoder->base;
}
