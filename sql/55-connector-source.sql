-- Connectors: a source's batches.
--
-- Values are drawn in one order and committed in another.  So a source sends a
-- row only once no transaction is left that could still commit one before it.

-- The transactions that may hold a value of the table's sequences, or of any if it names none.
-- A prepared one has no process, and is called "prepared".
CREATE FUNCTION kafka._writers(target regclass) RETURNS text[] AS $$
DECLARE
	sequences oid[] := ARRAY(
		SELECT s.oid FROM pg_class s WHERE s.relkind = 'S' AND s.oid IN (
			SELECT d.refobjid FROM pg_attrdef a JOIN pg_depend d ON d.classid = a.tableoid AND d.objid = a.oid
			WHERE a.adrelid = target
			UNION ALL
			SELECT objid FROM pg_depend WHERE refclassid = 'pg_class'::regclass AND refobjid = target));
BEGIN
	IF sequences[1] IS NULL THEN
		sequences := ARRAY(SELECT oid FROM pg_class WHERE relkind = 'S');
	END IF;
	RETURN (
		SELECT coalesce(array_agg(DISTINCT CASE WHEN coalesce(pid, 0) = 0 THEN 'prepared' ELSE virtualtransaction END), '{}')
		FROM pg_locks l
		WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database())
			AND (relation = ANY (sequences) OR relation = target AND mode NOT IN ('AccessShareLock', 'ShareUpdateExclusiveLock'))
			AND pid IS DISTINCT FROM pg_backend_pid() AND coalesce(to_json(l)->>'gp_segment_id', '-1') = '-1');
END
$$ LANGUAGE plpgsql;

-- No transaction that is open now, or begins later, can read an earlier time from the clock.
CREATE FUNCTION kafka._horizon(target regclass) RETURNS timestamptz AS $$
DECLARE
	oldest timestamptz;
BEGIN
	-- A backend reads the clock a moment before it shows its transaction.
	PERFORM pg_sleep(0.02), pg_stat_clear_snapshot();
	SELECT min(CASE WHEN state = 'disabled' THEN '-infinity' ELSE xact_start END) INTO oldest FROM pg_stat_activity
	WHERE datname = current_database() AND (state = 'disabled' OR usename IS NOT NULL);
	RETURN CASE WHEN 'prepared' = ANY (kafka._writers(target)) THEN '-infinity' ELSE least(oldest, now()) END;
END
$$ LANGUAGE plpgsql;

-- The columns that order the rows.
CREATE FUNCTION kafka._order_columns(config jsonb) RETURNS name[] AS $$
	SELECT CASE lower(config->>'mode')
		WHEN 'incrementing' THEN ARRAY[config->>'incrementing.column.name']
		WHEN 'timestamp+incrementing' THEN ARRAY[config->>'timestamp.column.name', config->>'incrementing.column.name']
	END::name[]
$$ LANGUAGE sql IMMUTABLE;

-- Compares rows with an offset.  The first term lets an index on one column serve.
CREATE FUNCTION kafka._compare(columns name[], operator text, "offset" jsonb) RETURNS text AS $$
	SELECT CASE
		WHEN "offset" IS NULL THEN kafka._list('%I IS NOT NULL', columns, ' AND ')
		WHEN cardinality(columns) = 1 THEN format('%I %s %s', columns[1], operator, ("offset"->>'incrementing')::bigint)
		ELSE format('%1$I %3$s= %5$L AND (%1$I, %2$I) %4$s (%5$L, %6$s)', columns[1], columns[2], left(operator, 1),
					operator, "offset"->>'timestamp', ("offset"->>'incrementing')::bigint)
	END
$$ LANGUAGE sql STABLE;

-- Moves c.ceiling, and gives the highest value that is safe to send now, if any.
CREATE FUNCTION kafka._safe_value(INOUT c kafka._connectors, plan kafka._plan, highest bigint, OUT safe bigint) AS $$
DECLARE
	writers text[] := kafka._writers(plan.target);
BEGIN
	IF writers = '{}' THEN
		safe := highest;
	ELSIF NOT (c.awaited || 'prepared'::text) && writers THEN
		safe := c.ceiling;
	END IF;

	-- Waiting only for those of the first look lets a busy table make progress.
	IF writers = '{}' THEN
		c.ceiling := NULL;
		c.awaited := NULL;
	ELSIF c.ceiling IS NULL OR c.ceiling <= (c.source_offset->>'incrementing')::bigint OR
		  safe IS NOT NULL AND kafka._run(plan, format('SELECT count(*) FROM %s WHERE %s AND %I <= %s', plan.target,
			kafka._compare(kafka._order_columns(c.config), '>', c.source_offset),
			c.config->>'incrementing.column.name', safe))::bigint <= kafka._setting(c.config, 'batch.size')::bigint THEN
		c.ceiling := highest;
		c.awaited := writers;
	END IF;
END
$$ LANGUAGE plpgsql;

-- Sends one batch.  Kafka has the rows before the offset commits, so a crash can only repeat them.
CREATE FUNCTION kafka._send(INOUT c kafka._connectors, plan kafka._plan, OUT outcome kafka._outcome) AS $$
DECLARE
	columns name[] := kafka._order_columns(c.config);
	ordering text := kafka._list('%I', columns);
	unsent text := kafka._compare(columns, '>', c.source_offset);
	sending text := format('INSERT INTO %1$s (%2$s) SELECT %2$s FROM %3$s',
						plan.foreign_table, kafka._list('%I', plan.columns), plan.target);
	waiting bigint[];
	verdict record;
	is_safe text;
	upper_end jsonb;
	sent bigint := 0;
BEGIN
	IF columns IS NULL THEN
		sent := kafka._run(plan, sending);
		outcome := ROW(sent, sent, 0, false);
		RETURN;
	END IF;

	waiting := kafka._run(plan, format('SELECT ARRAY[count(*), max(%I)] FROM %s WHERE %s',
									   c.config->>'incrementing.column.name', plan.target, unsent));
	IF waiting[1] > 0 AND cardinality(columns) = 1 THEN
		verdict := kafka._safe_value(c, plan, waiting[2]);
		c := verdict.c;
		is_safe := quote_ident(columns[1]) || ' <= ' || verdict.safe;
	ELSIF waiting[1] > 0 THEN
		-- The cast rounds as the column does.
		is_safe := format('%I < %L::timestamptz::%s', columns[1], to_json(kafka._horizon(plan.target))#>>'{}',
			(SELECT format_type(atttypid, atttypmod) FROM kafka._columns(plan.target) WHERE attname = columns[1]));
	END IF;

	IF is_safe IS NOT NULL THEN
		upper_end := kafka._run(plan, format(
			'SELECT json_build_object(%s''incrementing'', %I)'
			' FROM (SELECT %s FROM %s WHERE %s AND %s ORDER BY %3$s LIMIT %7$s) batch ORDER BY %8$s LIMIT 1',
			CASE cardinality(columns) WHEN 2 THEN format('''timestamp'', %I, ', columns[1]) END,
			c.config->>'incrementing.column.name', ordering, plan.target, unsent, is_safe,
			kafka._setting(c.config, 'batch.size'), kafka._list('%I DESC', columns)));
	END IF;
	IF upper_end IS NOT NULL THEN
		sent := kafka._run(plan, format('%s WHERE %s AND %s ORDER BY %s',
										sending, unsent, kafka._compare(columns, '<=', upper_end), ordering));
		c.source_offset := upper_end;
	END IF;
	c.lag := greatest(waiting[1] - sent, 0);
	outcome := ROW(sent, sent, 0, c.lag > 0);
END
$$ LANGUAGE plpgsql;

CREATE FUNCTION kafka._source_offset_from(c kafka._connectors, entries jsonb) RETURNS jsonb AS $$
DECLARE
	"offset" jsonb := nullif(entries#>'{0,offset}', 'null');
BEGIN
	PERFORM kafka._require(entries IS NULL OR jsonb_array_length(entries) = 1 AND
						   entries#>>'{0,partition,table}' = c.config->>'table.name',
						   'partition', format('must be %s, once', json_build_object('table', c.config->>'table.name')));
	IF "offset" IS NULL THEN
		RETURN NULL;
	END IF;
	PERFORM kafka._require("offset"->>'incrementing' ~ '^-?[0-9]{1,18}$', 'incrementing', 'must be a whole number');
	IF cardinality(kafka._order_columns(c.config)) = 2 THEN
		PERFORM kafka._require(("offset"->>'timestamp')::timestamptz IS NOT NULL, 'timestamp', 'is required');
	END IF;
	RETURN "offset";
END
$$ LANGUAGE plpgsql;
