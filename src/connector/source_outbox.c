/*
 * source_outbox.c
 *		The batches of mode outbox, which sends rows and then deletes them.
 *
 * Rows are named by their ids, so one that commits in the middle of a batch stays for
 * the next.  Greenplum 6's DELETE locks writers out until the commit, so it comes last:
 * a slow broker must not hold them up.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

#include "connector/source_modes.h"
#include "row/column.h"
#include "util/sql.h"
#include "util/strings.h"

/* A batch's ids are in memory, and in the text of its statements. */
#define MAX_IDS 1000000

/* ",=" or ",", "+", and two numbers. */
#define MAX_RUN_BYTES 44

/* Distinct, and in rising order. */
typedef struct Ids
{
	int64 *items;
	int count;
} Ids;

static char *
next_ids_sql(const Source *source)
{
	return psprintf("SELECT %s FROM %s WHERE %s IS NOT NULL ORDER BY 1 LIMIT %d",
					source->incrementing, source->table, source->incrementing,
					Min(source->batch_size, MAX_IDS));
}

static Ids
find_next_ids(const Source *source)
{
	List *rows = run_query(next_ids_sql(source));
	Ids ids = {palloc(list_length(rows) * sizeof(int64))};
	ListCell *cell;

	foreach(cell, rows)
	{
		int64 id = int64_of(*(char **) lfirst(cell));

		if (ids.count == 0 || id != ids.items[ids.count - 1])
			ids.items[ids.count++] = id;
	}
	return ids;
}

/*
 * "list" is SQL for a JSON array, or NULL if the range has no gap.  The planner takes any
 * such array for a short one, and so hashes it.  IS TRUE keeps it from making a join,
 * which would be a nested loop where the outbox was empty when it was analyzed.
 */
static char *
among_sql(const Source *source, const char *first, const char *last, const char *list)
{
	char *range = psprintf("%s >= %s AND %s <= %s", source->incrementing, first,
						   source->incrementing, last);

	if (list == NULL)
		return range;
	return psprintf("%s AND (%s IN (SELECT listed.id::pg_catalog.int8"
					" FROM pg_catalog.json_array_elements_text(%s) listed (id))) IS TRUE",
					range, source->incrementing, list);
}

static char *
among_ids_sql(const Source *source, Ids ids)
{
	int64 first = ids.items[0];
	int64 last = ids.items[ids.count - 1];
	StringInfoData list = {NULL};

	if ((uint64) last - (uint64) first >= (uint64) ids.count)
	{
		initStringInfo(&list);
		for (int i = 0; i < ids.count; i++)
			appendStringInfo(&list, "%s" INT64_FORMAT, i == 0 ? "'[" : ",", ids.items[i]);
		appendStringInfoString(&list, "]'");
	}
	return among_sql(source, psprintf(INT64_FORMAT, first), psprintf(INT64_FORMAT, last),
					 list.data);
}

static char *
delete_rows_sql(const Source *source, const char *condition)
{
	return psprintf("DELETE FROM %s WHERE %s", source->table, condition);
}

/* Its rows are deleted, so what is not sent is lost.  Returns those columns' names. */
static List *
check_unsent_columns(const Source *source)
{
	List *unsent = NIL;
	ListCell *cell;

	foreach(cell, source->pair->table_columns)
	{
		char *name = ((Column *) lfirst(cell))->name;

		if (list_has_string(source->pair->paired, name) ||
			list_has_string(source->key_fields, name) ||
			list_has_string(source->ordering, name))
			continue;
		if (is_system_column(name))
			refuse_key(
				"foreign.table", ERRCODE_UNDEFINED_COLUMN,
				psprintf(
					"must have the outbox's column \"%s\" too, or its messages would go without it",
					name));
		unsent = lappend(unsent, name);
	}
	return unsent;
}

/*
 * Each would send only the rows that the other has not.  Another role's cannot be
 * known.
 */
static void
refuse_second_source(const Source *source, const Connector *connector)
{
	SqlSession session;
	List *others;
	ListCell *cell;

	sql_begin_privileged(&session);
	others = sql_rows(
		&session,
		psprintf(
			"SELECT connector, config->>'table.name' FROM kafka._connectors"
			" WHERE lower(config->>'mode') = 'outbox' AND connector <> %s AND owner = %s"
			" AND search_path = %s",
			quote_literal_cstr(connector->name), quote_literal_cstr(connector->owner),
			quote_literal_cstr(connector->search_path)));
	sql_end(&session);
	foreach(cell, others)
		if (find_table_named(((char **) lfirst(cell))[1]) == source->pair->table)
			refuse_key(
				"table.name", ERRCODE_INVALID_PARAMETER_VALUE,
				psprintf("names %s, which is already the outbox of connector \"%s\"",
						 source->table, *(char **) lfirst(cell)));
}

/* Greenplum 6 would lock a table's writers out even to explain a DELETE. */
void
outbox_check(const Source *source, const Connector *connector)
{
	Oid table = source->pair->table;
	List *unsent = check_unsent_columns(source);

	/*
	 * kafka.validate_connector has no name, and may be asked about that very
	 * connector.
	 */
	if (connector->name[0] != '\0')
		refuse_second_source(source, connector);
	if (unsent != NIL)
		ereport(NOTICE,
				(errmsg("these columns of outbox %s are deleted without being sent: %s",
						source->table, join_identifiers(unsent, "", ", "))));
	if (pg_class_aclcheck(table, GetUserId(), ACL_DELETE) != ACLCHECK_OK)
		refuse_key("table.name", ERRCODE_INSUFFICIENT_PRIVILEGE,
				   psprintf("names %s: permission denied, an outbox needs DELETE",
							source->table));
	if (get_rel_relkind(table) != RELKIND_RELATION)
		check_statement(delete_rows_sql(source, among_sql(source, "0", "0", NULL)));
}

/* What the first statement finds for the others is a parameter here. */
List *
outbox_statements(const Source *source)
{
	const char *condition = among_sql(source, "$1", "$2", "$3");

	return list_make3(next_ids_sql(source), send_sql(source, condition),
					  delete_rows_sql(source, condition));
}

/*
 * A SourceProgress's place lists runs of ids.  Each is ",=<first id>" or ",<distance from
 * the last id before it>", and then "+<how many follow>" if any do.  This adds as many of
 * the ids as there is room for, and drops the rest.
 */
static char *
add_to_place(const char *place, Ids *ids)
{
	StringInfoData text;
	int next = 0;

	initStringInfo(&text);
	appendStringInfoString(&text, place);
	while (next < ids->count && text.len + MAX_RUN_BYTES <= MAX_PLACE_BYTES)
	{
		const int64 *items = ids->items;
		int first = next;

		if (first == 0)
			appendStringInfo(&text, ",=" INT64_FORMAT, items[0]);
		else
			appendStringInfo(&text, "," UINT64_FORMAT,
							 (uint64) items[first] - (uint64) items[first - 1]);
		for (next++; next < ids->count && items[next] - 1 == items[next - 1]; next++)
			;
		if (next - first > 1)
			appendStringInfo(&text, "+%d", next - first - 1);
	}
	ids->count = next;
	return text.data;
}

/* Reads the ids that one batch added, at most "room" of them, and moves "place" on. */
static Ids
take_from_place(char **place, int64 room)
{
	Ids ids = {palloc(room * sizeof(int64))};
	uint64 id = 0;
	char *next = *place;

	while (next[0] == ',' && (next[1] == '=') == (ids.count == 0))
	{
		uint64 more;

		id += next[1] == '=' ? (uint64) strtoll(next + 2, &next, 10)
							 : strtoull(next + 1, &next, 10);
		more = *next == '+' ? strtoull(next + 1, &next, 10) : 0;
		if (more >= (uint64) (room - ids.count))
			return (Ids){NULL};
		for (ids.items[ids.count++] = (int64) id; more > 0; more--)
			ids.items[ids.count++] = (int64) ++id;
	}
	*place = next;
	return ids;
}

/* Deletes the rows that Kafka has from a transaction that the database did not commit. */
void
outbox_recover(const SourceBatch *batch)
{
	const SourceProgress *progress = batch->progress;
	char *place = (char *) progress->place;
	int64 deleted = 0;

	while (*place != '\0')
	{
		Ids ids = take_from_place(&place, Min(progress->recovered, MAX_IDS));

		if (ids.count == 0)
			once_refuse(progress, "What it has stored in Kafka has been changed.");
		deleted += run_statement(
			delete_rows_sql(batch->source, among_ids_sql(batch->source, ids)));
		pfree(ids.items);
	}
	if (deleted > progress->recovered)
		once_refuse(progress,
					"New rows in the outbox have the ids of rows that were sent.");
}

/* Another row with one of the ids may have come since, and must not go unsent. */
static void
check_deleted(const Source *source, int64 sent, int64 deleted)
{
	if (deleted > sent)
		ereport(ERROR,
				(errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				 errmsg("outbox %s got a row with the id of one that was being sent",
						source->table),
				 errhint("Run the batch again, and fill column %s from a sequence.",
						 source->incrementing)));
	if (deleted < sent)
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("sent " INT64_FORMAT
					" rows of outbox %s, but could delete " INT64_FORMAT,
					sent, source->table, deleted),
			 errhint(
				 "Nothing else may delete its rows, and no trigger, rule or policy may keep them.")));
}

void
outbox_send(SourceBatch *batch)
{
	const Source *source = batch->source;
	Ids ids = find_next_ids(source);
	int found = ids.count;
	const char *place =
		batch->progress != NULL ? add_to_place(batch->progress->place, &ids) : NULL;
	const char *condition;

	if (ids.count == 0)
		return;
	(void) check_unsent_columns(source);
	condition = among_ids_sql(source, ids);
	batch->sent = send_rows(source, condition);
	batch->is_full = ids.count < found || batch->sent >= Min(source->batch_size, MAX_IDS);
	check_deleted(source, batch->sent, run_statement(delete_rows_sql(source, condition)));
	if (batch->progress != NULL)
		once_advance(batch->progress, batch->sent, place);
}
