/*
 * apply.c
 *		Applies a stage to a sink's table, and finds the messages that the table refuses.
 */
#include "postgres.h"

#include "compat/compat.h"
#include "connector/apply.h"
#include "connector/plain.h"
#include "connector/refusal.h"
#include "connector/row_check.h"
#include "connector/stage_index.h"
#include "util/guard.h"
#include "util/sql.h"

/* How often other sessions' writes may make us apply the same messages again. */
#define MAX_RETRIES 10
#define MAX_UNIQUE_RETRIES 2

/* One try at applying some messages. */
typedef struct Attempt
{
	Target target; /* a copy, since what a failed try has noted must not last */
	MessageRange range;
	int64 rows;
} Attempt;

/* The search for refused messages in a stage that has failed as a whole. */
typedef struct Search
{
	Target *target;
	int64 max_refusals;
	MessageId *ids;
	MemoryContext attempt_context;
	int64 rows;
	List *refusals;
} Search;

static void
apply_range(void *arg)
{
	Attempt *attempt = arg;

	attempt->rows = write_messages(&attempt->target, attempt->range);
}

/*
 * Whether an upsert may have met a key that another session has just written.  Among
 * several messages, a duplicate is left to the search, which tries each again anyway.
 */
static bool
may_be_race(const Attempt *attempt, const ErrorData *error, int retries)
{
	if (attempt->target.keys == NIL)
		return false;
	if (error->sqlerrcode == ERRCODE_UNIQUE_VIOLATION)
		return retries < MAX_UNIQUE_RETRIES &&
			   compare_message_ids(&attempt->range.first, &attempt->range.last) == 0;
	return error->sqlerrcode == ERRCODE_T_R_SERIALIZATION_FAILURE &&
		   retries < MAX_RETRIES;
}

/* Returns NULL, or the error with which the table may have refused a row. */
static ErrorData *
try_range(Target *target, MessageRange range, int64 *rows)
{
	Attempt attempt;
	ErrorData *error;
	int retries = 0;

	do
	{
		attempt = (Attempt){*target, range};
		error = run_in_subtransaction(apply_range, &attempt);
	} while (error != NULL && may_be_race(&attempt, error, retries++));

	/* This is true of the messages, whether or not they went in. */
	target->has_split_key = attempt.target.has_split_key;
	if (error != NULL && !may_be_refusal(error->sqlerrcode))
		ReThrowError(error);
	if (error != NULL)
		return error;

	*rows += attempt.rows;
	target->has_unchanged_value = attempt.target.has_unchanged_value;
	target->has_dropped_delete = attempt.target.has_dropped_delete;
	target->had_distinct_rows = attempt.target.had_distinct_rows;
	if (attempt.target.truncated_version != target->truncated_version)
		target->truncated_version =
			MemoryContextStrdup(CurTransactionContext, attempt.target.truncated_version);
	return NULL;
}

/* Notes a message for a dead letter, in the search's own memory; or fails the batch. */
static void
refuse_message(Search *search, MessageId id, ErrorData *error)
{
	const char *part = refused_part(search->target, id, error);
	const char *reason = refusal_reason(part, error);
	const char *text = error_with_advice(reason, error);
	MemoryContext caller;
	Refusal *refusal;

	if (part == NULL && is_doubtful(error->sqlerrcode))
		ReThrowError(error);
	if (search->max_refusals == NO_TOLERANCE)
		ereport(
			ERROR,
			(errcode(error->sqlerrcode == ERRCODE_INTERNAL_ERROR ? ERRCODE_DATA_EXCEPTION
																 : error->sqlerrcode),
			 errmsg("could not apply topic \"%s\" partition " INT64_FORMAT
					" offset " INT64_FORMAT ": %s",
					search->target->pair->options->topic, id.partition, id.offset,
					reason),
			 error->detail != NULL ? errdetail("%s", error->detail) : 0,
			 errhint("%s",
					 error->hint != NULL
						 ? error->hint
						 : "To go on past such messages, set errors.tolerance to all.")));

	caller = MemoryContextSwitchTo(GetMemoryChunkContext(search->ids));
	refusal = palloc(sizeof(Refusal));
	*refusal = (Refusal){id, 0, pstrdup(text)};
	search->refusals = lappend(search->refusals, refusal);
	MemoryContextSwitchTo(caller);
}

static bool
has_given_up(const Search *search)
{
	return list_length(search->refusals) > Max(search->max_refusals, 0);
}

/*
 * Applies the messages with these numbers, or else as many of them as the table takes.
 * Returns whether it took all.  "has_failed" saves trying them together.
 */
static bool
apply_part(Search *search, int first, int last, bool has_failed)
{
	int middle = first + (last - first) / 2;

	if (has_given_up(search))
		return false;
	if (!has_failed || first == last)
	{
		ErrorData *error;

		MemoryContextReset(search->attempt_context);
		error = try_range(search->target,
						  (MessageRange){search->ids[first], search->ids[last]},
						  &search->rows);
		if (error != NULL && first == last)
			refuse_message(search, search->ids[first], error);
		if (error == NULL || first == last)
			return error == NULL;
	}

	/* If the first half goes in, the second has the cause. */
	apply_part(search, middle + 1, last, apply_part(search, first, middle, false));
	return false;
}

/* Tries each half of the staged messages in turn, down to those that are to blame. */
static void
apply_by_halves(Search *search, ErrorData *error)
{
	List *ids = run_query(message_ids_sql(source_from(search->target, all_messages)));
	MemoryContext caller;
	ListCell *cell;
	int count = 0;

	if (ids == NIL)
		ReThrowError(error);
	search->ids = palloc(list_length(ids) * sizeof(MessageId));
	foreach(cell, ids)
		search->ids[count++] = message_id_in(lfirst(cell));

	search->attempt_context = AllocSetContextCreate(
		CurrentMemoryContext, "kafka_fdw attempt", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(search->attempt_context);
	apply_part(search, 0, count - 1, true);
	MemoryContextSwitchTo(caller);
}

static void
check_rows(void *arg)
{
	Search *search = arg;

	if (may_check_rows(search->target))
		check_staged_rows(search->target, &search->refusals);
}

/* What this misses, as after an error of its own, is found by halving. */
static void
find_refusals_at_once(Search *search)
{
	ErrorData *error = run_in_subtransaction(check_rows, search);

	if (error != NULL && would_fail_again(error->sqlerrcode))
		ReThrowError(error);
	if (error != NULL)
		elog(DEBUG1, "a sink could not check all its rows at once: %s", error->message);
	search->refusals = sort_refusals(search->refusals);
}

/*
 * Applies all staged rows, and returns how many rows of the table that changed.  The
 * messages that it refuses are put into "refusals", in order; under NO_TOLERANCE the
 * first is an error.  With more than the most it gives up, and the caller must roll back.
 */
int64
apply_stage(Target *target, int64 max_refusals, List **refusals)
{
	Search search = {target, max_refusals};
	ErrorData *error = try_range(target, all_messages, &search.rows);

	if (error == NULL)
		return search.rows;

	/* What fails with no rows at all is no message's fault. */
	if (try_range(target, no_messages, &search.rows) != NULL)
		ReThrowError(error);

	if (max_refusals != NO_TOLERANCE)
		find_refusals_at_once(&search);
	if (!has_given_up(&search))
	{
		index_stage(refused_ids(search.refusals));
		if (search.refusals != NIL)
			error = try_range(target, all_messages, &search.rows);
		if (error != NULL)
			apply_by_halves(&search, error);
	}
	*refusals = sort_refusals(search.refusals);
	return search.rows;
}
