-- The connectors' public functions and views.  Users' own views and grants rest on
-- these, so an upgrade replaces them in place, and a view gains columns only at its end.

CREATE OR REPLACE FUNCTION kafka.create_connector(name text, config jsonb) RETURNS void
	AS 'MODULE_PATHNAME', 'kafka_fdw_create_connector' LANGUAGE C;

CREATE OR REPLACE FUNCTION kafka.validate_connector(config jsonb) RETURNS jsonb
	AS 'MODULE_PATHNAME', 'kafka_fdw_validate_connector' LANGUAGE C;

CREATE OR REPLACE FUNCTION kafka.alter_connector(name text, config jsonb) RETURNS void
	AS 'MODULE_PATHNAME', 'kafka_fdw_alter_connector' LANGUAGE C;

CREATE OR REPLACE FUNCTION kafka.drop_connector(name text) RETURNS void
	AS 'MODULE_PATHNAME', 'kafka_fdw_drop_connector' LANGUAGE C;

CREATE OR REPLACE FUNCTION kafka.pause_connector(name text) RETURNS void
	AS 'MODULE_PATHNAME', 'kafka_fdw_pause_connector' LANGUAGE C;

CREATE OR REPLACE FUNCTION kafka.resume_connector(name text) RETURNS void
	AS 'MODULE_PATHNAME', 'kafka_fdw_resume_connector' LANGUAGE C;

CREATE OR REPLACE FUNCTION kafka.stop_connector(name text) RETURNS void
	AS 'MODULE_PATHNAME', 'kafka_fdw_stop_connector' LANGUAGE C;

CREATE OR REPLACE FUNCTION kafka.restart_connector(name text, task integer DEFAULT NULL) RETURNS void
	AS 'MODULE_PATHNAME', 'kafka_fdw_restart_connector' LANGUAGE C;

CREATE OR REPLACE FUNCTION kafka.connector_offsets(name text) RETURNS jsonb
	AS 'MODULE_PATHNAME', 'kafka_fdw_connector_offsets' LANGUAGE C;

CREATE OR REPLACE FUNCTION kafka.set_connector_offsets(name text, offsets jsonb) RETURNS void
	AS 'MODULE_PATHNAME', 'kafka_fdw_set_connector_offsets' LANGUAGE C;

CREATE OR REPLACE FUNCTION kafka.run_connector(name text) RETURNS bigint
	AS 'MODULE_PATHNAME', 'kafka_fdw_run_connector' LANGUAGE C;

CREATE OR REPLACE FUNCTION kafka.replay_dead_letters(name text) RETURNS bigint
	AS 'MODULE_PATHNAME', 'kafka_fdw_replay_dead_letters' LANGUAGE C;

CREATE OR REPLACE VIEW kafka.connector_settings AS
SELECT class, key, type, is_required, default_value, choices, description FROM kafka._settings();

CREATE OR REPLACE VIEW kafka.connector_tasks WITH (security_barrier) AS
SELECT c.connector, t.task,
	CASE WHEN t.has_failed THEN 'FAILED' WHEN c.target_state = 'PAUSED' THEN 'PAUSED'
		 WHEN claim.pid IS NULL THEN 'UNASSIGNED' ELSE 'RUNNING' END AS state,
	claim.worker, t.error
FROM kafka._connectors c JOIN kafka._task_states t USING (connector)
	LEFT JOIN kafka._claims claim ON claim.id = c.id AND claim.task = t.task
WHERE c.target_state <> 'STOPPED' AND kafka._may_act_as(c.owner);

CREATE OR REPLACE VIEW kafka.connector_status WITH (security_barrier) AS
SELECT connector AS name,
	CASE WHEN c.target_state <> 'RUNNING' THEN c.target_state WHEN t.has_failed THEN 'FAILED'
		 WHEN claim.worker IS NULL THEN 'UNASSIGNED' ELSE 'RUNNING' END AS state,
	coalesce(topics.lag, c.lag) AS lag, t.last_error, lower(c.config->>'connector.class') AS class, c.owner,
	claim.worker, CASE c.target_state WHEN 'STOPPED' THEN 0 ELSE t.tasks END AS tasks,
	t.messages, t.rows, t.dead_letters, t.errors, t.batches, t.batch_seconds, t.last_run_at, c.config
FROM kafka._connectors c
	JOIN (SELECT connector, count(*)::integer AS tasks, bool_or(has_failed) AS has_failed,
			string_agg(error, E'\n' ORDER BY task) AS last_error, sum(messages)::bigint AS messages,
			sum(rows)::bigint AS rows, sum(dead_letters)::bigint AS dead_letters, sum(errors)::bigint AS errors,
			sum(batches)::bigint AS batches, sum(batch_seconds) AS batch_seconds, max(last_run_at) AS last_run_at
		  FROM kafka._task_states GROUP BY connector) t USING (connector)
	LEFT JOIN (SELECT connector, sum(lag)::bigint AS lag FROM kafka._task_topics GROUP BY connector) topics USING (connector)
	LEFT JOIN (SELECT id, min(worker) AS worker FROM kafka._claims GROUP BY id) claim USING (id)
WHERE kafka._may_act_as(c.owner);

CREATE OR REPLACE VIEW kafka.connector_runs WITH (security_barrier) AS
SELECT connector, batch, task, started_at, duration, messages, rows, dead_letters, error
FROM kafka._runs WHERE kafka._may_act_as(owner);

-- Whoever may DELETE from a view may LOCK it, which from PostgreSQL 11 on also locks the
-- tables that it names.  So there it names none, and a rule does the deleting.
DO $do$
BEGIN
	IF current_setting('server_version_num')::integer < 110000 THEN
		CREATE OR REPLACE VIEW kafka.dead_letters WITH (security_barrier) AS SELECT * FROM kafka._own_letters;
		RETURN;
	END IF;

	CREATE OR REPLACE VIEW kafka.dead_letters WITH (security_barrier) AS SELECT * FROM kafka._list_own_letters();
	CREATE OR REPLACE RULE delete_letters AS ON DELETE TO kafka.dead_letters DO INSTEAD
		DELETE FROM kafka._dead_letters l
		WHERE (l.connector, l.topic, l."partition", l."offset", l.failed_at, l.error) =
			(OLD.connector, OLD.topic, OLD."partition", OLD."offset", OLD.failed_at, OLD.error)
			AND kafka._may_act_as(l.owner)
		RETURNING OLD.*;
END
$do$;
