/*
 * routes.c
 *		Kafka Connect's REST API in terms of the kafka.* functions and views.
 */
#include <stddef.h>

#include "routes.h"

#define BODY "$3::jsonb"
#define ASKS(name, value) "coalesce($4::jsonb->'" name "' ? '" value "', false)"

/* Of a row "c" in kafka.connector_status */
#define NAMED " FROM kafka.connector_status c WHERE name = $1"
#define EACH_TASK(object)                                                                \
	"(SELECT coalesce(json_agg(" object "), '[]') FROM generate_series(0, c.tasks - 1) n)"
#define TASK_ID "json_build_object('connector', c.name, 'task', n)"
#define INFO                                                                             \
	"json_build_object('name', c.name, 'config', c.config, 'tasks', " EACH_TASK(         \
		TASK_ID) ", 'type', c.class)"

/* Of a row "t" in kafka.connector_tasks */
#define TASK_FIELDS                                                                      \
	"'id', t.task, 'state', t.state, 'worker_id', coalesce(t.worker, ''),"               \
	" 'version', '" KAFKA_FDW_VERSION "'::text"
#define TASK_STATUS                                                                      \
	"CASE t.state WHEN 'FAILED' THEN json_build_object(" TASK_FIELDS                     \
	", 'trace', t.error)"                                                                \
	" ELSE json_build_object(" TASK_FIELDS ") END"

#define WITH_TASKS                                                                       \
	" FROM kafka.connector_status c LEFT JOIN (SELECT connector AS name,"                \
	" json_agg(" TASK_STATUS " ORDER BY task) AS states"                                 \
	" FROM kafka.connector_tasks t GROUP BY connector) tasks USING (name)"
#define STATUS                                                                           \
	"json_build_object('name', c.name, 'connector', json_build_object('state', c.state," \
	" 'worker_id', coalesce(c.worker, ''), 'version', '" KAFKA_FDW_VERSION "'::text),"   \
	" 'tasks', coalesce(states, '[]'), 'type', c.class)"

#define CLASSES "(VALUES ('sink'), ('source')) plugins (class)"
#define DEFINITION                                                                       \
	"json_build_object('name', key, 'type', type, 'required', is_required,"              \
	" 'default_value', default_value, 'importance', CASE WHEN is_required THEN 'HIGH'"   \
	" ELSE 'MEDIUM' END, 'documentation', description, 'group', 'Common'::text,"         \
	" 'width', 'MEDIUM'::text, 'display_name', key, 'dependents', '[]'::json, 'order', -1)"
#define SETTINGS_OF_CLASS                                                                \
	"kafka.connector_settings WHERE coalesce(class = lower($1), true)"
#define CLASS_EXISTS "SELECT FROM " CLASSES " WHERE class = lower($1)"

#define MESSAGE(text) "SELECT json_build_object('message', '" text "'::text) AS body"

/* A misspelt state must not start the connector. */
static const char check_state[] =
	"SELECT CASE WHEN is_bad THEN 400 ELSE 201 END AS status, CASE WHEN is_bad THEN json_build_object("
	"'error_code', 400, 'message', 'initial_state must be RUNNING, PAUSED or STOPPED'::text) END AS body"
	" FROM (SELECT upper(" BODY
	"->>'initial_state') NOT IN ('RUNNING', 'PAUSED', 'STOPPED') AS is_bad) request";

/* One transaction, so that no worker starts a connector that is to begin stopped. */
static const char create[] =
	"SELECT kafka.create_connector(name, config), CASE state"
	" WHEN 'PAUSED' THEN kafka.pause_connector(name) WHEN 'STOPPED' THEN kafka.stop_connector(name) END"
	" FROM (SELECT coalesce(" BODY "->>'name', '') AS name, " BODY "->'config' AS config,"
	" upper(" BODY "->>'initial_state') AS state) request";

static const char list[] =
	"SELECT CASE WHEN $4::jsonb ? 'expand' THEN coalesce(json_object_agg(name, CASE"
	" WHEN NOT " ASKS("expand", "info") " AND NOT " ASKS(
		"expand",
		"status") " THEN '{}'"
				  " WHEN NOT " ASKS(
					  "expand",
					  "info") " THEN json_build_object('status', " STATUS ")"
							  " WHEN NOT " ASKS(
								  "expand",
								  "status") " THEN json_build_object('info', " INFO ")"
											" ELSE json_build_object('status', " STATUS
											", 'info', " INFO ") END), '{}')"
											" ELSE coalesce(json_agg(name ORDER BY name), '[]') END AS body" WITH_TASKS;

static const char put_config[] =
	"SELECT CASE WHEN kafka._put_connector($1, " BODY ") THEN 201 ELSE 200 END AS status";

static const char restart[] = "SELECT kafka.restart_connector($1), CASE WHEN " ASKS(
	"includeTasks", "true") " OR " ASKS("onlyFailed",
										"true") " THEN 202 ELSE 204 END AS status";

static const char validate[] =
	"SELECT json_build_object('name', lower($1), 'error_count', count(problem),"
	" 'groups', '[\"Common\"]'::json, 'configs', json_agg(json_build_object("
	"'definition', CASE WHEN type IS NOT NULL THEN " DEFINITION " END,"
	" 'value', json_build_object('name', key, 'value', coalesce(" BODY
	"->>key, default_value),"
	" 'recommended_values', coalesce(choices, '{}'),"
	" 'errors', array_remove(ARRAY[problem], NULL), 'visible', true)))) AS body"
	" FROM (SELECT * FROM " SETTINGS_OF_CLASS ") settings"
	" FULL JOIN jsonb_each_text(kafka.validate_connector(" BODY
	")) problems (key, problem) USING (key)";

/* A line for each connector and metric, with the name escaped as a label. */
static const char metrics[] =
	"SELECT string_agg(format(E'# HELP %1$s %2$s\\n# TYPE %1$s %3$s\\n%4$s', metric, help, type, lines),"
	" '' ORDER BY n) AS body FROM ("
	"SELECT n, metric, help, type, string_agg(metric || '{connector=\"' ||"
	" replace(replace(name, E'\\\\', E'\\\\\\\\'), '\"', E'\\\\\"') || '\"} ' ||"
	" (ARRAY[(state = 'RUNNING')::int, (state = 'FAILED')::int, lag, messages, rows, dead_letters,"
	" errors, batches, batch_seconds::numeric])[n] || E'\\n', '' ORDER BY name) AS lines"
	" FROM (SELECT n, 'kafka_fdw_connector_' || suffix AS metric, type, help FROM (VALUES"
	" (1, 'running', 'gauge', 'Whether the connector is running.'),"
	" (2, 'failed', 'gauge', 'Whether a task has failed.'),"
	" (3, 'lag', 'gauge', 'Messages or rows that were waiting at the last look.'),"
	" (4, 'messages_total', 'counter', 'Messages read or sent.'),"
	" (5, 'rows_total', 'counter', 'Rows written, deleted or sent.'),"
	" (6, 'dead_letters_total', 'counter', 'Messages set aside.'),"
	" (7, 'errors_total', 'counter', 'Errors recorded.'),"
	" (8, 'batches_total', 'counter', 'Batches that had messages.'),"
	" (9, 'batch_seconds_total', 'counter', 'Time spent in those batches.')"
	") m (n, suffix, type, help)) metrics LEFT JOIN kafka.connector_status ON true"
	" GROUP BY n, metric, help, type) families";

const Route routes[] = {
	{"GET",
	 "/",
	 200,
	 false,
	 {"SELECT json_build_object('version', kafka.version(), 'commit', 'kafka_fdw'::text,"
	  " 'kafka_cluster_id', current_database()) AS body"}},
	{"GET",
	 "/metrics",
	 200,
	 false,
	 {metrics},
	 "text/plain; version=0.0.4; charset=utf-8"},

	{"GET", "/connectors", 200, false, {list}},
	{"POST",
	 "/connectors",
	 201,
	 true,
	 {check_state, create,
	  "SELECT " INFO " AS body FROM kafka.connector_status c WHERE name = " BODY
	  "->>'name'"}},
	{"GET", "/connectors/*", 200, false, {"SELECT " INFO " AS body" NAMED}},
	{"DELETE", "/connectors/*", 204, false, {"SELECT kafka.drop_connector($1)"}},
	{"GET", "/connectors/*/config", 200, false, {"SELECT config AS body" NAMED}},
	{"PUT",
	 "/connectors/*/config",
	 200,
	 true,
	 {put_config, "SELECT " INFO " AS body" NAMED}},
	{"GET",
	 "/connectors/*/status",
	 200,
	 false,
	 {"SELECT " STATUS " AS body" WITH_TASKS " WHERE name = $1"}},
	{"PUT", "/connectors/*/pause", 202, false, {"SELECT kafka.pause_connector($1)"}},
	{"PUT", "/connectors/*/resume", 202, false, {"SELECT kafka.resume_connector($1)"}},
	{"PUT", "/connectors/*/stop", 204, false, {"SELECT kafka.stop_connector($1)"}},
	{"POST",
	 "/connectors/*/restart",
	 204,
	 false,
	 {restart, "SELECT " STATUS " AS body" WITH_TASKS " WHERE name = $1"}},

	{"GET",
	 "/connectors/*/tasks",
	 200,
	 false,
	 {"SELECT " EACH_TASK("json_build_object('id', " TASK_ID
						  ", 'config', c.config)") " AS body" NAMED}},
	{"GET",
	 "/connectors/*/tasks/*/status",
	 200,
	 false,
	 {"SELECT " TASK_STATUS
	  " AS body FROM kafka.connector_tasks t WHERE connector = $1 AND task::text = $2"}},
	{"POST",
	 "/connectors/*/tasks/*/restart",
	 204,
	 false,
	 {"SELECT FROM kafka.connector_tasks WHERE connector = $1 AND task::text = $2",
	  "SELECT kafka.restart_connector($1, $2::integer)"}},

	{"GET",
	 "/connectors/*/offsets",
	 200,
	 false,
	 {"SELECT kafka.connector_offsets($1) AS body"}},
	{"PATCH",
	 "/connectors/*/offsets",
	 200,
	 true,
	 {"SELECT kafka.set_connector_offsets($1, " BODY ")",
	  MESSAGE("The offsets have been changed.")}},
	{"DELETE",
	 "/connectors/*/offsets",
	 200,
	 false,
	 {"SELECT kafka.set_connector_offsets($1, NULL)",
	  MESSAGE("The offsets have been reset.")}},

	{"GET",
	 "/connector-plugins",
	 200,
	 false,
	 {"SELECT json_agg(json_build_object('class', class, 'type', class, 'version', kafka.version()))"
	  " AS body FROM " CLASSES}},
	{"GET",
	 "/connector-plugins/*/config",
	 200,
	 false,
	 {CLASS_EXISTS, "SELECT json_agg(" DEFINITION ") AS body FROM " SETTINGS_OF_CLASS}},
	{"PUT", "/connector-plugins/*/config/validate", 200, true, {CLASS_EXISTS, validate}},
	{NULL}};
