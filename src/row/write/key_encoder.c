/*
 * key_encoder.c
 *		A message's key, from the columns with origin 'key'.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/lsyscache.h"

#include "format/json/json.h"
#include "row/column.h"
#include "row/schema.h"
#include "row/write/key_encoder.h"

typedef struct IntegerEncoder
{
	Encoder base;
	int size; /* in bytes */
} IntegerEncoder;

static bool
encode_text(Encoder *encoder, const Variant *value, ByteBuf *out, Fault *fault)
{
	variant_print(out, value);
	return true;
}

static bool
encode_json(Encoder *encoder, const Variant *value, ByteBuf *out, Fault *fault)
{
	json_print(out, value);
	return true;
}

static Encoder text_encoder = {encode_text};
static Encoder bare_json_encoder = {encode_json};

/* As Java's serializers do, so that a key goes to the same partition from here. */
static bool
encode_integer(Encoder *encoder, const Variant *value, ByteBuf *out, Fault *fault)
{
	for (int i = ((IntegerEncoder *) encoder)->size - 1; i >= 0; i--)
		buf_add_char(out, (char) ((uint64) value->integer >> 8 * i));
	return true;
}

static void
refuse_columns(const TableOptions *options, const char *needs)
{
	ereport(ERROR, (errcode(ERRCODE_INVALID_TABLE_DEFINITION),
					errmsg("writing with key_format '%s' needs %s",
						   option_keyword("key_format", options->key_format), needs)));
}

static Encoder *
integer_encoder_create(const TableOptions *options, const TableColumn *column)
{
	IntegerEncoder *encoder = palloc(sizeof(IntegerEncoder));
	Oid type = getBaseType(column->type);

	if ((type != INT2OID && type != INT4OID && type != INT8OID) ||
		column->options->decimal != DECIMAL_UNSET ||
		column->options->decode != CONTENT_UNSET)
		refuse_columns(options,
					   "the key's column to be a plain smallint, integer or bigint");
	*encoder = (IntegerEncoder){{encode_integer}, get_typlen(type)};
	return &encoder->base;
}

/* Under 'auto' a key is Avro or Protobuf if the value is so by the registry. */
static Format
format_to_write(const TableOptions *options)
{
	if (options->key_format == KEY_AVRO)
		return FORMAT_AVRO;
	if (options->key_format == KEY_PROTOBUF)
		return FORMAT_PROTOBUF;
	if (options->key_format == KEY_AUTO &&
		(options->format == FORMAT_AVRO || options->format == FORMAT_PROTOBUF) &&
		(!is_bare(options) || options->key_schema_subject != NULL))
		return options->format;
	return FORMAT_JSON;
}

/* The key's columns, as those of a table whose value is the key. */
static List *
as_payload(const List *columns)
{
	List *fields = NIL;
	ListCell *cell;

	foreach(cell, columns)
	{
		TableColumn *field;

		if (((TableColumn *) lfirst(cell))->role != ROLE_KEY_FIELD)
			continue;
		field = memcpy(palloc(sizeof(TableColumn)), lfirst(cell), sizeof(TableColumn));
		field->role = ROLE_PAYLOAD;
		fields = lappend(fields, field);
	}
	return fields;
}

KeyEncoding
key_encoding_create(const ServerOptions *server, const TableOptions *options,
					const List *columns, Arena *plan)
{
	List *fields = as_payload(columns);
	const TableColumn *only = list_length(fields) == 1 ? linitial(fields) : NULL;
	Format format = format_to_write(options);
	TableOptions *key_options;
	bool is_whole_key = only != NULL && only->path == NULL;

	if (fields == NIL)
		return (KeyEncoding){NULL};
	if (options->key_format == KEY_TEXT || options->key_format == KEY_INT)
	{
		if (only == NULL)
			refuse_columns(options, "a single column with origin 'key'");
		return (KeyEncoding){options->key_format == KEY_INT
								 ? integer_encoder_create(options, only)
								 : &text_encoder,
							 true, true};
	}
	if (format == FORMAT_JSON && options->key_schema_subject == NULL)
		return (KeyEncoding){
			is_whole_key ? &bare_json_encoder : json_encoder_create(plan), is_whole_key};

	key_options = options_for_key(server, options, format);
	if (only != NULL && key_options->avro_schema != NULL)
		is_whole_key |= !avro_may_be_row(type_from_options(key_options, plan).avro);
	return (KeyEncoding){schema_encoder_create(server, key_options, fields, plan),
						 is_whole_key && format != FORMAT_PROTOBUF};
}
