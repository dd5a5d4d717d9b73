/*
 * upsert.c
 *		Applies staged changes to a table by key, a set at a time.
 *
 * The table ends as if they had been applied one by one, but only each row's last state
 * is written.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "connector/apply.h"
#include "connector/plain.h"
#include "connector/plan_choice.h"
#include "connector/refusal.h"
#include "util/guard.h"
#include "util/sql.h"
#include "util/strings.h"

typedef struct Written
{
	int64 updated;
	int64 inserted;
} Written;

typedef struct CountedStatement
{
	const char *sql;
	int64 rows;
} CountedStatement;

static bool
is_true(const char *value)
{
	return value != NULL && value[0] == 't';
}

static bool
has_privilege(const Target *target, AclMode privilege)
{
	return pg_class_aclcheck(target->pair->table, GetUserId(), privilege) == ACLCHECK_OK;
}

/*
 * On Greenplum, takes the lock that an UPDATE or DELETE will, so that no other session
 * writes between our statements, and two sinks that begin with weaker ones cannot
 * deadlock.
 */
void
lock_for_upserts(const Target *target)
{
	if (mpp_is_coordinator() && has_privilege(target, ACL_UPDATE | ACL_DELETE))
		LockRelationOid(target->pair->table, ExclusiveLock);
}

static void
require_delete_for_moves(const Target *target)
{
	if (!has_privilege(target, ACL_DELETE))
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("permission denied to move a row to another partition of %s",
						qualified_name(target->pair->table)),
				 errhint("Grant DELETE on the table to the connector's owner.")));
}

static bool
key_fixes_partition(const Target *target)
{
	ListCell *cell;

	foreach(cell, target->keys)
		if (column_named(target->pair->table_columns, lfirst(cell))->fixes_partition)
			return true;
	return false;
}

/* Gives rows their new keys.  The UPDATE of their values will count them. */
static void
change_keys(const Target *target, MessageRange range, const Outcome *outcome)
{
	if (!outcome->needs_copies && !key_fixes_partition(target))
	{
		run_statement(change_keys_sql(target, range, outcome));
		return;
	}

	/* Fewer messages at a time will do, which is what any refusal leads to. */
	if (outcome->reuses_keys)
		ereport(ERROR, (errcode(ERRCODE_DATA_EXCEPTION),
						errmsg("a row takes the key that another gives up")));
	run_statement(copy_rows_sql(target, range, outcome));
	if (outcome->vacated_keys.len == 0)
		return;
	require_delete_for_moves(target);
	run_statement(delete_sql(target, range, outcome->vacated_keys.data));
}

static void
note_written_keys(Target *target, MessageRange range, const Outcome *outcome)
{
	if (target->keeps_rows)
		target->written_keys =
			lappend(target->written_keys, written_keys_sql(target, range, outcome));
}

static Written
write_last_states(Target *target, MessageRange range, const Outcome *outcome)
{
	const char *move = insert_moved_sql(target, range, outcome);
	const char *update = update_sql(target, range, outcome);
	Written written = {0};

	/* The UPDATE cannot move a row to its new partition, but it will count it. */
	if (move != NULL && run_statement(move) > 0)
	{
		require_delete_for_moves(target);
		run_statement(delete_moved_sql(target, range, outcome));
	}
	if (update != NULL)
		written.updated = run_statement(update);
	written.inserted = run_statement(insert_new_sql(target, range, outcome));
	note_written_keys(target, range, outcome);
	return written;
}

static char *
stored_keys(const Target *target, MessageRange range, Snapshot snapshot, CommandId before)
{
	SqlSession session;
	char *digest;

	sql_begin(&session);
	PushCopiedSnapshot(snapshot);
	GetActiveSnapshot()->curcid = before;
	sql_query(stored_keys_sql(target, range));
	digest = MemoryContextStrdup(session.caller, sql_text(0, 1));
	PopActiveSnapshot();
	sql_end(&session);
	return digest;
}

static void
report_race(const Target *target)
{
	ereport(ERROR, (errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
					errmsg("another session has written keys of %s during an upsert",
						   qualified_name(target->pair->table))));
}

/*
 * Call it if other rows were written than expected.  A trigger may have wished it so.  Or
 * another session has committed a key after the UPDATE missed it, and the INSERT has
 * then left it out too.  So we compare the table then and now, without our own writes.
 */
static void
check_no_key_appeared(const Target *target, MessageRange range, Snapshot start)
{
	if (!mpp_is_coordinator() &&
		strcmp(stored_keys(target, range, start, start->curcid),
			   stored_keys(target, range, GetLatestSnapshot(), start->curcid)) != 0)
		report_race(target);
}

static void
run_counted(void *arg)
{
	CountedStatement *statement = arg;

	statement->rows = run_statement(statement->sql);
}

/*
 * Returns false if it has written nothing.  ON CONFLICT asks more of a row and of the
 * role than an UPDATE does, so its errors do not count.
 */
static bool
try_on_conflict(Target *target, MessageRange range, bool are_distinct, int64 *rows)
{
	CountedStatement statement;
	ErrorData *error;

	statement.sql = on_conflict_sql(target, range, are_distinct);
	error = run_in_subtransaction(run_counted, &statement);
	if (error != NULL && would_fail_again(error->sqlerrcode))
		ReThrowError(error);
	if (error != NULL)
		return false;
	note_written_keys(target, range, NULL);
	*rows = statement.rows;
	return true;
}

static int64
apply_last_messages(Target *target, MessageRange range, char **survey, Snapshot start,
					bool tries_on_conflict)
{
	int64 deleted = is_true(survey[SURVEY_HAS_DELETES])
						? run_statement(delete_sql(target, range, NULL))
						: 0;
	Written written;
	int64 rows;

	if (tries_on_conflict && try_on_conflict(target, range, false, &rows))
		return deleted + rows;
	written = write_last_states(target, range, NULL);
	if (written.updated + written.inserted < int64_of(survey[SURVEY_ROWS]) &&
		list_length(target->keys) < list_length(target->pair->paired))
		check_no_key_appeared(target, range, start);
	return deleted + written.updated + written.inserted;
}

/*
 * The outcome rests on the rows that are there, so they must stay as they are.  One that
 * comes between our two statements has not been locked.
 */
static Outcome *
lock_and_work_out(const Target *target, MessageRange range)
{
	/* A view may have no rows to lock. */
	bool locks = !mpp_is_coordinator() &&
				 get_rel_relkind(target->pair->table) != RELKIND_VIEW &&
				 update_sql(target, range, NULL) != NULL;
	int64 locked = locks ? run_statement(lock_rows_sql(target, range)) : 0;
	Outcome *outcome = work_out_outcome(target, history_sql(target, range));

	if (locks && locked != outcome->stored_keys &&
		run_statement(lock_rows_sql(target, range)) != locked)
		report_race(target);
	return outcome;
}

static int64
apply_history(Target *target, MessageRange range, Snapshot start)
{
	Written written = {0};
	Outcome *outcome = lock_and_work_out(target, range);
	int64 deleted = 0;

	target->has_unchanged_value |= outcome->has_unchanged_value;
	target->has_dropped_delete |= outcome->drops_delete && target->version != NULL;

	/*
	 * The search for refusals cannot halve one message, whose rows may shift their
	 * keys.
	 */
	if (outcome->reuses_keys && outcome->middle != 0 &&
		compare_message_ids(&range.first, &range.last) == 0)
	{
		MessageRange rest = range;
		int64 rows;

		range.before = outcome->middle;
		rest.after = outcome->middle - 1;
		rows = upsert_messages(target, range);
		return rows + upsert_messages(target, rest);
	}

	if (outcome->deleted_keys.len > 0)
		deleted = run_statement(delete_sql(target, range, outcome->deleted_keys.data));
	if (outcome->old_keys.len > 0)
		change_keys(target, range, outcome);
	if (outcome->changes.len > 0)
		written = write_last_states(target, range, outcome);
	if (written.inserted != outcome->new_rows)
		check_no_key_appeared(target, range, start);
	return deleted + written.updated + written.inserted;
}

static int64
survey_and_apply(Target *target, MessageRange range, bool tries_on_conflict)
{
	char **survey = linitial(run_query(survey_sql(target, range)));
	Snapshot start;
	int64 rows;
	int plans;

	if (is_true(survey[SURVEY_LACKS_KEY]))
		refuse_missing_key(target);
	if (is_true(survey[SURVEY_LACKS_VERSION]))
		ereport(
			ERROR,
			(errcode(ERRCODE_NOT_NULL_VIOLATION),
			 errmsg("the message has no value for version.field (%s)", target->version),
			 errhint(
				 "Choose a field that every change has, deletes too, such as Debezium's source.lsn.")));
	target->has_split_key |= is_true(survey[SURVEY_HAS_SPLIT_KEY]);

	plans = begin_plans_for_keys(target, int64_of(survey[SURVEY_KEYS]));
	CommandCounterIncrement();
	start = RegisterSnapshot(GetLatestSnapshot());
	if (is_true(survey[SURVEY_NEEDS_HISTORY]) || is_true(survey[SURVEY_HAS_SPLIT_KEY]) ||
		(is_true(survey[SURVEY_HAS_DELETES]) && target->marks_deletes) ||
		target->version != NULL || target->is_replay)
		rows = apply_history(target, range, start);
	else
		rows = apply_last_messages(target, range, survey, start, tries_on_conflict);
	UnregisterSnapshot(start);
	end_plans_for_keys(plans);
	return rows;
}

/* Returns the number of rows that were written or deleted. */
int64
upsert_messages(Target *target, MessageRange range)
{
	int64 rows;

	if (target->is_direct)
		return run_statement(on_conflict_sql(target, range, true));
	if (!is_whole_stage(range) || !may_use_on_conflict(target))
		return survey_and_apply(target, range, false);
	if (!is_true(*(char **) linitial(run_query(are_distinct_rows_sql(target, range)))))
		return survey_and_apply(target, range, true);
	target->had_distinct_rows = try_on_conflict(target, range, true, &rows);
	return target->had_distinct_rows ? rows : survey_and_apply(target, range, false);
}
