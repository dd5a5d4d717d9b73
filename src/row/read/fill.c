/*
 * fill.c
 *		Compiling a scan's column plan, and filling rows by it.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/lsyscache.h"

#include "format/json/json.h"
#include "format/text/calendar.h"
#include "format/text/unicode.h"
#include "mpp/cluster.h"
#include "row/headers.h"
#include "row/read/fill.h"
#include "util/arena.h"
#include "util/encoding.h"
#include "util/guard.h"

/* One conversion, to be run under a guard. */
typedef struct Attempt
{
	const ColumnPlan *column;
	RowPlan *plan;
	Datum value;
	bool isnull;
} Attempt;

static void
check_takes_null(void *arg)
{
	bool isnull;

	convert_value(arg, NULL, &isnull);
}

static void
check_keepable(RowPlan *plan, const TableColumn *column)
{
	Converter *converter;

	/* A coordinator leaves this to the readers, which can catch the error. */
	if (getBaseType(column->type) == column->type || mpp_is_coordinator())
		return;
	converter = converter_create(&plan->conversion, column->type, column->typmod,
								 column->options);
	if (run_guarded(check_takes_null, converter, plan->conversion.needs_subtransaction) !=
		NULL)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_TABLE_DEFINITION),
				 errmsg("error_action 'keep' needs column \"%s\" to allow NULL",
						column->name),
				 errdetail("Domain %s does not, and a bad message's row has NULL there.",
						   format_type_be(column->type)),
				 errhint("Use a type without NOT NULL, or another error_action.")));
}

static void
plan_keeping(RowPlan *plan, const List *columns, const Bitmapset *used)
{
	const TableColumn *error = find_column(columns, ROLE_ERROR);
	ListCell *cell;

	if (error == NULL)
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_TABLE_DEFINITION),
			 errmsg("error_action 'keep' needs an __error column"),
			 errhint("Add one with ALTER FOREIGN TABLE ... ADD COLUMN __error text.")));
	foreach(cell, columns)
		check_keepable(plan, lfirst(cell));

	/* A query that cannot tell a kept row from a good one must not get it. */
	if (bms_is_member(error->index + 1, used))
		plan->error_index = error->index;
}

static bool
can_be_unconvertible(const TableColumn *column)
{
	switch (column->role)
	{
		case ROLE_PAYLOAD:
		case ROLE_HEADER:
			return true;
		case ROLE_TIMESTAMP:
			return column->type == TIMESTAMPTZOID;
		case ROLE_KEY:
		case ROLE_VALUE:
			return column->type != BYTEAOID;
		default:
			return false;
	}
}

/* Even a column that is not read has a field, so that keys match as they would. */
static int
add_field(RowPlan *plan, const TableColumn *column, const Converter *converter)
{
	const PathStep *step = column->path;
	Want want = WANT_NOTHING;

	if (step == NULL && column->role == ROLE_PAYLOAD && converter != NULL)
		plan->shape->whole_wanted = true;
	if (step == NULL || step->key.data == NULL)
		return NO_FIELD;
	if (converter != NULL)
		want = step->next || converter_wants_tree(converter) ? WANT_TREE : WANT_VALUE;
	return shape_add(plan->shape, step->key, column->options->path != NULL, want);
}

static void
plan_column(RowPlan *plan, const TableColumn *column, bool used)
{
	ColumnRole role = column->role;
	ColumnPlans *group = role == ROLE_PAYLOAD || role == ROLE_OP || role == ROLE_TOMBSTONE
							 ? &plan->per_record
							 : &plan->per_message;
	ColumnPlan item = {.column = column,
					   .name = column->name,
					   .index = column->index,
					   .used = used,
					   .fallback = NO_FIELD};

	if (used || (plan->error_index >= 0 && can_be_unconvertible(column)))
		item.converter = converter_create(&plan->conversion, column->type, column->typmod,
										  column->options);
	item.field = add_field(plan, column, item.converter);
	item.plain = role == ROLE_PAYLOAD && column->options->path == NULL;
	if (item.converter == NULL || role == ROLE_ERROR)
		return;
	group->items[group->count++] = item;
	plan->needs_headers |= role == ROLE_HEADER || role == ROLE_HEADERS;
}

/* One column's path must not take away a key that another matches by ignoring case. */
static void
plan_fallback(Shape *shape, ColumnPlan *item)
{
	for (int i = 0; item->plain && i < shape->nfields; i++)
	{
		ShapeField *field = &shape->fields[i];

		if (field->exact_only &&
			folded_equal(field->name, shape->fields[item->field].name))
		{
			field->want = WANT_TREE;
			item->fallback = i;
			item->plain = false;
		}
	}
}

void
plan_rows(RowPlan *plan, const List *columns, const TableOptions *options,
		  const Bitmapset *used)
{
	Arena *arena = arena_create();
	int count = list_length(columns);
	ListCell *cell;

	*plan = (RowPlan){.conversion = {.place.options = options,
									 .plan = arena,
									 .server_takes_utf8 = server_takes_utf8(),
									 .scratch = arena_create()},
					  .shape = shape_create(count + WRAPPER_FIELDS, arena),
					  .per_record.items = palloc(count * sizeof(ColumnPlan)),
					  .per_message.items = palloc(count * sizeof(ColumnPlan)),
					  .error_index = -1};
	if (options->error_action == ON_ERROR_KEEP)
		plan_keeping(plan, columns, used);
	plan->catches_errors = plan->error_index >= 0 || options->returns_bad_messages;

	foreach(cell, columns)
	{
		const TableColumn *column = lfirst(cell);

		plan_column(plan, column, bms_is_member(column->index + 1, used));
	}
	for (int i = 0; i < plan->per_record.count; i++)
		plan_fallback(plan->shape, &plan->per_record.items[i]);
	plan->column_fields = plan->shape->nfields;
	plan->unwrapper = unwrapper_create(options, columns, plan->shape, arena);
}

static inline void
fill_column(const ColumnPlan *item, const Variant *value, Datum *values, bool *nulls)
{
	bool isnull;

	values[item->index] = convert_value(item->converter, value, &isnull);
	nulls[item->index] = isnull || !item->used;
}

static const Variant *
find_in_record(const RowPlan *plan, const ColumnPlan *item, Variant *space)
{
	const TableColumn *column = item->column;
	const Variant *value;

	if (column->role == ROLE_OP)
		return &plan->unwrapper->op;
	if (column->role == ROLE_TOMBSTONE)
	{
		*space = (Variant){.kind = VALUE_BOOL, .integer = plan->unwrapper->null_payload};
		return space;
	}
	if (item->field == NO_FIELD)
		return path_follow(column->path, &plan->shape->whole, plan->conversion.scratch);

	value = shape_value(plan->shape, item->field);
	if (value == NULL && item->fallback != NO_FIELD)
		return shape_value(plan->shape, item->fallback);
	if (column->options->path && plan->shape->matches[item->field] != MATCH_EXACT)
		return NULL;
	return path_follow(column->path->next, value, plan->conversion.scratch);
}

void
fill_record_columns(RowPlan *plan, Datum *values, bool *nulls)
{
	const ColumnPlan *end = plan->per_record.items + plan->per_record.count;

	for (const ColumnPlan *item = plan->per_record.items; item < end; item++)
	{
		Variant space;

		plan->conversion.place.column = item->name;
		fill_column(item,
					item->plain ? shape_value(plan->shape, item->field)
								: find_in_record(plan, item, &space),
					values, nulls);
	}
	plan->conversion.place.column = NULL;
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

	if (bytes.data == NULL)
		return;
	if (type == BYTEAOID)
	{
		variant_set_bytes(value, VALUE_BYTES, bytes);
		return;
	}
	if (type == JSONOID || type == JSONBOID)
		bytes = json_skip_prefix(bytes);
	if (!is_utf8(bytes))
		unconvertible(&conversion->place, ERRCODE_CHARACTER_NOT_IN_REPERTOIRE,
					  "the bytes are not valid UTF-8", "Declare the column as bytea.");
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
attempt_column(void *arg)
{
	Attempt *attempt = arg;
	Variant value = find_in_message(&attempt->plan->conversion, attempt->column);

	attempt->value = convert_value(attempt->column->converter, &value, &attempt->isnull);
}

/* What a column cannot take, it has with replacements if it is text; else NULL. */
static void
salvage_column(RowPlan *plan, const ColumnPlan *item, Datum *value, bool *isnull)
{
	Conversion *conversion = &plan->conversion;
	Attempt attempt = {item, plan};

	if (item->column->type == TEXTOID)
	{
		Bytes bytes = bytes_in_message(&conversion->place, item->column);

		*isnull = bytes.data == NULL;
		if (!*isnull)
			*value = varlena_of(to_server(make_storable(bytes, conversion->scratch)));
	}
	else if (run_guarded(attempt_column, &attempt, conversion->needs_subtransaction) ==
			 NULL)
	{
		*value = attempt.value;
		*isnull = attempt.isnull;
	}
	conversion->place.named = false;
}

void
fill_kept_row(RowPlan *plan, const Problem *problem, Datum *values, bool *nulls)
{
	for (int i = 0; i < plan->per_message.count; i++)
	{
		const ColumnPlan *item = &plan->per_message.items[i];

		if (item->used)
			salvage_column(plan, item, &values[item->index], &nulls[item->index]);
	}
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
