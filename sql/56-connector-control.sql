-- Connectors: what users may ask of them.

CREATE FUNCTION kafka._is_sink(c kafka._connectors) RETURNS boolean AS $$
	SELECT lower(c.config->>'connector.class') = 'sink'
$$ LANGUAGE sql IMMUTABLE;

-- Gives it as many tasks as it should have, none of them with an error.
CREATE FUNCTION kafka._renew_tasks(c kafka._connectors) RETURNS kafka._connectors AS $$
DECLARE
	tasks integer := CASE WHEN kafka._is_sink(c) THEN kafka._setting(c.config, 'tasks.max') ELSE '1' END;
BEGIN
	c.task_errors := array_fill(NULL::text, ARRAY[tasks]);
	c.task_failed := array_fill(false, ARRAY[tasks]);
	RETURN c;
END
$$ LANGUAGE plpgsql;

-- Adds a batch or a failure to the totals and the history, of which the last 1000 or so stay.
CREATE FUNCTION kafka._record(c kafka._connectors, task integer, started_at timestamptz,
							  outcome kafka._outcome, error text) RETURNS kafka._connectors AS $$
DECLARE
	duration interval := clock_timestamp() - started_at;
BEGIN
	c.messages := c.messages + outcome.messages;
	c.rows := c.rows + outcome.rows;
	c.dead_letters := c.dead_letters + outcome.dead_letters;
	c.errors := c.errors + (error IS NOT NULL)::integer;
	c.batches := c.batches + (error IS NULL)::integer;
	c.batch_seconds := c.batch_seconds + extract(epoch FROM duration);
	c.last_run_at := started_at;
	INSERT INTO kafka._runs VALUES (c.connector, c.owner, c.batches + c.errors, task, started_at, duration,
									outcome.messages, outcome.rows, outcome.dead_letters, error);
	IF (c.batches + c.errors) % 100 = 0 THEN
		PERFORM kafka._remove('kafka._runs', c.connector,
							  format('batch OPERATOR(pg_catalog.<=) %s', c.batches + c.errors - 1000));
	END IF;
	RETURN c;
END
$$ LANGUAGE plpgsql;

-- A deferred trigger would fire at commit with the caller's rights, so none is deferred.
CREATE FUNCTION kafka._forbid_deferring() RETURNS void AS $$
BEGIN
	IF EXISTS (SELECT FROM pg_catalog.pg_trigger WHERE tginitdeferred) THEN
		SET CONSTRAINTS ALL IMMEDIATE;
	END IF;
END
$$ LANGUAGE plpgsql;

-- Runs a batch of one task, or of all if that is NULL.  It writes nothing if nothing has changed.
CREATE FUNCTION kafka._run_batch(c kafka._connectors, task integer) RETURNS kafka._outcome AS $$
DECLARE
	started_at timestamptz := clock_timestamp();
	before kafka._connectors;
	plan kafka._plan;
	outcome kafka._outcome;
	result record;
BEGIN
	before := c;
	plan := kafka._plan_batch(c);
	IF kafka._is_sink(c) THEN
		outcome := kafka._load(plan, kafka._share(plan, task, cardinality(c.task_failed)));
		outcome.has_more := outcome.messages >= kafka._setting(c.config, 'batch.size')::bigint;
		c.lag := kafka._lag(plan);
	ELSE
		result := kafka._send(c, plan);
		c := result.c;
		outcome := result.outcome;
	END IF;

	c.task_errors := ARRAY(SELECT CASE WHEN n <> task + 1 THEN error END
						   FROM unnest(c.task_errors) WITH ORDINALITY e (error, n) ORDER BY n);
	IF outcome.messages > 0 THEN
		c := kafka._record(c, task, started_at, outcome, NULL);
	END IF;
	IF c::text <> before::text THEN
		PERFORM kafka._save(c);
	END IF;
	RETURN outcome;
END
$$ LANGUAGE plpgsql;

CREATE FUNCTION kafka._draft(name text, argument jsonb, owner name) RETURNS kafka._connectors AS $$
DECLARE
	c kafka._connectors;
BEGIN
	c.connector := name;
	c.owner := owner;
	c.search_path := CASE WHEN btrim(argument->>'search_path', '" ') = '' THEN 'pg_catalog' ELSE argument->>'search_path' END;
	c.config := kafka._as_strings(name, argument->'config');
	RETURN c;
END
$$ LANGUAGE plpgsql;

CREATE FUNCTION kafka._create(name text, argument jsonb, owner name) RETURNS kafka._connectors AS $$
DECLARE
	c kafka._connectors;
BEGIN
	c := kafka._draft(name, argument, owner);
	IF btrim(name) = '' OR octet_length(name) > 200 OR name ~ '[[:cntrl:]]' THEN
		RAISE invalid_parameter_value USING
			MESSAGE = 'a connector''s name must have 1 to 200 bytes, and no control characters';
	END IF;
	PERFORM kafka._require_valid(c);
	IF EXISTS (SELECT FROM kafka._connectors WHERE connector = name) THEN
		RAISE duplicate_object USING MESSAGE = format('connector "%s" already exists', name);
	END IF;

	SELECT nextval('kafka._connector_serial'), 'RUNNING', 0, 0, 0, 0, 0, 0, 1
	INTO c.id, c.target_state, c.messages, c.rows, c.dead_letters, c.errors, c.batches, c.batch_seconds, c.format_version;
	RETURN kafka._renew_tasks(c);
END
$$ LANGUAGE plpgsql;

CREATE FUNCTION kafka._alter(c kafka._connectors, config jsonb) RETURNS kafka._connectors AS $$
DECLARE
	before jsonb := c.config;
BEGIN
	c.config := kafka._as_strings(c.connector, config);
	PERFORM kafka._require_valid(c);

	-- An offset means nothing in another table or column.
	IF (before->>'table.name') <> (c.config->>'table.name') OR
	   kafka._order_columns(before) IS DISTINCT FROM kafka._order_columns(c.config) THEN
		SELECT NULL, NULL, NULL INTO c.source_offset, c.ceiling, c.awaited;
	END IF;
	RETURN kafka._renew_tasks(c);
END
$$ LANGUAGE plpgsql;

CREATE FUNCTION kafka._set_task(c kafka._connectors, task integer, error text, has_failed boolean)
	RETURNS kafka._connectors AS $$
BEGIN
	IF c.target_state = 'STOPPED' OR task NOT BETWEEN 0 AND cardinality(c.task_failed) - 1 THEN
		RAISE undefined_object USING MESSAGE = format('connector "%s" has no task %s', c.connector, task);
	END IF;
	c.task_errors := c.task_errors[1:task] || error || c.task_errors[task + 2:cardinality(c.task_errors)];
	c.task_failed := c.task_failed[1:task] || has_failed || c.task_failed[task + 2:cardinality(c.task_failed)];
	RETURN c;
END
$$ LANGUAGE plpgsql;

CREATE FUNCTION kafka._show_offsets(c kafka._connectors) RETURNS json AS $$
BEGIN
	RETURN json_build_object('offsets', coalesce(CASE
		WHEN kafka._is_sink(c) THEN kafka._sink_offsets(kafka._plan_topic(c))
		WHEN c.source_offset IS NOT NULL THEN json_build_array(json_build_object(
			'partition', json_build_object('table', c.config->>'table.name'), 'offset', c.source_offset))
	END, '[]'));
END
$$ LANGUAGE plpgsql;

CREATE FUNCTION kafka._set_offsets(c kafka._connectors, offsets jsonb) RETURNS kafka._connectors AS $$
DECLARE
	entries jsonb := CASE jsonb_typeof(offsets) WHEN 'array' THEN offsets ELSE offsets->'offsets' END;
BEGIN
	IF c.target_state <> 'STOPPED' THEN
		RAISE object_not_in_prerequisite_state USING
			MESSAGE = format('connector "%s" must be stopped before its offsets are changed', c.connector),
			HINT = 'Call kafka.stop_connector() first, and kafka.resume_connector() afterwards.';
	END IF;
	PERFORM kafka._require(offsets IS NULL OR jsonb_typeof(entries) = 'array' AND entries <> '[]', 'offsets',
						   'must be a list of partitions and offsets, as kafka.connector_offsets() gives');
	IF kafka._is_sink(c) THEN
		PERFORM kafka._set_sink_offsets(kafka._plan_topic(c), entries);
	ELSE
		SELECT kafka._source_offset_from(c, entries), NULL, NULL INTO c.source_offset, c.ceiling, c.awaited;
	END IF;
	c.lag := NULL;
	RETURN c;
END
$$ LANGUAGE plpgsql;

-- The owner must not keep a way into the topic, so the scratch tables go at once.
CREATE FUNCTION kafka._run_for_caller(c kafka._connectors, is_replay boolean) RETURNS bigint AS $$
DECLARE
	started_at timestamptz := clock_timestamp();
	outcome kafka._outcome;
BEGIN
	IF is_replay AND kafka._is_sink(c) THEN
		outcome := kafka._replay(kafka._plan_batch(c));
		IF outcome.messages > 0 THEN
			PERFORM kafka._save(kafka._record(c, NULL, started_at, outcome, NULL));
		END IF;
	ELSIF is_replay OR c.target_state <> 'RUNNING' THEN
		RETURN 0;
	ELSIF true = ANY (c.task_failed) THEN
		RAISE object_not_in_prerequisite_state USING
			MESSAGE = format('connector "%s" has failed', c.connector),
			DETAIL = array_to_string(c.task_errors, E'\n'),
			HINT = 'Remove the cause, and call kafka.restart_connector().';
	ELSE
		outcome := kafka._run_batch(c, NULL);
	END IF;
	PERFORM kafka._drop_scratch(c.connector);
	RETURN outcome.messages;
END
$$ LANGUAGE plpgsql;

-- Where kafka._request leads.
CREATE FUNCTION kafka._serve(action text, name text, argument jsonb, caller name) RETURNS text AS $$
DECLARE
	c kafka._connectors;
BEGIN
	IF action = 'validate' THEN
		RETURN kafka._check_config(kafka._draft(NULL, argument, caller));
	ELSIF name IS NULL THEN
		RAISE null_value_not_allowed USING MESSAGE = 'a connector''s name must not be NULL';
	ELSIF action = 'offsets' THEN
		RETURN kafka._show_offsets(kafka._find(name, caller));
	END IF;

	PERFORM kafka._lock(name);
	c := CASE action WHEN 'create' THEN kafka._create(name, argument, caller) ELSE kafka._find(name, caller) END;
	CASE action
		WHEN 'run', 'replay' THEN
			RETURN kafka._run_for_caller(c, action = 'replay');
		WHEN 'drop' THEN
			PERFORM kafka._remove('kafka._connectors', name);
			PERFORM kafka._remove('kafka._runs', name);
			RETURN NULL;
		WHEN 'create' THEN
			NULL;
		WHEN 'alter' THEN
			c := kafka._alter(c, argument);
		WHEN 'pause' THEN
			c.target_state := 'PAUSED';
		WHEN 'resume' THEN
			c.target_state := 'RUNNING';
		WHEN 'stop' THEN
			c := kafka._renew_tasks(c);
			c.target_state := 'STOPPED';
		WHEN 'restart' THEN
			c := CASE WHEN argument IS NULL THEN kafka._renew_tasks(c)
					  ELSE kafka._set_task(c, argument::text::integer, NULL, false) END;
		WHEN 'set_offsets' THEN
			c := kafka._set_offsets(c, argument);
	END CASE;
	c.revision := nextval('kafka._connector_serial');
	PERFORM kafka._save(c);
	RETURN NULL;
END
$$ LANGUAGE plpgsql;
