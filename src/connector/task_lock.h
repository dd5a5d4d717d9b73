/*
 * task_lock.h
 *		The locks by which a sink's tasks run at the same time.
 *
 * A worker's batch shares its connector's lock, and has its task's to itself.  That
 * covers the task's partitions, and its own rows in the extension's tables.  Also:
 *
 * - What tasks must do one at a time is done in the connector's *turn*, which lasts until
 *   the transaction ends.
 * - What changes things under the other tasks, such as DDL, needs the connector *alone*.
 *   Such a batch is rolled back, and run again under the whole lock.
 */
#ifndef KAFKA_FDW_TASK_LOCK_H
#define KAFKA_FDW_TASK_LOCK_H

#include "connector/store.h"

extern Connector *connector_find_for_task(const char *name, int task);
extern Connector *connector_find_alone(const char *name, int task);

/* These do nothing unless other tasks may be running. */
extern void take_connectors_turn(const Connector *connector);
extern void require_connector_alone(const Connector *connector);
extern bool must_run_alone(const Connector *connector, const ErrorData *error);
extern void refresh_other_tasks(Connector *connector, int task);

#endif
