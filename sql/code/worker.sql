-- What a worker calls to run tasks.  Any role may: each function checks that the
-- caller may act as the connector's owner.

CREATE FUNCTION kafka._claim(id integer, task integer, take boolean) RETURNS boolean
	AS 'MODULE_PATHNAME', 'kafka_fdw_claim' LANGUAGE C STRICT;

-- Runs a task's next batch.  While the query in idle_test gives true, there is no need for another.
CREATE FUNCTION kafka._run_task(name text, task integer, known_revision bigint)
	RETURNS TABLE (messages bigint, has_more boolean, is_periodic boolean, idle_test text)
	AS 'MODULE_PATHNAME', 'kafka_fdw_run_task' LANGUAGE C STRICT ROWS 1;

CREATE FUNCTION kafka._topic_end_sum(role text, foreign_table oid) RETURNS bigint
	AS 'MODULE_PATHNAME', 'kafka_fdw_topic_end_sum' LANGUAGE C STRICT;

CREATE FUNCTION kafka._topics_digest(role text, server text, options text, topics text[], regex text) RETURNS bigint
	AS 'MODULE_PATHNAME', 'kafka_fdw_topics_digest' LANGUAGE C STRICT;

CREATE FUNCTION kafka._note_error(name text, task integer, known_revision bigint, error text, is_lasting boolean)
	RETURNS void
	AS 'MODULE_PATHNAME', 'kafka_fdw_note_error' LANGUAGE C STRICT;

-- The tasks that the current role may run.
CREATE VIEW kafka._own_tasks WITH (security_barrier) AS
SELECT c.id, t.task, connector, c.revision, c.target_state = 'RUNNING' AND NOT t.has_failed AS is_active,
	c.config->>'poll.interval.ms' AS poll_ms,
	CASE lower(c.config->>'connector.class') WHEN 'source' THEN 'source' ELSE 'sink' END AS class
FROM kafka._connectors c JOIN kafka._task_states t USING (connector)
WHERE c.target_state <> 'STOPPED' AND kafka._may_act_as(c.owner);

-- Takes or gives up tasks until this session has its share, and returns those that it has.
-- Workers with the same login share evenly what others have not claimed.  The busiest
-- keep the remainder, so no task moves that need not.
CREATE FUNCTION kafka._assignments()
	RETURNS TABLE (name text, task integer, revision bigint, is_active boolean, poll_ms integer) AS $$
DECLARE
	tasks kafka._own_tasks[];
	claims kafka._claims[];
	own_login oid;
	surplus bigint;
	item record;
BEGIN
	IF NOT EXISTS (SELECT FROM kafka._claims WHERE pid = pg_backend_pid()) THEN
		PERFORM kafka._claim(0, 0, true);
	END IF;
	tasks := ARRAY(SELECT t FROM kafka._own_tasks t);
	claims := ARRAY(SELECT c FROM kafka._claims c);
	own_login := (SELECT login FROM unnest(claims) WHERE pid = pg_backend_pid() LIMIT 1);

	SELECT load - total / workers - (rank <= total % workers)::integer INTO surplus
	FROM (SELECT pid, count(*) - 1 AS load, count(*) OVER () AS workers,
			row_number() OVER (ORDER BY count(*) DESC, pid) AS rank
		  FROM unnest(claims) WHERE login = own_login GROUP BY pid) loads,
		(SELECT count(*) AS total FROM unnest(tasks) t LEFT JOIN unnest(claims) c ON c.id = t.id AND c.task = t.task
		 WHERE c.pid IS NULL OR c.login = own_login) shared
	WHERE pid = pg_backend_pid();

	FOR item IN
		SELECT id, number, t.connector, t.revision, t.is_active, claim.pid, coalesce(t.poll_ms, s.default_value) AS poll_ms
		FROM (SELECT o.*, o.task AS number FROM unnest(tasks) o) t
			JOIN kafka._settings() s ON s.class = t.class AND s.key = 'poll.interval.ms'
			FULL JOIN (SELECT c.id, c.task AS number, c.pid FROM unnest(claims) c WHERE c.id <> 0) claim USING (id, number)
		WHERE claim.pid IS NULL OR claim.pid = pg_backend_pid()
		ORDER BY t.connector IS NOT NULL, claim.pid IS NULL, number, id
	LOOP
		IF item.pid IS NOT NULL AND (item.connector IS NULL OR surplus > 0) THEN
			PERFORM kafka._claim(item.id, item.number, false);
			surplus := surplus - 1;
			CONTINUE;
		ELSIF item.pid IS NULL THEN
			CONTINUE WHEN surplus >= 0;
			CONTINUE WHEN NOT kafka._claim(item.id, item.number, true);
			surplus := surplus + 1;
		END IF;
		name := item.connector;
		task := item.number;
		revision := item.revision;
		is_active := item.is_active;
		poll_ms := item.poll_ms;
		RETURN NEXT;
	END LOOP;
END
$$ LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp;
