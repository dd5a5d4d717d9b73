/*
 * upsert_statements.c
 *		The SQL that applies staged changes to a table by key.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "connector/statements.h"
#include "util/strings.h"

static char *
name_list(const List *names)
{
	return join_identifiers(names, "", ", ");
}

/* Such as "s.a, s.b". */
static char *
qualified_list(const char *alias, const List *names)
{
	return psprintf("%s.%s", alias,
					join_identifiers(names, "", psprintf(", %s.", alias)));
}

static char *
is_stored(const Target *target)
{
	return psprintf("EXISTS (SELECT FROM %s t WHERE %s)",
					qualified_name(target->pair->table), same_key(target));
}

/* The columns that the messages set. */
List *
written_columns(const Target *target)
{
	List *names = list_copy(target->pair->paired);

	return target->marks_deletes ? lappend(names, DELETED_COLUMN) : names;
}

/*
 * Whether each change is a whole row with a key of its own, as in a snapshot.  That takes
 * far less to find out than a survey does.
 */
char *
are_distinct_rows_sql(const Target *target, MessageRange range)
{
	return psprintf("SELECT pg_catalog.count(*) = pg_catalog.count(DISTINCT (%s)) AND"
					" pg_catalog.bool_and(\"__sink.kind\" = %d AND"
					" \"__sink.unchanged\" IS NULL AND %s) FROM %s",
					name_list(target->keys), STAGED_ROW,
					join_identifiers(target->keys, " IS NOT NULL", " AND "),
					changes_from(target, range, "s"));
}

/* One row of SurveyColumns. */
char *
survey_sql(const Target *target, MessageRange range)
{
	return psprintf(
		"SELECT pg_catalog.bool_or(lacks_key), pg_catalog.bool_or(lacks_version),"
		" pg_catalog.bool_or(deletes), pg_catalog.bool_or(is_split),"
		" pg_catalog.bool_or(needs_history),"
		" pg_catalog.count(*), pg_catalog.count(nullif(survives, false))"
		" FROM (SELECT %s, pg_catalog.bool_or(%s), pg_catalog.bool_or(\"__sink.deletes\"),"
		" pg_catalog.min(\"__sink.partition\") <> pg_catalog.max(\"__sink.partition\"),"
		" pg_catalog.bool_or(\"__sink.kind\" > %d OR \"__sink.kind\" = %d AND \"__sink.unchanged\" IS NOT NULL),"
		" pg_catalog.max(CASE WHEN NOT \"__sink.deletes\" THEN \"__sink.ordinal\" END) = pg_catalog.max(\"__sink.ordinal\")"
		" FROM %s GROUP BY %s) keys (lacks_key, lacks_version, deletes, is_split, needs_history, survives)",
		join_identifiers(target->keys, " IS NULL", " OR "),
		target->version != NULL
			? psprintf("%s IS NULL", quote_identifier(target->version))
			: "false",
		STAGED_TRUNCATE, STAGED_ROW, changes_from(target, range, "s"),
		name_list(target->keys));
}

/* A row of HistoryColumns for each change, in order.  It has none of their values. */
char *
history_sql(const Target *target, MessageRange range)
{
	const char *version = target->version ? quote_identifier(target->version) : NULL;

	return psprintf(
		"SELECT s.\"__sink.ordinal\", s.\"__sink.partition\", s.\"__sink.timestamp\","
		" s.\"__sink.kind\", s.\"__sink.unchanged\", pg_catalog.dense_rank() OVER (ORDER BY %s),"
		" t.%s IS NOT NULL, %s, %s FROM %s LEFT JOIN %s t ON %s"
		" ORDER BY s.\"__sink.time\", s.\"__sink.partition\", s.\"__sink.offset\", s.\"__sink.ordinal\"",
		qualified_list("s", target->keys), quote_identifier(linitial(target->keys)),
		target->marks_deletes ? "t." DELETED_COLUMN : "false",
		version != NULL
			? psprintf("pg_catalog.dense_rank() OVER (ORDER BY s.%s), s.%s < t.%s",
					   version, version, version)
			: "0::bigint, false",
		changes_from(target, range, "s"), qualified_name(target->pair->table),
		same_key(target));
}

char *
lock_rows_sql(const Target *target, MessageRange range)
{
	return psprintf(
		"SELECT FROM %s t WHERE EXISTS (SELECT FROM %s WHERE %s) FOR NO KEY UPDATE OF t",
		qualified_name(target->pair->table), changes_from(target, range, "s"),
		same_key(target));
}

/* A digest of which changes have a key that the table has. */
char *
stored_keys_sql(const Target *target, MessageRange range)
{
	return psprintf(
		"SELECT pg_catalog.md5(coalesce(pg_catalog.string_agg(\"__sink.ordinal\"::text, ','"
		" ORDER BY \"__sink.ordinal\"), '')) FROM %s WHERE %s",
		changes_from(target, range, "s"), is_stored(target));
}

static char *
unnest(const char *items, const char *type)
{
	return psprintf("pg_catalog.unnest('{%s}'::pg_catalog.%s[])", items, type);
}

/*
 * The keys of the changes that have these ordinals or, given NULL, that meet a
 * condition.
 */
static char *
keys_sql(const Target *target, MessageRange range, const char *ordinals,
		 const char *condition)
{
	return psprintf(
		"SELECT DISTINCT %s FROM %s %s", name_list(target->keys),
		changes_from(target, range, "changes"),
		ordinals != NULL
			? psprintf("JOIN %s chosen (\"__sink.ordinal\") USING (\"__sink.ordinal\")",
					   unnest(ordinals, "int8"))
			: psprintf("WHERE %s", condition));
}

/*
 * Deletes the keys of the changes that have these ordinals.  Given NULL, it deletes
 * every key that is deleted at any time; one that comes back is inserted anew.
 */
char *
delete_sql(const Target *target, MessageRange range, const char *ordinals)
{
	return psprintf(
		"DELETE FROM %s t USING (%s) s WHERE %s", qualified_name(target->pair->table),
		keys_sql(target, range, ordinals, "\"__sink.deletes\""), same_key(target));
}

/* From FROM on, for the old key "s" and the new key "n" of each row that changes it. */
static char *
key_changes(const Target *target, MessageRange range, const Outcome *outcome)
{
	return psprintf(
		"ROWS FROM (%s, %s) pairs (old_key, new_key) JOIN %s ON s.\"__sink.ordinal\" = pairs.old_key"
		" JOIN %s ON n.\"__sink.ordinal\" = pairs.new_key WHERE %s",
		unnest(outcome->old_keys.data, "int8"), unnest(outcome->new_keys.data, "int8"),
		changes_from(target, range, "s"), changes_from(target, range, "n"),
		same_key(target));
}

char *
change_keys_sql(const Target *target, MessageRange range, const Outcome *outcome)
{
	List *assignments = NIL;
	ListCell *cell;

	foreach(cell, target->keys)
		assignments =
			lappend(assignments, psprintf("%s = n.%s", quote_identifier(lfirst(cell)),
										  quote_identifier(lfirst(cell))));
	return psprintf("UPDATE %s t SET %s FROM %s", qualified_name(target->pair->table),
					join_strings(assignments, ", "), key_changes(target, range, outcome));
}

/* Inserts those rows again under their new keys; beside soft deletes, as new rows. */
char *
copy_rows_sql(const Target *target, MessageRange range, const Outcome *outcome)
{
	const char *table = qualified_name(target->pair->table);
	List *names = NIL;
	List *values = NIL;
	ListCell *cell;

	foreach(cell, target->pair->table_columns)
	{
		char *name = ((Column *) lfirst(cell))->name;

		if (target->marks_deletes && !list_has_string(target->pair->paired, name))
			continue;
		names = lappend(names, name);
		values = lappend(values, psprintf("%s.%s",
										  list_has_string(target->keys, name) ? "n" : "t",
										  quote_identifier(name)));
	}
	if (target->marks_deletes)
	{
		names = lappend(names, DELETED_COLUMN);
		values = lappend(values, "false");
	}
	return psprintf("INSERT INTO %s (%s) SELECT %s FROM %s t, %s", table,
					name_list(names), join_strings(values, ", "), table,
					key_changes(target, range, outcome));
}

/* The column of last_states that says that the table's own value is to stay. */
static char *
is_kept(const Target *target, const char *name)
{
	return psprintf("\"__sink.kept %d\"",
					column_named(target->pair->table_columns, name)->attnum);
}

/* The select list of last_states, under an Outcome. */
static char *
chosen_values(const Target *target, const Outcome *outcome)
{
	List *columns = NIL;
	int number = 0;
	ListCell *cell;

	foreach(cell, target->pair->paired)
	{
		const char *name = quote_identifier(lfirst(cell));
		const char *source = psprintf(
			"nullif(pg_catalog.split_part(\"__sink.sources\", ';', %d), '')::int",
			++number);

		if (list_has_string(outcome->older_columns, lfirst(cell)))
			name = psprintf(
				"pg_catalog.nth_value(%s, greatest(%s, 1)) OVER w AS %s, %s = 0 AS %s",
				name, source, name, source, is_kept(target, lfirst(cell)));
		columns = lappend(columns, (char *) name);
	}
	return join_strings(columns, ", ");
}

/* The FROM item "s" with the last state of each row that is to be written. */
static char *
last_states(const Target *target, MessageRange range, const Outcome *outcome)
{
	const char *keys = name_list(target->keys);
	const char *mark =
		target->marks_deletes ? ", \"__sink.deletes\" AS " DELETED_COLUMN : "";

	if (outcome == NULL)
		return psprintf(
			"(SELECT * FROM (SELECT DISTINCT ON (%s) %s%s, \"__sink.deletes\" FROM %s"
			" ORDER BY %s, \"__sink.ordinal\" DESC) newest WHERE NOT \"__sink.deletes\") s",
			keys, name_list(target->pair->paired), mark,
			changes_from(target, range, "changes"), keys);

	return psprintf(
		"(SELECT * FROM (SELECT %s%s, \"__sink.sources\" FROM %s JOIN ROWS FROM (%s, %s, %s) WITH ORDINALITY"
		" chosen (\"__sink.ordinal\", \"__sink.row\", \"__sink.sources\", \"__sink.age\") USING (\"__sink.ordinal\")"
		" WINDOW w AS (PARTITION BY \"__sink.row\" ORDER BY \"__sink.age\""
		" ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)) states"
		" WHERE \"__sink.sources\" IS NOT NULL) s",
		chosen_values(target, outcome), mark, changes_from(target, range, "changes"),
		unnest(outcome->changes.data, "int8"), unnest(outcome->rows.data, "int8"),
		unnest(outcome->sources.data, "text"));
}

static bool
is_updated(const Target *target, const char *column)
{
	return list_has_string(written_columns(target), column) &&
		   !list_has_string(target->keys, column);
}

/* What a column of the row "t" becomes, given its key's last state "s". */
static char *
new_value(const Target *target, const char *column, const Outcome *outcome)
{
	const char *name = quote_identifier(column);

	if (outcome != NULL && list_has_string(outcome->older_columns, column))
		return psprintf("CASE WHEN %s THEN t.%s ELSE s.%s::%s END",
						is_kept(target, column), name, name,
						rounding_type(target, column));
	return psprintf("%s.%s", is_updated(target, column) ? "s" : "t", name);
}

/* NULL if there is no column but the key's. */
char *
update_sql(const Target *target, MessageRange range, const Outcome *outcome)
{
	List *assignments = NIL;
	ListCell *cell;

	foreach(cell, written_columns(target))
		if (!list_has_string(target->keys, lfirst(cell)))
			assignments =
				lappend(assignments, psprintf("%s = %s", quote_identifier(lfirst(cell)),
											  new_value(target, lfirst(cell), outcome)));
	if (assignments == NIL)
		return NULL;
	return psprintf("UPDATE %s t SET %s FROM %s WHERE %s",
					qualified_name(target->pair->table), join_strings(assignments, ", "),
					last_states(target, range, outcome), same_key(target));
}

char *
insert_new_sql(const Target *target, MessageRange range, const Outcome *outcome)
{
	const char *columns = name_list(written_columns(target));

	return psprintf("INSERT INTO %s (%s) SELECT %s FROM %s WHERE NOT %s",
					qualified_name(target->pair->table), columns, columns,
					last_states(target, range, outcome), is_stored(target));
}

/* In place of those two, with no Outcome.  Distinct rows need no sorting. */
char *
on_conflict_sql(const Target *target, MessageRange range, bool are_distinct)
{
	const char *columns = name_list(written_columns(target));
	List *assignments = NIL;
	ListCell *cell;

	foreach(cell, written_columns(target))
		if (!list_has_string(target->keys, lfirst(cell)))
			assignments = lappend(assignments, psprintf("%s = excluded.%s",
														quote_identifier(lfirst(cell)),
														quote_identifier(lfirst(cell))));
	return psprintf(
		"INSERT INTO %s AS t (%s) SELECT %s%s FROM %s ON CONFLICT (%s) DO %s%s",
		qualified_name(target->pair->table), columns, name_list(target->pair->paired),
		target->marks_deletes ? ", false" : "",
		are_distinct ? changes_from(target, range, "s")
					 : last_states(target, range, NULL),
		name_list(target->keys), assignments != NIL ? "UPDATE SET " : "NOTHING",
		join_strings(assignments, ", "));
}

/* The condition that "t" has the key of "s", and must move; or NULL if no row can. */
static char *
must_move(const Target *target, const Outcome *outcome)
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
						 new_value(target, column->name, outcome),
						 format_type_with_typemod(column->type, column->typmod)));
	}
	if (tests == NIL)
		return NULL;
	return psprintf("%s AND (%s)", same_key(target), join_strings(tests, " OR "));
}

/* Inserts the new state of each row that must move.  NULL if none can have to. */
char *
insert_moved_sql(const Target *target, MessageRange range, const Outcome *outcome)
{
	const char *table = qualified_name(target->pair->table);
	const char *condition = must_move(target, outcome);
	List *values = NIL;
	ListCell *cell;

	if (condition == NULL)
		return NULL;
	foreach(cell, target->pair->table_columns)
		values =
			lappend(values, new_value(target, ((Column *) lfirst(cell))->name, outcome));
	return psprintf("INSERT INTO %s SELECT %s FROM %s t, %s WHERE %s", table,
					join_strings(values, ", "), table,
					last_states(target, range, outcome), condition);
}

/* Deletes their old states. */
char *
delete_moved_sql(const Target *target, MessageRange range, const Outcome *outcome)
{
	return psprintf("DELETE FROM %s t USING %s WHERE %s",
					qualified_name(target->pair->table),
					last_states(target, range, outcome), must_move(target, outcome));
}

/* It may have keys that were deleted afterwards too. */
char *
written_keys_sql(const Target *target, MessageRange range, const Outcome *outcome)
{
	return keys_sql(target, range, outcome != NULL ? outcome->written_keys.data : NULL,
					"NOT \"__sink.deletes\"");
}

/* The table's rows for all the keys that those queries have given. */
char *
written_rows_sql(const Target *target)
{
	List *definitions = NIL;
	ListCell *cell;

	foreach(cell, target->keys)
		definitions =
			lappend(definitions, psprintf("%s %s", quote_identifier(lfirst(cell)),
										  rounding_type(target, lfirst(cell))));
	return psprintf(
		"SELECT t.* FROM %s t JOIN (SELECT DISTINCT * FROM %s written (%s)) s ON %s",
		qualified_name(target->pair->table),
		stage_function_call(WRITTEN_KEYS_FILE, all_messages),
		join_strings(definitions, ", "), same_key(target));
}
