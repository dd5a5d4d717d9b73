/*
 * fill.c
 *		Filling rows by a scan's column plan.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "format/json/json.h"
#include "format/text/calendar.h"
#include "format/wire.h"
#include "row/headers.h"
#include "row/read/fill.h"
#include "row/wire_text.h"
#include "util/encoding.h"
#include "util/guard.h"

/* One column's conversion, to be run under a guard. */
typedef struct Attempt
{
	RowPlan *plan;
	const ColumnPlan *item;
	const Variant *value; /* NULL if it is still to be found */
	Format format;
	Datum *values;
	bool *nulls;
} Attempt;

static inline void
fill_column(const ColumnPlan *item, const Variant *value, Datum *values, bool *nulls)
{
	bool isnull;

	values[item->index] = convert_value(item->converter, value, &isnull);
	nulls[item->index] = isnull || !item->used;
}

static inline bool
decodes(const ColumnPlan *item)
{
	return item->column->options->decode != CONTENT_UNSET;
}

static const Variant *
find_in_shape(const RowPlan *plan, const ColumnPlan *item)
{
	const Conversion *conversion = &plan->conversion;
	const TableColumn *column = item->column;
	const Shape *shape = item->shape;
	const Variant *value;

	if (item->field == NO_FIELD)
		return path_follow(column->path, &shape->whole, false, conversion->scratch);

	value = shape_value(shape, item->field);
	if (value == NULL && item->fallback != NO_FIELD)
		return shape_value(shape, item->fallback);
	if (column->options->path && shape->matches[item->field] != MATCH_EXACT)
		return NULL;
	return follow_path(item->converter, column->path->next, value,
					   has_untyped_strings(conversion));
}

const char *
key_fault(RowPlan *plan)
{
	const MessageKey *key = &plan->keys.key;

	if (key->value.kind == VALUE_INVALID)
		return psprintf("the key cannot be read: %s",
						excerpt(key->value.bytes, plan->conversion.scratch));
	if (key_is_bare(key) && key->value.kind != VALUE_ARRAY && plan->key_fields > 1)
		return "the key is one value, and several columns come from it";
	return NULL;
}

static const Variant *
find_in_key(RowPlan *plan, const ColumnPlan *item)
{
	const TableColumn *column = item->column;
	const MessageKey *key = &plan->keys.key;
	const char *fault = key_fault(plan);

	Assert(plan->keys.is_current);
	if (fault != NULL)
		unconvertible(&plan->conversion.place, ERRCODE_INVALID_BINARY_REPRESENTATION,
					  fault, KEY_FORMAT_HINT);
	if (decodes(item) && column->options->path != NULL)
		return follow_decoding(item->converter, column->path, &key->value);
	if (key_is_bare(key) && plan->key_fields == 1 &&
		(column->options->path == NULL || key->value.kind != VALUE_ARRAY))
		return &key->value;
	return key_field(key, column, item->converter);
}

/* The writer's schema, as the object {"id": .., "name": ..}. */
static const Variant *
find_in_schema(const RowPlan *plan, const TableColumn *column, Variant *object)
{
	const WriterSchema *schema = plan->unwrapper->schema;
	Bytes value = plan->conversion.place.message->value;
	Arena *scratch = plan->conversion.scratch;
	Variant *id;
	Variant *name;

	*object = (Variant){.kind = VALUE_OBJECT};
	id = variant_append(object, NULL, scratch);
	if (schema != NULL)
		*id = schema->id;
	if (plan->conversion.place.options->format == FORMAT_JSON &&
		value.len > CONFLUENT_PREFIX_LENGTH && value.data[0] == '\0')
		variant_set_integer(
			id, VALUE_INT,
			__builtin_bswap32((uint32) little_endian((Bytes){value.data + 1, 4})), 0);
	id->name = bytes_of("id");

	name = variant_append(object, id, scratch);
	name->name = bytes_of("name");
	name->declared = true;
	if (schema != NULL && schema->name.data != NULL)
		variant_set_bytes(name, VALUE_STRING,
						  plan->decoding->branch.data ? plan->decoding->branch
													  : schema->name);

	if (column->options->path == NULL)
		return variant_member_any_case(object, column->path->key);
	return path_follow(column->path, object, false, scratch);
}

/* What a column takes from outside the payload, if it is bytes. */
static Bytes
bytes_in_message(const Place *place, const TableColumn *column)
{
	if (column->role == ROLE_TOPIC)
		return bytes_of(place->options->topic);
	if (column->role == ROLE_HEADER)
		return find_header(place->message, column->header);
	return column->role == ROLE_KEY ? place->message->key : place->message->value;
}

static void
read_bytes(Conversion *conversion, const ColumnPlan *item, Variant *value)
{
	Bytes bytes = bytes_in_message(&conversion->place, item->column);
	Oid type = item->converter->type;
	int encoding = encoding_of_role(conversion->place.options, item->column->role);

	if (bytes.data == NULL)
		return;
	if (type == BYTEAOID && !decodes(item))
	{
		variant_set_bytes(value, VALUE_BYTES, bytes);
		return;
	}
	if (type == JSONOID || type == JSONBOID)
		bytes = json_skip_prefix(bytes);
	bytes = transcode_keeping_faults(encoding, bytes, conversion->scratch);
	if (!is_utf8(bytes))
		unconvertible(
			&conversion->place, ERRCODE_CHARACTER_NOT_IN_REPERTOIRE,
			psprintf("the bytes are not valid %s", wire_encoding_name(encoding)),
			"Declare the column as bytea; or, for a JSON or CSV table's key or value, set the table's encoding.");
	if (conversion->place.options->nul_chars == NUL_FAIL &&
		memchr(bytes.data, '\0', bytes.len))
		unconvertible(
			&conversion->place, ERRCODE_UNTRANSLATABLE_CHARACTER,
			"text cannot hold a zero byte",
			"Declare the column as bytea, or set the table's nul_chars option.");
	variant_set_bytes(value, VALUE_TEXT, bytes);
}

static Variant
find_in_message(Conversion *conversion, const ColumnPlan *item)
{
	const Message *message = conversion->place.message;
	Variant value = {0};

	switch (item->column->role)
	{
		case ROLE_OFFSET:
			variant_set_integer(&value, VALUE_INT, message->offset, 0);
			break;
		case ROLE_PARTITION:
			variant_set_integer(&value, VALUE_INT, message->partition, 0);
			break;
		case ROLE_TIMESTAMP:
			if (message->timestamp != NO_TIMESTAMP)
				variant_set_integer(
					&value, item->column->type == INT8OID ? VALUE_INT : VALUE_TIMESTAMPTZ,
					message->timestamp, SCALE_MILLIS);
			break;
		case ROLE_HEADERS:
			headers_to_tree(message, &value, conversion->scratch);
			break;
		default:
			read_bytes(conversion, item, &value);
			break;
	}
	return value;
}

static const Variant *
find_by_role(RowPlan *plan, const ColumnPlan *item, Variant *space)
{
	switch (item->column->role)
	{
		case ROLE_PAYLOAD:
		case ROLE_ENVELOPE_FIELD:
			return plan->has_fillers && item->is_filler ? NULL
														: find_in_shape(plan, item);
		case ROLE_KEY_FIELD:
			return find_in_key(plan, item);
		case ROLE_SCHEMA_FIELD:
			return find_in_schema(plan, item->column, space);
		case ROLE_OP:
			return &plan->unwrapper->op;
		case ROLE_TOMBSTONE:
			*space =
				(Variant){.kind = VALUE_BOOL, .integer = plan->unwrapper->null_payload};
			return space;
		default:
			*space = find_in_message(&plan->conversion, item);
			return space;
	}
}

/* A sink must see that a key is NULL before it converts the key. */
const Variant *
find_value(RowPlan *plan, const ColumnPlan *item, Variant *space)
{
	static const Variant null_value = {.kind = VALUE_NULL};
	const Variant *value = find_by_role(plan, item, space);

	return value != NULL && unlikely(!item->converter->is_plain) &&
				   is_null_text(&item->converter->null_if, value,
								plan->conversion.scratch)
			   ? &null_value
			   : value;
}

static Format
format_of(const RowPlan *plan, const ColumnPlan *item)
{
	return item->column->role == ROLE_KEY_FIELD ? plan->keys.key.format
												: plan->conversion.place.options->format;
}

void
convert_column(RowPlan *plan, const ColumnPlan *item, const Variant *value, Format format,
			   Datum *values, bool *nulls)
{
	Conversion *conversion = &plan->conversion;

	conversion->place.column = item->name;
	conversion->format = format;
	fill_column(item, value, values, nulls);
	conversion->format = conversion->place.options->format;
}

void
fill_one_column(RowPlan *plan, const ColumnPlan *item, Datum *values, bool *nulls)
{
	Variant space;

	plan->conversion.place.column = item->name;
	convert_column(plan, item, find_value(plan, item, &space), format_of(plan, item),
				   values, nulls);
}

void
fill_record_columns(RowPlan *plan, Datum *values, bool *nulls)
{
	const ColumnPlan *end = plan->per_record.items + plan->per_record.count;
	bool has_fillers = plan->has_fillers;

	for (const ColumnPlan *item = plan->per_record.items; item < end; item++)
	{
		plan->conversion.place.column = item->name;
		if (likely(item->plain && !has_fillers))
			fill_column(item, shape_value(plan->shape, item->field), values, nulls);
		else
			fill_one_column(plan, item, values, nulls);
	}
	plan->conversion.place.column = NULL;
}

void
fill_message_columns(RowPlan *plan, Datum *values, bool *nulls)
{
	for (int i = 0; i < plan->per_message.count; i++)
	{
		const ColumnPlan *item = &plan->per_message.items[i];
		Variant value;

		plan->conversion.place.column = item->name;
		value = find_in_message(&plan->conversion, item);
		fill_column(item, &value, values, nulls);
	}
	plan->conversion.place.column = NULL;
}

static void
run_attempt(void *arg)
{
	Attempt *attempt = arg;
	const Variant *value = attempt->value;
	Variant space;

	if (value == NULL)
		value = find_value(attempt->plan, attempt->item, &space);

	/* So a NOT NULL domain has no say. */
	if (value != NULL && value->kind != VALUE_NULL)
		convert_column(attempt->plan, attempt->item, value, attempt->format,
					   attempt->values, attempt->nulls);
}

bool
try_column(RowPlan *plan, const ColumnPlan *item, const Variant *value, Format format,
		   Datum *values, bool *nulls)
{
	Conversion *conversion = &plan->conversion;
	Attempt attempt = {plan, item, value, format, values, nulls};
	bool succeeded;

	nulls[item->index] = true;
	succeeded = run_guarded(run_attempt, &attempt, item->needs_subtransaction) == NULL;
	conversion->format = conversion->place.options->format;
	conversion->place.named = false;
	return succeeded;
}

void
fill_if_possible(RowPlan *plan, const ColumnPlan *item, Datum *values, bool *nulls)
{
	try_column(plan, item, NULL, format_of(plan, item), values, nulls);
}

/* What a column cannot take, it has with replacements if it is text; else NULL. */
static void
salvage_column(RowPlan *plan, const ColumnPlan *item, Datum *values, bool *nulls)
{
	Conversion *conversion = &plan->conversion;
	Bytes bytes;

	if (item->column->type != TEXTOID || !item->converter->is_plain)
	{
		fill_if_possible(plan, item, values, nulls);
		return;
	}
	bytes = bytes_in_message(&conversion->place, item->column);
	nulls[item->index] = bytes.data == NULL;
	if (bytes.data == NULL)
		return;
	bytes = transcode_keeping_faults(
		encoding_of_role(conversion->place.options, item->column->role), bytes,
		conversion->scratch);
	values[item->index] =
		varlena_of(to_server(make_storable(bytes, conversion->scratch)));
}

void
fill_kept_row(RowPlan *plan, const Problem *problem, Datum *values, bool *nulls)
{
	for (int i = 0; i < plan->per_message.count; i++)
	{
		const ColumnPlan *item = &plan->per_message.items[i];

		if (item->used)
			salvage_column(plan, item, values, nulls);
	}
	plan->conversion.place.column = NULL;
	for (int i = 0; i < plan->per_record.count; i++)
	{
		const TableColumn *column = plan->per_record.items[i].column;

		if (column->role != ROLE_TOMBSTONE)
			continue;
		values[column->index] =
			BoolGetDatum(plan->conversion.place.message->value.data == NULL);
		nulls[column->index] = false;
	}

	values[plan->error_index] = CStringGetTextDatum(problem_text(problem));
	nulls[plan->error_index] = false;
}
