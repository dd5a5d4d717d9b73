/*
 * write.c
 *		Writes some of the stage's messages to the table, with their truncates.
 */
#include "postgres.h"

#include "connector/apply.h"
#include "connector/bulk_insert.h"
#include "connector/plain.h"
#include "util/sql.h"

/* The column of message_ids_sql that follows the id's. */
#define MESSAGE_HAS_DELETE 3

/* From a row of message_ids_sql. */
MessageId
message_id_in(char **row)
{
	return (MessageId){int64_of(row[0]), int64_of(row[1]), int64_of(row[2])};
}

/*
 * Carries out the last of some messages' truncates, and narrows the range or the target
 * so that what it undoes is left out.
 */
static int64
apply_truncate(Target *target, MessageRange *range)
{
	List *rows = run_query(last_truncate_sql(target, *range));
	const char *last = rows != NIL ? *(char **) linitial(rows) : NULL;
	int64 written = 0;

	if (rows == NIL)
		return 0;
	if (target->truncates == TRUNCATE_REFUSED)
		ereport(ERROR,
				(errcode(ERRCODE_DATA_EXCEPTION),
				 errmsg("cannot apply a truncate event: %s", target->truncate_problem),
				 errhint("%s", target->truncate_hint)));
	if (last == NULL)
		ereport(
			ERROR,
			(errcode(ERRCODE_NOT_NULL_VIOLATION),
			 errmsg("the truncate event has no value for version.field (%s)",
					target->version),
			 errhint(
				 "Take the version from the envelope, as with origin 'envelope', path '$.source.lsn'.")));

	if (target->truncates == TRUNCATE_BY_VERSION)
		target->truncated_version = last;
	else
		range->after = int64_of(last);

	/* Rows that are only marked keep their values, and so must get them first. */
	if (range->after != 0 && target->marks_deletes && target->keys != NIL)
		written = upsert_messages(
			target, (MessageRange){range->first, range->last, .before = range->after});
	return written + run_statement(truncate_sql(target));
}

/*
 * A delete that cascades takes the rows that point to its own at that moment.  So no
 * other change may pass one, in either direction.
 */
static int64
upsert_between_deletes(Target *target, MessageRange range)
{
	List *messages = run_query(message_ids_sql(stage_from(target, range)));
	bool is_deleting = false;
	int64 rows = 0;
	ListCell *cell;

	foreach(cell, messages)
	{
		char **message = lfirst(cell);
		bool deletes = message[MESSAGE_HAS_DELETE][0] == 't';

		if (deletes != is_deleting && cell != list_head(messages))
		{
			rows += upsert_messages(target, range);
			range.first = message_id_in(message);
		}
		range.last = message_id_in(message);
		is_deleting = deletes;
	}
	return rows + upsert_messages(target, range);
}

static int64
insert_messages(const Target *target, MessageRange range)
{
	const char *sql = insert_sql(target, range);

	/* The rows from before a truncate are gone. */
	if (target->keeps_rows)
		return stage_save(APPLIED_FILE, sql, range.after != 0);
	if (target->is_direct || (is_whole_stage(range) && is_plain_insert(target)))
		return run_bulk_insert(sql);
	return run_statement(sql);
}

/* Returns the number of rows that were written or deleted. */
int64
write_messages(Target *target, MessageRange range)
{
	int64 rows = 0;
	ListCell *cell;

	if (target->keys != NIL)
		lock_for_upserts(target);
	if (saves_mapped_rows(target))
		stage_save(MAPPED_FILE, mapped_rows_sql(target, range), true);
	if (target->has_truncates && target->truncates != TRUNCATE_IGNORED)
		rows = apply_truncate(target, &range);

	if (target->pair->paired == NIL)
		return rows;
	if (target->keys == NIL)
		return rows + insert_messages(target, range);
	rows += target->deletes_cascade ? upsert_between_deletes(target, range)
									: upsert_messages(target, range);

	/* Only now, when the table can refuse nothing more, since no rollback undoes this. */
	foreach(cell, target->written_keys)
		stage_save(WRITTEN_KEYS_FILE, lfirst(cell), false);
	return rows;
}
