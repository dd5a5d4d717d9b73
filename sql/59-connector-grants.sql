-- Private functions are closed to all, but for those that public ones, views and
-- a connector's own statements call with a user's rights.

DO $$
DECLARE
	private regprocedure;
BEGIN
	FOR private IN
		SELECT p.oid FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace
		WHERE n.nspname = 'kafka' AND left(p.proname, 1) = '_' AND p.proname NOT IN (
			'_handler', '_validator', '_list_positions', '_offsets', '_peek', '_check_host',
			'_check_hosts', '_is_greenplum', '_request', '_with_path', '_forbid_deferring',
			'_may_manage', '_put_connector', '_key_field', '_next_ordinal', '_decode')
	LOOP
		EXECUTE format('REVOKE ALL ON FUNCTION %s FROM PUBLIC', private);
	END LOOP;
END
$$;
