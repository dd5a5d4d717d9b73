-- Connectors: what a worker calls.

-- Takes or gives up tasks until this session has its share, and returns those that it has.
-- The busiest workers keep the remainder, so no task moves that need not.
CREATE FUNCTION kafka._assignments()
	RETURNS TABLE (name text, task integer, revision bigint, is_active boolean, poll_ms integer) AS $$
DECLARE
	connectors kafka._connectors[];
	claims kafka._claims[] := ARRAY(SELECT claim FROM kafka._claims claim);
	surplus bigint;
	item record;
BEGIN
	connectors := ARRAY(SELECT c FROM kafka._connectors c WHERE target_state <> 'STOPPED');
	IF NOT EXISTS (SELECT FROM unnest(claims) WHERE pid = pg_backend_pid()) THEN
		PERFORM kafka._claim(0, pg_backend_pid(), true);
		claims := ARRAY(SELECT claim FROM kafka._claims claim);
	END IF;

	SELECT load - total / workers - (rank <= total % workers)::integer INTO surplus
	FROM (SELECT pid, count(*) - 1 AS load, count(*) OVER () AS workers,
			row_number() OVER (ORDER BY count(*) DESC, pid) AS rank
		  FROM unnest(claims) GROUP BY pid) loads,
		(SELECT coalesce(sum(cardinality(task_failed)), 0) AS total FROM unnest(connectors)) tasks
	WHERE pid = pg_backend_pid();

	FOR item IN
		SELECT id, number, wanted.connector, wanted.revision, wanted.config, claim.pid, wanted.is_active
		FROM (SELECT c.id, n - 1 AS number, c.connector, c.revision, c.config,
				c.target_state = 'RUNNING' AND NOT c.task_failed[n] AS is_active
			  FROM unnest(connectors) c, generate_subscripts(c.task_failed, 1) n) wanted
			FULL JOIN (SELECT l.id, l.task AS number, l.pid FROM unnest(claims) l WHERE l.id <> 0) claim USING (id, number)
		WHERE claim.pid IS NULL OR claim.pid = pg_backend_pid()
		ORDER BY wanted.connector IS NOT NULL, claim.pid IS NULL, number, id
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
		poll_ms := kafka._setting(item.config, 'poll.interval.ms');
		RETURN NEXT;
	END LOOP;
END
$$ LANGUAGE plpgsql;

-- A cheap query whose answer changes when there is work, or NULL if every poll is work.
CREATE FUNCTION kafka._probe(c kafka._connectors) RETURNS text AS $$
DECLARE
	columns name[] := kafka._order_columns(c.config);
BEGIN
	IF kafka._is_sink(c) THEN
		RETURN format('SELECT kafka._topic_mark(%L, %s)', c.owner, (kafka._plan_topic(c)).foreign_table::oid);
	END IF;
	RETURN CASE WHEN columns IS NOT NULL THEN format('SELECT kafka._run_as(%L, %L, %L)', c.owner, c.search_path,
		format('SELECT count(*) FROM %s WHERE %s', (kafka._plan_batch(c)).target,
			   kafka._compare(columns, '>', c.source_offset))) END;
END
$$ LANGUAGE plpgsql;

-- Runs a task's next batch.  Until the probe answers other than the mark, there is no need for another.
CREATE FUNCTION kafka._work(name text, task integer, known_revision bigint,
							OUT messages bigint, OUT has_more boolean, OUT probe text, OUT mark text) AS $$
DECLARE
	c kafka._connectors;
	outcome kafka._outcome;
	is_active boolean;
	lag bigint;
BEGIN
	outcome := ROW(0, 0, 0, false);
	PERFORM kafka._lock(name);
	c := kafka._find(name, current_user);
	IF kafka._is_sink(c) THEN
		probe := kafka._probe(c);
		EXECUTE probe INTO mark;
	END IF;

	is_active := c.target_state = 'RUNNING' AND NOT c.task_failed[task + 1] AND c.revision = known_revision;
	IF is_active THEN
		PERFORM kafka._forbid_deferring();
		outcome := kafka._run_batch(c, task);
	ELSIF kafka._is_sink(c) THEN
		lag := c.lag;
		c.lag := kafka._lag(kafka._plan_topic(c));
		IF c.lag IS DISTINCT FROM lag THEN
			PERFORM kafka._save(c);
		END IF;
	END IF;

	IF NOT kafka._is_sink(c) THEN
		probe := CASE WHEN is_active THEN kafka._probe(kafka._find(name, current_user)) ELSE 'SELECT 0' END;
		mark := '0';
	ELSIF outcome.messages > 0 THEN
		-- Only an empty batch shows that all before the mark is read.
		mark := NULL;
	END IF;
	messages := outcome.messages;
	has_more := outcome.has_more;
END
$$ LANGUAGE plpgsql;

-- Ignores an error from before the connector was last changed, and one that it has already.
CREATE FUNCTION kafka._note_error(name text, task integer, known_revision bigint, error text, is_lasting boolean)
	RETURNS void AS $$
DECLARE
	c kafka._connectors;
BEGIN
	PERFORM kafka._lock(name);
	SELECT * INTO c FROM kafka._connectors WHERE connector = name AND revision = known_revision;
	IF NOT FOUND OR c.task_failed[task + 1] OR c.task_errors[task + 1] = error AND NOT is_lasting THEN
		RETURN;
	END IF;
	PERFORM kafka._save(kafka._record(kafka._set_task(c, task, error, is_lasting), task, clock_timestamp(),
									  ROW(0, 0, 0, false), error));
END
$$ LANGUAGE plpgsql;
