/*
 * statements.c
 *		The SQL that reads the stage, and that inserts and truncates.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "connector/statements.h"
#include "util/strings.h"

#define MESSAGE_ID "\"__sink.time\", \"__sink.partition\", \"__sink.offset\""

/*
 * The FROM item for the staged rows of some messages, in the columns that are written.
 * An upsert's statements must agree on what the mappings and the filter give, so they
 * read what mapped_rows_sql has saved.
 */
char *
stage_from(const Target *target, MessageRange range)
{
	if (!saves_mapped_rows(target))
		return mapped_from(target, range);
	return psprintf("%s stage (%s)", stage_function_call(MAPPED_FILE, range),
					staged_column_definitions(target->pair));
}

char *
mapped_rows_sql(const Target *target, MessageRange range)
{
	return psprintf("SELECT * FROM %s", mapped_from(target, range));
}

/*
 * A cast to this type rounds as the table's column does.  Unlike one to the column's
 * own type, it neither cuts a string short nor lets a domain refuse a NULL.
 */
Oid
find_rounding_type(const Target *target, const char *name, int32 *typmod)
{
	const Column *column = column_named(target->pair->table_columns, name);
	int32 declared = column->typmod;
	Oid type = getBaseTypeAndTypmod(column->type, &declared);
	char category = TypeCategory(type);
	bool rounds = category == TYPCATEGORY_NUMERIC || category == TYPCATEGORY_DATETIME ||
				  category == TYPCATEGORY_TIMESPAN;

	*typmod = rounds ? declared : -1;
	return type;
}

char *
rounding_type(const Target *target, const char *name)
{
	int32 typmod;
	Oid type = find_rounding_type(target, name, &typmod);

	return format_type_with_typemod(type, typmod);
}

/* Text converts by the input function, for which SQL wants a cast. */
bool
needs_cast(const Target *target, const char *name)
{
	const TablePair *pair = target->pair;

	return list_has_string(target->keys, name) ||
		   (target->version != NULL && strcmp(target->version, name) == 0) ||
		   (TypeCategory(column_named(pair->foreign_columns, name)->type) ==
				TYPCATEGORY_STRING &&
			TypeCategory(column_named(pair->table_columns, name)->type) !=
				TYPCATEGORY_STRING);
}

char *
cast_column(const Target *target, const char *name)
{
	return psprintf("%s::%s", quote_identifier(name), rounding_type(target, name));
}

static char *
truncated_version(const Target *target)
{
	return psprintf("%s::%s", quote_literal_cstr(target->truncated_version),
					rounding_type(target, target->version));
}

/*
 * The FROM item for the changes of some messages that no truncate has undone.  Their
 * keys and versions have the table's types.
 */
char *
changes_from(const Target *target, MessageRange range, const char *alias)
{
	List *columns = NIL;
	List *conditions = list_make1("true");
	ListCell *cell;

	for (int i = 0; i < STAGE_COLUMNS; i++)
		columns = lappend(columns, psprintf("\"%s\"", stage_columns[i].name));
	foreach(cell, target->pair->paired)
		columns =
			lappend(columns, needs_cast(target, lfirst(cell))
								 ? psprintf("%s AS %s", cast_column(target, lfirst(cell)),
											quote_identifier(lfirst(cell)))
								 : (char *) quote_identifier(lfirst(cell)));

	if (target->has_truncates)
		conditions =
			lappend(conditions, psprintf("\"__sink.kind\" <> %d", STAGED_TRUNCATE));
	if (range.after != 0)
		conditions = lappend(conditions,
							 psprintf("\"__sink.ordinal\" > " INT64_FORMAT, range.after));
	if (range.before != 0)
		conditions = lappend(
			conditions, psprintf("\"__sink.ordinal\" < " INT64_FORMAT, range.before));
	if (target->truncated_version != NULL)
		conditions = lappend(conditions, psprintf("(%s < %s) IS NOT TRUE",
												  cast_column(target, target->version),
												  truncated_version(target)));

	/*
	 * An old key is written only as a delete.  The planner expects half the rows to pass
	 * a coalesce, and hardly any an IN.
	 */
	return psprintf(
		"(SELECT %s, coalesce(\"__sink.kind\" IN (%d, %d), false) AS \"__sink.deletes\" FROM %s WHERE %s) %s",
		join_strings(columns, ", "), STAGED_DELETE, STAGED_OLD_KEY,
		stage_from(target, range), join_strings(conditions, " AND "), alias);
}

char *
same_key(const Target *target)
{
	List *terms = NIL;
	ListCell *cell;

	foreach(cell, target->keys)
		terms = lappend(terms, psprintf("t.%s = s.%s", quote_identifier(lfirst(cell)),
										quote_identifier(lfirst(cell))));
	return join_strings(terms, " AND ");
}

/* The ids of a FROM item's messages, in order, and whether each has a delete. */
char *
message_ids_sql(const char *from)
{
	return psprintf(
		"SELECT " MESSAGE_ID
		", pg_catalog.bool_or(\"__sink.kind\" = %d) FROM %s GROUP BY " MESSAGE_ID
		" ORDER BY " MESSAGE_ID,
		STAGED_DELETE, from);
}

char *
insert_sql(const Target *target, MessageRange range)
{
	const char *columns = join_identifiers(target->pair->paired, "", ", ");

	/* Messages from Kafka are staged in each partition's order, but letters are not. */
	return psprintf(
		"INSERT INTO %s (%s) SELECT %s FROM %s%s%s", qualified_name(target->pair->table),
		columns, columns, changes_from(target, range, "s"),
		target->is_replay ? " ORDER BY " MESSAGE_ID ", \"__sink.ordinal\"" : "",
		target->keeps_rows ? " RETURNING *" : "");
}

/* The relation "batch" of after.batch. */
char *
applied_rows_sql(const Target *target)
{
	List *definitions = NIL;
	ListCell *cell;

	foreach(cell, target->pair->table_columns)
		definitions = lappend(definitions, query_column_definition(lfirst(cell)));
	return psprintf("SELECT * FROM %s applied (%s)",
					stage_function_call(APPLIED_FILE, all_messages),
					join_strings(definitions, ", "));
}

/*
 * Gives no row if the messages have no truncate.  Otherwise it gives the last one's
 * ordinal or, by version, the highest version so far; NULL if one has none.  JSON spells
 * that the same way under any DateStyle.
 */
char *
last_truncate_sql(const Target *target, MessageRange range)
{
	const char *value = target->truncates == TRUNCATE_BY_VERSION
							? cast_column(target, target->version)
							: "\"__sink.ordinal\"";
	const char *highest = value;

	if (target->truncates == TRUNCATE_BY_VERSION && target->truncated_version != NULL)
		highest = psprintf("CASE WHEN %s < %s THEN %s ELSE %s END", value,
						   truncated_version(target), truncated_version(target), value);
	return psprintf(
		"SELECT pg_catalog.to_json(%s) #>> '{}' FROM %s WHERE \"__sink.kind\" = %d ORDER BY %s DESC NULLS FIRST LIMIT 1",
		highest,
		target->keys != NIL ? stage_from(target, range) : source_from(target, range),
		STAGED_TRUNCATE, value);
}

/* TRUNCATE would lock readers out, and show an older snapshot an empty table. */
char *
truncate_sql(const Target *target)
{
	const char *table = qualified_name(target->pair->table);
	const char *condition = "true";
	const char *version = "";

	if (target->truncates == TRUNCATE_BY_VERSION)
	{
		condition = psprintf("(%s < %s) IS NOT FALSE", quote_identifier(target->version),
							 truncated_version(target));
		version = psprintf(", %s = %s", quote_identifier(target->version),
						   truncated_version(target));
	}
	if (!target->marks_deletes)
		return psprintf("DELETE FROM %s WHERE %s", table, condition);
	return psprintf("UPDATE %s SET " DELETED_COLUMN
					" = true%s WHERE %s AND " DELETED_COLUMN " IS NOT TRUE",
					table, version, condition);
}
