/*
 * plan.c
 *		Compiling a scan's column plan.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/lsyscache.h"

#include "format/text/unicode.h"
#include "mpp/cluster.h"
#include "row/read/fill.h"
#include "util/arena.h"
#include "util/encoding.h"
#include "util/guard.h"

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
		case ROLE_KEY_FIELD:
		case ROLE_ENVELOPE_FIELD:
		case ROLE_SCHEMA_FIELD:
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
add_field(Shape *shape, const TableColumn *column, const Converter *converter)
{
	const PathStep *step = column->path;
	Want want = WANT_NOTHING;

	if (step == NULL && converter != NULL)
		shape->whole_wanted = true;
	if (step == NULL || step->key.data == NULL)
		return NO_FIELD;
	if (converter != NULL)
		want = step->next || converter_wants_tree(converter) ? WANT_TREE : WANT_VALUE;
	return shape_add(shape, step->key, column->options->path != NULL, want);
}

static bool
is_in_record(ColumnRole role)
{
	return role == ROLE_PAYLOAD || role == ROLE_OP || role == ROLE_TOMBSTONE ||
		   role == ROLE_KEY_FIELD || role == ROLE_ENVELOPE_FIELD ||
		   role == ROLE_SCHEMA_FIELD;
}

static void
plan_converter(Conversion *conversion, ColumnPlan *item)
{
	const TableColumn *column = item->column;
	bool others_need = conversion->needs_subtransaction;

	conversion->needs_subtransaction = false;
	item->converter =
		converter_create(conversion, column->type, column->typmod, column->options);
	item->needs_subtransaction = conversion->needs_subtransaction;
	conversion->needs_subtransaction |= others_need;
}

static void
plan_column(RowPlan *plan, const TableColumn *column, bool used)
{
	ColumnRole role = column->role;
	ColumnPlans *group = is_in_record(role) ? &plan->per_record : &plan->per_message;
	ColumnPlan item = {.column = column,
					   .name = column->name,
					   .index = column->index,
					   .used = used,
					   .field = NO_FIELD,
					   .fallback = NO_FIELD};

	if (used || (plan->error_index >= 0 && can_be_unconvertible(column)))
		plan_converter(&plan->conversion, &item);
	if (role == ROLE_PAYLOAD || role == ROLE_ENVELOPE_FIELD)
	{
		item.shape = role == ROLE_PAYLOAD ? plan->shape : plan->unwrapper->outer;
		item.field = add_field(item.shape, column, item.converter);
	}
	item.plain = role == ROLE_PAYLOAD && column->options->path == NULL;
	if (item.converter == NULL || role == ROLE_ERROR)
		return;
	group->items[group->count++] = item;
	plan->needs_headers |= role == ROLE_HEADER || role == ROLE_HEADERS;
	plan->reads_key |= role == ROLE_KEY_FIELD;
}

/* One column's path must not take away a key that another matches by ignoring case. */
static void
plan_fallback(ColumnPlan *item)
{
	Shape *shape = item->shape;

	if (shape == NULL || item->column->options->path != NULL)
		return;
	for (int i = 0; item->fallback == NO_FIELD && i < shape->nfields; i++)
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
plan_rows(RowPlan *plan, const List *columns, const ServerOptions *server,
		  const TableOptions *options, const Bitmapset *used)
{
	Arena *arena = arena_create();
	const TableColumn *op = find_column(columns, ROLE_OP);
	int count = list_length(columns);
	ListCell *cell;

	*plan = (RowPlan){.conversion = {.place.options = options,
									 .plan = arena,
									 .format = options->format,
									 .server_takes_utf8 = server_takes_utf8(),
									 .scratch = arena_create()},
					  .shape = shape_create(count + ENVELOPE_FIELDS, arena),
					  .per_record.items = palloc(count * sizeof(ColumnPlan)),
					  .per_message.items = palloc(count * sizeof(ColumnPlan)),
					  .keys = {server, options, CurrentMemoryContext},
					  .key_fields = count_columns(columns, ROLE_KEY_FIELD),
					  .error_index = -1};
	plan->unwrapper = unwrapper_create(options, plan->shape, count, arena);
	if (options->error_action == ON_ERROR_KEEP)
		plan_keeping(plan, columns, used);
	plan->catches_errors = plan->error_index >= 0 || options->returns_bad_messages;

	foreach(cell, columns)
	{
		const TableColumn *column = lfirst(cell);

		plan_column(plan, column, bms_is_member(column->index + 1, used));
	}
	plan->column_fields = plan->shape->nfields;
	unwrapper_add_fields(plan->unwrapper, columns,
						 options->returns_bad_messages ||
							 (op != NULL && bms_is_member(op->index + 1, used)));
	for (int i = 0; i < plan->per_record.count; i++)
		plan_fallback(&plan->per_record.items[i]);
	if (plan->reads_key)
		key_reader_check(&plan->keys);
}
