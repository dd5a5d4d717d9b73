/*
 * source_tables.c
 *		A source's tables and columns, and how rows get from one to the other.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/lsyscache.h"

#include "connector/source_tables.h"
#include "fdw/publish.h"
#include "row/column.h"
#include "util/sql.h"
#include "util/strings.h"

static const Column *
ordering_column(const Source *source, const char *key, const char *kind, const Oid *types)
{
	const Column *column =
		column_named(source->pair->table_columns, config_text(source->config, key));

	for (; column != NULL && OidIsValid(*types); types++)
		if (column->type == *types)
			return column;
	refuse_key(key, ERRCODE_INVALID_PARAMETER_VALUE,
			   psprintf("must name %s column of %s", kind, source->table));
}

static void
find_ordering(Source *source)
{
	const Column *incrementing =
		ordering_column(source, "incrementing.column.name", "an integer",
						(Oid[]){INT2OID, INT4OID, INT8OID, InvalidOid});

	source->incrementing = quote_identifier(incrementing->name);
	source->ordering = list_make1(incrementing->name);
	if (source->mode != MODE_TIMESTAMP)
		return;
	source->timestamp =
		ordering_column(source, "timestamp.column.name", "a timestamp",
						(Oid[]){TIMESTAMPOID, TIMESTAMPTZOID, InvalidOid});
	source->ordering = lcons(source->timestamp->name, source->ordering);
}

/* Mode bulk needs neither column, and has always passed over one that is not there. */
static void
find_bulk_ordering(Source *source)
{
	static const char *const keys[] = {"timestamp.column.name",
									   "incrementing.column.name"};

	for (int i = 0; i < lengthof(keys); i++)
	{
		const char *name = config_given(source->config, keys[i]);

		if (name != NULL && column_named(source->pair->table_columns, name) != NULL)
			source->ordering = lappend(source->ordering, (char *) name);
	}
}

static void
refuse_key_fields(const char *problem)
{
	refuse_key("key.fields", ERRCODE_INVALID_PARAMETER_VALUE, problem);
}

static void
check_key_fields(const Source *source)
{
	const TablePair *pair = source->pair;
	KeyFormat format = pair->options->key_format;
	const Column *column = NULL;
	ListCell *cell;

	foreach(cell, source->key_fields)
	{
		column = column_named(pair->table_columns, lfirst(cell));
		if (column == NULL || is_system_column(column->name))
			refuse_key_fields(psprintf("names \"%s\", which is no ordinary column of %s",
									   (char *) lfirst(cell), source->table));
	}
	if (column == NULL)
		return;

	if ((format == KEY_TEXT || format == KEY_INT) && list_length(source->key_fields) > 1)
		refuse_key_fields(psprintf("must name one column under key_format '%s'",
								   option_keyword("key_format", format)));
	if (format == KEY_INT && getBaseType(column->type) != INT2OID &&
		getBaseType(column->type) != INT4OID && getBaseType(column->type) != INT8OID)
		refuse_key_fields("must name an integer column under key_format 'int'");

	foreach(cell, pair->foreign_columns)
	{
		column = lfirst(cell);
		if (column_options(column)->origin == ORIGIN_KEY ||
			(strcmp(column->name, "__key") == 0 &&
			 list_has_string(pair->paired, "__key")))
			refuse_key_fields(
				psprintf("cannot be given, since column \"%s\" of %s makes the key",
						 column->name, qualified_name(pair->foreign_table)));
	}
}

/* A Kafka table's triggers work only in an INSERT, which can do less. */
static bool
needs_insert(const Source *source)
{
	const char *obstacle = publish_obstacle(source->pair->foreign_table);
	const char *key = source->key_fields != NIL		? "key.fields"
					  : source->is_exactly_once		? "exactly.once.support"
					  : source->mode == MODE_OUTBOX ? "mode"
													: NULL;

	if (obstacle != NULL && key != NULL)
		refuse_key(key, ERRCODE_FEATURE_NOT_SUPPORTED,
				   psprintf("cannot be \"%s\", since %s has %s",
							config_text(source->config, key),
							qualified_name(source->pair->foreign_table), obstacle));
	return obstacle != NULL;
}

Source
describe_source(const Connector *connector)
{
	const Config *config = &connector->config;
	Source source = {config,
					 config_is(config, "mode", "bulk")			 ? MODE_BULK
					 : config_is(config, "mode", "outbox")		 ? MODE_OUTBOX
					 : config_is(config, "mode", "incrementing") ? MODE_INCREMENTING
																 : MODE_TIMESTAMP,
					 config_int(config, "batch.size"), find_foreign_table(connector)};

	find_table(source.pair, connector);
	pair_columns(source.pair, connector);
	source.table = qualified_name(source.pair->table);
	source.key_fields = config_list(config, "key.fields");
	source.is_exactly_once = config_is(config, "exactly.once.support", "required");
	if (source.is_exactly_once && !source.pair->options->idempotent)
		refuse_key("exactly.once.support", ERRCODE_INVALID_PARAMETER_VALUE,
				   psprintf("cannot be required, since %s has idempotent 'false'",
							qualified_name(source.pair->foreign_table)));
	if (source.mode == MODE_BULK)
		find_bulk_ordering(&source);
	else
		find_ordering(&source);
	check_key_fields(&source);

	/* With no order to keep, the segments may as well share the work. */
	source.uses_insert =
		needs_insert(&source) || (source.ordering == NIL && source.key_fields == NIL);
	return source;
}

/* A column may come twice, as a value and in the key, so ORDER BY names its table. */
static char *
select_sql(const Source *source, const List *columns, const char *condition)
{
	StringInfoData sql;
	const char *before = " ORDER BY";
	ListCell *cell;

	initStringInfo(&sql);
	appendStringInfo(&sql, "SELECT %s FROM %s t", join_identifiers(columns, "", ", "),
					 source->table);
	if (condition != NULL)
		appendStringInfo(&sql, " WHERE %s", condition);
	foreach(cell, source->ordering)
	{
		appendStringInfo(&sql, "%s t.%s", before, quote_identifier(lfirst(cell)));
		before = ",";
	}
	return sql.data;
}

char *
source_insert_sql(const Source *source, const char *condition)
{
	return psprintf("INSERT INTO %s (%s) %s", qualified_name(source->pair->foreign_table),
					join_identifiers(source->pair->paired, "", ", "),
					select_sql(source, source->pair->paired, condition));
}

/* An INSERT, or the query whose rows are published. */
char *
send_sql(const Source *source, const char *condition)
{
	if (source->uses_insert)
		return source_insert_sql(source, condition);
	return select_sql(
		source,
		list_concat(list_copy(source->pair->paired), list_copy(source->key_fields)),
		condition);
}

/* Returns their number, once Kafka has acknowledged them. */
int64
send_rows(const Source *source, const char *condition)
{
	const char *sql = send_sql(source, condition);

	if (source->uses_insert)
		return run_statement(sql);
	return publish(&(PublishRequest){source->pair->foreign_table, source->pair->options,
									 sql, list_length(source->key_fields)});
}
