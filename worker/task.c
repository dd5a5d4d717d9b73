/*
 * task.c
 *		One step of a task: a look for work, a batch, or a note of its failure.
 */
#include <stdlib.h>
#include <string.h>

#include "task.h"

/* After a batch, more is likely to come soon.  The pause doubles while none does. */
#define FIRST_PAUSE_MS 100
#define INACTIVE_PAUSE_MS 5000

#define FIRST_BACKOFF_MS 250
#define LAST_BACKOFF_MS 30000

#define MAX_INTERNAL_ERRORS 3

/* A failure that takes this long is likely to do so again. */
#define STALL_MS 1000

#define KAFKA_OUT_OF_REACH "HV00N"

/* The columns of kafka._assignments() and kafka._run_task() */
enum
{
	ASSIGNED_NAME,
	ASSIGNED_TASK,
	ASSIGNED_REVISION,
	ASSIGNED_IS_ACTIVE,
	ASSIGNED_POLL_MS
};

enum
{
	BATCH_MESSAGES,
	BATCH_HAS_MORE,
	BATCH_IS_PERIODIC,
	BATCH_IDLE_TEST
};

/* SQLSTATEs, or their beginnings, of faults that pass with nobody's help. */
static const char *const passing_faults[] = {
	"08",	 /* a lost connection */
	"40",	 /* a deadlock */
	"53",	 /* a lack of resources */
	"55006", /* an object in use */
	"55P03", /* a lock timeout */
	"57",	 /* a timeout, a cancel or a shutdown */
	"58",	 /* a system error, such as a lost segment */
	"HV00N", /* Kafka or the registry is out of reach */
	"HV000", /* or has an error */
};

static char *
copy_value(const PGresult *result, int row, int column)
{
	if (PQgetisnull(result, row, column))
		return NULL;
	return checked(strdup(PQgetvalue(result, row, column)));
}

static bool
is_true(const PGresult *result, int row, int column)
{
	return PQgetvalue(result, row, column)[0] == 't';
}

Task *
task_create(const PGresult *assignments, int row)
{
	Task *task = checked(calloc(1, sizeof(Task)));

	task->name = copy_value(assignments, row, ASSIGNED_NAME);
	task->number = copy_value(assignments, row, ASSIGNED_TASK);
	task->revision = copy_value(assignments, row, ASSIGNED_REVISION);
	task->is_active = is_true(assignments, row, ASSIGNED_IS_ACTIVE);
	task->poll_ms =
		(int) strtol(PQgetvalue(assignments, row, ASSIGNED_POLL_MS), NULL, 10);
	task->pause_ms = FIRST_PAUSE_MS;
	return task;
}

/* No two connectors share a revision. */
bool
task_matches(const Task *task, const PGresult *assignments, int row)
{
	return strcmp(task->revision, PQgetvalue(assignments, row, ASSIGNED_REVISION)) == 0 &&
		   strcmp(task->number, PQgetvalue(assignments, row, ASSIGNED_TASK)) == 0 &&
		   task->is_active == is_true(assignments, row, ASSIGNED_IS_ACTIVE);
}

void
task_free(Task *task)
{
	free(task->idle_test);
	free(task->name);
	free(task->number);
	free(task->revision);
	free(task);
}

/*
 * A comment puts the connector's name into pg_stat_activity.query.  application_name
 * would show it to every role, cut it short, and lose what is not ASCII.
 */
static PGresult *
run_named_query(const Task *task, PGconn *session, const char *sql, int count,
				const char *const *values)
{
	char *named = text_of("-- connector %.*s\n%s", (int) strcspn(task->name, "\r\n"),
						  task->name, sql);
	PGresult *result = run_query(session, named, count, values);

	free(named);
	return result;
}

static void
forget_idle_test(Task *task)
{
	free(task->idle_test);
	task->idle_test = NULL;
}

/* How long its next step should take. */
int64_t
task_usual_ms(const Task *task)
{
	return task->idle_test != NULL || task->backoff_ms > 0 ? 0 : task->batch_ms;
}

static int64_t
next_pause(Task *task)
{
	int64_t pause = Min(task->pause_ms, task->poll_ms);

	task->pause_ms = 2 * pause;
	if (!task->is_active)
		return INACTIVE_PAUSE_MS;

	/* Idle tasks look at the same moments: a waking costs more than a look. */
	return pause < task->poll_ms ? pause : pause - clock_ms() % pause;
}

/* Whether to try again after an error with this SQLSTATE. */
static bool
may_pass(Task *task, const char *code)
{
	/* Greenplum reports some lost connections to its segments so, but only once. */
	if (strcmp(code, "XX000") == 0)
		return ++task->internal_errors < MAX_INTERNAL_ERRORS;

	task->internal_errors = 0;
	for (int i = 0; i < lengthof(passing_faults); i++)
		if (strncmp(code, passing_faults[i], strlen(passing_faults[i])) == 0)
			return true;
	return false;
}

/* Each failed batch takes its own record of the lag with it. */
static void
record_lag(const Task *task, PGconn *session, const char *code)
{
	const char *values[] = {task->name, task->number, task->revision,
							strncmp(code, "HV", 2) == 0 ? "true" : "false"};

	/* A lost session would only meet the same fault. */
	if (strncmp(code, "08", 2) != 0)
		PQclear(run_named_query(
			task, session,
			"SELECT kafka._watch_task($1, $2::int, $3::bigint, $4::boolean)",
			lengthof(values), values));
}

static int64_t
back_off(Task *task, PGconn *session, const PGresult *failure, int64_t took_ms)
{
	bool is_lasting = !may_pass(task, error_code(failure));
	char *error = error_text(session, failure);
	const char *values[] = {task->name, task->number, task->revision, error,
							is_lasting ? "true" : "false"};

	if (task->is_active && ms_since_stop() < 0)
	{
		say("task %s of connector \"%s\" %s: %s", task->number, task->name,
			is_lasting ? "has failed" : "will try again", error);
		PQclear(run_named_query(
			task, session,
			"SELECT kafka._note_error($1, $2::int, $3::bigint, $4, $5::boolean)",
			lengthof(values), values));
		if (!is_lasting)
			record_lag(task, session, error_code(failure));
	}
	free(error);

	/*
	 * One deadlock or cancel is no reason to queue behind the tasks that have no
	 * broker.
	 */
	task->is_stalled =
		took_ms >= STALL_MS &&
		(task->backoff_ms > 0 || strcmp(error_code(failure), KAFKA_OUT_OF_REACH) == 0);
	task->backoff_ms = task->backoff_ms == 0 ? FIRST_BACKOFF_MS
											 : Min(2 * task->backoff_ms, LAST_BACKOFF_MS);
	return task->backoff_ms;
}

static int64_t
note_batch(Task *task, const PGresult *result, int64_t took_ms)
{
	bool did_work = strcmp(PQgetvalue(result, 0, BATCH_MESSAGES), "0") != 0;

	task->idle_test = copy_value(result, 0, BATCH_IDLE_TEST);
	task->backoff_ms = 0;
	task->internal_errors = 0;
	task->is_stalled = false;
	if (did_work)
		task->batch_ms = took_ms;
	if (is_true(result, 0, BATCH_IS_PERIODIC))
		return task->poll_ms;
	if (did_work)
		task->pause_ms = FIRST_PAUSE_MS;
	return did_work && is_true(result, 0, BATCH_HAS_MORE) ? 0 : next_pause(task);
}

static int64_t
look_for_work(Task *task, PGconn *session)
{
	int64_t started = clock_ms();
	PGresult *result = run_named_query(task, session, task->idle_test, 0, NULL);
	int64_t wait = AT_ONCE;

	if (succeeded(result) && is_true(result, 0, 0))
		wait = next_pause(task);
	else
	{
		/* A batch would only wait for Kafka again, but explains other faults better. */
		forget_idle_test(task);
		if (strcmp(error_code(result), KAFKA_OUT_OF_REACH) == 0)
			wait = back_off(task, session, result, clock_ms() - started);
	}
	PQclear(result);
	return wait;
}

static int64_t
run_batch(Task *task, PGconn *session)
{
	const char *values[] = {task->name, task->number, task->revision};
	int64_t started = clock_ms();
	PGresult *result = run_named_query(
		task, session, "SELECT * FROM kafka._run_task($1, $2::int, $3::bigint)",
		lengthof(values), values);
	int64_t took_ms = clock_ms() - started;
	int64_t wait;

	forget_idle_test(task);
	wait = succeeded(result) ? note_batch(task, result, took_ms)
							 : back_off(task, session, result, took_ms);
	PQclear(result);
	return wait;
}

/* Returns how long to wait before the next step, or AT_ONCE. */
int64_t
task_step(Task *task, PGconn **session)
{
	if (!ensure_session(session))
		return back_off(task, *session, NULL, 0);
	return task->idle_test != NULL ? look_for_work(task, *session)
								   : run_batch(task, *session);
}
