/*
 * envelope.c
 *		Finding the row inside Kafka Connect's wrapper and Debezium's events.
 */
#include "postgres.h"

#include "format/json/json.h"
#include "row/column.h"
#include "row/read/envelope.h"
#include "util/arena.h"

/* The fields of a change event's shape, in order. */
typedef enum EventField
{
	EVENT_OP,
	EVENT_BEFORE,
	EVENT_AFTER,
	EVENT_FIELDS
} EventField;

static const char *const event_fields[EVENT_FIELDS] = {"op", "before", "after"};

/* A table that reads "schema" or "payload" itself wants the wrapper left on. */
static bool
table_reads(const char *name, const List *columns, const Shape *row)
{
	ListCell *cell;
	KeyMatch match;

	foreach(cell, columns)
	{
		if (strcmp(((TableColumn *) lfirst(cell))->name, name) == 0)
			return true;
	}
	return shape_find(row, bytes_of(name), &match) != NO_FIELD;
}

Unwrapper *
unwrapper_create(const TableOptions *options, const List *columns, Shape *row,
				 Arena *plan)
{
	Unwrapper *unwrapper = palloc0(sizeof(Unwrapper));
	bool debezium = options->envelope == ENVELOPE_DEBEZIUM;

	unwrapper->row = unwrapper->outer = row;
	unwrapper->schema_field = NO_FIELD;
	if (debezium)
	{
		if (options->format == FORMAT_CSV || options->format == FORMAT_RAW)
			ereport(
				ERROR,
				(errcode(ERRCODE_INVALID_TABLE_DEFINITION),
				 errmsg(
					 "envelope 'debezium' needs format 'json', 'avro' or 'protobuf'")));
		unwrapper->outer = shape_create(EVENT_FIELDS + WRAPPER_FIELDS, plan);
		for (int i = 0; i < EVENT_FIELDS; i++)
			shape_add(unwrapper->outer, bytes_of(event_fields[i]), true, WANT_TREE);
	}

	if (options->format == FORMAT_JSON && options->envelope != ENVELOPE_NONE &&
		(debezium ||
		 !(table_reads("schema", columns, row) || table_reads("payload", columns, row))))
	{
		unwrapper->schema_field =
			shape_add(unwrapper->outer, bytes_of("schema"), true, WANT_VALUE);
		unwrapper->payload_field = shape_add(unwrapper->outer, bytes_of("payload"), true,
											 debezium ? WANT_TREE : WANT_VALUE);
		unwrapper->schema_arena = arena_create();
	}
	return unwrapper;
}

static const ConnectType *
compile_schema(Unwrapper *unwrapper, Bytes text)
{
	Arena *arena = unwrapper->schema_arena;
	Variant copy = {0};

	if (bytes_equal(text, unwrapper->schema_text))
		return unwrapper->schema;

	arena_reset(arena);
	variant_set_bytes(
		&copy, VALUE_JSON,
		(Bytes){memcpy(arena_alloc(arena, text.len), text.data, text.len), text.len});
	unwrapper->schema = connect_compile(json_expand(&copy, arena), arena);
	unwrapper->schema_text = copy.bytes;
	return unwrapper->schema;
}

void
unwrap_tombstone(Unwrapper *unwrapper)
{
	unwrapper->op.kind = VALUE_NULL;
	unwrapper->null_payload = true;
	shape_clear(unwrapper->row);
}

static bool
remove_wrapper(Unwrapper *unwrapper, Decoding *decoding)
{
	Shape *shape = unwrapper->outer;
	const Variant *schema = shape_value(shape, unwrapper->schema_field);
	const Variant *payload = shape_value(shape, unwrapper->payload_field);
	Variant tree;

	/* Connect sends a null schema with a value that has none. */
	if (shape->nkeys != WRAPPER_FIELDS || schema == NULL || payload == NULL ||
		!(schema->kind == VALUE_NULL ||
		  (schema->kind == VALUE_JSON && *schema->bytes.data == '{')))
		return true;

	tree = *json_expand(payload, decoding->arena);
	if (tree.kind == VALUE_NULL)
	{
		unwrap_tombstone(unwrapper);
		return true;
	}
	if (schema->kind != VALUE_NULL)
		connect_apply(compile_schema(unwrapper, schema->bytes), &tree, decoding->arena);
	if (tree.kind != VALUE_OBJECT)
		return fault_set(&decoding->fault, FAULT_ENVELOPE, 0,
						 "the payload in Kafka Connect's wrapper is not an object");
	shape_fill(shape, &tree);
	return true;
}

static bool
open_event(Unwrapper *unwrapper, Decoding *decoding)
{
	const Variant *row;
	EventField side;
	Bytes op;

	if (!json_string_text(shape_value(unwrapper->outer, EVENT_OP), decoding->arena,
						  &op) ||
		op.len != 1 || op.data[0] == '\0' || strchr("cudrt", op.data[0]) == NULL)
		return fault_set(
			&decoding->fault, FAULT_ENVELOPE, 0,
			"it is not a Debezium change event, whose \"op\" is c, u, d, r or t");
	variant_set_bytes(&unwrapper->op, VALUE_STRING, op);

	side = op.data[0] == 'd' ? EVENT_BEFORE : EVENT_AFTER;
	row = shape_value(unwrapper->outer, side);
	if (row != NULL && row->kind == VALUE_OBJECT)
		shape_fill(unwrapper->row, row);
	else if ((op.data[0] == 'd' || op.data[0] == 't') &&
			 (row == NULL || row->kind == VALUE_NULL))
		shape_clear(unwrapper->row);
	else
		return fault_set(&decoding->fault, FAULT_ENVELOPE, 0,
						 "\"%s\" in a Debezium change event is not an object",
						 event_fields[side]);
	return true;
}

bool
unwrap(Unwrapper *unwrapper, Decoding *decoding)
{
	unwrapper->op.kind = VALUE_NULL;
	unwrapper->null_payload = false;
	if (unwrapper->schema_field != NO_FIELD && !remove_wrapper(unwrapper, decoding))
		return false;
	return unwrapper->outer == unwrapper->row || unwrapper->null_payload ||
		   open_event(unwrapper, decoding);
}
