/*
 * run.c
 *		The functions that run a connector's batches, for its users and for workers.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "compat/compat.h"
#include "connector/batch.h"
#include "connector/call.h"
#include "connector/lag_store.h"
#include "connector/owner.h"
#include "connector/stage.h"
#include "connector/task_lock.h"
#include "util/own_table.h"
#include "util/progress.h"
#include "util/result.h"
#include "util/sql.h"
#include "util/strings.h"

typedef enum BatchKind
{
	BATCH_NEXT,	  /* the next messages or rows */
	BATCH_REPLAY, /* a sink's dead letters */
	BATCH_WATCH	  /* only a look at the lag */
} BatchKind;

typedef struct BatchCall
{
	Batch batch;
	BatchKind kind;
} BatchCall;

SQL_FUNCTION(kafka_fdw_run_connector);
SQL_FUNCTION(kafka_fdw_replay_dead_letters);
SQL_FUNCTION(kafka_fdw_run_task);
SQL_FUNCTION(kafka_fdw_watch_task);
SQL_FUNCTION(kafka_fdw_note_error);

static void
do_batch(void *arg)
{
	BatchCall *call = arg;
	bool is_sink = connector_is_sink(call->batch.connector);

	if (call->kind == BATCH_REPLAY)
		sink_replay(&call->batch);
	else if (call->kind == BATCH_WATCH)
		(is_sink ? sink_watch : source_watch)(&call->batch);
	else
		(is_sink ? sink_load : source_send)(&call->batch);
}

/* Statements on the stage can have megabytes, and tell the user nothing. */
static void
drop_own_statement(ErrorData *error)
{
	char *cut = error->context != NULL ? strstr(error->context, OWN_SQL_MARK) : NULL;

	if (error->internalquery != NULL && strstr(error->internalquery, OWN_SQL_MARK))
		error->internalquery = NULL;
	if (cut == NULL)
		return;
	while (cut > error->context && *cut != '\n')
		cut--;
	*cut = '\0';
	if (cut == error->context)
		error->context = NULL;
}

/*
 * Runs a batch of a locked connector, and records it.  One that finds nothing writes
 * at most the time of its check.  Returns false, with nothing done, if the batch needs
 * the connector alone.
 */
static bool
try_batch(Connector *connector, int task, BatchKind kind, Batch *result)
{
	BatchCall call = {{connector, task, {.last_run_at = GetCurrentTimestamp()}}, kind};
	Batch *batch = &call.batch;
	int64 earlier_rows = progress_mark();
	ErrorData *error;
	ListCell *cell;

	batch->checked_at = batch->totals.last_run_at;
	initStringInfo(&batch->changes);
	if (kind != BATCH_WATCH)
		fire_deferred_triggers();
	error = try_as_owner(connector, do_batch, &call);
	if (error != NULL && must_run_alone(connector, error))
	{
		progress_end_since(earlier_rows);
		return false;
	}
	if (error != NULL)
	{
		drop_own_statement(error);
		ReThrowError(error);
	}

	/* All tasks' runs are numbered together, and they share the list of active topics. */
	if (task != ALL_TASKS && (batch->totals.messages > 0 || batch->topic_errors != NIL))
		refresh_other_tasks(connector, task);
	foreach(cell, batch->topic_errors)
		record_run(&batch->changes, connector, task,
				   (Totals){.last_run_at = batch->totals.last_run_at}, lfirst(cell));
	if (batch->totals.messages > 0)
		record_run(&batch->changes, connector, task, batch->totals, NULL);
	for (int i = 0; i < connector->ntasks; i++)
	{
		if (!batch_has_task(batch, i))
			continue;
		if (kind == BATCH_NEXT)
			connector->tasks[i].error = NULL;
		if (kind != BATCH_WATCH)
			record_task(&batch->changes, connector, i);
		if (kind != BATCH_REPLAY)
			record_check(batch, i);
	}
	if (batch->changes.len > 0)
		own_table_apply(&batch->changes);
	progress_end_since(earlier_rows);
	*result = *batch;
	return true;
}

/* For a connector that is locked whole. */
static Batch
run_batch(Connector *connector, int task, BatchKind kind)
{
	Batch batch = {0};

	Assert(!connector->is_shared);
	(void) try_batch(connector, task, kind, &batch);
	return batch;
}

Datum
kafka_fdw_run_connector(PG_FUNCTION_ARGS)
{
	Connector *connector = connector_find_for_update(connector_name_argument(fcinfo));
	List *errors = NIL;

	if (connector->state != STATE_RUNNING)
		PG_RETURN_INT64(0);
	for (int task = 0; task < connector->ntasks; task++)
		if (connector->tasks[task].has_failed)
			errors = lappend(errors, (char *) connector->tasks[task].error);
	if (errors != NIL)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("connector \"%s\" has failed", connector->name),
				 errdetail("%s", join_strings(errors, "\n")),
				 errhint("Remove the cause, and call kafka.restart_connector().")));
	PG_RETURN_INT64(run_batch(connector, ALL_TASKS, BATCH_NEXT).totals.messages);
}

Datum
kafka_fdw_replay_dead_letters(PG_FUNCTION_ARGS)
{
	Connector *connector = connector_find_for_update(connector_name_argument(fcinfo));

	if (!connector_is_sink(connector))
		PG_RETURN_INT64(0);
	PG_RETURN_INT64(run_batch(connector, ALL_TASKS, BATCH_REPLAY).totals.messages);
}

/* Whether the worker that gave these arguments (name, task, revision) is up to date. */
static bool
is_current(const Connector *connector, FunctionCallInfo fcinfo)
{
	if (connector->revision != PG_GETARG_INT64(2))
		return false;
	connector_check_task(connector, PG_GETARG_INT32(1));
	return true;
}

/* Makes an idle test fail once the task's lag is due to be checked. */
static char *
until_next_check(const char *idle_test, const Task *task)
{
	return psprintf(
		"%s AND pg_catalog.now() OPERATOR(pg_catalog.<) pg_catalog.to_timestamp(" INT64_FORMAT
		")",
		idle_test, (int64) timestamptz_to_time_t(next_check_at(task)) + 1);
}

/*
 * A task that may not run only has its lag looked at: a source's no oftener than need be,
 * since that may scan its table.  Returns false as try_batch does.
 */
static bool
try_task(Connector *connector, FunctionCallInfo fcinfo, Batch *batch)
{
	int task = PG_GETARG_INT32(1);
	Batch watch;

	if (!is_current(connector, fcinfo))
		return true;
	if (connector->state == STATE_RUNNING && !connector->tasks[task].has_failed)
		return try_batch(connector, task, BATCH_NEXT, batch);
	if (connector_is_sink(connector) || check_is_due(&connector->tasks[task]))
		return try_batch(connector, task, BATCH_WATCH, &watch);
	return true;
}

/* A worker's turn at a task. */
Datum
kafka_fdw_run_task(PG_FUNCTION_ARGS)
{
	const char *name = connector_name_argument(fcinfo);
	int task = PG_GETARG_INT32(1);
	Connector *connector = connector_find_for_task(name, task);
	Batch batch = {0};

	while (!try_task(connector, fcinfo, &batch))
		connector = connector_find_alone(name, task);

	if (batch.idle_test != NULL)
		batch.idle_test = until_next_check(batch.idle_test, &connector->tasks[task]);

	result_begin(fcinfo);
	result_add(fcinfo,
			   (Datum[]){Int64GetDatum(batch.totals.messages),
						 BoolGetDatum(batch.has_more),
						 BoolGetDatum(config_is(&connector->config, "mode", "bulk")),
						 text_or_null(batch.idle_test)},
			   (bool[]){false, false, false, batch.idle_test == NULL});
	return (Datum) 0;
}

/* Checks the lag of a task whose batches keep being rolled back, if that is due. */
Datum
kafka_fdw_watch_task(PG_FUNCTION_ARGS)
{
	Connector *connector = connector_find_for_update(connector_name_argument(fcinfo));
	int task = PG_GETARG_INT32(1);

	/* A sink would only wait for Kafka again, but a source counts in its table. */
	if (PG_GETARG_BOOL(3) && connector_is_sink(connector))
		PG_RETURN_VOID();
	if (is_current(connector, fcinfo) && check_is_due(&connector->tasks[task]))
		run_batch(connector, task, BATCH_WATCH);
	PG_RETURN_VOID();
}

/*
 * Records the error of a worker's batch, unless it is out of date or the task has it
 * already.
 */
Datum
kafka_fdw_note_error(PG_FUNCTION_ARGS)
{
	Connector *connector = connector_find_for_update(connector_name_argument(fcinfo));
	int number = PG_GETARG_INT32(1);
	const char *error = PG_GETARG_STRING(3);
	bool is_lasting = PG_GETARG_BOOL(4);
	StringInfoData changes;
	Task *task;

	if (!is_current(connector, fcinfo))
		PG_RETURN_VOID();
	task = &connector->tasks[number];
	if (task->has_failed ||
		(!is_lasting && task->error != NULL && strcmp(task->error, error) == 0))
		PG_RETURN_VOID();

	task->error = error;
	task->has_failed = is_lasting;
	initStringInfo(&changes);
	record_run(&changes, connector, number,
			   (Totals){.last_run_at = GetCurrentTimestamp()}, error);
	record_task(&changes, connector, number);
	own_table_apply(&changes);
	PG_RETURN_VOID();
}
