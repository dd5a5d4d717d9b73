/*
 * envelope.c
 *		Finding the row inside Kafka Connect's wrapper and a change event.
 */
#include "postgres.h"

#include "format/json/json.h"
#include "row/column.h"
#include "row/read/envelope.h"
#include "util/arena.h"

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
unwrapper_create(const TableOptions *options, Shape *row, int ncolumns, Arena *plan)
{
	Unwrapper *unwrapper = palloc0(sizeof(Unwrapper));

	if (is_change_envelope(options->envelope) &&
		(options->format == FORMAT_CSV || options->format == FORMAT_RAW))
		ereport(ERROR, (errcode(ERRCODE_INVALID_TABLE_DEFINITION),
						errmsg("envelope '%s' needs format 'json', 'avro' or 'protobuf'",
							   option_keyword("envelope", options->envelope))));
	unwrapper->options = options;
	unwrapper->row = unwrapper->outer = row;
	unwrapper->schema_field = unwrapper->op_field = NO_FIELD;
	if (has_events(options->envelope))
		unwrapper->outer = event_shape_create(options, ncolumns + WRAPPER_FIELDS, plan);
	return unwrapper;
}

void
unwrapper_add_fields(Unwrapper *unwrapper, const List *columns, bool wants_op)
{
	const TableOptions *options = unwrapper->options;
	Shape *row = unwrapper->row;
	bool is_event = unwrapper->outer != row;
	bool is_flat = options->envelope == ENVELOPE_DEBEZIUM_FLAT;

	if (options->envelope == ENVELOPE_NONE || options->format == FORMAT_CSV ||
		options->format == FORMAT_RAW)
		return;

	if (options->format == FORMAT_JSON &&
		(is_change_envelope(options->envelope) || options->always_unwraps ||
		 !(table_reads("schema", columns, row) || table_reads("payload", columns, row))))
	{
		unwrapper->schema_field =
			shape_add(unwrapper->outer, bytes_of("schema"), true, WANT_VALUE);
		unwrapper->payload_field = shape_add(unwrapper->outer, bytes_of("payload"), true,
											 is_event ? WANT_TREE : WANT_VALUE);
		unwrapper->wrapper.arena = arena_create();
	}
	if (!is_event && (wants_op || is_flat))
	{
		unwrapper->op_field = shape_add(row, bytes_of(OP_FLAG), true, WANT_VALUE);
		unwrapper->deleted_field =
			shape_add(row, bytes_of(DELETED_FLAG), true, WANT_VALUE);
	}
}

static inline void
forget_record(Unwrapper *unwrapper)
{
	unwrapper->event = (Event){0};
	unwrapper->op.kind = VALUE_NULL;
	unwrapper->null_payload = unwrapper->has_no_row = false;
}

void
unwrap_tombstone(Unwrapper *unwrapper)
{
	forget_record(unwrapper);
	unwrapper->null_payload = true;
	unwrapper->schema = NULL;
	shape_clear(unwrapper->row);
	shape_clear(unwrapper->outer);
}

static bool
remove_wrapper(Unwrapper *unwrapper, Decoding *decoding)
{
	Shape *shape = unwrapper->outer;
	const Variant *schema = shape_value(shape, unwrapper->schema_field);
	const Variant *payload = shape_value(shape, unwrapper->payload_field);
	Variant tree;

	if (!is_wrapper(shape->nkeys, schema, payload))
		return true;

	tree = *json_expand(payload, decoding->arena);
	if (tree.kind == VALUE_NULL)
	{
		unwrap_tombstone(unwrapper);
		return true;
	}
	unwrapper->schema =
		wrapper_apply(&unwrapper->wrapper, schema, &tree, decoding->arena);
	if (tree.kind != VALUE_OBJECT)
		return fault_set(&decoding->fault, FAULT_ENVELOPE, 0,
						 "the payload in Kafka Connect's wrapper is not an object");
	shape_fill(shape, &tree);
	return true;
}

static void
set_op(Unwrapper *unwrapper, char op)
{
	unwrapper->event.op = op;
	unwrapper->op = (Variant){.kind = VALUE_STRING, .bytes = {&unwrapper->event.op, 1}};
}

static bool
is_text(const Variant *value, const char *text)
{
	return value != NULL && value->kind == VALUE_STRING && bytes_are(value->bytes, text);
}

static bool
is_true(const Variant *value)
{
	return (value != NULL && value->kind == VALUE_BOOL && value->integer != 0) ||
		   is_text(value, "true");
}

static void
read_flags(Unwrapper *unwrapper)
{
	const Variant *op = shape_value(unwrapper->row, unwrapper->op_field);

	if (is_text(op, "d") ||
		is_true(shape_value(unwrapper->row, unwrapper->deleted_field)))
		set_op(unwrapper, 'd');
	if (op != NULL && op->kind != VALUE_NULL)
		unwrapper->op = *op;
}

/* Avro cannot leave a field out, so GoldenGate sends a null and a flag. */
static void
drop_missing_fields(Shape *row)
{
	for (const Variant *member = row->whole.first; member; member = member->next)
	{
		Bytes stem = {member->name.data, missing_flag_stem(member->name)};
		KeyMatch match;
		int field;

		if (stem.len > 0 && is_true(member) &&
			(field = shape_find(row, stem, &match)) != NO_FIELD &&
			row->matches[field] == match)
			row->matches[field] = MATCH_NONE;
	}
}

static bool
open_event(Unwrapper *unwrapper, Decoding *decoding)
{
	Envelope envelope = unwrapper->options->envelope;
	Event *event = &unwrapper->event;

	if (!event_open(envelope, unwrapper->outer, event, decoding->arena, &decoding->fault))
		return false;
	set_op(unwrapper, event->op);
	unwrapper->has_no_row =
		event->op == 0 || (event->op == 't' && envelope != ENVELOPE_DEBEZIUM &&
						   !unwrapper->keeps_truncates);
	if (event->row == NULL)
	{
		event->is_list = false;
		shape_clear(unwrapper->row);
		return true;
	}
	shape_fill(unwrapper->row, event->row);
	if (envelope == ENVELOPE_GOLDENGATE)
		drop_missing_fields(unwrapper->row);
	return true;
}

bool
unwrap(Unwrapper *unwrapper, Decoding *decoding)
{
	forget_record(unwrapper);
	unwrapper->schema = decoding->schema;
	if (unwrapper->schema_field != NO_FIELD && !remove_wrapper(unwrapper, decoding))
		return false;
	if (unwrapper->op_field != NO_FIELD)
		read_flags(unwrapper);
	return unwrapper->outer == unwrapper->row || unwrapper->null_payload ||
		   open_event(unwrapper, decoding);
}

void
unwrap_next(Unwrapper *unwrapper)
{
	Event *event = &unwrapper->event;

	event->row = event->row->next;
	if (event->before != NULL)
		event->before = event->before->next;
	shape_fill(unwrapper->row, event->row);
}
