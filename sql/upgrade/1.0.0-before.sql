-- Moves the private objects of 1.0.0 out of the way.  The files that follow then
-- make today's, as for a new installation.

CREATE SCHEMA kafka_fdw_1_0_0;

DO $$
DECLARE
	old text;
BEGIN
	-- An older snapshot would miss the rows of a batch that we wait for below.
	IF current_setting('transaction_isolation') NOT IN ('read committed', 'read uncommitted') THEN
		RAISE feature_not_supported USING
			MESSAGE = 'updating kafka_fdw needs the isolation level READ COMMITTED',
			HINT = 'Run the update after BEGIN ISOLATION LEVEL READ COMMITTED.';
	END IF;

	FOR old IN
		SELECT p.oid::regprocedure FROM pg_proc p
			JOIN pg_depend d ON d.classid = p.tableoid AND d.objid = p.oid AND d.deptype = 'e'
		WHERE d.refobjid = (SELECT oid FROM pg_extension WHERE extname = 'kafka_fdw')
			AND proname ~ '^_(?!handler$|validator$)'
	LOOP
		EXECUTE format('ALTER FUNCTION %s SET SCHEMA kafka_fdw_1_0_0', old);
	END LOOP;
END
$$;

-- This also takes them off the list of tables to dump.
ALTER EXTENSION kafka_fdw DROP TABLE kafka._connectors;
ALTER EXTENSION kafka_fdw DROP TABLE kafka._runs;
ALTER EXTENSION kafka_fdw DROP TABLE kafka._dead_letters;

ALTER TABLE kafka._connectors SET SCHEMA kafka_fdw_1_0_0;
ALTER TABLE kafka._runs SET SCHEMA kafka_fdw_1_0_0;
ALTER TABLE kafka._dead_letters SET SCHEMA kafka_fdw_1_0_0;
ALTER VIEW kafka._tasks SET SCHEMA kafka_fdw_1_0_0;
ALTER VIEW kafka._claims SET SCHEMA kafka_fdw_1_0_0;
