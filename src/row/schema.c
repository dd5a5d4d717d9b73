/*
 * schema.c
 *		Compiling Avro and Protobuf schemas, and the options that give them.
 */
#include "postgres.h"

#include <ctype.h>

#include "format/text/binary.h"
#include "row/schema.h"
#include "util/arena.h"
#include "util/encoding.h"

static void __attribute__((noreturn))
refuse_schema(const char *source, const Fault *fault, const char *hint, Arena *arena)
{
	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("%s is not valid: %s", source,
						   server_string(make_storable(bytes_of(fault->message), arena))),
					hint ? errhint("%s", hint) : 0));
	pg_unreachable();
}

static const ProtoType *
choose_message(const ProtoPool *pool, const char *name, const char *source)
{
	const ProtoType *type = name ? proto_find(pool, to_utf8(bytes_of(name)))
								 : proto_child(pool->last_file, 0);
	ByteBuf names = {.arena = pool->arena};

	if (type != NULL)
		return type;
	for (int i = 0; i < 20 && (type = proto_child(pool->last_file, i)) != NULL; i++)
	{
		buf_add_string(&names, i > 0 ? ", " : "");
		buf_add(&names, type->name.data, type->name.len);
	}
	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					name ? errmsg("%s has no message \"%s\"", source, name)
						 : errmsg("%s has no message", source),
					names.len > 0 ? errhint("Set protobuf_message to one of: %s.",
											server_string(buf_bytes(&names)))
								  : 0));
	pg_unreachable();
}

/* A registry gives a file as its text, or compiled and in base64. */
RecordType
compile_texts(Format format, const List *texts, const char *message, const char *source,
			  Arena *arena)
{
	RecordType type = {NULL, NULL};
	Fault fault;
	ProtoPool pool = {arena, &fault};
	AvroNames names = {0};
	ListCell *cell;

	foreach(cell, texts)
	{
		Bytes text = *(Bytes *) lfirst(cell);
		Bytes descriptor;

		if (format == FORMAT_AVRO
				? (type.avro = avro_compile(text, &names, arena, &fault)) == NULL
			: parse_base64(text, arena, &descriptor)
				? !proto_add_descriptor(&pool, descriptor)
				: !proto_add_source(&pool, text))
			refuse_schema(source, &fault, NULL, arena);
	}
	if (format == FORMAT_AVRO)
		return (RecordType){avro_framed_type(type.avro, arena), NULL};
	if (!proto_link(&pool))
		refuse_schema(source, &fault, NULL, arena);
	type.proto = choose_message(&pool, message, source);
	return type;
}

static const ProtoType *
compile_descriptor(const TableOptions *options, Arena *arena)
{
	const char *source = "option \"protobuf_descriptor\"";
	ByteBuf text = {.arena = arena};
	Fault fault;
	ProtoPool pool = {arena, &fault};
	Bytes set;

	/* Both the base64 program and SQL's encode() break lines. */
	for (const char *p = options->protobuf_descriptor; *p != '\0'; p++)
		if (!isspace((unsigned char) *p))
			buf_add_char(&text, *p);
	if (!(parse_base64(buf_bytes(&text), arena, &set) ||
		  proto_refuse(&pool, "it is not base64")) ||
		!proto_add_descriptor_set(&pool, set) || !proto_link(&pool))
		refuse_schema(source, &fault,
					  "Make it with: protoc --include_imports "
					  "--descriptor_set_out=/dev/stdout file.proto | base64",
					  arena);
	return choose_message(&pool, options->protobuf_message, source);
}

static const AvroType *
compile_avro_option(const char *value, const char *source, Arena *arena)
{
	ByteBuf copy = {.arena = arena};
	Bytes text = to_utf8(bytes_of(value));
	const AvroType *type;
	Fault fault;

	/* The type points into the text, and the arena may outlast the current context. */
	buf_add(&copy, text.data, text.len);
	type = avro_compile(buf_bytes(&copy), &(AvroNames){0}, arena, &fault);
	if (type == NULL)
		refuse_schema(source, &fault, NULL, arena);
	return type;
}

static const AvroType *
compile_reader_schema(const TableOptions *options, Arena *arena)
{
	return compile_avro_option(options->avro_reader_schema,
							   "option \"avro_reader_schema\"", arena);
}

RecordType
as_read(const TableOptions *options, RecordType type, Arena *arena)
{
	if (options->avro_reader_schema != NULL && type.avro != NULL)
		type.avro = avro_resolve(type.avro, compile_reader_schema(options, arena), arena);
	return type;
}

RecordType
type_from_options(const TableOptions *options, Arena *arena)
{
	if (options->protobuf_descriptor != NULL)
		return (RecordType){NULL, compile_descriptor(options, arena)};
	return (RecordType){
		compile_avro_option(options->avro_schema, "option \"avro_schema\"", arena), NULL};
}

/* With a subject, the table's own schema is one to register. */
bool
is_bare(const TableOptions *options)
{
	return options->protobuf_descriptor != NULL ||
		   (options->avro_schema != NULL && options->schema_subject == NULL);
}

/* Options under which a key in this format is read or written as a value would be. */
TableOptions *
options_for_key(const ServerOptions *server, const TableOptions *options, Format format)
{
	TableOptions *key = palloc(sizeof(TableOptions));

	if ((format == FORMAT_AVRO || format == FORMAT_PROTOBUF) &&
		server->schema_registry_url == NULL &&
		(options->key_avro_schema == NULL || options->key_schema_subject != NULL))
		ereport(
			ERROR,
			(errcode(ERRCODE_FDW_OPTION_NAME_NOT_FOUND),
			 errmsg("the table's keys need a schema registry, and server \"%s\" has none",
					server->name),
			 errhint("Set the server's schema_registry_url; or, for bare Avro keys, the "
					 "table's key_avro_schema with no key_schema_subject.")));
	*key = *options;
	key->format = format;
	key->avro_schema = options->key_avro_schema;
	key->avro_reader_schema = key->protobuf_descriptor = key->protobuf_message = NULL;
	key->schema_subject = options->key_schema_subject;
	if (key->schema_subject == NULL && key->avro_schema == NULL)
		key->schema_subject = psprintf("%s-key", options->topic);
	return key;
}

static void
check_option(const char *name, const char *value, bool allowed, const char *needs)
{
	if (value != NULL && !allowed)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("option \"%s\" needs %s", name, needs)));
}

static void
check_key_options(const TableOptions *options)
{
	KeyFormat format = options->key_format;

	check_option("key_avro_schema", options->key_avro_schema, format == KEY_AVRO,
				 "key_format 'avro'");
	check_option("key_schema_subject", options->key_schema_subject,
				 format == KEY_AVRO || format == KEY_PROTOBUF || format == KEY_JSON ||
					 (format == KEY_AUTO && options->format != FORMAT_CSV &&
					  options->format != FORMAT_RAW),
				 "key_format 'avro', 'protobuf' or 'json'");
	if (options->key_avro_schema != NULL)
		compile_avro_option(options->key_avro_schema, "option \"key_avro_schema\"",
							arena_create());
}

void
check_schema_options(const TableOptions *options)
{
	bool avro = options->format == FORMAT_AVRO;
	bool protobuf = options->format == FORMAT_PROTOBUF;

	check_key_options(options);
	check_option("avro_schema", options->avro_schema, avro, "format 'avro'");
	check_option("avro_reader_schema", options->avro_reader_schema, avro,
				 "format 'avro'");
	check_option("protobuf_descriptor", options->protobuf_descriptor, protobuf,
				 "format 'protobuf'");
	check_option("protobuf_message", options->protobuf_message, protobuf,
				 "format 'protobuf'");
	check_option(
		"schema_subject", options->schema_subject,
		avro || options->format == FORMAT_JSON ||
			(protobuf && options->protobuf_descriptor == NULL),
		"format 'avro' or 'json', or format 'protobuf' with no protobuf_descriptor");
	if (options->avro_schema != NULL || options->protobuf_descriptor != NULL)
		type_from_options(options, arena_create());
	if (options->avro_reader_schema != NULL)
		compile_reader_schema(options, arena_create());
}

void
require_registry(const ServerOptions *server, Format format)
{
	if (server->schema_registry_url == NULL)
		ereport(
			ERROR,
			(errcode(ERRCODE_FDW_OPTION_NAME_NOT_FOUND),
			 errmsg("the table needs a schema registry, and server \"%s\" has none",
					server->name),
			 errhint(
				 "Set the server's schema_registry_url; or, for %s.",
				 format == FORMAT_JSON
					 ? "plain JSON, drop the table's schema_subject and key_schema_subject"
				 : format == FORMAT_AVRO
					 ? "bare messages, the table's avro_schema with no schema_subject"
					 : "bare messages, the table's protobuf_descriptor")));
}
