-- Connectors: their configuration.

CREATE VIEW kafka.connector_settings (class, key, type, is_required, default_value, choices, description) AS
SELECT class, key, type, is_required, default_value, choices::text[], description FROM (VALUES
	(NULL, 'name', 'STRING', false, NULL, NULL, 'The connector''s name.'),
	(NULL, 'connector.class', 'STRING', true, NULL, '{sink,source}', 'Kafka to a table, or a table to Kafka.'),
	(NULL, 'foreign.table', 'STRING', true, NULL, NULL, 'The kafka_fdw table, which says how to parse or write.'),
	(NULL, 'table.name', 'STRING', true, NULL, NULL, 'The ordinary table. Columns pair by name.'),
	(NULL, 'tasks.max', 'INT', false, '1', NULL, 'How many tasks share a sink''s partitions.'),
	(NULL, 'batch.size', 'INT', false, '100000', NULL, 'The most messages in one transaction.'),
	('sink', 'poll.interval.ms', 'INT', false, '1000', NULL, 'The longest wait between looks at the topic.'),
	('sink', 'insert.mode', 'STRING', false, 'insert', '{insert,upsert}', 'Whether a row replaces the one with its key.'),
	('sink', 'pk.fields', 'LIST', false, NULL, NULL, 'The key''s columns, separated by commas.'),
	('sink', 'delete.enabled', 'BOOLEAN', false, 'false', '{true,false}', 'Apply delete events and tombstones.'),
	('sink', 'auto.create', 'BOOLEAN', false, 'false', '{true,false}', 'Create the table if it is missing.'),
	('sink', 'auto.evolve', 'BOOLEAN', false, 'false', '{true,false}', 'Add the columns that the table lacks.'),
	('sink', 'errors.tolerance', 'STRING', false, 'none', '{none,all}', 'Fail on a bad message, or keep it as a dead letter.'),
	('source', 'poll.interval.ms', 'INT', false, '5000', NULL, 'The longest wait between looks at the table.'),
	('source', 'mode', 'STRING', true, NULL, '{incrementing,timestamp+incrementing,bulk}', 'How new rows are found.'),
	('source', 'incrementing.column.name', 'STRING', false, NULL, NULL, 'An integer column filled from a sequence.'),
	('source', 'timestamp.column.name', 'STRING', false, NULL, NULL, 'A column set from the clock at each change.')
) s (class, key, type, is_required, default_value, choices, description);

-- Every value as text, as Kafka Connect keeps them, with the name among them.
CREATE FUNCTION kafka._as_strings(name text, config jsonb) RETURNS jsonb AS $$
BEGIN
	IF jsonb_typeof(config) IS DISTINCT FROM 'object' OR octet_length(config::text) > 65536 THEN
		RAISE invalid_parameter_value USING
			MESSAGE = 'a connector''s configuration must be a JSON object of at most 64 kB';
	END IF;
	IF (config->>'name') <> name THEN
		RAISE invalid_parameter_value USING
			MESSAGE = format('the configuration names connector "%s", not "%s"', config->>'name', name);
	END IF;
	RETURN (SELECT coalesce(json_object_agg(key, value), '{}') FROM (
		SELECT key, value FROM jsonb_each_text(config) UNION SELECT 'name', name
	) pairs WHERE value IS NOT NULL);
END
$$ LANGUAGE plpgsql;

CREATE FUNCTION kafka._setting(config jsonb, wanted text) RETURNS text AS $$
BEGIN
	RETURN (SELECT CASE WHEN choices IS NULL THEN coalesce(config->>key, default_value)
						ELSE lower(coalesce(config->>key, default_value)) END
			FROM kafka.connector_settings
			WHERE key = wanted AND coalesce(class = lower(config->>'connector.class'), true));
END
$$ LANGUAGE plpgsql STABLE;

CREATE FUNCTION kafka._key_names(config jsonb) RETURNS name[] AS $$
	SELECT regexp_split_to_array(nullif(btrim(config->>'pk.fields'), ''), E'\\s*,\\s*')::name[]
$$ LANGUAGE sql IMMUTABLE;

-- What is wrong with one value, taken alone.
CREATE FUNCTION kafka._check_value(setting kafka.connector_settings, value text) RETURNS text AS $$
DECLARE
	identifier text := '([[:alpha:]_][[:alnum:]_$]*|[^\x01-\x7f]+|"([^"]|"")+")+';
	most bigint := CASE setting.key WHEN 'tasks.max' THEN 256 ELSE 2147483647 END;
BEGIN
	IF value IS NULL THEN
		RETURN CASE WHEN setting.is_required THEN 'is required' END;
	ELSIF lower(value) <> ALL (setting.choices) THEN
		RETURN format('must be one of %s', array_to_string(setting.choices, ', '));
	ELSIF setting.type = 'INT' THEN
		IF value !~ '^[0-9]{1,10}$' THEN
			value := '0';
		END IF;
		RETURN CASE WHEN value::bigint NOT BETWEEN 1 AND most THEN format('must be a whole number from 1 to %s', most) END;
	ELSIF setting.key IN ('foreign.table', 'table.name') AND value !~ format('^(%1$s[.])?%1$s$', identifier) THEN
		RETURN 'must be a table''s name as SQL spells it, in double quotes if need be';
	END IF;
	RETURN NULL;
END
$$ LANGUAGE plpgsql SET standard_conforming_strings = on;

-- What is wrong with a configuration, short of looking at its tables.
CREATE FUNCTION kafka._check_settings(config jsonb) RETURNS TABLE (key text, problem text) AS $$
	WITH known AS (
		SELECT s.key, kafka._check_value(s, config->>s.key) AS problem FROM kafka.connector_settings s
		WHERE s.class IS NULL OR s.class = lower(config->>'connector.class')
	)
	SELECT key, problem FROM known WHERE problem IS NOT NULL
	UNION ALL
	SELECT k, format('is unknown; valid keys are %s', (SELECT string_agg(key, ', ') FROM known))
	FROM jsonb_object_keys(config) k
	WHERE k NOT IN (SELECT key FROM known) AND lower(config->>'connector.class') IN ('sink', 'source')
	UNION ALL
	SELECT key, problem FROM (VALUES
		('pk.fields', 'is required with insert.mode upsert',
		 lower(config->>'insert.mode') = 'upsert' AND kafka._key_names(config) IS NULL),
		('delete.enabled', 'needs insert.mode upsert',
		 lower(config->>'delete.enabled') = 'true' AND lower(config->>'insert.mode') IS DISTINCT FROM 'upsert'),
		('incrementing.column.name', 'is required with this mode',
		 lower(config->>'mode') LIKE '%incrementing' AND NOT config ? 'incrementing.column.name'),
		('timestamp.column.name', 'is required with this mode',
		 lower(config->>'mode') LIKE 'timestamp%' AND NOT config ? 'timestamp.column.name')
	) rules (key, problem, is_broken) WHERE is_broken
$$ LANGUAGE sql STABLE;

-- The key goes where kafka._check_config can find it again.
CREATE FUNCTION kafka._require(condition boolean, key text, problem text,
							   code text DEFAULT 'invalid_parameter_value') RETURNS void AS $$
BEGIN
	IF condition IS NOT TRUE THEN
		RAISE USING ERRCODE = code, COLUMN = key, MESSAGE = format('"%s" %s', key, problem);
	END IF;
END
$$ LANGUAGE plpgsql;

CREATE FUNCTION kafka._columns(relation regclass) RETURNS SETOF pg_attribute AS $$
	SELECT * FROM pg_attribute WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped
$$ LANGUAGE sql STABLE;

CREATE FUNCTION kafka._column_type(relation regclass, name name) RETURNS regtype AS $$
	SELECT atttypid::regtype FROM kafka._columns(relation) WHERE attname = name
$$ LANGUAGE sql STABLE;

CREATE FUNCTION kafka._resolve(plan kafka._plan, key text) RETURNS regclass AS $$
BEGIN
	RETURN (SELECT oid FROM pg_class WHERE relpersistence <> 't' AND oid = (SELECT kafka._run(
		plan, format('SELECT pg_catalog.to_regclass(%L)::pg_catalog.oid', plan.config->>key))::oid));
END
$$ LANGUAGE plpgsql;

-- Finds the foreign table, which is all that offsets and lag need.
CREATE FUNCTION kafka._plan_topic(c kafka._connectors) RETURNS kafka._plan AS $$
DECLARE
	plan kafka._plan;
	privilege text := CASE lower(c.config->>'connector.class') WHEN 'sink' THEN 'SELECT' ELSE 'INSERT' END;
BEGIN
	SELECT c.connector, c.owner, c.search_path, c.config, kafka._key_names(c.config)
	INTO plan.connector, plan.owner, plan.search_path, plan.config, plan.keys;
	plan.foreign_table := kafka._resolve(plan, 'foreign.table');
	SELECT s.srvname, (SELECT option_value FROM pg_options_to_table(t.ftoptions) WHERE option_name = 'topic'),
		   EXISTS (SELECT FROM unnest(t.ftoptions) o WHERE lower(o) = 'envelope=debezium')
	INTO plan.server, plan.topic, plan.is_debezium
	FROM pg_foreign_table t JOIN pg_foreign_server s ON s.oid = t.ftserver
		JOIN pg_foreign_data_wrapper w ON w.oid = s.srvfdw
	WHERE t.ftrelid = plan.foreign_table AND w.fdwname = 'kafka_fdw';

	PERFORM kafka._require(FOUND, 'foreign.table',
		format('names %s, which is no kafka_fdw table', c.config->>'foreign.table'));
	PERFORM kafka._require(has_table_privilege(c.owner, plan.foreign_table, privilege), 'foreign.table',
		format('names %s: permission denied, role "%s" needs %s', plan.foreign_table, c.owner, privilege),
		'insufficient_privilege');
	RETURN plan;
END
$$ LANGUAGE plpgsql;

CREATE FUNCTION kafka._paired_columns(plan kafka._plan) RETURNS name[] AS $$
BEGIN
	RETURN (SELECT array_agg(f.attname ORDER BY f.attnum)
			FROM kafka._columns(plan.foreign_table) f JOIN kafka._columns(plan.target) t USING (attname));
END
$$ LANGUAGE plpgsql STABLE;

-- Finds both tables and checks them.  The target stays NULL if auto.create is to make it.
CREATE FUNCTION kafka._plan_batch(c kafka._connectors) RETURNS kafka._plan AS $$
DECLARE
	plan kafka._plan;
	evolves boolean := coalesce(lower(c.config->>'auto.evolve') = 'true', false);
	key name;
BEGIN
	plan := kafka._plan_topic(c);
	plan.target := kafka._resolve(plan, 'table.name');
	plan.columns := kafka._paired_columns(plan);
	PERFORM kafka._require(plan.target IS NOT NULL OR lower(c.config->>'auto.create') = 'true', 'table.name',
		format('names %s, which does not exist', c.config->>'table.name'));
	PERFORM kafka._require(plan.target IS NULL OR evolves OR plan.columns IS NOT NULL, 'table.name',
		format('names %s, which has no column in common with %s', plan.target, plan.foreign_table));

	FOREACH key IN ARRAY coalesce(plan.keys, '{}') LOOP
		PERFORM kafka._require(
			key = ANY (plan.columns) OR
				(plan.target IS NULL OR evolves) AND kafka._column_type(plan.foreign_table, key) IS NOT NULL,
			'pk.fields', format('names column "%s", which both tables must have', key));
	END LOOP;
	IF lower(c.config->>'mode') LIKE '%incrementing' THEN
		PERFORM kafka._require(
			kafka._column_type(plan.target, (c.config->>'incrementing.column.name')::name) = ANY ('{int2,int4,int8}'::regtype[]),
			'incrementing.column.name', format('must name an integer column of %s', plan.target));
	END IF;
	IF lower(c.config->>'mode') LIKE 'timestamp%' THEN
		PERFORM kafka._require(
			kafka._column_type(plan.target, (c.config->>'timestamp.column.name')::name) = ANY ('{timestamp,timestamptz}'::regtype[]),
			'timestamp.column.name', format('must name a timestamp column of %s', plan.target));
	END IF;
	RETURN plan;
END
$$ LANGUAGE plpgsql;

-- An object with a problem for each bad key.
CREATE FUNCTION kafka._check_config(c kafka._connectors) RETURNS json AS $$
DECLARE
	problems json := (SELECT json_object_agg(key, format('"%s" %s', key, problem))
					  FROM kafka._check_settings(c.config));
	bad_key text;
BEGIN
	IF problems IS NULL THEN
		PERFORM kafka._plan_batch(c);
	END IF;
	RETURN coalesce(problems, '{}');
EXCEPTION WHEN invalid_parameter_value OR insufficient_privilege THEN
	GET STACKED DIAGNOSTICS bad_key = COLUMN_NAME;
	RETURN json_build_object(coalesce(nullif(bad_key, ''), 'table.name'), SQLERRM);
END
$$ LANGUAGE plpgsql;

CREATE FUNCTION kafka._require_valid(c kafka._connectors) RETURNS void AS $$
DECLARE
	problems text := (SELECT string_agg(format('"%s" %s', key, problem), '; ') FROM kafka._check_settings(c.config));
BEGIN
	IF problems IS NOT NULL THEN
		RAISE invalid_parameter_value USING MESSAGE = format('invalid connector configuration: %s', problems);
	END IF;
	PERFORM kafka._plan_batch(c);
END
$$ LANGUAGE plpgsql;
