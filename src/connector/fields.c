/*
 * fields.c
 *		The columns that a topic's fields go to.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"

#include "connector/fields.h"
#include "connector/naming.h"
#include "connector/widen.h"
#include "format/text/unicode.h"
#include "row/column.h"
#include "util/encoding.h"
#include "util/json.h"
#include "util/strings.h"

#define MAX_FIELDS 1000

/* The making of one Kafka table's columns. */
typedef struct Making
{
	TablePair *pair;
	const Config *config;
	const Layout *layout;
	bool adds_columns; /* to the ordinary table */
} Making;

/* Those that the sink can add by itself.  A table may have any of the others. */
static const struct
{
	const char *name;
	Oid type;
} system_columns[] = {
	{"__offset", INT8OID}, {"__partition", INT4OID}, {"__timestamp", TIMESTAMPTZOID},
	{"__key", TEXTOID},	   {"__topic", TEXTOID},	 {"__op", TEXTOID},
	{"__value", BYTEAOID}};

static bool
is_same_name(const char *a, const char *b)
{
	return folded_equal(to_utf8(bytes_of(a)), to_utf8(bytes_of(b)));
}

static bool
has_member(const Variant *outline, const char *name)
{
	return variant_member(outline, to_utf8(bytes_of(name))) != NULL;
}

/* Adds a column, with its type in the ordinary table if that has it. */
static Column *
add_column(Making *making, const char *name, ColumnType type)
{
	TablePair *pair = making->pair;
	const Column *stored = column_named(pair->table_columns, name);
	Column *column = palloc0(sizeof(Column));

	column->name = pstrdup(name);
	column->type = stored != NULL ? stored->type : type.type;
	column->typmod = stored != NULL ? stored->typmod : type.typmod;
	pair->foreign_columns = lappend(pair->foreign_columns, column);
	return column;
}

/*
 * The table's column for a field: that of its own name, or else a free one that differs
 * in case or was cut short by the server.  NULL if there is none.
 */
static const Column *
stored_column_for(const Making *making, const char *field, const char *name)
{
	const TablePair *pair = making->pair;
	const Column *exact = column_named(pair->table_columns, name);
	char *cut =
		pnstrdup(field, pg_mbcliplen(field, (int) strlen(field), NAMEDATALEN - 1));
	ListCell *cell;

	if (exact != NULL)
		return exact;
	foreach(cell, pair->table_columns)
	{
		const Column *column = lfirst(cell);

		if (is_same_name(column->name, cut) && !is_system_column(column->name) &&
			column_named(pair->foreign_columns, column->name) == NULL &&
			!has_member(&making->layout->row, column->name))
			return column;
	}
	return NULL;
}

static void
refuse_collision(const Column *column, const char *field)
{
	ereport(ERROR,
			(errcode(ERRCODE_DUPLICATE_COLUMN),
			 errmsg("fields \"%s\" and \"%s\" would both go to column \"%s\"",
					column->field, field, column->name),
			 errhint("Load the topic through a foreign table, whose path options can "
					 "tell them apart.")));
}

/* Returns NULL if the field is to have no column. */
static Column *
add_field(Making *making, const char *field, bool is_key, const Variant *outline,
		  const Variant *earlier)
{
	TablePair *pair = making->pair;
	bool is_csv = pair->options->format == FORMAT_CSV;
	const char *name = is_key ? column_for_key_field(making->config, field)
							  : column_for_field(making->config, field);
	const Column *stored = name != NULL ? stored_column_for(making, field, name) : NULL;
	Column *column;

	if (name == NULL && is_csv)
		refuse_key("reader.format", ERRCODE_FEATURE_NOT_SUPPORTED,
				   "is csv, whose fields cannot be left out by name");
	if (name == NULL || (stored == NULL && !making->adds_columns && !is_csv))
		return NULL;
	name = stored != NULL ? stored->name : name;
	if (column_named(pair->foreign_columns, name) != NULL)
		refuse_collision(column_named(pair->foreign_columns, name), field);

	column = add_column(making, name, type_for_outline(outline));
	column->field = field;
	column->is_new = earlier == NULL;
	column->is_guessed = !outline->declared;

	/* A partitioning column keeps its type.  An integer that does not fit is refused. */
	if (stored != NULL && making->adds_columns &&
		!(stored->fixes_partition && outline->kind == VALUE_INT))
	{
		ColumnType type =
			widened_type((ColumnType){stored->type, stored->typmod}, outline, earlier,
						 list_has_string(making->layout->made_columns, name),
						 is_key || has_member(&making->layout->key, field) ||
							 list_has_string(config_key_columns(making->config), name));

		column->type = type.type;
		column->typmod = type.typmod;
	}
	if (outline->kind < VALUE_OBJECT && outline->bytes.data != NULL &&
		is_storable(outline->bytes))
		column->default_value = server_string(outline->bytes);
	if ((!is_csv || pair->options->csv_header == CSV_HEADER_MATCH) &&
		!is_same_name(name, field))
		column->options =
			list_make1(make_option("path", psprintf("$[%s]", json_quote(field))));
	return column;
}

static const Column *
column_of_field(const TablePair *pair, const char *field)
{
	const Column *found = NULL;
	ListCell *cell;

	foreach(cell, pair->foreign_columns)
	{
		const Column *column = lfirst(cell);
		const char *own = column->field != NULL ? column->field : column->name;

		if (strcmp(own, field) == 0)
			return column;
		if (found == NULL && is_same_name(own, field))
			found = column;
	}
	return found;
}

static void
add_system_column(Making *making, const char *name)
{
	if (column_named(making->pair->foreign_columns, name) != NULL)
		return;
	for (int i = 0; making->adds_columns && i < lengthof(system_columns); i++)
		if (strcmp(system_columns[i].name, name) == 0)
		{
			add_column(making, name, (ColumnType){system_columns[i].type, -1});
			return;
		}
	if (column_named(making->pair->table_columns, name) != NULL)
		add_column(making, name, (ColumnType){0});
}

static void
add_row_fields(Making *making, const Variant *earlier)
{
	const Variant *row = &making->layout->row;
	Envelope envelope = making->pair->options->envelope;
	bool has_flags = envelope == ENVELOPE_AUTO || envelope == ENVELOPE_DEBEZIUM_FLAT;

	if (row->kind == VALUE_NULL)
		return;
	if (row->kind != VALUE_OBJECT || row->count > MAX_FIELDS)
		ereport(
			ERROR,
			(errcode(ERRCODE_TOO_MANY_COLUMNS),
			 errmsg("the messages of topic \"%s\" have more than %d fields",
					making->pair->options->topic, MAX_FIELDS),
			 errhint("Load it through a foreign table that has the columns you want.")));

	for (const Variant *member = row->first; member; member = member->next)
	{
		bool is_op = has_flags && bytes_are(member->name, "__op");

		/* With a column for either flag, a table would keep the rows that they delete. */
		if ((is_op || (has_flags && bytes_are(member->name, DELETED_COLUMN))) &&
			config_is(making->config, "delete.enabled", "true") &&
			column_named(making->pair->table_columns, server_string(member->name)) ==
				NULL)
			continue;
		if (is_op)
			add_system_column(making, "__op");
		else if (member->kind != VALUE_INVALID && is_storable(member->name))
			add_field(making, server_string(member->name), false, member,
					  variant_member(earlier, member->name));
	}
}

static void
add_key_field(Making *making, const char *field, const Variant *outline,
			  const Variant *earlier)
{
	Column *column;

	if (column_of_field(making->pair, field) == NULL &&
		(column = add_field(making, field, true, outline, earlier)) != NULL)
		column->options = lappend(column->options, make_option("origin", "key"));
}

/* Those of the key's fields that the rows lack. */
static void
add_key_fields(Making *making, const Variant *earlier)
{
	const Variant *key = &making->layout->key;
	List *chosen = config_key_columns(making->config);

	if (key->kind != VALUE_OBJECT)
	{
		if (key->kind != VALUE_NULL && list_length(chosen) == 1 &&
			!is_system_column(linitial(chosen)))
			add_key_field(making, linitial(chosen), key, earlier);
		return;
	}
	for (const Variant *member = key->first; member; member = member->next)
	{
		const char *field = server_string(member->name);

		if (chosen == NIL || list_has_string(chosen, field) ||
			list_has_string(chosen, column_for_key_field(making->config, field)))
			add_key_field(making, field, member, variant_member(earlier, member->name));
	}
}

/* For a column that the configuration names, though no message so far has the field. */
static void
add_named_column(Making *making, const char *name, bool is_version)
{
	const TablePair *pair = making->pair;
	bool is_stored = column_named(pair->table_columns, name) != NULL;

	if (is_system_column(name))
		add_system_column(making, name);
	else if (column_named(pair->foreign_columns, name) != NULL ||
			 column_of_field(pair, name) != NULL)
		return;
	else if (is_version && pair->options->envelope == ENVELOPE_DEBEZIUM &&
			 (is_stored || making->adds_columns))
		add_column(making, name, (ColumnType){INT8OID, -1})->options =
			list_make2(make_option("origin", "envelope"),
					   make_option("path", psprintf("$.source[%s]", json_quote(name))));
	else if (is_stored && pair->options->format != FORMAT_CSV)
		add_column(making, name, (ColumnType){0});
}

/*
 * Gives a made-up Kafka table its columns: those that the ordinary table has for the
 * topic, and under auto.create or auto.evolve those that it should have.  "earlier" is
 * the layout that the table has followed so far.
 */
void
make_up_columns(TablePair *pair, const Config *config, const Layout *layout,
				const Layout *earlier)
{
	Making making = {pair, config, layout,
					 !OidIsValid(pair->table) ||
						 config_is(config, "auto.evolve", "true")};
	ListCell *cell;

	pair->foreign_columns = NIL;
	add_row_fields(&making, &earlier->row);
	if (config_is(config, "pk.mode", "record_key"))
		add_key_fields(&making, &earlier->key);
	foreach(cell, config_key_columns(config))
		add_named_column(&making, lfirst(cell), false);
	if (config_given(config, "version.field") != NULL)
		add_named_column(&making, config_given(config, "version.field"), true);

	foreach(cell, pair->table_columns)
		if (is_system_column(((Column *) lfirst(cell))->name))
			add_system_column(&making, ((Column *) lfirst(cell))->name);
	if (OidIsValid(pair->table))
		return;
	if (pair->options->format == FORMAT_RAW)
		add_system_column(&making, "__value");

	/* A log of changes would otherwise have no deletes. */
	if (is_change_envelope(pair->options->envelope) && !config_is_jdbc(config) &&
		config_is(config, "insert.mode", "insert"))
		add_system_column(&making, "__op");
}

static List *
columns_from_key(const TablePair *pair)
{
	List *names = NIL;
	ListCell *cell;

	foreach(cell, pair->foreign_columns)
		if (column_options(lfirst(cell))->origin == ORIGIN_KEY)
			names = lappend(names, ((Column *) lfirst(cell))->name);
	return names;
}

bool
learns_key_from_messages(const TablePair *pair, const Config *config)
{
	return config_is(config, "pk.mode", "record_key") &&
		   (!OidIsValid(pair->foreign_table) ||
			(config_key_columns(config) == NIL && columns_from_key(pair) == NIL));
}

/*
 * The names of the key's columns; NIL while no message has shown them.  A name for
 * which the Kafka table has no column is returned as it is.
 */
List *
find_key_columns(const TablePair *pair, const Config *config, const Layout *layout)
{
	List *names = config_key_columns(config);
	bool are_fields = names == NIL;
	ListCell *cell;

	if (names == NIL && !learns_key_from_messages(pair, config))
		return config_is(config, "pk.mode", "record_key") ? columns_from_key(pair) : NIL;
	if (names == NIL && layout->key.kind == VALUE_OBJECT)
		for (const Variant *member = layout->key.first; member; member = member->next)
			names = lappend(names, server_string(member->name));

	foreach(cell, names)
	{
		const Column *column = column_of_field(pair, lfirst(cell));

		if (column != NULL &&
			(are_fields || (!OidIsValid(pair->foreign_table) &&
							column_named(pair->foreign_columns, lfirst(cell)) == NULL)))
			lfirst(cell) = column->name;
	}
	return names;
}
