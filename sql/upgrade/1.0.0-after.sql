-- Copies the rows of 1.0.0's tables, column by column as a restore of its dump would,
-- and drops its private objects.  Nothing cascades, so no object of a user's goes too.

DO $$
DECLARE
	old text;
	columns text;
BEGIN
	FOREACH old IN ARRAY ARRAY['_connectors', '_runs', '_dead_letters'] LOOP
		SELECT string_agg(quote_ident(attname), ', ') INTO columns FROM pg_attribute
		WHERE attrelid = ('kafka_fdw_1_0_0.' || old)::regclass AND attnum > 0 AND NOT attisdropped;
		EXECUTE format('INSERT INTO kafka.%1$I (%2$s) SELECT %2$s FROM kafka_fdw_1_0_0.%1$I', old, columns);
	END LOOP;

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
