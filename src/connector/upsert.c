/*
 * upsert.c
 *		Applies staged changes to a table by key, a set at a time.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"

#include "connector/apply.h"
#include "position/manual.h"
#include "util/sql.h"
#include "util/strings.h"

/* Runs a query whose columns are a MessageId's, and returns those. */
List *
query_message_ids(const char *sql)
{
	List *rows = run_query(sql);
	ListCell *cell;

	foreach(cell, rows)
	{
		char **row = lfirst(cell);
		MessageId *id = palloc(sizeof(MessageId));

		*id = (MessageId){int64_of(row[0]), int64_of(row[1]), int64_of(row[2])};
		lfirst(cell) = id;
	}
	return rows;
}

static bool
is_true(const char *value)
{
	return value != NULL && value[0] == 't';
}

/* Moves rows to their new partitions, as the UPDATE cannot.  It will count them. */
static void
move_rows(const Target *target, MessageRange range, const List *gaps)
{
	const char *insert = insert_moved_sql(target, range, gaps);
	Oid table = target->pair->table;

	if (insert == NULL)
		return;

	/* The UPDATE's lock.  Two sinks that took the INSERT's first would deadlock. */
	LockRelationOid(table, ExclusiveLock);
	if (run_statement(insert) == 0)
		return;
	if (pg_class_aclcheck(table, GetUserId(), ACL_DELETE) != ACLCHECK_OK)
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("permission denied to move a row to another partition of %s",
						qualified_name(table)),
				 errhint("Grant DELETE on the table to the connector's owner.")));
	run_statement(delete_moved_sql(target, range, gaps));
}

/*
 * Leaves the table as the changes would one by one, but writes only each key's last
 * state.
 */
static int64
merge(const Target *target, MessageRange range, bool has_deletes, const List *gaps)
{
	const char *update = update_sql(target, range, gaps);
	int64 rows = has_deletes ? run_statement(delete_sql(target, range)) : 0;

	if (gaps != NIL && run_query(unfilled_gaps_sql(target, range, gaps)) != NIL)
		ereport(
			ERROR,
			(errcode(ERRCODE_DATA_EXCEPTION),
			 errmsg(
				 "Debezium left out an unchanged value of a row that the table does not have"),
			 errhint(
				 "Set REPLICA IDENTITY FULL on the source table, so that later events have all values. To go on past this one, set errors.tolerance to all.")));

	move_rows(target, range, gaps);
	if (update != NULL)
		rows += run_statement(update);
	return rows + run_statement(insert_new_sql(target, range, gaps));
}

/*
 * Debezium sends a change of key as a delete and a create, and the create lacks
 * unchanged TOAST values.  So where we can, the delete moves the row to its new key.
 */
static bool
can_follow_key_changes(const Target *target)
{
	ListCell *cell;

	/*
	 * The new key comes without a schema, and so only these types are spelt as in
	 * the row.
	 */
	foreach(cell, target->keys)
	{
		const Column *column = column_named(target->pair->table_columns, lfirst(cell));
		Oid type = column->type;

		if (column->fixes_partition)
			return false;
		if (type != INT2OID && type != INT4OID && type != INT8OID && type != TEXTOID &&
			type != VARCHAROID && type != BPCHAROID && type != UUIDOID)
			return false;
	}

	/* Only in one partition are the two halves in order. */
	return count_partitions(target->pair->server, target->pair->options->topic) == 1;
}

/* Returns the number of rows that were written or deleted. */
int64
upsert_messages(const Target *target, MessageRange range)
{
	char **survey = linitial(run_query(survey_sql(target, range)));
	List *candidates = gap_candidates(target);
	List *gaps = NIL;
	int column = SURVEY_COLUMNS;
	int64 rows = 0;
	ListCell *cell;

	if (is_true(survey[SURVEY_TRUNCATES]))
		ereport(
			ERROR,
			(errcode(ERRCODE_DATA_EXCEPTION),
			 errmsg(
				 "a sink cannot apply a truncate event, which has no order among the partitions"),
			 errhint(
				 "Truncate the table yourself, and move the offset of every partition past the time of the event.")));
	if (is_true(survey[SURVEY_LACKS_KEY]))
		ereport(ERROR, (errcode(ERRCODE_NOT_NULL_VIOLATION),
						errmsg("the message has no value for the key (%s)",
							   join_identifiers(target->keys, "", ", "))));
	foreach(cell, candidates)
		if (is_true(survey[column++]))
			gaps = lappend(gaps, lfirst(cell));

	if (is_true(survey[SURVEY_KEY_CHANGES]) && candidates != NIL &&
		can_follow_key_changes(target))
		foreach(cell, query_message_ids(key_changes_sql(target, range)))
		{
			MessageId id = *(MessageId *) lfirst(cell);
			MessageRange before = {range.first, id};

			before.last.offset--;
			rows += merge(target, before, true, gaps);
			run_statement(delete_new_key_sql(target, id));
			rows += run_statement(change_key_sql(target, id));
			range.first = id;
			range.first.offset++;
		}
	return rows + merge(target, range, is_true(survey[SURVEY_DELETES]), gaps);
}
