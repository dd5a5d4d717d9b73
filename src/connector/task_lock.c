/*
 * task_lock.c
 *		The locks by which a sink's tasks run at the same time.
 */
#include "postgres.h"

#include "connector/task_lock.h"
#include "util/lock.h"

static char *
task_name(const char *connector, int task)
{
	return psprintf("%d %s", task, connector);
}

/* As connector_find_for_update, for the work of one task. */
Connector *
connector_find_for_task(const char *name, int task)
{
	Connector *connector;

	check_may_lock_connector();
	lock_name(LOCK_CONNECTOR, name, ShareLock);
	lock_name(LOCK_TASK, task_name(name, task), ExclusiveLock);
	connector = connector_find(name);
	if (connector->has_old_format)
		return connector_find_alone(name, task);
	connector->is_shared = connector->ntasks > 1;
	return connector;
}

/*
 * Trades those locks for the whole one.  Two tasks that kept theirs while they waited
 * would deadlock.  All that was done under them must have been rolled back.
 */
Connector *
connector_find_alone(const char *name, int task)
{
	unlock_name(LOCK_TASK, task_name(name, task), ExclusiveLock);
	unlock_name(LOCK_CONNECTOR, name, ShareLock);
	return connector_find_for_update(name);
}

void
take_connectors_turn(const Connector *connector)
{
	if (connector->is_shared)
		lock_name(LOCK_CONNECTOR_TURN, connector->name, ExclusiveLock);
}

/* The user never sees this error. */
void
require_connector_alone(const Connector *connector)
{
	if (connector->is_shared)
		ereport(ERROR,
				(errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				 errmsg("this batch cannot run beside the connector's other tasks")));
}

/* True for that error, and for a deadlock, which may be with another task. */
bool
must_run_alone(const Connector *connector, const ErrorData *error)
{
	return connector->is_shared &&
		   ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_TRANSACTION_ROLLBACK;
}

/* Takes the turn, and reads what the other tasks have done since this one began. */
void
refresh_other_tasks(Connector *connector, int task)
{
	Task own = connector->tasks[task];

	if (!connector->is_shared)
		return;
	take_connectors_turn(connector);
	connector->tasks = connector_read(connector->name)->tasks;
	connector->tasks[task] = own;
}
