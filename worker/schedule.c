/*
 * schedule.c
 *		Keeps this worker's share of the tasks, and gives each its turn.
 *
 * A claim only spreads the load.  Two workers that both believed a task theirs
 * would still take turns at it, since a batch locks its connector.
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "task.h"

#define REFRESH_MS 1000
#define HEALTHY_FOR_MS 10000

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t tasks_changed = PTHREAD_COND_INITIALIZER;
static pthread_cond_t refresh_wanted = PTHREAD_COND_INITIALIZER;

/* Guarded by the lock */
static Task *tasks = NULL;
static int64_t refreshed_at = -1;
static bool is_woken = false;

static void
wait_for(pthread_cond_t *condition, int64_t ms)
{
	struct timespec until;

	clock_gettime(CLOCK_REALTIME, &until);
	ms += until.tv_nsec / 1000000 + 1;
	until.tv_sec += ms / 1000;
	until.tv_nsec = ms % 1000 * 1000000;
	pthread_cond_timedwait(condition, &lock, &until);
}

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

/* A second task would only wait for the connector's lock, and keep a job from others. */
static bool
connector_is_running(const char *name)
{
	for (Task *task = tasks; task != NULL; task = task->next)
		if (task->is_running && strcmp(task->name, name) == 0)
			return true;
	return false;
}

static Task *
first_due(void)
{
	Task *first = NULL;

	for (Task *task = tasks; task != NULL; task = task->next)
		if (task->is_wanted && (!first || task->due < first->due) &&
			!connector_is_running(task->name))
			first = task;
	return first;
}

/* The lock is held on entry and on return. */
static void
take_turn(Task *task, PGconn **session)
{
	int64_t wait;

	task->is_running = true;
	pthread_mutex_unlock(&lock);

	wait = task_step(task, session);

	pthread_mutex_lock(&lock);
	task->due = clock_ms() + wait;
	task->is_running = false;
}

static void *
run_tasks(void *arg)
{
	PGconn *session = NULL;

	pthread_mutex_lock(&lock);
	while (ms_since_stop() < 0)
	{
		Task *task = first_due();

		if (task == NULL)
			pthread_cond_wait(&tasks_changed, &lock);
		else if (task->due > clock_ms())
			wait_for(&tasks_changed, task->due - clock_ms());
		else
			take_turn(task, &session);
	}
	pthread_mutex_unlock(&lock);
	PQfinish(session);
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
	pthread_cond_broadcast(&tasks_changed);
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
	}
	free(*last_error);
	*last_error = error;
	return result;
}

void
run_worker(void)
{
	pthread_t *runners = checked(calloc(options.jobs, sizeof(pthread_t)));
	PGconn *session = NULL;
	char *last_error = NULL;

	for (int i = 0; i < options.jobs; i++)
		if (pthread_create(&runners[i], NULL, run_tasks, NULL) != 0)
			die("could not start a thread");

	while (ms_since_stop() < 0)
	{
		PGresult *assignments = fetch_assignments(&session, &last_error);

		pthread_mutex_lock(&lock);
		adopt_assignments(assignments);
		refreshed_at = assignments != NULL ? clock_ms() : -1;
		if (!is_woken)
			wait_for(&refresh_wanted, REFRESH_MS);
		is_woken = false;
		pthread_mutex_unlock(&lock);
		PQclear(assignments);
	}

	PQfinish(session);
	for (int i = 0; i < options.jobs; i++)
		pthread_join(runners[i], NULL);
	free(runners);
	free(last_error);
}
