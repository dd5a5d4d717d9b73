/*
 * check_statements.c
 *		The SQL that gives staged rows to be checked, in the columns of the table.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "connector/statements.h"
#include "util/strings.h"

#define IDS                                                                              \
	"s.\"__sink.time\", s.\"__sink.partition\", s.\"__sink.offset\", s.\"__sink.ordinal\""

static bool
is_written(const Target *target, const char *name)
{
	return list_has_string(written_columns(target), name);
}

/* An upsert's row also has the stored values of the columns that it leaves alone. */
bool
is_checked_column(const Target *target, const char *name)
{
	return target->keys != NIL || is_written(target, name);
}

/* In the table's order, and not yet cast. */
static char *
checked_values(const Target *target, bool *reads_table)
{
	List *values = NIL;
	ListCell *cell;

	foreach(cell, target->pair->table_columns)
	{
		const char *name = ((Column *) lfirst(cell))->name;

		if (!is_checked_column(target, name))
			continue;
		if (target->marks_deletes && strcmp(name, DELETED_COLUMN) == 0)
			values = lappend(values, "false");
		else
			values =
				lappend(values, psprintf("%s.%s", is_written(target, name) ? "s" : "t",
										 quote_identifier(name)));
		*reads_table |= !is_written(target, name);
	}
	return join_strings(values, ", ");
}

static char *
as_stored(const Target *target, const char *name)
{
	return psprintf("s.%s", cast_column(target, name));
}

/*
 * Rows of CheckedColumns.  For an upsert each key's changes come together, with the one
 * that would be written first.  Where a key is deleted or moved, the stored row may not
 * be the one that is updated, and we leave it to the statements.
 */
char *
checked_rows_sql(const Target *target)
{
	bool updates = target->keys != NIL && update_sql(target, all_messages, NULL) != NULL;
	bool reads_table = target->version != NULL || !updates;
	const char *values = checked_values(target, &reads_table);
	const char *order = "s.\"__sink.time\" DESC, s.\"__sink.partition\" DESC,"
						" s.\"__sink.offset\" DESC, s.\"__sink.ordinal\" DESC";
	const char *is_whole =
		psprintf("s.\"__sink.kind\" = %d AND s.\"__sink.unchanged\" IS NULL", STAGED_ROW);
	const char *is_stored = "false";
	const char *from =
		psprintf("(SELECT * FROM %s) s", mapped_from(target, all_messages));
	List *keys = NIL;
	List *matches = NIL;
	ListCell *cell;

	if (target->keys == NIL)
		return psprintf("SELECT " IDS ", true, true, false, %s FROM %s", values, from);

	foreach(cell, target->keys)
	{
		keys = lappend(keys, as_stored(target, lfirst(cell)));
		matches = lappend(matches, psprintf("t.%s = %s", quote_identifier(lfirst(cell)),
											as_stored(target, lfirst(cell))));
	}
	if (reads_table)
	{
		is_stored =
			psprintf("t.%s IS NOT NULL", quote_identifier(linitial(target->keys)));
		is_whole = psprintf(
			"%s AND pg_catalog.max(s.\"__sink.kind\") OVER (PARTITION BY %s) = %d",
			is_whole, join_strings(keys, ", "), STAGED_ROW);
		from =
			psprintf("%s LEFT JOIN %s t ON %s", from, qualified_name(target->pair->table),
					 join_strings(matches, " AND "));
	}
	if (!updates)
		is_whole = psprintf("%s AND NOT %s", is_whole, is_stored);
	if (target->version != NULL)
	{
		const char *version = as_stored(target, target->version);

		order = psprintf("%s DESC NULLS LAST, %s", version, order);
		is_whole = psprintf("%s AND %s IS NOT NULL AND (%s < t.%s) IS NOT TRUE", is_whole,
							version, version, quote_identifier(target->version));
	}
	return psprintf("SELECT " IDS
					", pg_catalog.row_number() OVER (PARTITION BY %s ORDER BY %s) = 1,"
					" %s, %s, %s FROM %s ORDER BY %s, %s",
					join_strings(keys, ", "), order, is_whole, is_stored, values, from,
					join_strings(keys, ", "), order);
}

/* The role's rights to its columns decide what an error may show of a row. */
char *
empty_insert_sql(const Target *target)
{
	Target plain = *target;

	plain.source = plain.pair;
	plain.keeps_rows = plain.is_replay = false;
	return insert_sql(&plain, no_messages);
}
