/*
 * task.h
 *		A task that this worker has claimed.
 */
#ifndef KAFKA_FDW_TASK_H
#define KAFKA_FDW_TASK_H

#include "worker.h"

/* A change of the connector makes a new one.  Numbers that only go to SQL stay text. */
typedef struct Task
{
	struct Task *next;
	char *name;
	char *number;
	char *revision;
	bool is_active; /* or else paused or failed, and watched only for its lag */
	int poll_ms;

	/* The schedule's, under its lock */
	int64_t due;
	bool is_running;
	bool is_wanted;

	/* The runner's */
	char *idle_test; /* a query that gives true while there is nothing to do, or NULL */
	int64_t idle_test_expires;
	int64_t pause_ms;
	int64_t backoff_ms;
	int internal_errors; /* in a row */
} Task;

extern Task *task_create(const PGresult *assignments, int row);
extern bool task_matches(const Task *task, const PGresult *assignments, int row);
extern int64_t task_step(Task *task, PGconn **session);
extern void task_free(Task *task);

#endif
