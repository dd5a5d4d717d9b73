/*
 * type_reader.c
 *		Reading records of one Avro or Protobuf type into a table's columns.
 */
#include "postgres.h"

#include "row/column.h"
#include "row/schema.h"

/* The field that a message stands for if it is one value, such as an Avro string. */
#define BARE_FIELD "value"

static void
outline_as_it_is(RecordType type, Variant *outline, Arena *arena)
{
	if (type.proto != NULL)
		proto_outline(type.proto, outline, arena);
	else
		avro_outline(type.avro, outline, arena);
}

void
outline_record_type(RecordType type, Variant *outline, Arena *arena)
{
	if (type.avro != NULL && type.avro->kind != AVRO_MISMATCH &&
		!avro_may_be_row(type.avro))
	{
		*outline = (Variant){.kind = VALUE_OBJECT, .declared = true};
		outline = variant_append(outline, NULL, arena);
		outline->name = bytes_of(BARE_FIELD);
	}
	outline_as_it_is(type, outline, arena);
}

/*
 * Says where a message goes that is one value.  It depends on all of the table's
 * columns, so that the message is good or bad whichever a query uses.
 */
void
plan_bare_values(Shape *shape, const List *columns, const TableOptions *options)
{
	/* A sink that makes up its columns will add this one. */
	bool is_made_up = options->always_unwraps;
	bool has_one_column = !is_made_up && count_columns(columns, ROLE_PAYLOAD) == 1;
	ListCell *cell;

	if (is_made_up)
		shape->bare_name = bytes_of(BARE_FIELD);
	foreach(cell, columns)
	{
		const TableColumn *column = lfirst(cell);

		if (column->role != ROLE_PAYLOAD)
			continue;
		if (column->path == NULL || column->path->key.data == NULL)
			shape->takes_bare_whole = true;
		else if (column->options->path == NULL &&
				 (has_one_column || bytes_are(column->path->key, BARE_FIELD)))
			shape->bare_name = column->path->key;
	}
}

static DecodeStatus
type_next(Decoder *base, Decoding *decoding)
{
	TypeDecoder *decoder = (TypeDecoder *) base;

	name_writer_schema(decoder, decoding);
	return decoder->inner->next(decoder->inner, decoding);
}

TypeDecoder *
type_decoder_create(const TableOptions *options, RecordType type, bool is_key,
					const Shape *shape, Arena *arena)
{
	TypeDecoder *decoder = arena_zero(arena, sizeof(TypeDecoder));

	decoder->base.next = type_next;
	decoder->schema.name = type.avro ? type.avro->name : type.proto->name;
	type = as_read(options, type, arena);
	decoder->inner = type.avro ? avro_decoder_create(type.avro, shape, arena)
							   : proto_decoder_create(type.proto, shape, arena);
	(is_key ? outline_as_it_is : outline_record_type)(type, &decoder->schema.outline,
													  arena);
	return decoder;
}
