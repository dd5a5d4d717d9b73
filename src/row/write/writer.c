/*
 * writer.c
 *		Rows to messages.
 *
 * The record's tree is built once, from the columns' paths; each row only sets
 * its leaves.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/lsyscache.h"

#include "compat/compat.h"
#include "format/json/json.h"
#include "format/text/calendar.h"
#include "row/column.h"
#include "row/formats.h"
#include "row/headers.h"
#include "row/wire_text.h"
#include "row/write/extract.h"
#include "row/write/key_encoder.h"
#include "row/write/place.h"
#include "row/write/writer.h"
#include "util/arena.h"
#include "util/encoding.h"

/* Room to begin a message in, before one has been seen. */
#define FIRST_MESSAGE_SIZE 256

typedef struct ColumnWriter
{
	const TableColumn *column;
	Extractor *extractor;
	Variant *value; /* a leaf of the record or key, if the column is in one */
} ColumnWriter;

struct RowWriter
{
	const TableOptions *options;
	Encoder *encoder; /* NULL for format 'raw' */
	Arena *scratch;
	ColumnWriter *columns;
	int ncolumns;
	List *inner_columns; /* those that only read a part of another column's document */
	Variant record;
	bool is_one_value; /* the message is one column's value, and may be no record */
	KeyEncoding key_encoding;
	Variant key;
	size_t last_size;
	const char *current; /* the column being written, for errors */
};

/* Returns the other columns. */
static List *
set_inner_columns_aside(RowWriter *writer, const List *columns)
{
	List *others = NIL;
	ListCell *cell;

	foreach(cell, columns)
	{
		if (is_inside_document(lfirst(cell), columns))
			writer->inner_columns = lappend(writer->inner_columns, lfirst(cell));
		else
			others = lappend(others, lfirst(cell));
	}
	return others;
}

static void
check_inner_columns(const RowWriter *writer, const bool *nulls)
{
	ListCell *cell;

	foreach(cell, writer->inner_columns)
	{
		const TableColumn *column = lfirst(cell);

		if (!nulls[column->index])
			ereport(
				ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot write column \"%s\"", column->name),
				 errdetail("Its path overlaps that of a json or jsonb column."),
				 errhint(
					 "Leave it NULL and put the value into that column's document, or drop that column.")));
	}
}

static bool
is_written(const TableColumn *column, const TableOptions *options)
{
	switch (column->role)
	{
		case ROLE_OFFSET:
		case ROLE_TOPIC:
		case ROLE_ERROR:
		case ROLE_OP:
		case ROLE_ENVELOPE_FIELD:
		case ROLE_SCHEMA_FIELD:
			return false;
		case ROLE_TIMESTAMP:
			return options->write_timestamp;
		case ROLE_VALUE:
			return options->format == FORMAT_RAW;
		default:
			return true;
	}
}

static void
check_writable(const TableOptions *options, const List *columns)
{
	if (is_change_envelope(options->envelope))
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("cannot write to a table with envelope '%s'",
							   option_keyword("envelope", options->envelope)),
						errhint("Write through a table without that option.")));
	if (options->avro_reader_schema != NULL)
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("cannot write to a table with avro_reader_schema"),
						errhint("Write through a table without that option.")));
	if (options->format == FORMAT_RAW && !find_column(columns, ROLE_VALUE))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_TABLE_DEFINITION),
				 errmsg("writing with format 'raw' needs a __value column"),
				 errhint("Add one; where it is NULL, the message is a tombstone.")));
}

/* Whether the string that a column decodes surely comes before the end of its path. */
static bool
decodes_on_the_way(const RowWriter *writer, const TableColumn *column)
{
	Oid type = getBaseType(column->type);
	bool has_several_steps = column->path != NULL && column->path->next != NULL;

	/* A CSV field and a bare key have no parts, but for those of what they encode. */
	if (column->role == ROLE_PAYLOAD && writer->options->format == FORMAT_CSV &&
		has_several_steps)
		return true;
	if (column->role == ROLE_KEY_FIELD && writer->key_encoding.is_bare &&
		column->options->path != NULL && column->path != NULL)
		return true;

	if (type == JSONOID || type == JSONBOID || OidIsValid(array_element_type(type)) ||
		type_is_rowtype(type))
		return false;
	return column->options->decode == CONTENT_JSON ? has_several_steps
												   : !takes_decoded_bytes(type);
}

/* We encode only at the end of a path. */
static void
check_decode(const RowWriter *writer, const TableColumn *column)
{
	if (column->options->decode == CONTENT_UNSET || !decodes_on_the_way(writer, column))
		return;
	ereport(
		ERROR,
		(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		 errmsg("cannot write column \"%s\"", column->name),
		 errdetail("Its path leads into a string."),
		 errhint(
			 "Write the string's whole document, through a jsonb column with the decode option.")));
}

static ColumnWriter
plan_column(RowWriter *writer, const TableColumn *column, Arena *plan)
{
	ColumnWriter item = {column};
	Medium medium = MEDIUM_TEXT;

	check_decode(writer, column);
	if (column->role == ROLE_PAYLOAD)
	{
		Format format = writer->options->format;

		item.value = writer->is_one_value ? &writer->record
										  : place_column(&writer->record, column, plan);
		if (format != FORMAT_CSV)
			medium = format == FORMAT_JSON ? MEDIUM_JSON : MEDIUM_SCHEMA;
	}
	else if (column->role == ROLE_KEY_FIELD)
	{
		item.value = writer->key_encoding.is_bare
						 ? &writer->key
						 : place_column(&writer->key, column, plan);
		medium = writer->key_encoding.is_text ? MEDIUM_TEXT : MEDIUM_SCHEMA;
	}
	else
		item.value = palloc0(sizeof(Variant));
	item.extractor = extractor_create(column->type, column->typmod, column->options,
									  medium, writer->scratch);
	return item;
}

/* The table's TableColumns, and one with origin 'key' for each KeyField. */
static List *
all_columns(Relation rel, const TableOptions *options, const List *key_fields,
			Arena *plan)
{
	List *columns = describe_columns(rel, options, plan);
	ColumnOptions *in_key = default_column_options();
	int index = RelationGetNumberOfAttributes(rel);
	ListCell *cell;

	in_key->origin = ORIGIN_KEY;
	foreach(cell, key_fields)
	{
		const KeyField *field = lfirst(cell);

		columns = lappend(columns, describe_column(index++, field->name, field->type,
												   field->typmod, in_key, options, plan));
	}
	return columns;
}

RowWriter *
row_writer_create(Relation rel, const ServerOptions *server, const TableOptions *options,
				  const List *key_fields)
{
	RowWriter *writer = palloc0(sizeof(RowWriter));
	Arena *plan = arena_create();
	List *columns =
		set_inner_columns_aside(writer, all_columns(rel, options, key_fields, plan));
	ListCell *cell;

	check_writable(options, columns);
	writer->options = options;
	writer->scratch = arena_create();
	writer->columns = palloc(list_length(columns) * sizeof(ColumnWriter));
	writer->record.kind = writer->key.kind = VALUE_OBJECT;
	writer->key_encoding = key_encoding_create(server, options, columns, plan);
	writer->is_one_value = options->format == FORMAT_AVRO &&
						   count_columns(columns, ROLE_PAYLOAD) == 1 &&
						   find_column(columns, ROLE_PAYLOAD)->path == NULL;
	writer->last_size = FIRST_MESSAGE_SIZE;

	foreach(cell, columns)
	{
		if (is_written(lfirst(cell), options))
			writer->columns[writer->ncolumns++] = plan_column(writer, lfirst(cell), plan);
	}
	writer->encoder = encoder_create(server, options, columns, plan);
	return writer;
}

static Bytes
raw_bytes(const Variant *value, Arena *scratch)
{
	return value->kind == VALUE_BYTES ? value->bytes : variant_text(value, scratch);
}

static int32
message_partition(const Variant *value)
{
	if (value->integer < 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("__partition %d is negative", (int) value->integer),
						errhint("Leave it NULL to let Kafka choose.")));
	return (int32) value->integer;
}

static int64
message_timestamp(const Variant *value)
{
	int64 millis =
		value->kind == VALUE_INT ? value->integer : floor_divide(value->integer, 1000);

	/* The client would take zero to mean now. */
	if (millis <= 0)
		ereport(ERROR, (errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
						errmsg("__timestamp must be finite, and after the start of 1970"),
						errhint("Leave it NULL for the current time.")));
	return millis;
}

/* Applies a column that is not part of the payload, and not NULL. */
static void
set_metadata(const TableOptions *options, const ColumnWriter *item, Message *message,
			 ByteBuf *headers, bool *tombstone)
{
	const Variant *value = item->value;
	Arena *scratch = headers->arena;
	MessageHeader header = {item->column->header};

	switch (item->column->role)
	{
		case ROLE_PARTITION:
			message->partition = message_partition(value);
			break;
		case ROLE_TIMESTAMP:
			message->timestamp = message_timestamp(value);
			break;
		case ROLE_KEY:
			message->key = raw_bytes(value, scratch);
			if (value->kind != VALUE_BYTES)
				message->key = text_to_wire(options, ROLE_KEY, message->key, scratch);
			break;
		case ROLE_VALUE:
			message->value = raw_bytes(value, scratch);
			break;
		case ROLE_TOMBSTONE:
			*tombstone = value->integer != 0;
			break;
		case ROLE_HEADERS:
			headers_from_tree(json_expand(value, scratch), headers);
			break;
		default:
			header.value = raw_bytes(value, scratch);
			buf_add(headers, &header, sizeof(header));
			break;
	}
}

static void
writer_context(void *arg)
{
	const RowWriter *writer = arg;

	errcontext("writing column \"%s\" to topic \"%s\"", writer->current,
			   writer->options->topic);
}

static Bytes
encode(RowWriter *writer, Encoder *encoder, const Variant *value, size_t likely_size)
{
	ByteBuf out = {.arena = writer->scratch};
	Fault fault;

	buf_reserve(&out, Min(2 * likely_size, ARENA_BLOCK_SIZE / 2));
	if (!encoder->encode(encoder, value, &out, &fault))
		ereport(ERROR, (errcode(ERRCODE_DATA_EXCEPTION),
						errmsg("cannot write a row to topic \"%s\": %s%s",
							   writer->options->topic,
							   value == &writer->key ? "in its key, " : "",
							   excerpt(bytes_of(fault.message), writer->scratch))));
	return text_to_wire(writer->options, value == &writer->key ? ROLE_KEY : ROLE_VALUE,
						buf_bytes(&out), writer->scratch);
}

static void
set_key(RowWriter *writer, Message *message)
{
	if (message->key.data != NULL)
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg(
				 "a row for topic \"%s\" has both a __key and columns with origin 'key'",
				 writer->options->topic),
			 errhint("Leave one or the other NULL.")));
	message->key = encode(writer, writer->key_encoding.encoder, &writer->key, 0);
}

void
row_writer_encode(RowWriter *writer, const Datum *values, const bool *nulls,
				  Message *message)
{
	ErrorContextCallback context = {
		.previous = error_context_stack, .callback = writer_context, .arg = writer};
	ByteBuf headers = {.arena = writer->scratch};
	bool tombstone = false;
	bool has_key_fields = false;

	check_inner_columns(writer, nulls);
	arena_reset(writer->scratch);
	*message = (Message){.partition = ANY_PARTITION, .timestamp = NO_TIMESTAMP};

	error_context_stack = &context;
	for (int i = 0; i < writer->ncolumns; i++)
	{
		const ColumnWriter *item = &writer->columns[i];
		int index = item->column->index;

		writer->current = item->column->name;
		extract_value(item->extractor, values[index], nulls[index], item->value);
		if (item->column->role == ROLE_KEY_FIELD)
			has_key_fields |= !nulls[index];
		else if (item->column->role != ROLE_PAYLOAD && !nulls[index])
			set_metadata(writer->options, item, message, &headers, &tombstone);
	}
	error_context_stack = context.previous;

	message->headers = (MessageHeader *) headers.data;
	message->nheaders = (int) (headers.len / sizeof(MessageHeader));
	if (has_key_fields)
		set_key(writer, message);
	if (tombstone)
		message->value = (Bytes){NULL, 0};
	else if (writer->encoder != NULL)
	{
		message->value =
			encode(writer, writer->encoder, &writer->record, writer->last_size);
		writer->last_size = message->value.len;
	}
}
