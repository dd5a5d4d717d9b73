-- Moves the private objects of 1.0.0 out of the way.  The files that follow then
-- make today's, as for a new installation.

CREATE SCHEMA kafka_fdw_1_0_0;

DO $$
DECLARE
	old text;
BEGIN
	FOR old IN
		SELECT oid::regprocedure FROM pg_proc
		WHERE pronamespace = (SELECT oid FROM pg_namespace WHERE nspname = 'kafka') AND left(proname, 1) = '_'
			AND proname NOT IN ('_handler', '_validator')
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
