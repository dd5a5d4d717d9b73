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

/* Even an empty batch keeps the group's offsets in Kafka from expiring. */
#define PROBE_LIFE_MS 300000

/* The columns of kafka._assignments() and kafka._work() */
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
	WORK_MESSAGES,
	WORK_HAS_MORE,
	WORK_PROBE,
	WORK_MARK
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
	"XX000", /* how Greenplum reports a lost gang */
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

static void
forget_probe(Task *task)
{
	free(task->probe);
	free(task->mark);
	task->probe = task->mark = NULL;
}

void
task_free(Task *task)
{
	forget_probe(task);
	free(task->name);
	free(task->number);
	free(task->revision);
	free(task);
}

/* If the probe fails, the batch will show why. */
static bool
is_idle(Task *task, PGconn *session)
{
	PGresult *result;
	bool idle;

	if (task->probe == NULL || task->mark == NULL || clock_ms() > task->probe_expires)
		return false;
	result = run_query(session, task->probe, 0, NULL);
	idle = succeeded(result) && strcmp(PQgetvalue(result, 0, 0), task->mark) == 0;
	PQclear(result);
	return idle;
}

static int64_t
next_pause(Task *task)
{
	int64_t pause = Min(task->pause_ms, task->poll_ms);

	task->pause_ms = 2 * pause;
	if (!task->is_active)
		return INACTIVE_PAUSE_MS;
	if (task->probe == NULL)
		return task->poll_ms;

	/* Idle tasks look at the same moments: a waking costs more than a look. */
	return pause < task->poll_ms ? pause : pause - clock_ms() % pause;
}

static bool
will_pass(const char *code)
{
	for (int i = 0; i < lengthof(passing_faults); i++)
		if (strncmp(code, passing_faults[i], strlen(passing_faults[i])) == 0)
			return true;
	return false;
}

static int64_t
back_off(Task *task, PGconn *session, const PGresult *failure)
{
	bool is_lasting = !will_pass(error_code(failure));
	char *error = error_text(session, failure);
	const char *values[] = {task->name, task->number, task->revision, error,
							is_lasting ? "true" : "false"};

	if (task->is_active && ms_since_stop() < 0)
	{
		say("task %s of connector \"%s\" %s: %s", task->number, task->name,
			is_lasting ? "has failed" : "will try again", error);
		PQclear(run_query(
			session, "SELECT kafka._note_error($1, $2::int, $3::bigint, $4, $5::boolean)",
			lengthof(values), values));
	}
	free(error);

	task->backoff_ms = task->backoff_ms == 0 ? FIRST_BACKOFF_MS
											 : Min(2 * task->backoff_ms, LAST_BACKOFF_MS);
	return task->backoff_ms;
}

static int64_t
note_batch(Task *task, const PGresult *result)
{
	task->probe = copy_value(result, 0, WORK_PROBE);
	task->mark = copy_value(result, 0, WORK_MARK);
	task->probe_expires = clock_ms() + PROBE_LIFE_MS;
	task->backoff_ms = 0;
	task->did_work = strcmp(PQgetvalue(result, 0, WORK_MESSAGES), "0") != 0;
	if (task->did_work)
		task->pause_ms = FIRST_PAUSE_MS;
	return task->did_work && is_true(result, 0, WORK_HAS_MORE) ? 0 : next_pause(task);
}

/* Returns how long to wait before the next step. */
int64_t
task_step(Task *task, PGconn **session)
{
	const char *values[] = {task->name, task->number, task->revision};
	PGresult *result;
	int64_t wait;

	task->did_work = false;
	if (!ensure_session(session))
		return back_off(task, *session, NULL);
	if (is_idle(task, *session))
		return next_pause(task);

	forget_probe(task);
	result = run_query(*session, "SELECT * FROM kafka._work($1, $2::int, $3::bigint)",
					   lengthof(values), values);
	wait =
		succeeded(result) ? note_batch(task, result) : back_off(task, *session, result);
	PQclear(result);
	return wait;
}
