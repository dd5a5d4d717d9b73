-- Copies the rows of 1.0.0's tables, as a restore of its dump would, and drops its
-- private objects.  Nothing cascades, so no object of a user's goes too.

INSERT INTO kafka._connectors SELECT * FROM kafka_fdw_1_0_0._connectors;
INSERT INTO kafka._runs SELECT * FROM kafka_fdw_1_0_0._runs;
INSERT INTO kafka._dead_letters SELECT * FROM kafka_fdw_1_0_0._dead_letters;

DO $$
DECLARE
	old text;
BEGIN
	FOR old IN
		SELECT oid::regprocedure FROM pg_proc
		WHERE pronamespace = (SELECT oid FROM pg_namespace WHERE nspname = 'kafka_fdw_1_0_0')
	LOOP
		EXECUTE format('DROP FUNCTION %s', old);
	END LOOP;
END
$$;

DROP TYPE kafka._plan, kafka._outcome;
DROP VIEW kafka_fdw_1_0_0._tasks, kafka_fdw_1_0_0._claims;
DROP TABLE kafka_fdw_1_0_0._connectors, kafka_fdw_1_0_0._runs, kafka_fdw_1_0_0._dead_letters;
DROP SCHEMA kafka_fdw_1_0_0;
