/*
 * store.h
 *		Connectors and their tasks, as the extension's tables keep them.
 *
 * All of a connector's rows change only under its lock.  A batch writes those of
 * its own task, and no others.
 */
#ifndef KAFKA_FDW_STORE_H
#define KAFKA_FDW_STORE_H

#include "datatype/timestamp.h"
#include "lib/stringinfo.h"

#include "connector/config.h"

/* In place of a task's number: kafka.run_connector does the work of them all at once. */
#define ALL_TASKS (-1)

typedef enum TargetState
{
	STATE_RUNNING,
	STATE_PAUSED,
	STATE_STOPPED
} TargetState;

typedef struct Totals
{
	int64 messages;
	int64 rows;
	int64 dead_letters;
	int64 errors;
	int64 batches;
	double seconds;
	TimestampTz last_run_at; /* if there has been a batch or an error */
} Totals;

/* The ordering columns of the last row that a source has sent. */
typedef struct SourceOffset
{
	bool is_set;
	int64 incrementing;
	const char *timestamp; /* NULL in mode incrementing */
} SourceOffset;

typedef struct SourceState
{
	SourceOffset offset;

	/* Values up to "ceiling" may be sent once these transactions have ended. */
	List *awaited;
	int64 ceiling;
} SourceState;

typedef struct Task
{
	const char *error; /* or NULL */
	bool has_failed;   /* so it is not retried */
	Totals totals;
	TimestampTz checked_at; /* its lag, as stored; 0 if it has not been */
	SourceState source;
} Task;

typedef struct Connector
{
	const char *name;
	int32 id;		/* for the locks by which workers claim its tasks */
	int64 revision; /* changes when workers must begin its tasks anew */
	const char *owner;
	const char *search_path;
	Config config;
	TargetState state;
	bool takes_group_offsets; /* offsets.initial defaults to "group" */
	bool has_started;		  /* so a topic that it has not seen is a new one */
	bool has_old_format;
	bool is_shared; /* its other tasks may be running; see task_lock.h */
	int ntasks;
	Task *tasks;
} Connector;

static inline bool
connector_is_sink(const Connector *connector)
{
	return config_is(&connector->config, "connector.class", "sink");
}

/* Task N of M has the partitions whose remainder by M is N. */
static inline bool
task_has_partition(int task, int ntasks, int partition)
{
	return task == ALL_TASKS || partition % ntasks == task;
}

/* Finding one */
extern void check_may_lock_connector(void);
extern void connector_lock(const char *name);
extern Connector *connector_read(const char *name);
extern Connector *connector_find(const char *name);
extern Connector *connector_find_for_update(const char *name);
extern bool may_manage_connector_id(int32 id);
extern int64 next_serial(void);

/* Changing a locked one */
extern void connector_renew_tasks(Connector *connector);
extern void connector_check_task(const Connector *connector, int task);
extern void connector_save(const Connector *connector);
extern void forget_lag(const Connector *connector);
extern void connector_delete(const char *name);

/* These add to a list of changes for own_table_apply. */
extern void record_run(StringInfo changes, Connector *connector, int task, Totals run,
					   const char *error);
extern void record_task(StringInfo changes, const Connector *connector, int task);

extern char *source_offset_to_json(const SourceOffset *offset);

#endif
