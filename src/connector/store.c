/*
 * store.c
 *		Connectors and their tasks, as the extension's tables keep them.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/timestamp.h"

#include "connector/active_topics.h"
#include "connector/store.h"
#include "util/json.h"
#include "util/lock.h"
#include "util/own_table.h"
#include "util/role.h"
#include "util/sql.h"
#include "util/strings.h"

#define FORMAT_VERSION 2

/* Its tasks' state is in the connector's own row; see the view kafka._task_states. */
#define OLD_FORMAT_VERSION 1
#define FIRST_OLD_COLUMN 7
#define OLD_COLUMNS 13

#define RUNS_KEPT 1000
#define OLD_FORMAT_RUNS_KEPT 1100

/* The columns of kafka._runs and kafka._tasks that can be NULL, from 0. */
enum
{
	RUN_TASK = 3,
	RUN_ERROR = 9
};

enum
{
	TASK_ERROR = 2,
	TASK_LAST_RUN_AT = 10,
	TASK_SOURCE_OFFSET,
	TASK_CEILING,
	TASK_AWAITED
};

static const OwnTable connectors_table = {"_connectors", "_connectors_pkey"};
static const OwnTable tasks_table = {"_tasks", "_tasks_pkey"};
static const OwnTable topics_table = {"_topics", "_topics_pkey"};
static const OwnTable lags_table = {"_task_topics", "_task_topics_pkey"};
static const OwnTable checks_table = {"_task_checks", "_task_checks_pkey"};
static const OwnTable runs_table = {"_runs", "_runs_connector_idx"};

static const char *const state_names[] = {"RUNNING", "PAUSED", "STOPPED"};

void
check_may_lock_connector(void)
{
	if (IsolationUsesXactSnapshot())
		ereport(
			ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("connectors need the isolation level READ COMMITTED"),
			 errdetail("An older snapshot could miss what a worker has done meanwhile."),
			 errhint("Call it after BEGIN ISOLATION LEVEL READ COMMITTED.")));
	if (XactReadOnly)
		ereport(ERROR,
				(errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
				 errmsg("cannot change or run a connector in a read-only transaction")));
}

/*
 * Waits for the connector's running batches, and holds off others until the
 * transaction ends.
 */
void
connector_lock(const char *name)
{
	check_may_lock_connector();
	lock_name(LOCK_CONNECTOR, name, ExclusiveLock);
}

/* The columns of the query in connector_read. */
typedef enum ReadColumn
{
	READ_FORMAT_VERSION = 1,
	READ_ID,
	READ_REVISION,
	READ_OWNER,
	READ_SEARCH_PATH,
	READ_CONFIG,
	READ_STATE,
	READ_TAKES_GROUP_OFFSETS,
	READ_HAS_STARTED,
	READ_ERROR,
	READ_HAS_FAILED,
	READ_MESSAGES,
	READ_ROWS,
	READ_DEAD_LETTERS,
	READ_ERRORS,
	READ_BATCHES,
	READ_SECONDS,
	READ_LAST_RUN_AT,
	READ_CHECKED_AT,
	READ_INCREMENTING,
	READ_TIMESTAMP,
	READ_CEILING,
	READ_AWAITED
} ReadColumn;

/* Zero for NULL. */
static int64
read_int64(int row, ReadColumn column)
{
	return DatumGetInt64(sql_value(row, column, NULL));
}

static Task
read_task(int row)
{
	const char *incrementing = sql_text(row, READ_INCREMENTING);
	bool awaits_nothing;
	Datum awaited = sql_value(row, READ_AWAITED, &awaits_nothing);

	return (Task){.error = sql_text(row, READ_ERROR),
				  .has_failed = DatumGetBool(sql_value(row, READ_HAS_FAILED, NULL)),
				  .totals = {read_int64(row, READ_MESSAGES), read_int64(row, READ_ROWS),
							 read_int64(row, READ_DEAD_LETTERS),
							 read_int64(row, READ_ERRORS), read_int64(row, READ_BATCHES),
							 DatumGetFloat8(sql_value(row, READ_SECONDS, NULL)),
							 read_int64(row, READ_LAST_RUN_AT)},
				  .checked_at = read_int64(row, READ_CHECKED_AT),
				  .source = {{incrementing != NULL,
							  incrementing != NULL ? int64_of(incrementing) : 0,
							  sql_text(row, READ_TIMESTAMP)},
							 awaits_nothing ? NIL : text_array_items(awaited),
							 read_int64(row, READ_CEILING)}};
}

static Connector *
read_connector(const char *name)
{
	Connector *connector = palloc0(sizeof(Connector));
	int version = DatumGetInt32(sql_value(0, READ_FORMAT_VERSION, NULL));

	if (version != FORMAT_VERSION && version != OLD_FORMAT_VERSION)
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg(
				 "connector \"%s\" has format version %d, which this kafka_fdw cannot read",
				 name, version),
			 errhint("Install the release that wrote it, or a later one.")));

	connector->name = name;
	connector->id = DatumGetInt32(sql_value(0, READ_ID, NULL));
	connector->revision = read_int64(0, READ_REVISION);
	connector->owner = sql_text(0, READ_OWNER);
	connector->search_path = sql_text(0, READ_SEARCH_PATH);
	connector->config = config_parse(sql_text(0, READ_CONFIG));
	connector->takes_group_offsets =
		DatumGetBool(sql_value(0, READ_TAKES_GROUP_OFFSETS, NULL));
	connector->has_old_format = version == OLD_FORMAT_VERSION;
	for (TargetState state = 0; state < lengthof(state_names); state++)
		if (strcmp(sql_text(0, READ_STATE), state_names[state]) == 0)
			connector->state = state;

	connector->ntasks = (int) SPI_processed;
	connector->tasks = palloc(connector->ntasks * sizeof(Task));
	for (int task = 0; task < connector->ntasks; task++)
	{
		connector->tasks[task] = read_task(task);
		connector->has_started |= DatumGetBool(sql_value(task, READ_HAS_STARTED, NULL));
	}
	return connector;
}

/* The connector of that name, whoever owns it; or NULL. */
Connector *
connector_read(const char *name)
{
	Connector *connector = NULL;
	SqlSession session;

	sql_begin_privileged(&session);
	sql_query(psprintf(
		"SELECT c.format_version, c.id, c.revision, c.owner, c.search_path, c.config,"
		" c.target_state, t.takes_group_offsets, t.has_started, t.error, t.has_failed, t.messages, t.rows,"
		" t.dead_letters, t.errors, t.batches, t.batch_seconds, t.last_run_at, k.checked_at,"
		" t.source_offset->>'incrementing', t.source_offset->>'timestamp', t.ceiling, t.awaited"
		" FROM kafka._connectors c JOIN kafka._task_states t USING (connector)"
		" LEFT JOIN kafka._task_checks k USING (connector, task)"
		" WHERE connector = %s ORDER BY t.task",
		quote_literal_cstr(name)));
	MemoryContextSwitchTo(session.caller);
	if (SPI_processed > 0)
		connector = read_connector(name);
	sql_end(&session);
	return connector;
}

/* One that the current role may manage.  To other roles it does not exist. */
Connector *
connector_find(const char *name)
{
	Connector *connector = connector_read(name);

	if (connector == NULL || !may_act_as(GetUserId(), connector->owner))
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_OBJECT),
						errmsg("connector \"%s\" does not exist", name),
						errhint("kafka.connector_status lists yours.")));
	return connector;
}

/* Locks it too.  One from an upgrade or an older dump is saved in today's format. */
Connector *
connector_find_for_update(const char *name)
{
	Connector *connector;

	connector_lock(name);
	connector = connector_find(name);
	if (connector->has_old_format)
		connector_save(connector);
	connector->has_old_format = false;
	return connector;
}

bool
may_manage_connector_id(int32 id)
{
	SqlSession session;
	List *rows;

	sql_begin_privileged(&session);
	rows = sql_rows(&session,
					psprintf("SELECT owner FROM kafka._connectors WHERE id = %d", id));
	sql_end(&session);
	return rows != NIL && may_act_as(GetUserId(), *(char **) linitial(rows));
}

/* For ids and revisions. */
int64
next_serial(void)
{
	SqlSession session;
	int64 serial;

	sql_begin_privileged(&session);
	sql_command("SELECT nextval('kafka._connector_serial')");
	serial = DatumGetInt64(sql_value(0, 1, NULL));
	sql_end(&session);
	return serial;
}

static void
add_totals(Totals *sum, const Totals *more)
{
	sum->messages += more->messages;
	sum->rows += more->rows;
	sum->dead_letters += more->dead_letters;
	sum->errors += more->errors;
	sum->batches += more->batches;
	sum->seconds += more->seconds;
	sum->last_run_at = Max(sum->last_run_at, more->last_run_at);
}

/*
 * Gives it the tasks that it should have, with no errors.  The first inherits the
 * totals of any that go.
 */
void
connector_renew_tasks(Connector *connector)
{
	int ntasks =
		connector_is_sink(connector) ? config_int(&connector->config, "tasks.max") : 1;
	Task *tasks = palloc0(ntasks * sizeof(Task));

	for (int task = 0; task < connector->ntasks; task++)
		add_totals(&tasks[task < ntasks ? task : 0].totals,
				   &connector->tasks[task].totals);
	if (connector->ntasks > 0)
		tasks[0].source = connector->tasks[0].source;
	connector->ntasks = ntasks;
	connector->tasks = tasks;
}

/* Fails unless there is such a task.  A stopped connector shows none. */
void
connector_check_task(const Connector *connector, int task)
{
	if (connector->state == STATE_STOPPED || task < 0 || task >= connector->ntasks)
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_OBJECT),
				 errmsg("connector \"%s\" has no task %d", connector->name, task)));
}

/* Batches and errors are numbered together, from 1. */
static int64
count_runs(const Connector *connector)
{
	int64 count = 0;

	for (int task = 0; task < connector->ntasks; task++)
		count +=
			connector->tasks[task].totals.batches + connector->tasks[task].totals.errors;
	return count;
}

/* Stores the connector and all its tasks. */
void
connector_save(const Connector *connector)
{
	Datum name = CStringGetTextDatum(connector->name);
	Datum owner = CStringGetTextDatum(connector->owner);
	Datum values[] = {name,
					  Int32GetDatum(connector->id),
					  Int64GetDatum(connector->revision),
					  owner,
					  CStringGetTextDatum(connector->search_path),
					  jsonb_from_string(config_to_json(&connector->config)),
					  CStringGetTextDatum(state_names[connector->state]),
					  [FIRST_OLD_COLUMN + OLD_COLUMNS] = Int32GetDatum(FORMAT_VERSION)};
	bool nulls[lengthof(values)] = {false};
	StringInfoData changes;

	memset(nulls + FIRST_OLD_COLUMN, true, OLD_COLUMNS);
	initStringInfo(&changes);
	own_table_replace(&changes, &connectors_table, &name, 1, values, nulls);
	own_table_delete(&changes, &tasks_table, &name, 1);
	for (int task = 0; task < connector->ntasks; task++)
		record_task(&changes, connector, task);

	/* record_run replaces one old run with each new one, and would never reach these. */
	for (int age = RUNS_KEPT; connector->has_old_format && age <= OLD_FORMAT_RUNS_KEPT;
		 age++)
		own_table_delete(
			&changes, &runs_table,
			(Datum[]){name, owner, Int64GetDatum(count_runs(connector) - age)}, 3);
	own_table_apply(&changes);
}

/* Removes all but its positions and dead letters. */
void
connector_delete(const char *name)
{
	const OwnTable *tables[] = {&connectors_table, &tasks_table,  &topics_table,
								&lags_table,	   &checks_table, &runs_table};
	Datum key = CStringGetTextDatum(name);
	StringInfoData changes;

	initStringInfo(&changes);
	for (int i = 0; i < lengthof(tables); i++)
		own_table_delete(&changes, tables[i], &key, 1);
	forget_active_topics(&changes, name);
	own_table_apply(&changes);
}

/*
 * Adds a batch or an error to the history, and to the task's totals, which
 * record_task must then store.  Those of ALL_TASKS count as the first task's.
 */
void
record_run(StringInfo changes, Connector *connector, int task, Totals run,
		   const char *error)
{
	Interval duration = {.time = GetCurrentTimestamp() - run.last_run_at};
	int64 number = count_runs(connector) + 1;
	Datum values[] = {CStringGetTextDatum(connector->name),
					  CStringGetTextDatum(connector->owner),
					  Int64GetDatum(number),
					  Int32GetDatum(task),
					  TimestampTzGetDatum(run.last_run_at),
					  IntervalPGetDatum(&duration),
					  Int64GetDatum(run.messages),
					  Int64GetDatum(run.rows),
					  Int64GetDatum(run.dead_letters),
					  text_or_null(error)};
	bool nulls[lengthof(values)] = {
		[RUN_TASK] = task == ALL_TASKS, [RUN_ERROR] = error == NULL};

	run.errors = error != NULL;
	run.batches = error == NULL;
	run.seconds = (double) duration.time / USECS_PER_SEC;
	add_totals(&connector->tasks[Max(task, 0)].totals, &run);
	own_table_replace(changes, &runs_table,
					  (Datum[]){values[0], values[1], Int64GetDatum(number - RUNS_KEPT)},
					  3, values, nulls);
}

/* Stores a task's row.  Nothing is written if it has not changed. */
void
record_task(StringInfo changes, const Connector *connector, int task)
{
	const Task *state = &connector->tasks[task];
	const Totals *totals = &state->totals;
	const SourceState *source = &state->source;
	Datum values[] = {CStringGetTextDatum(connector->name),
					  Int32GetDatum(task),
					  text_or_null(state->error),
					  BoolGetDatum(state->has_failed),
					  Int64GetDatum(totals->messages),
					  Int64GetDatum(totals->rows),
					  Int64GetDatum(totals->dead_letters),
					  Int64GetDatum(totals->errors),
					  Int64GetDatum(totals->batches),
					  Float8GetDatum(totals->seconds),
					  TimestampTzGetDatum(totals->last_run_at),
					  jsonb_from_string(source_offset_to_json(&source->offset)),
					  Int64GetDatum(source->ceiling),
					  text_array(source->awaited),
					  BoolGetDatum(connector->takes_group_offsets),
					  BoolGetDatum(connector->has_started)};
	bool nulls[lengthof(values)] = {[TASK_ERROR] = state->error == NULL,
									[TASK_LAST_RUN_AT] =
										totals->batches + totals->errors == 0,
									[TASK_SOURCE_OFFSET] = !source->offset.is_set,
									[TASK_CEILING] = source->awaited == NIL,
									[TASK_AWAITED] = source->awaited == NIL};

	own_table_replace(changes, &tasks_table, values, 2, values, nulls);
}

/* For when the connector's topics, tasks or offsets may have changed. */
void
forget_lag(const Connector *connector)
{
	Datum name = CStringGetTextDatum(connector->name);
	StringInfoData changes;

	initStringInfo(&changes);
	own_table_delete(&changes, &lags_table, &name, 1);
	own_table_delete(&changes, &checks_table, &name, 1);
	own_table_apply(&changes);
}

char *
source_offset_to_json(const SourceOffset *offset)
{
	return psprintf("{\"incrementing\": " INT64_FORMAT "%s%s}", offset->incrementing,
					offset->timestamp != NULL ? ", \"timestamp\": " : "",
					offset->timestamp != NULL ? json_quote(offset->timestamp) : "");
}
