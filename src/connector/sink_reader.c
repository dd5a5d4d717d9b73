/*
 * sink_reader.c
 *		Reads a sink's messages as changes, and converts only the columns that it uses.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/datum.h"

#include "compat/catalog.h"
#include "connector/sink_reader.h"
#include "connector/stage.h"
#include "row/column.h"
#include "util/arena.h"
#include "util/strings.h"

/* A sink's own rules take the place of the table's options for the same things. */
static TableOptions *
reader_options(const StageRequest *request)
{
	TableOptions *options = palloc(sizeof(TableOptions));

	*options = *request->pair->options;
	options->error_action = ON_ERROR_FAIL;
	options->returns_bad_messages = true;

	/*
	 * Made-up columns are the fields inside any wrapper.  One may have been widened, and
	 * a message from before that must give what the widening gave the rows.
	 */
	options->always_unwraps = options->copies_floats =
		!OidIsValid(request->pair->foreign_table);

	/* A tombstone has no version, and so might be older than the row. */
	options->tombstones = request->changes.wants_deletes && request->version == NULL
							  ? TOMBSTONES_KEEP
							  : TOMBSTONES_SKIP;
	return options;
}

static SinkReader
create_reader(const StageRequest *request, int natts, bool fills_table_row)
{
	SinkReader reader = {request, NULL, natts, NIL, empty_stage_result(request)};
	const TablePair *pair = request->pair;
	const TableOptions *options = reader_options(request);
	ChangeRules *rules = palloc(sizeof(ChangeRules));
	Arena *arena = arena_create();
	Bitmapset *used = NULL;
	List *columns = NIL;
	int npaired = 0;
	ListCell *cell;

	foreach(cell, pair->foreign_columns)
	{
		const Column *column = lfirst(cell);
		const ColumnOptions *own = column_options(column);

		if (list_has_string(pair->paired, column->name) &&
			npaired < list_length(pair->paired))
		{
			int index = fills_table_row ? column->attnum - 1 : STAGE_COLUMNS + npaired;

			columns =
				lappend(columns, describe_column(index, column->name, column->type,
												 column->typmod, own, options, arena));
			used = bms_add_member(used, index + 1);
			if (list_has_string(request->changes.key_columns, column->name))
				reader.key_indexes = lappend_int(reader.key_indexes, index);
			npaired++;
		}
		else if (!is_system_column(column->name) && own->header == NULL &&
				 own->origin == ORIGIN_ROW)
		{
			int index = fills_table_row ? column->attnum - 1 : reader.natts++;

			/* It keeps its place, which CSV needs, but its value is never looked at. */
			columns = lappend(columns,
							  describe_column(index, column->name, TEXTOID, -1,
											  default_column_options(), options, arena));
			reader.result.ignored_fields =
				lappend(reader.result.ignored_fields, column->name);
		}
	}
	if (npaired != list_length(pair->paired))
		elog(ERROR, "a sink's columns are not those of its Kafka table");
	if (list_length(reader.key_indexes) != list_length(request->changes.key_columns))
		elog(ERROR, "a sink's key is not among the columns of its Kafka table");

	*rules = request->changes;
	rules->row_outline = request->outlines_rows ? &reader.result.layout->row : NULL;
	rules->key_outline = request->outlines_keys ? &reader.result.layout->key : NULL;
	rules->outline_arena = arena;
	reader.rows =
		row_reader_for_columns(columns, reader.natts, pair->server, options, used);
	row_reader_follow_changes(reader.rows, rules);
	return reader;
}

/* Fails if the paired columns' types or options would keep any batch from starting. */
SinkReader
sink_reader_for_stage(const StageRequest *request)
{
	return create_reader(request, STAGE_COLUMNS + list_length(request->pair->paired),
						 false);
}

SinkReader
sink_reader_for_table(const StageRequest *request, int natts)
{
	return create_reader(request, natts, true);
}

bool
sink_reader_needs_headers(const SinkReader *reader)
{
	return reader->request->is_tolerant || reader->request->changes.wants_new_keys ||
		   row_reader_needs_headers(reader->rows);
}

bool
sink_reader_lacks_key(const SinkReader *reader, const bool *nulls)
{
	ListCell *cell;

	foreach(cell, reader->key_indexes)
		if (nulls[lfirst_int(cell)])
			return true;
	return false;
}

/* For two rows that have keys.  It compares bytes, so equal keys may still differ. */
bool
sink_reader_key_differs(const SinkReader *reader, TupleDesc columns, const Datum *values,
						const Datum *other)
{
	ListCell *cell;

	foreach(cell, reader->key_indexes)
	{
		int i = lfirst_int(cell);
		Form_pg_attribute column = TupleDescAttr(columns, i);

		if (!datumIsEqual(values[i], other[i], column->attbyval, column->attlen))
			return true;
	}
	return false;
}

StageResult
sink_reader_end(SinkReader *reader)
{
	ChangeSummary summary = row_reader_summary(reader->rows);
	StageResult *result = &reader->result;

	row_reader_finish(reader->rows);
	result->ignored_fields = list_concat(result->ignored_fields, summary.ignored_fields);
	result->unread_tombstones += summary.unread_tombstones;
	result->layout->has_foreign_bare_key |= summary.has_foreign_bare_key;
	result->layout->lacks_schema |= summary.lacks_schema;
	return *result;
}
