-- Connectors: the public functions and views.

-- Names in the configuration are looked up along the path that its author had.
CREATE FUNCTION kafka._with_path(config jsonb) RETURNS jsonb AS $$
	SELECT pg_catalog.json_build_object('config', config, 'search_path', pg_catalog.current_setting('search_path'))::pg_catalog.jsonb
$$ LANGUAGE sql STABLE;

CREATE FUNCTION kafka.create_connector(name text, config jsonb) RETURNS void
	AS $$ BEGIN PERFORM kafka._request('create', name, kafka._with_path(config)); END $$ LANGUAGE plpgsql;

CREATE FUNCTION kafka.validate_connector(config jsonb) RETURNS jsonb
	AS $$ BEGIN RETURN kafka._request('validate', NULL, kafka._with_path(config)); END $$ LANGUAGE plpgsql;

CREATE FUNCTION kafka.alter_connector(name text, config jsonb) RETURNS void
	AS $$ BEGIN PERFORM kafka._request('alter', name, config); END $$ LANGUAGE plpgsql;

-- Creates or alters, for the REST API.  Returns whether it created.
CREATE FUNCTION kafka._put_connector(name text, config jsonb) RETURNS boolean AS $$
BEGIN
	IF EXISTS (SELECT FROM kafka.connector_status c WHERE c.name = $1) THEN
		PERFORM kafka.alter_connector(name, config);
		RETURN false;
	END IF;
	PERFORM kafka.create_connector(name, config);
	RETURN true;
END
$$ LANGUAGE plpgsql;

CREATE FUNCTION kafka.drop_connector(name text) RETURNS void
	AS $$ BEGIN PERFORM kafka._request('drop', name); END $$ LANGUAGE plpgsql;

CREATE FUNCTION kafka.pause_connector(name text) RETURNS void
	AS $$ BEGIN PERFORM kafka._request('pause', name); END $$ LANGUAGE plpgsql;

CREATE FUNCTION kafka.resume_connector(name text) RETURNS void
	AS $$ BEGIN PERFORM kafka._request('resume', name); END $$ LANGUAGE plpgsql;

CREATE FUNCTION kafka.stop_connector(name text) RETURNS void
	AS $$ BEGIN PERFORM kafka._request('stop', name); END $$ LANGUAGE plpgsql;

CREATE FUNCTION kafka.restart_connector(name text, task integer DEFAULT NULL) RETURNS void
	AS $$ BEGIN PERFORM kafka._request('restart', name, task::text::jsonb); END $$ LANGUAGE plpgsql;

CREATE FUNCTION kafka.connector_offsets(name text) RETURNS jsonb
	AS $$ BEGIN RETURN kafka._request('offsets', name); END $$ LANGUAGE plpgsql;

CREATE FUNCTION kafka.set_connector_offsets(name text, offsets jsonb) RETURNS void
	AS $$ BEGIN PERFORM kafka._request('set_offsets', name, offsets); END $$ LANGUAGE plpgsql;

CREATE FUNCTION kafka.run_connector(name text) RETURNS bigint
	AS $$ BEGIN PERFORM kafka._forbid_deferring(); RETURN kafka._request('run', name); END $$ LANGUAGE plpgsql;

CREATE FUNCTION kafka.replay_dead_letters(name text) RETURNS bigint
	AS $$ BEGIN PERFORM kafka._forbid_deferring(); RETURN kafka._request('replay', name); END $$ LANGUAGE plpgsql;

-- The locks of kafka._claim.  Under id 0 each worker holds one, to be counted.
CREATE VIEW kafka._claims AS
SELECT l.classid::integer AS id, l.objid::integer AS task, l.pid, a.application_name AS worker
FROM pg_locks l JOIN pg_stat_activity a ON a.pid = l.pid AND a.datid = l.database
WHERE l.locktype = 'advisory' AND l.objsubid = x'6b68'::integer AND a.datname = current_database();

CREATE VIEW kafka._tasks AS
SELECT c.connector, c.owner, t.task, claim.worker, c.task_errors[t.task + 1] AS error,
	CASE WHEN c.task_failed[t.task + 1] THEN 'FAILED' WHEN c.target_state = 'PAUSED' THEN 'PAUSED'
		 WHEN claim.pid IS NULL THEN 'UNASSIGNED' ELSE 'RUNNING' END AS state
FROM kafka._connectors c
	JOIN generate_series(0, 255) t (task) ON t.task < cardinality(c.task_failed)
	LEFT JOIN kafka._claims claim ON claim.id = c.id AND claim.task = t.task
WHERE c.target_state <> 'STOPPED';

CREATE VIEW kafka.connector_tasks WITH (security_barrier) AS
SELECT connector, task, state, worker, error FROM kafka._tasks WHERE kafka._may_manage(current_user, owner);

CREATE VIEW kafka.connector_status WITH (security_barrier) AS
SELECT connector AS name,
	CASE WHEN target_state <> 'RUNNING' THEN target_state WHEN true = ANY (task_failed) THEN 'FAILED'
		 WHEN claim.worker IS NULL THEN 'UNASSIGNED' ELSE 'RUNNING' END AS state,
	lag, nullif(array_to_string(task_errors, E'\n'), '') AS last_error,
	lower(config->>'connector.class') AS class, owner, claim.worker,
	CASE target_state WHEN 'STOPPED' THEN 0 ELSE cardinality(task_failed) END AS tasks,
	messages, rows, dead_letters, errors, batches, batch_seconds, last_run_at, config
FROM kafka._connectors
	LEFT JOIN (SELECT id, min(worker) AS worker FROM kafka._claims GROUP BY id) claim USING (id)
WHERE kafka._may_manage(current_user, owner);

CREATE VIEW kafka.connector_runs WITH (security_barrier) AS
SELECT connector, batch, task, started_at, duration, messages, rows, dead_letters, error
FROM kafka._runs WHERE kafka._may_manage(current_user, owner);

CREATE VIEW kafka.dead_letters WITH (security_barrier) AS
SELECT connector, topic, "partition", "offset", key, value, error, headers::text::jsonb AS headers,
	to_timestamp("timestamp" / 1000.0) AS "timestamp", failed_at
FROM kafka._dead_letters WHERE kafka._may_manage(current_user, owner);

GRANT SELECT ON kafka.connector_settings, kafka.connector_status, kafka.connector_tasks, kafka.connector_runs TO PUBLIC;
GRANT SELECT, DELETE ON kafka.dead_letters TO PUBLIC;
