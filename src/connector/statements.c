/*
 * statements.c
 *		The SQL by which a sink applies staged rows to its table.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "connector/statements.h"
#include "util/strings.h"

#define MESSAGE_ID "\"__sink.set_aside_at\", \"__sink.partition\", \"__sink.offset\""
#define OLDEST_FIRST MESSAGE_ID ", \"__sink.ordinal\""
#define NEWEST_FIRST                                                                     \
	"\"__sink.set_aside_at\" DESC, \"__sink.partition\" DESC, \"__sink.offset\" DESC, \"__sink.ordinal\" DESC"
#define IS_ROW "coalesce(\"__sink.op\", '') NOT IN ('d', 't')"

/*
 * What Debezium sends for a TOAST value that an update left alone: as text, and in
 * arrays.
 */
#define PLACEHOLDER "__debezium_unavailable_value"
#define PLACEHOLDER_UUID "b68a35a7-17ad-35b3-af2a-ae46edb4545a"
#define PLACEHOLDER_CODES                                                                \
	"95,95,100,101,98,101,122,105,117,109,95,117,110,97,118,97,105,108,97,98,108,101,95,118,97,108,117,101"

static char *
name_list(const List *names)
{
	return join_identifiers(names, "", ", ");
}

static char *
id_arguments(MessageId id)
{
	return psprintf(INT64_FORMAT ", " INT64_FORMAT ", " INT64_FORMAT, id.set_aside_at,
					id.partition, id.offset);
}

/* The FROM item for the staged rows of some messages. */
static char *
stage(const Target *target, MessageRange range)
{
	List *definitions = NIL;
	ListCell *cell;

	for (int i = 0; i < STAGE_COLUMNS; i++)
		definitions =
			lappend(definitions, psprintf("\"%s\" %s", stage_columns[i].name,
										  format_type_be(stage_columns[i].type)));
	foreach(cell, target->pair->paired)
	{
		const Column *column = column_named(target->pair->foreign_columns, lfirst(cell));

		definitions =
			lappend(definitions,
					psprintf("%s %s", quote_identifier(column->name),
							 format_type_with_typemod(column->type, column->typmod)));
	}
	return psprintf("kafka._staged_rows(%s, %s) stage (%s)", id_arguments(range.first),
					id_arguments(range.last), join_strings(definitions, ", "));
}

char *
select_sql(const Target *target, MessageRange range, const List *columns)
{
	return psprintf("SELECT %s FROM %s", name_list(columns), stage(target, range));
}

/* The ids of the messages that gave rows, in order. */
char *
message_ids_sql(const Target *target)
{
	return psprintf("SELECT DISTINCT " MESSAGE_ID " FROM %s ORDER BY " MESSAGE_ID,
					stage(target, all_messages));
}

/* A delete or truncate event is a row only for a table that records the operation. */
char *
insert_sql(const Target *target, MessageRange range)
{
	const TablePair *pair = target->pair;
	bool drops_events = pair->options->envelope == ENVELOPE_DEBEZIUM &&
						!list_has_string(pair->paired, "__op");

	/*
	 * Messages from Kafka are staged in each partition's order, but dead letters are
	 * not.
	 */
	return psprintf("INSERT INTO %s (%s) %s%s%s", qualified_name(pair->table),
					name_list(pair->paired), select_sql(target, range, pair->paired),
					drops_events ? " WHERE " IS_ROW : "",
					target->is_replay ? " ORDER BY " OLDEST_FIRST : "");
}

/*
 * A cast to this type rounds as the table's column does.  Unlike one to the column's
 * own type, it neither cuts a string short nor lets a domain refuse a NULL.
 */
static char *
rounding_type(const Target *target, const char *name)
{
	const Column *column = column_named(target->pair->table_columns, name);
	int32 typmod = column->typmod;
	Oid type = getBaseTypeAndTypmod(column->type, &typmod);
	char category = TypeCategory(type);
	bool rounds = category == TYPCATEGORY_NUMERIC || category == TYPCATEGORY_DATETIME ||
				  category == TYPCATEGORY_TIMESPAN;

	return format_type_with_typemod(type, rounds ? typmod : -1);
}

/* One of the key's columns, from a staged column that has a whole key as Kafka does. */
static char *
key_field(const Target *target, const char *name, StageColumn bytes)
{
	return psprintf("kafka._key_field(\"%s\", %s, %s)::%s", stage_columns[bytes].name,
					quote_literal_cstr(name),
					list_length(target->keys) == 1 ? "true" : "false",
					rounding_type(target, name));
}

/* The FROM item for some messages' changes, with their keys in the table's types. */
static char *
changes(const Target *target, MessageRange range)
{
	List *columns = NIL;
	ListCell *cell;

	foreach(cell, target->pair->paired)
	{
		const char *name = quote_identifier(lfirst(cell));

		if (list_has_string(target->keys, lfirst(cell)))
			name = psprintf("coalesce(%s::%s, %s) AS %s", name,
							rounding_type(target, lfirst(cell)),
							key_field(target, lfirst(cell), STAGE_KEY), name);
		columns = lappend(columns, (char *) name);
	}
	return psprintf(
		"(SELECT %s, " OLDEST_FIRST ", \"__sink.op\", \"__sink.new_key\","
		" coalesce(\"__sink.op\" = 'd', false) AS \"__sink.deletes\" FROM %s%s) changes",
		join_strings(columns, ", "), stage(target, range),
		target->applies_deletes ? "" : " WHERE " IS_ROW);
}

/* Compares the key in the table, "t", with the columns of "s" that have these names. */
static char *
key_equals(const Target *target, const List *names, const char *qualifier,
		   const char *separator)
{
	List *terms = NIL;
	ListCell *key;
	ListCell *name;

	forboth(key, target->keys, name, names)
		terms = lappend(terms,
						psprintf("%s%s = s.%s", qualifier, quote_identifier(lfirst(key)),
								 quote_identifier(lfirst(name))));
	return join_strings(terms, separator);
}

static char *
same_key(const Target *target)
{
	return key_equals(target, target->keys, "t.", " AND ");
}

static char *
is_new_key(const Target *target)
{
	return psprintf("NOT EXISTS (SELECT FROM %s t WHERE %s)",
					qualified_name(target->pair->table), same_key(target));
}

/* The condition that a column has the placeholder, or NULL if its type never does. */
static char *
is_placeholder(const Target *target, const char *name)
{
	Oid type = getBaseType(column_named(target->pair->foreign_columns, name)->type);
	char category = TypeCategory(type);

	name = quote_identifier(name);
	if (type == BYTEAOID)
		return psprintf("%s = '" PLACEHOLDER "'", name);
	if (category == TYPCATEGORY_STRING)
		return psprintf("%s::text = '" PLACEHOLDER "'", name);
	if (get_typlen(type) == -1 &&
		(category == TYPCATEGORY_ARRAY || category == TYPCATEGORY_USER))
		return psprintf("%s::text IN ('" PLACEHOLDER "', '\"" PLACEHOLDER
						"\"', '{" PLACEHOLDER "}', '{" PLACEHOLDER_UUID
						"}', '{" PLACEHOLDER_CODES "}')",
						name);
	return NULL;
}

/* The names of the columns that can have a gap: the placeholder in place of a value. */
List *
gap_candidates(const Target *target)
{
	List *names = NIL;
	ListCell *cell;

	if (target->pair->options->envelope != ENVELOPE_DEBEZIUM)
		return NIL;
	foreach(cell, target->pair->paired)
		if (!list_has_string(target->keys, lfirst(cell)) &&
			is_placeholder(target, lfirst(cell)) != NULL)
			names = lappend(names, lfirst(cell));
	return names;
}

/* One row that says which kinds of change the messages have. */
char *
survey_sql(const Target *target, MessageRange range)
{
	List *tests = list_make4("\"__sink.deletes\"", "\"__sink.op\" = 't'",
							 "\"__sink.new_key\" IS NOT NULL",
							 join_identifiers(target->keys, " IS NULL", " OR "));
	ListCell *cell;

	foreach(cell, gap_candidates(target))
		tests = lappend(tests, is_placeholder(target, lfirst(cell)));
	return psprintf("SELECT pg_catalog.bool_or(%s) FROM %s",
					join_strings(tests, "), pg_catalog.bool_or("),
					changes(target, range));
}

/*
 * Deletes every key that is deleted at any time.  One that comes back is inserted
 * anew.
 */
char *
delete_sql(const Target *target, MessageRange range)
{
	return psprintf(
		"DELETE FROM %s t USING (SELECT DISTINCT %s FROM %s WHERE \"__sink.deletes\") s WHERE %s",
		qualified_name(target->pair->table), name_list(target->keys),
		changes(target, range), same_key(target));
}

/* The column of last_states that says that no message has a value for a gap. */
static char *
is_unfilled(const Target *target, const char *name)
{
	return psprintf("\"__sink.unfilled %d\"",
					column_named(target->pair->foreign_columns, name)->attnum);
}

/*
 * The FROM item "s" with the last state of each key that is not deleted in the end.
 * A column with gaps has its last real value since any delete.
 */
static char *
last_states(const Target *target, MessageRange range, const List *gaps)
{
	const char *keys = name_list(target->keys);
	List *columns = NIL;
	ListCell *cell;

	foreach(cell, target->pair->paired)
	{
		const char *name = quote_identifier(lfirst(cell));

		if (list_has_string(gaps, lfirst(cell)))
		{
			const char *test = is_placeholder(target, lfirst(cell));
			const char *window = psprintf(
				"(PARTITION BY %s ORDER BY (%s) IS TRUE AND NOT \"__sink.deletes\", " NEWEST_FIRST
				")",
				keys, test);

			name = psprintf(
				"pg_catalog.first_value(%s) OVER %s AS %s, pg_catalog.first_value((%s) IS TRUE OR \"__sink.deletes\") OVER %s AS %s",
				name, window, name, test, window, is_unfilled(target, lfirst(cell)));
		}
		columns = lappend(columns, (char *) name);
	}
	return psprintf(
		"(SELECT * FROM (SELECT DISTINCT ON (%s) %s, \"__sink.deletes\" FROM %s ORDER BY %s, " NEWEST_FIRST
		") newest WHERE NOT \"__sink.deletes\") s",
		keys, join_strings(columns, ", "), changes(target, range), keys);
}

/* Gives a row if a gap can be filled neither from the messages nor from the table. */
char *
unfilled_gaps_sql(const Target *target, MessageRange range, const List *gaps)
{
	List *tests = NIL;
	ListCell *cell;

	foreach(cell, gaps)
		tests = lappend(tests, is_unfilled(target, lfirst(cell)));
	return psprintf("SELECT true FROM %s WHERE (%s) AND %s LIMIT 1",
					last_states(target, range, gaps), join_strings(tests, " OR "),
					is_new_key(target));
}

static bool
is_updated(const Target *target, const char *column)
{
	return list_has_string(target->pair->paired, column) &&
		   !list_has_string(target->keys, column);
}

/* What a column of the row "t" becomes, given its key's last state "s". */
static char *
new_value(const Target *target, const char *column, const List *gaps)
{
	const char *name = quote_identifier(column);

	if (list_has_string(gaps, column))
		return psprintf("CASE WHEN %s THEN t.%s ELSE s.%s::%s END",
						is_unfilled(target, column), name, name,
						rounding_type(target, column));
	return psprintf("%s.%s", is_updated(target, column) ? "s" : "t", name);
}

/* NULL if there is no column but the key's. */
char *
update_sql(const Target *target, MessageRange range, const List *gaps)
{
	List *assignments = NIL;
	ListCell *cell;

	foreach(cell, target->pair->paired)
		if (is_updated(target, lfirst(cell)))
			assignments =
				lappend(assignments, psprintf("%s = %s", quote_identifier(lfirst(cell)),
											  new_value(target, lfirst(cell), gaps)));
	if (assignments == NIL)
		return NULL;
	return psprintf("UPDATE %s t SET %s FROM %s WHERE %s",
					qualified_name(target->pair->table), join_strings(assignments, ", "),
					last_states(target, range, gaps), same_key(target));
}

/* The condition that "t" has the key of "s", and must move; or NULL if no row can. */
static char *
must_move(const Target *target, const List *gaps)
{
	List *tests = NIL;
	ListCell *cell;

	foreach(cell, target->pair->table_columns)
	{
		const Column *column = lfirst(cell);

		if (column->fixes_partition && is_updated(target, column->name))
			tests = lappend(
				tests,
				psprintf("t.%s IS DISTINCT FROM (%s)::%s", quote_identifier(column->name),
						 new_value(target, column->name, gaps),
						 format_type_with_typemod(column->type, column->typmod)));
	}
	if (tests == NIL)
		return NULL;
	return psprintf("%s AND (%s)", same_key(target), join_strings(tests, " OR "));
}

/* Inserts the new state of each row that must move.  NULL if none can have to. */
char *
insert_moved_sql(const Target *target, MessageRange range, const List *gaps)
{
	const char *table = qualified_name(target->pair->table);
	const char *condition = must_move(target, gaps);
	List *values = NIL;
	ListCell *cell;

	if (condition == NULL)
		return NULL;
	foreach(cell, target->pair->table_columns)
		values =
			lappend(values, new_value(target, ((Column *) lfirst(cell))->name, gaps));
	return psprintf("INSERT INTO %s SELECT %s FROM %s t, %s WHERE %s", table,
					join_strings(values, ", "), table, last_states(target, range, gaps),
					condition);
}

/* Deletes their old states. */
char *
delete_moved_sql(const Target *target, MessageRange range, const List *gaps)
{
	return psprintf("DELETE FROM %s t USING %s WHERE %s",
					qualified_name(target->pair->table), last_states(target, range, gaps),
					must_move(target, gaps));
}

char *
insert_new_sql(const Target *target, MessageRange range, const List *gaps)
{
	const char *columns = name_list(target->pair->paired);

	return psprintf("INSERT INTO %s (%s) SELECT %s FROM %s WHERE %s",
					qualified_name(target->pair->table), columns, columns,
					last_states(target, range, gaps), is_new_key(target));
}

/* The ids of the deletes that name a whole new key, in order. */
char *
key_changes_sql(const Target *target, MessageRange range)
{
	List *fields = NIL;
	ListCell *cell;

	foreach(cell, target->keys)
		fields = lappend(fields, key_field(target, lfirst(cell), STAGE_NEW_KEY));
	return psprintf(
		"SELECT DISTINCT " MESSAGE_ID
		" FROM %s WHERE \"__sink.deletes\" AND %s IS NOT NULL ORDER BY " MESSAGE_ID,
		changes(target, range), join_strings(fields, " IS NOT NULL AND "));
}

/* The names that the new key's columns have in key_change. */
static List *
new_key_names(const Target *target)
{
	List *names = NIL;

	for (int i = 0; i < list_length(target->keys); i++)
		names = lappend(names, psprintf("__sink.new %d", i + 1));
	return names;
}

/* The FROM item "s" with a message's old key and its new one. */
static char *
key_change(const Target *target, MessageId id)
{
	List *fields = NIL;
	ListCell *key;
	ListCell *name;

	forboth(key, target->keys, name, new_key_names(target))
		fields = lappend(fields, psprintf("%s AS %s",
										  key_field(target, lfirst(key), STAGE_NEW_KEY),
										  quote_identifier(lfirst(name))));
	return psprintf("(SELECT %s, %s FROM %s) s", name_list(target->keys),
					join_strings(fields, ", "), changes(target, (MessageRange){id, id}));
}

/* Deletes any row that stands where a change of key will put its own. */
char *
delete_new_key_sql(const Target *target, MessageId id)
{
	return psprintf("DELETE FROM %s t USING %s WHERE %s AND NOT (%s)",
					qualified_name(target->pair->table), key_change(target, id),
					key_equals(target, new_key_names(target), "t.", " AND "),
					same_key(target));
}

char *
change_key_sql(const Target *target, MessageId id)
{
	return psprintf("UPDATE %s t SET %s FROM %s WHERE %s",
					qualified_name(target->pair->table),
					key_equals(target, new_key_names(target), "", ", "),
					key_change(target, id), same_key(target));
}
