-- What a connector's batch calls.

-- As its owner.  The first two fill the stage on each segment, and the third reads it.

CREATE FUNCTION kafka._stage_messages(request text, known_layout bytea, readers integer, first_reader integer,
									  spans bytea)
	RETURNS TABLE (messages bigint, bad_messages bigint, rows bigint, truncates bigint, unread_tombstones bigint,
				   ignored_fields text[], layout bytea, spans_read bytea)
	AS 'MODULE_PATHNAME', 'kafka_fdw_stage_messages' LANGUAGE C STRICT;

CREATE FUNCTION kafka._stage_letters(request text, known_layout bytea, connector text, takes_them boolean)
	RETURNS TABLE (messages bigint, bad_messages bigint, rows bigint, truncates bigint, unread_tombstones bigint,
				   ignored_fields text[], layout bytea, spans_read bytea)
	AS 'MODULE_PATHNAME', 'kafka_fdw_stage_letters' LANGUAGE C STRICT;

CREATE FUNCTION kafka._staged_rows(first_time bigint, first_partition bigint, first_offset bigint,
								   last_time bigint, last_partition bigint, last_offset bigint)
	RETURNS SETOF record
	AS 'MODULE_PATHNAME', 'kafka_fdw_staged_rows' LANGUAGE C STRICT STABLE;

DO $$
BEGIN
	IF kafka._is_greenplum() THEN
		EXECUTE 'ALTER FUNCTION kafka._staged_rows(bigint, bigint, bigint, bigint, bigint, bigint) EXECUTE ON ALL SEGMENTS';
	END IF;
END
$$;

-- As the extension's owner.  These take built-in types, and read no table of a user's.

CREATE FUNCTION kafka._keep_letters(connector text, owner text, topic text, failed_at bigint,
									refused_ids bytea, errors text[]) RETURNS bigint
	AS 'MODULE_PATHNAME', 'kafka_fdw_keep_letters' LANGUAGE C STRICT;

CREATE FUNCTION kafka._save_settings(search_path text) RETURNS void
	AS 'MODULE_PATHNAME', 'kafka_fdw_save_settings' LANGUAGE C STRICT;

CREATE FUNCTION kafka._restore_settings(search_path text) RETURNS void
	AS 'MODULE_PATHNAME', 'kafka_fdw_restore_settings' LANGUAGE C STRICT;

-- The transactions that may hold a value of the table's sequences, or of any if it names none.
-- A prepared one has no process, and is called "prepared".
CREATE FUNCTION kafka._writers(target oid) RETURNS SETOF text AS $$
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
	RETURN QUERY
		SELECT DISTINCT CASE WHEN coalesce(pid, 0) = 0 THEN 'prepared' ELSE virtualtransaction END
		FROM pg_locks l
		WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database())
			AND (relation = ANY (sequences) OR relation = target AND mode NOT IN ('AccessShareLock', 'ShareUpdateExclusiveLock'))
			AND pid IS DISTINCT FROM pg_backend_pid() AND coalesce(to_json(l)->>'gp_segment_id', '-1') = '-1';
END
$$ LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp;

-- No transaction that is open now, or begins later, can read an earlier time from the
-- clock.  The result is in ISO 8601.  A session whose start is hidden holds all rows back.
CREATE FUNCTION kafka._horizon(target oid) RETURNS text AS $$
DECLARE
	oldest timestamptz;
BEGIN
	-- A backend reads the clock a moment before it shows its transaction.
	PERFORM pg_sleep(0.02), pg_stat_clear_snapshot();
	SELECT min(CASE WHEN state = 'disabled' OR query = '<insufficient privilege>' THEN '-infinity' ELSE xact_start END)
	INTO oldest FROM pg_stat_activity
	WHERE datname = current_database() AND (state = 'disabled' OR usename IS NOT NULL);
	IF 'prepared' IN (SELECT kafka._writers(target)) THEN
		oldest := '-infinity';
	END IF;
	RETURN to_json(least(oldest, now()))#>>'{}';
END
$$ LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp;
