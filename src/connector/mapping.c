/*
 * mapping.c
 *		A sink's mappings and its filter.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "connector/direct_scan.h"
#include "connector/mapping.h"
#include "util/strings.h"

#define OWN_SQL "/* " OWN_SQL_MARK " */"

#define KIND "\"__sink.kind\""
#define UNCHANGED "\"__sink.unchanged\""

/*
 * Returns the pair whose columns are written: the source itself, if it has no need
 * of two.
 */
TablePair *
add_mapped_columns(TablePair *source, const Config *config)
{
	TablePair *pair;
	ListCell *cell;

	if (config_expression_keys(config) == NIL)
		return source;
	pair = memcpy(palloc(sizeof(TablePair)), source, sizeof(TablePair));
	pair->foreign_columns = NIL;
	foreach(cell, source->foreign_columns)
		pair->foreign_columns =
			lappend(pair->foreign_columns,
					memcpy(palloc(sizeof(Column)), lfirst(cell), sizeof(Column)));

	foreach(cell, config_expression_keys(config))
	{
		const char *key = lfirst(cell);
		const char *name = key_suffix(key, MAPPING_PREFIX);
		Column *column;

		if (name == NULL)
			continue;
		column = (Column *) column_named(pair->foreign_columns, name);
		if (column == NULL)
		{
			column = palloc0(sizeof(Column));
			column->name = pstrdup(name);
			pair->foreign_columns = lappend(pair->foreign_columns, column);
		}
		column->mapping = parse_expression(key, config_given(config, key), source);
		column->type = column->mapping->type;
		column->typmod = column->mapping->typmod;
		column->collation = InvalidOid;
	}
	return pair;
}

/* NULL if there is none. */
const Expression *
parse_filter(const TablePair *source, const Config *config)
{
	const char *text = config_given(config, "filter");
	const Expression *filter =
		text != NULL ? parse_expression("filter", text, source) : NULL;

	if (filter != NULL && filter->type != BOOLOID)
		refuse_key(
			"filter", ERRCODE_DATATYPE_MISMATCH,
			psprintf("must be of type boolean, not %s", format_type_be(filter->type)));
	return filter;
}

/*
 * Fails unless the table has, or will get, a column that can take each mapping's
 * value.
 */
void
check_mapped_columns(const TablePair *pair, const Config *config)
{
	ListCell *cell;

	foreach(cell, pair->foreign_columns)
	{
		Column *column = lfirst(cell);
		Column *stored = (Column *) column_named(pair->table_columns, column->name);

		if (column->mapping == NULL)
			continue;
		if (stored == NULL && OidIsValid(pair->table) &&
			!config_is(config, "auto.evolve", "true"))
			refuse_key(
				column->mapping->key, ERRCODE_UNDEFINED_COLUMN,
				psprintf(
					"is for a column that %s does not have; add it, or set auto.evolve",
					qualified_name(pair->table)));
		if (stored != NULL && TypeCategory(column->type) != TYPCATEGORY_STRING &&
			!can_coerce_type(1, &column->type, &stored->type, COERCION_ASSIGNMENT))
			refuse_key(column->mapping->key, ERRCODE_DATATYPE_MISMATCH,
					   psprintf("is of type %s, but its column is of type %s; add a cast",
								format_type_be(column->type),
								format_type_be(stored->type)));
	}
}

static List *
inputs_of(const Target *target, char *name)
{
	const Column *column = column_named(target->pair->foreign_columns, name);

	return column->mapping != NULL ? list_copy(column->mapping->inputs)
								   : list_make1(name);
}

/*
 * The source's columns from which some written ones get their values, and some others, in
 * the source's order.
 */
List *
source_columns(const Target *target, const List *names, const List *others)
{
	List *wanted = list_copy(others);
	List *found = NIL;
	ListCell *cell;

	foreach(cell, names)
		wanted = list_concat(wanted, inputs_of(target, lfirst(cell)));
	foreach(cell, target->source->foreign_columns)
		if (list_has_string(wanted, ((Column *) lfirst(cell))->name))
			found = lappend(found, ((Column *) lfirst(cell))->name);
	return found;
}

List *
list_expressions(const Target *target)
{
	List *expressions =
		target->filter != NULL ? list_make1((void *) target->filter) : NIL;
	ListCell *cell;

	foreach(cell, target->pair->foreign_columns)
		if (((Column *) lfirst(cell))->mapping != NULL)
			expressions =
				lappend(expressions, (void *) ((Column *) lfirst(cell))->mapping);
	return expressions;
}

/* The stage's columns from a direct scan, where nothing reads the first ones. */
static char *
direct_sql(const TablePair *source)
{
	List *values = NIL;
	ListCell *cell;

	for (int i = 0; i < STAGE_COLUMNS; i++)
		values = lappend(values, psprintf("NULL::%s AS \"%s\"",
										  format_type_be(stage_columns[i].type),
										  stage_columns[i].name));
	foreach(cell, source->paired)
		values = lappend(values, (char *) quote_identifier(lfirst(cell)));
	return psprintf("SELECT %s FROM ONLY %s \"" DIRECT_ALIAS "\"",
					join_strings(values, ", "), qualified_name(source->foreign_table));
}

/* The FROM item for the rows of some messages as they were read. */
char *
source_from(const Target *target, MessageRange range)
{
	const TablePair *source = target->source;

	/* An expression may put the foreign table's name before a column's. */
	const char *alias = source != target->pair
							? quote_identifier(get_rel_name(source->foreign_table))
							: "stage";

	if (target->is_direct)
		return psprintf("(" OWN_SQL " %s) %s", direct_sql(source), alias);
	return psprintf("%s %s (%s)", stage_function_call(ROWS_FILE, range), alias,
					staged_column_definitions(source));
}

/* The condition that the message has left out any, or all, of some columns. */
static char *
left_out(const Target *target, const List *inputs, const char *connective)
{
	List *terms = NIL;
	int number = 0;
	ListCell *cell;

	foreach(cell, target->source->paired)
	{
		number++;
		if (list_has_string(inputs, lfirst(cell)))
			terms =
				lappend(terms, psprintf("pg_catalog.substr(" UNCHANGED ", %d, 1) = '%c'",
										number, VALUE_UNCHANGED));
	}
	return terms != NIL ? join_strings(terms, connective) : "false";
}

/* Whether each written column was left out, going by the staged ones. */
static char *
unchanged_flags(const Target *target)
{
	List *flags = NIL;
	ListCell *cell;

	foreach(cell, target->pair->paired)
	{
		List *inputs = inputs_of(target, lfirst(cell));

		flags = lappend(flags,
						psprintf("CASE WHEN %s THEN '%c' WHEN %s THEN '%c' ELSE '%c' END",
								 left_out(target, inputs, " AND "), VALUE_UNCHANGED,
								 left_out(target, inputs, " OR "), VALUE_NOT_MAPPED,
								 VALUE_GIVEN));
	}
	return psprintf(
		"CASE WHEN " UNCHANGED " IS NULL THEN NULL WHEN " KIND
		" = %d AND (%s) THEN pg_catalog.repeat('%c', %d)"
		" ELSE pg_catalog.array_to_string(ARRAY[%s], '') END",
		STAGED_ROW,
		left_out(target, target->filter ? target->filter->inputs : NIL, " OR "),
		VALUE_NOT_FILTERED, list_length(flags), join_strings(flags, ", "));
}

/* A delete or a truncate has made-up values, so only its key and version are mapped. */
static char *
mapped_value(const Target *target, const Column *column)
{
	const Expression *mapping = column->mapping;
	const char *condition;
	char *value = psprintf("%s::%s", mapping->sql,
						   format_type_with_typemod(column->type, column->typmod));

	if (target->keys == NIL)
		return value;
	if (target->version != NULL && strcmp(target->version, column->name) == 0)
		condition = "true";
	else if (list_has_string(target->keys, column->name))
		condition = psprintf(KIND " <> %d", STAGED_TRUNCATE);
	else
		condition = psprintf(KIND " = %d", STAGED_ROW);
	return psprintf("CASE WHEN %s AND (%s) IS NOT TRUE THEN %s END", condition,
					left_out(target, mapping->inputs, " OR "), value);
}

/*
 * An upsert keeps all but the rows that the filter is known to reject.  An insert has no
 * use for anything but rows.
 */
static const char *
row_condition(const Target *target)
{
	const char *filter = target->filter != NULL ? target->filter->sql : "true";

	if (target->keys == NIL)
		return target->has_truncates
				   ? psprintf("CASE WHEN " KIND " = %d THEN %s END", STAGED_ROW, filter)
				   : filter;
	if (target->filter == NULL)
		return filter;
	return psprintf("CASE WHEN " KIND " <> %d OR %s THEN true ELSE %s END", STAGED_ROW,
					left_out(target, target->filter->inputs, " OR "), filter);
}

/*
 * The FROM item for the rows of some messages, filtered, in the columns that are written.
 * Each scan of it evaluates the expressions again.
 */
char *
mapped_from(const Target *target, MessageRange range)
{
	List *values = NIL;
	ListCell *cell;

	if (target->source == target->pair)
		return source_from(target, range);

	for (int i = 0; i < STAGE_COLUMNS; i++)
		values =
			lappend(values, i == STAGE_UNCHANGED && target->keys != NIL
								? psprintf("%s AS " UNCHANGED, unchanged_flags(target))
								: psprintf("\"%s\"", stage_columns[i].name));
	foreach(cell, target->pair->paired)
	{
		const Column *column = column_named(target->pair->foreign_columns, lfirst(cell));
		const char *name = quote_identifier(column->name);

		values =
			lappend(values, column->mapping != NULL
								? psprintf("%s AS %s", mapped_value(target, column), name)
								: (char *) name);
	}

	return psprintf("(" OWN_SQL " SELECT %s FROM %s WHERE %s) stage",
					join_strings(values, ", "), source_from(target, range),
					row_condition(target));
}
