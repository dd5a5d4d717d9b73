-- What the connectors' public views are made from.

CREATE FUNCTION kafka._may_act_as(role text) RETURNS boolean
	AS 'MODULE_PATHNAME', 'kafka_fdw_may_act_as' LANGUAGE C STRICT STABLE;

CREATE FUNCTION kafka._settings()
	RETURNS TABLE (class text, key text, type text, is_required boolean, default_value text,
				   choices text[], description text)
	AS 'MODULE_PATHNAME', 'kafka_fdw_settings' LANGUAGE C IMMUTABLE ROWS 20;

-- A row for each task.  A connector in format 1, from an upgrade or an older dump, has
-- none in kafka._tasks; its totals then count as its first task's.  Its offsets may have
-- been set in Kafka alone, so it takes the group's.
CREATE VIEW kafka._task_states AS
SELECT * FROM kafka._tasks
UNION ALL
SELECT connector, task, task_errors[task + 1], task_failed[task + 1], messages * share, rows * share,
	dead_letters * share, errors * share, batches * share, batch_seconds * share, last_run_at,
	source_offset, ceiling, awaited, true, false
FROM kafka._connectors
	JOIN (SELECT task, (task = 0)::integer AS share FROM generate_series(0, 255) task) numbers
		ON task < cardinality(task_failed)
WHERE format_version = 1;

CREATE FUNCTION kafka._list_claims() RETURNS TABLE (id integer, task integer, pid integer)
	AS 'MODULE_PATHNAME', 'kafka_fdw_list_claims' LANGUAGE C ROWS 100;

DO $$
BEGIN
	IF kafka._is_greenplum() THEN
		EXECUTE 'ALTER FUNCTION kafka._list_claims() EXECUTE ON MASTER';
	END IF;
END
$$;

-- Which worker has which task.  Under id 0 each worker has a claim, to be counted.
CREATE VIEW kafka._claims AS
SELECT c.id, c.task, pid, a.application_name AS worker, a.usesysid AS login
FROM kafka._list_claims() c JOIN pg_stat_get_activity(NULL) a USING (pid);

CREATE VIEW kafka._own_letters WITH (security_barrier) AS
SELECT connector, topic, "partition", "offset", key, value, error, headers::text::jsonb AS headers,
	to_timestamp("timestamp" / 1000.0) AS "timestamp", failed_at
FROM kafka._dead_letters WHERE kafka._may_act_as(owner);

-- The planner puts its body in place of the call, but LOCK does not look into it.
CREATE FUNCTION kafka._list_own_letters() RETURNS SETOF kafka._own_letters
	AS $$ SELECT * FROM kafka._own_letters $$ LANGUAGE sql STABLE;
