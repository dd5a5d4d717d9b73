-- Connectors: the tables that a sink makes for itself.
--
-- It reads through a temporary copy of the foreign table, the *reader*, which
-- has the connector's options and every system column.  A batch that takes more
-- than one statement waits in a temporary table, the *stage*.  Their names carry
-- a hash of their definitions, so a worker can keep them until those change.

-- A format() for each name, joined.
CREATE FUNCTION kafka._list(template text, names name[], separator text DEFAULT ', ') RETURNS text AS $$
BEGIN
	RETURN (SELECT string_agg(format(template, name), separator) FROM unnest(names) name);
END
$$ LANGUAGE plpgsql STABLE;

CREATE FUNCTION kafka._options_clause(options text[]) RETURNS text AS $$
	SELECT coalesce(' OPTIONS (' || string_agg(format('%I %L', option_name, option_value), ', ') || ')', '')
	FROM pg_options_to_table(options)
$$ LANGUAGE sql STABLE;

CREATE FUNCTION kafka._reader_columns(plan kafka._plan) RETURNS text AS $$
BEGIN
	RETURN (SELECT string_agg(definition, ', ' ORDER BY place) FROM (
		-- A column that goes nowhere keeps its place, for CSV, but takes any value.
		SELECT attnum, CASE WHEN attname = ANY (plan.columns)
			THEN format('%I %s', attname, format_type(atttypid, atttypmod)) || kafka._options_clause(attfdwoptions)
			ELSE format('%I text', attname) END
		FROM kafka._columns(plan.foreign_table)
		WHERE attname = ANY (plan.columns) OR NOT EXISTS (SELECT FROM unnest(attfdwoptions) o WHERE o LIKE 'header=%')
			AND attname <> ALL ('{__offset,__partition,__timestamp,__key,__topic,__headers,__value,__tombstone,__error,__op}')
		UNION ALL
		SELECT 2000 + place, format('%I %s', name, type) FROM (VALUES
			(1, '__partition', 'integer'), (2, '__offset', 'bigint'), (3, '__tombstone', 'boolean'),
			(4, '__op', 'text'), (5, '__error', 'text'), (6, '__headers', 'jsonb'),
			(7, '__sink.key', 'bytea'), (8, '__sink.value', 'bytea'), (9, '__sink.timestamp', 'bigint'),
			(10, '__sink.new_key', 'bytea OPTIONS (header ''__debezium.newkey'')')
		) system (place, name, type)
		WHERE name <> ALL (plan.columns::text[])
	) columns (place, definition));
END
$$ LANGUAGE plpgsql STABLE;

CREATE FUNCTION kafka._reader_options(plan kafka._plan, error_action text) RETURNS text AS $$
BEGIN
	RETURN kafka._options_clause(ARRAY(
		SELECT o FROM pg_foreign_table, unnest(ftoptions) o
		WHERE ftrelid = plan.foreign_table AND split_part(o, '=', 1) NOT IN (
			'consumer_group', 'offset_storage', 'start_offset', 'end_offset', 'max_messages',
			'batch_timeout_ms', 'error_action', 'error_limit', 'tombstones')
	) || ARRAY[
		'consumer_group=connect-' || plan.connector, 'offset_storage=table', 'end_offset=latest',
		'max_messages=' || kafka._setting(plan.config, 'batch.size'), 'error_action=' || error_action,
		-- Debezium's tombstone only repeats the delete event before it.
		'tombstones=' || CASE WHEN lower(plan.config->>'delete.enabled') = 'true' AND NOT plan.is_debezium
			THEN 'keep' ELSE 'skip' END]);
END
$$ LANGUAGE plpgsql STABLE;

-- Drops this session's scratch tables: those of one connector, or of all.
CREATE FUNCTION kafka._drop_scratch(name text) RETURNS void AS $$
DECLARE
	command text;
BEGIN
	FOR command IN
		SELECT format('DROP %s TABLE pg_temp.%I', CASE relkind WHEN 'f' THEN 'FOREIGN' END, relname) FROM pg_class
		WHERE relnamespace = pg_my_temp_schema() AND relkind IN ('r', 'f')
			AND relname LIKE 'kafka-' || coalesce(left(md5(name), 16), '') || '%'
			AND pg_get_userbyid(relowner) = current_user
	LOOP
		EXECUTE command;
	END LOOP;
END
$$ LANGUAGE plpgsql;

CREATE FUNCTION kafka._scratch_exists(name text) RETURNS boolean AS $$
DECLARE
	relation oid;
BEGIN
	EXECUTE format('SELECT to_regclass(%L)::oid', name) INTO relation;
	-- One that the caller made under our name is not ours, and creating ours will fail.
	RETURN EXISTS (SELECT FROM pg_class WHERE oid = relation AND pg_get_userbyid(relowner) = current_user);
END
$$ LANGUAGE plpgsql;

CREATE FUNCTION kafka._open_reader(plan kafka._plan, error_action text) RETURNS kafka._plan AS $$
DECLARE
	definition text := format('(%s) SERVER %I%s', kafka._reader_columns(plan), plan.server,
							  kafka._reader_options(plan, error_action));
	stem text := format('kafka-%s-%s', left(md5(plan.connector), 16), left(md5(plan.owner || definition), 24));
BEGIN
	plan.reader := format('pg_temp.%I', stem || '-reader');
	plan.stage := format('pg_temp.%I', stem || '-stage');
	IF NOT kafka._scratch_exists(plan.reader) THEN
		PERFORM kafka._drop_scratch(plan.connector);
		EXECUTE format('CREATE FOREIGN TABLE %s %s', plan.reader, definition);
		EXECUTE format('GRANT SELECT ON %s TO %I', plan.reader, plan.owner);
	END IF;
	RETURN plan;
END
$$ LANGUAGE plpgsql;

CREATE FUNCTION kafka._open_stage(plan kafka._plan) RETURNS void AS $$
BEGIN
	IF kafka._scratch_exists(plan.stage) THEN
		PERFORM kafka._everywhere(format('SELECT kafka._empty_table(%s)', plan.stage::regclass::oid));
		RETURN;
	END IF;

	-- A domain would refuse the NULLs in the columns that a batch does not fill.
	EXECUTE format('CREATE TABLE %s (%s, "__sink.ordinal" bigint) %s', plan.stage,
		(SELECT string_agg(format('%I %s', attname, CASE typtype WHEN 'd' THEN format_type(typbasetype, typtypmod)
														 ELSE format_type(atttypid, atttypmod) END), ', ' ORDER BY attnum)
		 FROM kafka._columns(plan.reader::regclass) JOIN pg_type ON pg_type.oid = atttypid),
		CASE WHEN kafka._is_greenplum() THEN 'WITH (appendonly = false) DISTRIBUTED BY (__partition, __offset)' END);
	EXECUTE format('GRANT SELECT, INSERT ON %s TO %I', plan.stage, plan.owner);
END
$$ LANGUAGE plpgsql;

-- Carries out auto.create and auto.evolve.
CREATE FUNCTION kafka._prepare_target(plan kafka._plan) RETURNS kafka._plan AS $$
DECLARE
	missing text[];
BEGIN
	IF plan.target IS NULL OR lower(plan.config->>'auto.evolve') = 'true' THEN
		SELECT array_agg(format('%I %s', attname, format_type(atttypid, atttypmod)) ORDER BY attnum) INTO missing
		FROM kafka._columns(plan.foreign_table)
		WHERE attname <> '__error' AND attname <> ALL (coalesce(plan.columns, '{}'));
	END IF;

	IF plan.target IS NULL THEN
		-- kafka._check_value has made sure that this is a name and no more.
		PERFORM kafka._run(plan, format('CREATE TABLE %s (%s%s) %s', plan.config->>'table.name',
			array_to_string(missing, ', '), ', PRIMARY KEY (' || kafka._list('%I', plan.keys) || ')',
			CASE WHEN plan.keys IS NULL AND kafka._is_greenplum() THEN 'DISTRIBUTED RANDOMLY' END));
		plan.target := kafka._resolve(plan, 'table.name');
	ELSIF missing IS NOT NULL THEN
		PERFORM kafka._run(plan, format('ALTER TABLE %s ADD %s', plan.target, array_to_string(missing, ', ADD ')));
	ELSE
		RETURN plan;
	END IF;
	plan.columns := kafka._paired_columns(plan);
	RETURN plan;
END
$$ LANGUAGE plpgsql;
