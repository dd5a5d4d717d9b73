/*
 * schedule.c
 *		Keeps this worker's share of the tasks, and gives each its turn.
 *
 * A claim only spreads the load.  Two workers that both believed a task theirs
 * would still take turns at it, since a batch locks its task.
 *
 * A turn takes one of the --jobs.  We cannot see whether it works or hangs, so once it
 * has taken much longer than its task's usually do, it is *late*: it goes on, but leaves
 * its job to another task, in a spare session.  A task that was slow to fail is
 * *stalled*.  Those take no job, and only a few are retried at once, so that however many
 * there are, sessions remain for the others.
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "task.h"

#define REFRESH_MS 1000
#define HEALTHY_FOR_MS 10000

/* A turn is late after twice its usual time, and this. */
#define LATE_MARGIN_MS 100

#define SPARES_FOR_EACH_RETRY 3
#define NEVER INT64_MAX

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t tasks_changed = PTHREAD_COND_INITIALIZER;
static pthread_cond_t refresh_wanted = PTHREAD_COND_INITIALIZER;

/* Guarded by the lock */
static Task *tasks = NULL;
static int64_t refreshed_at = -1;
static bool is_woken = false;
static int64_t alarm_at = NEVER; /* when a waiting runner will next wake by itself */

void
wake_worker(void)
{
	pthread_mutex_lock(&lock);
	is_woken = true;
	pthread_cond_broadcast(&refresh_wanted);
	pthread_cond_broadcast(&tasks_changed);
	pthread_mutex_unlock(&lock);
}

bool
worker_is_healthy(void)
{
	bool is_healthy;

	pthread_mutex_lock(&lock);
	is_healthy = refreshed_at >= 0 && clock_ms() - refreshed_at < HEALTHY_FOR_MS;
	pthread_mutex_unlock(&lock);
	return is_healthy;
}

static bool
connector_is_running(const char *name)
{
	for (Task *task = tasks; task != NULL; task = task->next)
		if (task->is_running && strcmp(task->name, name) == 0)
			return true;
	return false;
}

/*
 * The task whose turn is next, or NULL.  Sets the moment when that may begin, or when
 * to ask again; the end of a turn or a new task can bring it forward.
 */
static Task *
next_task(int64_t *moment)
{
	int64_t now = clock_ms();
	int64_t first_late_at = NEVER;
	int njobs = 0;
	int nretries = 0;
	int nrunning = 0;
	bool may_retry;
	Task *first = NULL;

	for (Task *task = tasks; task != NULL; task = task->next)
		if (task->is_running && task->is_retrying)
			nretries++;
		else if (task->is_running && task->late_at > now)
		{
			njobs++;
			first_late_at = Min(first_late_at, task->late_at);
		}
	for (Task *task = tasks; task != NULL; task = task->next)
		nrunning += task->is_running;
	may_retry =
		nretries == 0 || nretries < options.spare_sessions / SPARES_FOR_EACH_RETRY;

	/* A connector's tasks tend to hang together, so only one may take a spare session. */
	for (Task *task = tasks; task != NULL; task = task->next)
		if (task->is_wanted && !task->is_running && (!first || task->due < first->due) &&
			(task->is_stalled ? may_retry : njobs < options.jobs) &&
			((nrunning < options.jobs && !task->is_stalled) ||
			 !connector_is_running(task->name)))
			first = task;

	*moment = first != NULL ? first->due : NEVER;
	if (njobs >= options.jobs)
		*moment = Min(*moment, first_late_at);
	return first;
}

/* One runner watches the clock for all, since an idle worker's cost is in its wakings. */
static void
await_change(int64_t moment)
{
	if (moment >= alarm_at)
	{
		pthread_cond_wait(&tasks_changed, &lock);
		return;
	}
	alarm_at = moment;
	wait_until(&tasks_changed, &lock, moment);
	if (alarm_at == moment)
		alarm_at = NEVER;
}

/* Wakes a runner, unless one will wake in time. */
static void
call_runner(void)
{
	int64_t moment;

	next_task(&moment);
	if (moment < alarm_at)
		pthread_cond_signal(&tasks_changed);
}

/* The lock is held on entry and on return. */
static void
take_turn(Task *task)
{
	PGconn *session = borrow_session();
	int64_t wait;

	task->is_running = true;
	task->is_retrying = task->is_stalled;
	task->late_at = clock_ms() + 2 * task_usual_ms(task) + LATE_MARGIN_MS;
	call_runner();
	pthread_mutex_unlock(&lock);

	wait = task_step(task, &session);
	return_session(session);

	pthread_mutex_lock(&lock);
	if (wait != AT_ONCE)
		task->due = clock_ms() + wait;
	task->is_running = false;
}

/* There is a runner for each session that the tasks may have. */
static void *
run_tasks(void *arg)
{
	pthread_mutex_lock(&lock);
	while (ms_since_stop() < 0)
	{
		int64_t moment;
		Task *task = next_task(&moment);

		if (task != NULL && task->due <= clock_ms())
			take_turn(task);
		else
			await_change(moment);
	}
	pthread_mutex_unlock(&lock);
	return NULL;
}

static void
want_task(const PGresult *assignments, int row)
{
	Task **link = &tasks;

	while (*link != NULL && !task_matches(*link, assignments, row))
		link = &(*link)->next;
	if (*link == NULL)
	{
		*link = task_create(assignments, row);
		say("%s task %s of connector \"%s\"", (*link)->is_active ? "running" : "watching",
			(*link)->number, (*link)->name);
	}
	(*link)->is_wanted = true;
}

/* NULL means that the claims are lost. */
static void
adopt_assignments(const PGresult *assignments)
{
	for (Task *task = tasks; task != NULL; task = task->next)
		task->is_wanted = false;
	for (int row = 0; row < PQntuples(assignments); row++)
		want_task(assignments, row);

	for (Task **link = &tasks; *link != NULL;)
	{
		Task *task = *link;

		if (task->is_wanted || task->is_running)
		{
			link = &task->next;
			continue;
		}
		*link = task->next;
		task_free(task);
	}

	/* Even with no task new or gone: one that was lost in mid-turn may be back. */
	call_runner();
}

/* Returns NULL on failure, which it logs once for as long as the cause is the same. */
static PGresult *
fetch_assignments(PGconn **session, char **last_error)
{
	PGresult *result = NULL;
	char *error = NULL;

	if (ensure_session(session))
		result = run_query(*session, "SELECT * FROM kafka._assignments()", 0, NULL);

	if (!succeeded(result))
	{
		error = error_text(*session, result);
		if (*last_error == NULL || strcmp(error, *last_error) != 0)
			say("waiting for a database with extension kafka_fdw: %s", error);
		PQclear(result);
		result = NULL;

		/* Tasks that we do not run must be free for others. */
		PQfinish(*session);
		*session = NULL;

		/* They are likely lost too, and each would cost some task a turn to find out. */
		close_free_sessions();
	}
	free(*last_error);
	*last_error = error;
	return result;
}

void
run_worker(void)
{
	int nrunners = options.jobs + options.spare_sessions;
	pthread_t *runners = checked(calloc(nrunners, sizeof(pthread_t)));
	PGconn *session = NULL;
	char *last_error = NULL;

	for (int i = 0; i < nrunners; i++)
		if (pthread_create(&runners[i], NULL, run_tasks, NULL) != 0)
			die("could not start a thread");

	while (ms_since_stop() < 0)
	{
		PGresult *assignments = fetch_assignments(&session, &last_error);

		pthread_mutex_lock(&lock);
		adopt_assignments(assignments);
		refreshed_at = assignments != NULL ? clock_ms() : -1;
		if (!is_woken)
			wait_until(&refresh_wanted, &lock, clock_ms() + REFRESH_MS);
		is_woken = false;
		pthread_mutex_unlock(&lock);
		PQclear(assignments);
		close_spare_sessions();
	}

	PQfinish(session);
	for (int i = 0; i < nrunners; i++)
		pthread_join(runners[i], NULL);
	close_free_sessions();
	free(runners);
	free(last_error);
}
