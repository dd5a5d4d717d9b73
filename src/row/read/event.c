/*
 * event.c
 *		The change events of Debezium, Canal, Maxwell and GoldenGate.
 *
 * An operation that is not listed here makes a message malformed: passing over it
 * might lose a change.
 */
#include "postgres.h"

#include "format/json/json.h"
#include "row/read/event.h"

typedef struct Operation
{
	const char *name;
	char op;
} Operation;

typedef struct Family
{
	const char *name;
	const char *fields[EVENT_FIELDS];
	const Operation *operations;
} Family;

/* clang-format off */
static const Operation debezium_operations[] = {
	{"c", 'c'}, {"u", 'u'}, {"d", 'd'}, {"r", 'r'}, {"t", 't'}, {NULL}};

static const Operation canal_operations[] = {
	{"INSERT", 'c'}, {"UPDATE", 'u'}, {"DELETE", 'd'}, {"INIT", 'r'}, {"TRUNCATE", 't'},
	{"CREATE"}, {"ALTER"}, {"ERASE"}, {"RENAME"}, {"CINDEX"}, {"DINDEX"}, {"QUERY"},
	{"GTID"}, {"XACOMMIT"}, {"XAROLLBACK"}, {"MHEARTBEAT"}, {"TIDB_WATERMARK"}, {NULL}};

static const Operation maxwell_operations[] = {
	{"insert", 'c'}, {"update", 'u'}, {"delete", 'd'}, {"bootstrap-insert", 'r'},
	{"bootstrap-start"}, {"bootstrap-complete"}, {"heartbeat"},
	{"database-create"}, {"database-alter"}, {"database-drop"},
	{"table-create"}, {"table-alter"}, {"table-drop"}, {NULL}};

static const Operation goldengate_operations[] = {
	{"I", 'c'}, {"U", 'u'}, {"D", 'd'}, {"T", 't'}, {"DDL"}, {NULL}};

static const Family families[] = {
	[ENVELOPE_DEBEZIUM] = {"Debezium", {"op", "before", "after", "source"}, debezium_operations},
	[ENVELOPE_CANAL] = {"Canal", {"type", "old", "data", "isDdl"}, canal_operations},
	[ENVELOPE_MAXWELL] = {"Maxwell", {"type", "old", "data"}, maxwell_operations},
	[ENVELOPE_GOLDENGATE] = {"GoldenGate", {"op_type", "before", "after"}, goldengate_operations}};
/* clang-format on */

Shape *
event_shape_create(const TableOptions *options, int more_fields, Arena *plan)
{
	const Family *family = &families[options->envelope];
	Shape *shape = shape_create(EVENT_FIELDS + more_fields, plan);

	for (int i = 0; i < EVENT_DETAIL; i++)
		shape_add(shape, bytes_of(family->fields[i]), true, WANT_TREE);

	/* Debezium's "source" matters only without a schema, and is costly to decode. */
	if (family->fields[EVENT_DETAIL] != NULL)
		shape_add(shape, bytes_of(family->fields[EVENT_DETAIL]), true,
				  options->format == FORMAT_JSON || options->envelope == ENVELOPE_CANAL
					  ? WANT_VALUE
					  : WANT_NOTHING);
	return shape;
}

static bool
is_null(const Variant *value)
{
	return value == NULL || value->kind == VALUE_NULL;
}

static bool
is_canal_ddl(Envelope envelope, const Shape *shape)
{
	const Variant *flag =
		envelope == ENVELOPE_CANAL ? shape_value(shape, EVENT_DETAIL) : NULL;

	return flag != NULL && flag->kind == VALUE_BOOL && flag->integer != 0;
}

static bool
read_operation(Envelope envelope, const Shape *shape, Event *event, Arena *arena,
			   Fault *fault)
{
	const Family *family = &families[envelope];
	Bytes name;

	if (!json_string_text(shape_value(shape, EVENT_OP), arena, &name))
		return fault_set(fault, FAULT_ENVELOPE, 0,
						 "it is not a %s change event, which has a string \"%s\"",
						 family->name, family->fields[EVENT_OP]);
	for (const Operation *known = family->operations; known->name != NULL; known++)
	{
		if (bytes_are(name, known->name))
		{
			event->op = known->op;
			return true;
		}
	}
	return is_canal_ddl(envelope, shape) ||
		   fault_set(fault, FAULT_ENVELOPE, 0,
					 "a %s change event has no \"%s\" of \"%.*s\"", family->name,
					 family->fields[EVENT_OP], (int) Min(name.len, 40), name.data);
}

static bool
is_list_of_objects(const Variant *list)
{
	if (list == NULL || list->kind != VALUE_ARRAY)
		return false;
	for (const Variant *item = list->first; item; item = item->next)
		if (item->kind != VALUE_OBJECT)
			return false;
	return true;
}

/* Canal sends all of a statement's rows at once, and their old values in that order. */
static bool
open_list(const Shape *shape, Event *event, Fault *fault)
{
	const Variant *rows = shape_value(shape, EVENT_AFTER);
	const Variant *old = shape_value(shape, EVENT_BEFORE);

	if (!is_list_of_objects(rows))
		return fault_set(fault, FAULT_ENVELOPE, 0,
						 "\"data\" in a Canal change event is not an array of objects");
	if (event->op == 'u' && !is_null(old))
	{
		if (old->kind != VALUE_ARRAY || (old->count != rows->count && old->count > 0))
			return fault_set(
				fault, FAULT_ENVELOPE, 0,
				"\"old\" in a Canal change event does not pair with \"data\"");
		event->before = old->first;
	}
	event->row = rows->first;
	event->is_list = true;
	if (event->row == NULL)
		event->op = 0;
	return true;
}

/* MongoDB's connector sends a document as a string. */
static const Variant *
object_in(const Shape *shape, EventField field, Arena *arena)
{
	const Variant *value = shape_value(shape, field);

	return is_null(value) ? NULL : json_open_string(value, arena);
}

bool
event_open(Envelope envelope, const Shape *shape, Event *event, Arena *arena,
		   Fault *fault)
{
	EventField side;

	*event = (Event){0};
	if (!read_operation(envelope, shape, event, arena, fault))
		return false;
	if (event->op == 0 || event->op == 't')
		return true;
	if (envelope == ENVELOPE_CANAL)
		return open_list(shape, event, fault);

	side = event->op == 'd' && envelope != ENVELOPE_MAXWELL ? EVENT_BEFORE : EVENT_AFTER;
	event->row = object_in(shape, side, arena);
	if (event->op == 'u')
		event->before = object_in(shape, EVENT_BEFORE, arena);

	/* Debezium's delete may have nothing but its message's key. */
	if (event->row != NULL ? event->row->kind == VALUE_OBJECT
						   : event->op == 'd' && envelope == ENVELOPE_DEBEZIUM)
		return true;
	return fault_set(fault, FAULT_ENVELOPE, 0,
					 "\"%s\" in a %s change event is not an object",
					 families[envelope].fields[side], families[envelope].name);
}

const Variant *
event_row_outline(Envelope envelope, const Variant *outline)
{
	const char *const *names = families[envelope].fields;
	const Variant *row = variant_member(outline, bytes_of(names[EVENT_AFTER]));

	if (row == NULL && envelope == ENVELOPE_DEBEZIUM)
		row = variant_member(outline, bytes_of(names[EVENT_BEFORE]));
	if (row != NULL && row->kind == VALUE_ARRAY)
		row = row->first;
	return row != NULL && row->kind == VALUE_OBJECT ? row : NULL;
}

size_t
missing_flag_stem(Bytes name)
{
	size_t length = strlen(MISSING_FLAG_SUFFIX);

	if (name.len <= length ||
		memcmp(name.data + name.len - length, MISSING_FLAG_SUFFIX, length) != 0)
		return 0;
	return name.len - length;
}
