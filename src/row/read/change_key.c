/*
 * change_key.c
 *		The key of the target's row that a change is about.
 *
 * It may be in the row, in the message's key or, when it changes, in the row's old
 * values or a header.  All its fields come from one of these.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#include "row/headers.h"
#include "row/read/change_key.h"
#include "row/read/filler.h"
#include "util/arena.h"
#include "util/strings.h"

#define NEW_KEY_HEADER "__debezium.newkey"

static void
add_key_columns(ChangeKey *key, ColumnPlans *group)
{
	for (ColumnPlan *item = group->items; item < group->items + group->count; item++)
	{
		item->is_key = list_has_string(key->rules->key_columns, item->name);
		if (item->is_key)
			key->columns[key->count++] =
				(KeyColumn){item, item->column->role != ROLE_PAYLOAD};
	}
}

void
change_key_plan(ChangeKey *key)
{
	RowPlan *plan = key->plan;

	key->columns =
		palloc((plan->per_record.count + plan->per_message.count) * sizeof(KeyColumn));
	add_key_columns(key, &plan->per_record);
	add_key_columns(key, &plan->per_message);
	key->end = key->columns + key->count;
	if (key->count != list_length(key->rules->key_columns))
		elog(ERROR, "a sink's key columns are not among those that it reads");
	key->has_foreign_bare_key = key->rules->distrusts_bare_keys;
	key->checks_bare_keys = key->count == 1 && !key->columns->is_own &&
							key->rules->wants_deletes && !key->rules->keys_from_message &&
							is_change_envelope(envelope_of(&plan->conversion));
	key->other_values = palloc(key->natts * sizeof(Datum));
	key->other_nulls = palloc(key->natts * sizeof(bool));
	if (key->rules->wants_new_keys)
		key->header_wrapper.arena = arena_create();
}

static bool
is_usable(const ChangeKey *key, const Variant *value)
{
	return value != NULL && value->kind != VALUE_NULL &&
		   !is_placeholder(key->placeholder, value, key->plan->conversion.scratch);
}

/* The member of a row's old values that a column's path begins in, or NULL. */
static const Variant *
old_member(const RowPlan *plan, const ColumnPlan *item)
{
	const Variant *before = plan->unwrapper->event.before;
	const PathStep *step = item->column->path;
	const Variant *member;
	KeyMatch match;
	int field;

	if (item->field == NO_FIELD)
		return NULL;
	if (item->column->options->path != NULL)
		return variant_member(before, step->key);
	if ((member = variant_member_any_case(before, step->key)) == NULL)
		return NULL;
	field = shape_find(plan->shape, member->name, &match);
	return field == item->field || field == item->fallback ? member : NULL;
}

static const Variant *
old_value(const RowPlan *plan, const ColumnPlan *item)
{
	const Variant *member = old_member(plan, item);

	if (member == NULL)
		return NULL;
	return follow_path(item->converter, item->column->path->next, member,
					   has_untyped_strings(&plan->conversion));
}

/* Each of these finds the fields' values, and returns NULL or a column that has none. */

static const KeyColumn *
find_in_row(ChangeKey *key)
{
	RowPlan *plan = key->plan;
	bool may_omit = envelope_of(&plan->conversion) == ENVELOPE_GOLDENGATE;

	for (KeyColumn *column = key->columns; column < key->end; column++)
	{
		const Variant *value;
		Variant space;

		if (column->is_own)
			continue;
		value = find_value(plan, column->item, &space);

		/* What an update left alone is as it was before. */
		if (value == NULL
				? may_omit
				: is_placeholder(key->placeholder, value, plan->conversion.scratch))
			value = old_value(plan, column->item);
		if (!is_usable(key, value))
			return column;
		column->value = *value;
		column->format = plan->conversion.format;
	}
	return NULL;
}

/*
 * Kafka Connect may send a schema with only one of the key and the value.  A field must
 * convert alike from both, or a delete would miss its row.
 */
static void
match_row(const ChangeKey *key, KeyColumn *column)
{
	RowPlan *plan = key->plan;
	bool key_has_schema = plan->keys.key.schema != NULL;
	Oid type = column->item->converter->type;
	Variant typed = column->value;
	const Variant *in_row;
	Variant space;

	if (key_has_schema == (plan->unwrapper->schema != NULL) ||
		!is_debezium_envelope(envelope_of(&plan->conversion)) ||
		!is_usable(key, in_row = find_value(plan, column->item, &space)))
		return;
	if (!key_has_schema)
	{
		if (column->format == FORMAT_JSON &&
			connect_type_like(&typed, in_row, plan->conversion.scratch))
			column->value = typed;
	}
	else if (!key->rules->keys_from_message && (type == TEXTOID || type == VARCHAROID) &&
			 typed.kind >= VALUE_BYTES)
	{
		/* A text column has a date as its number, and bytes as base64. */
		column->value = *in_row;
	}
}

static const Variant *
field_of(const ChangeKey *key, const MessageKey *message_key, const KeyColumn *column)
{
	if (key_is_bare(message_key))
		return key->count == 1 ? &message_key->value : NULL;
	return key_field(message_key, column->item->column, column->item->converter);
}

static const KeyColumn *
find_in_message_key(ChangeKey *key)
{
	const MessageKey *message_key = &key->plan->keys.key;

	Assert(key->plan->keys.is_current);
	for (KeyColumn *column = key->columns; column < key->end; column++)
	{
		const Variant *value;

		if (column->is_own)
			continue;
		value = field_of(key, message_key, column);
		if (message_key->value.kind == VALUE_INVALID || !is_usable(key, value))
			return column;
		column->value = *value;
		column->format = message_key->format;
		match_row(key, column);
	}
	return NULL;
}

static void
refuse_column(ChangeKey *key, const KeyColumn *column, const char *reason,
			  const char *hint)
{
	Place *place = &key->plan->conversion.place;

	place->column = column->item->name;
	unconvertible(place, ERRCODE_NOT_NULL_VIOLATION, reason, hint);
}

static void
refuse_row(ChangeKey *key, const KeyColumn *column)
{
	refuse_column(
		key, column, "a key column has no value",
		"Every message needs one. Check pk.fields; if only the messages' keys have it, "
		"set pk.mode to record_key.");
}

static void
refuse_message_key(ChangeKey *key, const KeyColumn *column)
{
	const MessageKey *message_key = &key->plan->keys.key;

	if (message_key->value.kind == VALUE_INVALID)
		refuse_column(key, column, key_fault(key->plan), KEY_FORMAT_HINT);
	if (message_key->value.kind == VALUE_NULL)
		refuse_column(
			key, column, "the message has no key",
			"Have the producer send keys. Debezium needs a primary key at the source, or "
			"message.key.columns.");
	refuse_column(
		key, column,
		key_is_bare(message_key) && key->count > 1
			? "the message's key is one value, and the target's has several columns"
			: "the message's key has no value for this key column",
		"Check pk.fields, which must name fields that every key has, and key_format.");
}

/* Returns NULL, or a column whose null_if or decode option leaves it no value. */
static const KeyColumn *
convert_until_null(ChangeKey *key, Datum *values, bool *nulls)
{
	for (KeyColumn *column = key->columns; column < key->end; column++)
	{
		if (column->is_own)
			continue;
		convert_column(key->plan, column->item, &column->value, column->format, values,
					   nulls);
		if (nulls[column->item->index])
			return column;
	}
	return NULL;
}

static void
convert_fields(ChangeKey *key, Datum *values, bool *nulls)
{
	const KeyColumn *lacking = convert_until_null(key, values, nulls);

	if (lacking != NULL)
		refuse_column(key, lacking, "the column's options make a key's value NULL",
					  "Every message needs a key. Check the null_if and decode options.");
}

static bool
try_field(ChangeKey *key, const ColumnPlan *item, const Variant *value, Format format,
		  Datum *values, bool *nulls)
{
	return try_column(key->plan, item, value, format, values, nulls) &&
		   !nulls[item->index];
}

static bool
try_fields(ChangeKey *key, Datum *values, bool *nulls)
{
	for (KeyColumn *column = key->columns; column < key->end; column++)
	{
		if (!column->is_own &&
			!try_field(key, column->item, &column->value, column->format, values, nulls))
			return false;
	}
	return true;
}

static void
fill_from_message_key(ChangeKey *key, Datum *values, bool *nulls)
{
	const KeyColumn *lacking = find_in_message_key(key);

	if (lacking != NULL)
		refuse_message_key(key, lacking);
	convert_fields(key, values, nulls);
}

/* Debezium may have only fillers in the row; the other tools send all of it. */
static void
fill_for_delete(ChangeKey *key, Datum *values, bool *nulls)
{
	Envelope envelope = envelope_of(&key->plan->conversion);

	if ((!has_events(envelope) || envelope == ENVELOPE_DEBEZIUM) &&
		key->plan->keys.key.value.kind == VALUE_OBJECT &&
		find_in_message_key(key) == NULL && try_fields(key, values, nulls))
		return;
	if (find_in_row(key) == NULL)
		convert_fields(key, values, nulls);
	else
		fill_from_message_key(key, values, nulls);
}

/* Such a tombstone follows a delete event, which does not depend on the message's key. */
static bool
try_for_tombstone(ChangeKey *key, Datum *values, bool *nulls)
{
	if ((key->has_foreign_bare_key && key_is_bare(&key->plan->keys.key)) ||
		find_in_message_key(key) != NULL)
		return false;
	for (KeyColumn *column = key->columns; column < key->end; column++)
	{
		if (!column->is_own)
			continue;
		fill_if_possible(key->plan, column->item, values, nulls);
		if (nulls[column->item->index])
			return false;
	}

	/* Once flattened, the tombstone may be all there is, and this fault has a cure. */
	if (envelope_of(&key->plan->conversion) != ENVELOPE_DEBEZIUM_FLAT)
		return try_fields(key, values, nulls);
	convert_fields(key, values, nulls);
	return true;
}

/* Whether a value converts to what the row has in a key column.  It uses other_values. */
static bool
is_rows_key(ChangeKey *key, const KeyColumn *column, const Variant *value, Format format,
			const Datum *values)
{
	const ColumnPlan *item = column->item;
	int16 length;
	bool is_by_value;

	get_typlenbyval(item->converter->type, &length, &is_by_value);
	return try_field(key, item, value, format, key->other_values, key->other_nulls) &&
		   datumIsEqual(values[item->index], key->other_values[item->index], is_by_value,
						length);
}

/*
 * A bare key does not say which field it is, and may be another than the target's key.
 * Its tombstones would then delete other rows.  An event that has both can tell.
 */
static void
check_bare_key(ChangeKey *key, const Datum *values)
{
	RowPlan *plan = key->plan;
	const MessageKey *message_key = key_read(&plan->keys, plan->conversion.place.message);
	KeyColumn *column = key->columns;
	KeyColumn from_row = *column;

	if (key_is_bare(message_key))
	{
		key->has_foreign_bare_key |=
			find_in_message_key(key) != NULL ||
			!is_rows_key(key, column, &column->value, column->format, values);
		*column = from_row;
	}
	key->checks_bare_keys =
		message_key->value.kind != VALUE_OBJECT && !key->has_foreign_bare_key;
}

/* Rows that only such a field tells apart would be merged. */
static void
check_key_is_whole(ChangeKey *key)
{
	const Variant *fields = &key->plan->keys.key.value;

	if (fields->kind == VALUE_OBJECT && fields->count > (uint32) key->count)
		refuse_column(
			key, key->columns, "the message's key has more fields than the topic's first",
			"If the source's key has changed, first load up to this message with batch.size 1. "
			"Then give the table the same key, and name its columns in pk.fields.");
}

bool
change_key_fill(ChangeKey *key, ChangeKind kind, Datum *values, bool *nulls)
{
	const KeyColumn *lacking;

	if (kind == CHANGE_TOMBSTONE && !key->rules->keys_from_message &&
		is_change_envelope(envelope_of(&key->plan->conversion)))
		return try_for_tombstone(key, values, nulls);

	for (KeyColumn *column = key->columns; column < key->end; column++)
	{
		if (!column->is_own)
			continue;
		fill_one_column(key->plan, column->item, values, nulls);
		if (nulls[column->item->index] && column->item->column->role == ROLE_KEY_FIELD)
			refuse_message_key(key, column);
		if (nulls[column->item->index])
			refuse_row(key, column);
	}

	if (key->rules->keys_are_whole)
		check_key_is_whole(key);
	if (kind == CHANGE_DELETE)
		fill_for_delete(key, values, nulls);
	else if (kind == CHANGE_TOMBSTONE || key->rules->keys_from_message)
		fill_from_message_key(key, values, nulls);
	else if ((lacking = find_in_row(key)) != NULL)
		refuse_row(key, lacking);
	else
		convert_fields(key, values, nulls);
	if (key->checks_bare_keys && kind != CHANGE_TOMBSTONE)
		check_bare_key(key, values);
	return true;
}

static bool
is_plainly_same(const Variant *a, const Variant *b)
{
	if (a->kind != b->kind || a->scale != b->scale)
		return false;
	if (a->kind == VALUE_INT || (a->kind >= VALUE_DATE && a->kind <= VALUE_TIMESTAMPTZ))
		return a->integer == b->integer;
	return (variant_is_textual(a) || a->kind == VALUE_BYTES ||
			a->kind == VALUE_DECIMAL) &&
		   bytes_equal(a->bytes, b->bytes);
}

/* The message's key need not be made from the fields that have its names. */
static bool
is_made_from_row(ChangeKey *key, const Datum *values)
{
	for (KeyColumn *column = key->columns; column < key->end; column++)
	{
		Variant space;
		const Variant *after =
			column->is_own ? NULL : find_value(key->plan, column->item, &space);

		if (is_usable(key, after) &&
			!is_rows_key(key, column, after, key->plan->conversion.format, values))
			return false;
	}
	return true;
}

/* Canal and Maxwell send the old values of only those fields that changed. */
static bool
fill_old_key(ChangeKey *key, const Datum *values)
{
	RowPlan *plan = key->plan;
	Envelope envelope = envelope_of(&plan->conversion);
	bool has_only_changes = envelope == ENVELOPE_CANAL || envelope == ENVELOPE_MAXWELL;
	bool may_differ = false;

	for (KeyColumn *column = key->columns; column < key->end; column++)
	{
		const Variant *old;

		if (column->is_own ||
			(has_only_changes && old_member(plan, column->item) == NULL))
			continue;
		old = old_value(plan, column->item);
		if (!is_usable(key, old) || is_refused_filler(plan, column->item, old))
			return false;
		may_differ |= !is_plainly_same(old, &column->value);
		column->value = *old;
		column->format = plan->conversion.format;
	}
	if (!may_differ || (key->rules->keys_from_message && !is_made_from_row(key, values)))
		return false;
	return convert_until_null(key, key->other_values, key->other_nulls) == NULL;
}

/* Types a header's value, which has no schema, as the old key's value is typed. */
static bool
type_by_old_key(const KeyColumn *column, const Variant *old, Format format,
				Variant *value, Arena *scratch)
{
	bool has_no_schema = format == FORMAT_RAW ||
						 (format == FORMAT_JSON && !old->declared &&
						  (old->kind == VALUE_STRING || old->kind == VALUE_OBJECT));

	if (!has_no_schema)
		return connect_type_like(value, old, scratch);

	/* A header has a decimal as a number, where a JSON key has base64. */
	return format == FORMAT_RAW || value->kind == old->kind ||
		   (value->kind == VALUE_NUMBER && is_number_type(column->item->converter->type));
}

static bool
fill_new_field(ChangeKey *key, KeyColumn *column, const MessageKey *header)
{
	RowPlan *plan = key->plan;
	const Variant *found = field_of(key, header, column);
	const Variant *old = &column->value;
	Format format = column->format;
	Variant value;

	if (column->is_own)
	{
		old = find_value(plan, column->item, &value);
		format = plan->keys.key.format;
	}
	if (!is_usable(key, found))
		return false;
	value = *found;
	return (header->schema != NULL ||
			type_by_old_key(column, old, format, &value, plan->conversion.scratch)) &&
		   try_field(key, column->item, &value, FORMAT_JSON, key->other_values,
					 key->other_nulls);
}

/* Debezium sends a change of key as a delete, which names the new key, and an insert. */
static bool
fill_new_key(ChangeKey *key, Bytes text)
{
	MessageKey header = key_in_header(&key->plan->keys, &key->header_wrapper, text);

	if (header.value.kind != VALUE_OBJECT)
		return false;
	for (KeyColumn *column = key->columns; column < key->end; column++)
	{
		if ((column->is_own && column->item->column->role != ROLE_KEY_FIELD) ||
			!fill_new_field(key, column, &header))
			return false;
	}
	return true;
}

const Datum *
change_key_other(ChangeKey *key, ChangeKind kind, const Datum *values)
{
	RowPlan *plan = key->plan;
	Bytes header = {NULL, 0};

	if (kind != CHANGE_ROW && key->rules->wants_new_keys)
		header = find_header(plan->conversion.place.message, NEW_KEY_HEADER);
	if (kind == CHANGE_ROW ? plan->unwrapper->event.before == NULL : header.data == NULL)
		return NULL;
	memcpy(key->other_values, values, key->natts * sizeof(Datum));
	return (kind == CHANGE_ROW ? fill_old_key(key, values) : fill_new_key(key, header))
			   ? key->other_values
			   : NULL;
}
