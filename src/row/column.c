/*
 * column.c
 *		What each column of a table stands for, and whether it can.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "compat/compat.h"
#include "row/column.h"
#include "row/convert/numeric.h"
#include "util/encoding.h"

typedef struct SystemColumn
{
	const char *name;
	ColumnRole role;
	const char *type_names;
	Oid types[4];
} SystemColumn;

static const SystemColumn system_columns[] = {
	{"__offset", ROLE_OFFSET, "bigint", {INT8OID}},
	{"__partition", ROLE_PARTITION, "integer", {INT4OID}},
	{"__timestamp", ROLE_TIMESTAMP, "bigint or timestamptz", {INT8OID, TIMESTAMPTZOID}},
	{"__key",
	 ROLE_KEY,
	 "text, bytea, json or jsonb",
	 {TEXTOID, BYTEAOID, JSONOID, JSONBOID}},
	{"__topic", ROLE_TOPIC, "text", {TEXTOID}},
	{"__headers", ROLE_HEADERS, "jsonb", {JSONBOID}},
	{"__value", ROLE_VALUE, "bytea or text", {BYTEAOID, TEXTOID}},
	{"__tombstone", ROLE_TOMBSTONE, "boolean", {BOOLOID}},
	{"__error", ROLE_ERROR, "text", {TEXTOID}},
	{"__op", ROLE_OP, "text", {TEXTOID}},
};

Oid
array_element_type(Oid type)
{
	Oid element = get_element_type(type);

	/* int2vector and oidvector have elements too, but rules of their own. */
	return OidIsValid(element) && get_array_type(element) == type ? element : InvalidOid;
}

bool
element_takes_arrays(Oid element_type)
{
	Oid base = getBaseType(element_type);

	return base == JSONOID || base == JSONBOID || OidIsValid(array_element_type(base));
}

bool
is_integer_type(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID;
}

bool
is_number_type(Oid type)
{
	return is_integer_type(type) || type == NUMERICOID || type == FLOAT4OID ||
		   type == FLOAT8OID || type == CASHOID;
}

bool
is_epoch_type(Oid type)
{
	return type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID ||
		   type == TIMEOID || type == INTERVALOID;
}

bool
is_moment_type(Oid type)
{
	return type == TIMETZOID || (is_epoch_type(type) && type != INTERVALOID);
}

bool
takes_decoded_bytes(Oid type)
{
	return type == BYTEAOID || type == UUIDOID || type == JSONOID || type == JSONBOID ||
		   TypeCategory(type) == TYPCATEGORY_STRING;
}

bool
encodes_each_element(Oid type, const ColumnOptions *options)
{
	Oid element = array_element_type(type);

	return options->decode > CONTENT_JSON && OidIsValid(element) &&
		   takes_decoded_bytes(getBaseType(element));
}

bool
is_written_as_string(Oid type, const ColumnOptions *options)
{
	if (options->decode != CONTENT_UNSET)
		return !encodes_each_element(type, options);
	return options->time_format != NULL && is_moment_type(type);
}

const ColumnOptions *
options_for_parts(const ColumnOptions *options)
{
	ColumnOptions *copy =
		memcpy(palloc(sizeof(ColumnOptions)), options, sizeof(ColumnOptions));

	copy->decode = CONTENT_UNSET;
	return copy;
}

const TimePattern *
compile_time_format(const char *format, Oid type, Arena *arena)
{
	bool is_clock = type == TIMEOID || type == TIMETZOID;
	Fault fault;
	const TimePattern *pattern =
		time_pattern_compile(to_utf8(bytes_of(format)), arena, &fault);

	if (pattern == NULL)
		ereport(ERROR, (errcode(ERRCODE_FDW_INVALID_ATTRIBUTE_VALUE),
						errmsg("invalid time_format \"%s\": %s", format, fault.message),
						errhint(TIME_PATTERN_HINT)));
	if (!(is_clock ? pattern->has_time : pattern->has_date))
		ereport(ERROR, (errcode(ERRCODE_FDW_INVALID_ATTRIBUTE_VALUE),
						errmsg("time_format \"%s\" has no %s, which type %s needs",
							   format, is_clock ? "hour" : "year", format_type_be(type)),
						errhint("Change the pattern, or the column's type.")));
	return pattern;
}

bool
get_declared_scale(Oid type, int32 typmod, int *scale)
{
	bool limited = type == NUMERICOID && typmod >= (int32) VARHDRSZ;

	*scale = limited ? typmod_scale(typmod) : 0;
	return limited || is_integer_type(type);
}

/* Looks through domains and arrays.  A composite type is taken on trust. */
static bool
holds(Oid type, bool (*test)(Oid type))
{
	Oid base = getBaseType(type);
	Oid element = array_element_type(base);

	return OidIsValid(element) ? holds(element, test)
							   : test(base) || type_is_rowtype(base);
}

static void
refuse_option(const TableColumn *column, const char *option, const char *reason)
{
	ereport(ERROR, (errcode(ERRCODE_FDW_INVALID_OPTION_NAME),
					errmsg("option \"%s\" does not apply to column \"%s\"", option,
						   column->name),
					errdetail("%s", reason)));
}

static void
check_system_column(const TableColumn *column, const SystemColumn *system)
{
	const ColumnOptions *options = column->options;

	if (options->path || options->header || options->epoch != EPOCH_UNSET ||
		options->decimal != DECIMAL_UNSET || options->origin != ORIGIN_ROW ||
		options->decode != CONTENT_UNSET || options->null_if || options->time_format)
		ereport(ERROR, (errcode(ERRCODE_FDW_INVALID_OPTION_NAME),
						errmsg("system column \"%s\" takes no options", column->name)));

	for (int i = 0; i < lengthof(system->types); i++)
		if (system->types[i] == column->type)
			return;
	ereport(ERROR,
			(errcode(ERRCODE_DATATYPE_MISMATCH),
			 errmsg("system column \"%s\" must be of type %s, not %s", column->name,
					system->type_names, format_type_be(column->type)),
			 errhint("Change it with ALTER FOREIGN TABLE ... ALTER COLUMN ... TYPE.")));
}

static void
check_value_options(const TableColumn *column)
{
	const ColumnOptions *options = column->options;
	Oid base = getBaseType(column->type);

	if (options->epoch != EPOCH_UNSET && !holds(column->type, is_epoch_type))
		refuse_option(column, "epoch",
					  "It is for dates, timestamps, times and intervals.");
	if (options->decimal != DECIMAL_UNSET && !holds(column->type, is_number_type))
		refuse_option(column, "decimal", "It is for numbers.");
	if (options->time_format && !holds(column->type, is_moment_type))
		refuse_option(column, "time_format", "It is for dates, timestamps and times.");
	if (options->time_format && options->epoch != EPOCH_UNSET)
		refuse_option(column, "time_format", "The column has the epoch option.");
	if (options->decode != CONTENT_UNSET && options->decimal != DECIMAL_UNSET)
		refuse_option(column, "decode", "The column has the decimal option.");

	/* A path may lead through the string, to a value of any type inside. */
	if (options->decode > CONTENT_JSON && !options->path && !takes_decoded_bytes(base) &&
		!OidIsValid(array_element_type(base)) && !type_is_rowtype(base))
		refuse_option(column, "decode", BYTES_FIT_THESE_TYPES);
}

static void
check_options(const TableColumn *column, Format format)
{
	const ColumnOptions *options = column->options;
	bool is_in_value = !options->header && options->origin != ORIGIN_KEY;

	if (options->origin != ORIGIN_ROW && options->header)
		refuse_option(column, "origin", "The column comes from a header.");
	if (options->origin != ORIGIN_ROW && is_in_value && format == FORMAT_CSV)
		refuse_option(column, "origin", "CSV has no envelope and no schema.");
	if (options->path && options->header)
		refuse_option(column, "path", "The column comes from a header.");
	check_value_options(column);
	if (is_in_value && format == FORMAT_RAW)
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_TABLE_DEFINITION),
			 errmsg("column \"%s\" cannot be used with format 'raw'", column->name),
			 errhint(
				 "A raw table has only system, header and key columns; the message is in __value.")));
}

static PathStep *
compile_path(const TableColumn *column, Arena *arena)
{
	PathStep *path;
	Fault fault;

	if (column->options->path == NULL)
	{
		path = arena_zero(arena, sizeof(PathStep));
		path->key = to_utf8(bytes_of(column->name));
	}
	else if (!path_parse(to_utf8(bytes_of(column->options->path)), arena, &path, &fault))
		ereport(ERROR, (errcode(ERRCODE_FDW_INVALID_ATTRIBUTE_VALUE),
						errmsg("invalid path for column \"%s\": %s", column->name,
							   fault.message)));
	return path;
}

static const SystemColumn *
find_system_column(const char *name)
{
	for (int i = 0; i < lengthof(system_columns); i++)
		if (strcmp(name, system_columns[i].name) == 0)
			return &system_columns[i];
	return NULL;
}

static void
check_csv_path(const TableColumn *column, const TableOptions *table)
{
	const PathStep *path = column->path;

	if (table->csv_header != CSV_HEADER_MATCH)
		refuse_option(
			column, "path",
			"CSV fields go to columns by position, unless csv_header is 'match'.");
	if (path == NULL || path->key.data == NULL ||
		(path->next != NULL && column->options->decode == CONTENT_UNSET))
		refuse_option(column, "path", "In CSV it can only name a field of the header.");
}

static void
assign_role(TableColumn *column, Format format, Arena *arena)
{
	static const ColumnRole roles[] = {[ORIGIN_ROW] = ROLE_PAYLOAD,
									   [ORIGIN_KEY] = ROLE_KEY_FIELD,
									   [ORIGIN_ENVELOPE] = ROLE_ENVELOPE_FIELD,
									   [ORIGIN_SCHEMA] = ROLE_SCHEMA_FIELD};
	const SystemColumn *system = find_system_column(column->name);

	if (system != NULL)
	{
		column->role = system->role;
		check_system_column(column, system);
		return;
	}

	check_options(column, format);
	column->role = column->options->header ? ROLE_HEADER : roles[column->options->origin];
	if (column->options->header != NULL)
		column->header = to_utf8(bytes_of(column->options->header)).data;
	else
		column->path = compile_path(column, arena);
}

/* Checks a column against the table's options.  "index" is its place in a row. */
TableColumn *
describe_column(int index, const char *name, Oid type, int32 typmod,
				const ColumnOptions *column_options, const TableOptions *options,
				Arena *arena)
{
	TableColumn *column = palloc0(sizeof(TableColumn));

	column->index = index;
	column->name = pstrdup(name);
	column->type = type;
	column->typmod = typmod;
	column->options = column_options;
	assign_role(column, options->format, arena);
	if (column->role == ROLE_PAYLOAD && column_options->path &&
		options->format == FORMAT_CSV)
		check_csv_path(column, options);
	return column;
}

List *
describe_columns(Relation rel, const TableOptions *options, Arena *arena)
{
	TupleDesc desc = RelationGetDescr(rel);
	List *columns = NIL;

	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(desc, i);

		if (!attribute->attisdropped)
			columns = lappend(
				columns, describe_column(i, NameStr(attribute->attname),
										 attribute->atttypid, attribute->atttypmod,
										 get_column_options(RelationGetRelid(rel), i + 1),
										 options, arena));
	}
	return columns;
}

int
count_columns(const List *columns, ColumnRole role)
{
	ListCell *cell;
	int count = 0;

	foreach(cell, columns)
		count += ((const TableColumn *) lfirst(cell))->role == role;
	return count;
}

bool
is_system_column(const char *name)
{
	return find_system_column(name) != NULL;
}

const TableColumn *
find_column(const List *columns, ColumnRole role)
{
	ListCell *cell;

	foreach(cell, columns)
	{
		const TableColumn *column = lfirst(cell);

		if (column->role == role)
			return column;
	}
	return NULL;
}
