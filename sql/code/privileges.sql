-- Who may use the private objects, whose names begin with an underscore.  Every script
-- ends with this, so each is closed to all unless it is listed below.

DO $$
DECLARE
	owner name := (SELECT pg_get_userbyid(nspowner) FROM pg_namespace WHERE nspname = 'kafka');
	private record;
	grantee text;
BEGIN
	FOR private IN
		SELECT 'FUNCTION' AS kind, oid::regprocedure::text AS name, proacl AS acl FROM pg_proc
		WHERE pronamespace = (SELECT oid FROM pg_namespace WHERE nspname = 'kafka') AND left(proname, 1) = '_'
			AND proname NOT IN ('_handler', '_validator')
		UNION ALL
		SELECT 'TABLE', oid::regclass::text, relacl FROM pg_class
		WHERE relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = 'kafka') AND left(relname, 1) = '_'
			AND relkind IN ('r', 'v')
	LOOP
		-- The library takes the schema's owner's rights, whichever superuser runs an upgrade.
		EXECUTE format('ALTER %s %s OWNER TO %I', private.kind, private.name, owner);
		EXECUTE format('REVOKE ALL ON %s %s FROM PUBLIC', private.kind, private.name);

		-- ALTER DEFAULT PRIVILEGES may have let others in.
		FOR grantee IN
			SELECT DISTINCT rolname FROM aclexplode(private.acl) a JOIN pg_roles r ON r.oid = a.grantee WHERE rolname <> owner
		LOOP
			EXECUTE format('REVOKE ALL ON %s %s FROM %I', private.kind, private.name, grantee);
		END LOOP;
	END LOOP;
END
$$;

-- These have only their caller's rights, and show or change only what its role may.

GRANT EXECUTE ON FUNCTION
	-- for public functions and views
	kafka._is_greenplum(),
	kafka._check_host(text),
	kafka._check_hosts(text),
	kafka._list_positions(),
	kafka._offsets(text, text, text, text[]),
	kafka._peek(text, text, integer),
	kafka._may_act_as(text),
	kafka._settings(),
	kafka._list_claims(),
	kafka._list_own_letters(),
	-- for batches
	kafka._stage_messages(oid, text[], boolean, boolean, integer, bytea),
	kafka._stage_letters(oid, text[], boolean, boolean, text),
	kafka._staged_rows(bigint, bigint, bigint, bigint, bigint, bigint),
	kafka._key_field(bytea, text, boolean),
	-- for workers
	kafka._assignments(),
	kafka._claim(integer, integer, boolean),
	kafka._run_task(text, integer, bigint),
	kafka._topic_end_sum(text, oid),
	kafka._note_error(text, integer, bigint, text, boolean),
	kafka._rest(text, text, text, jsonb, jsonb, text),
	kafka._rest_configure(text, jsonb, text, boolean)
TO PUBLIC;

GRANT SELECT ON
	kafka._own_letters, kafka._own_tasks, kafka._claims,
	kafka._rest_tasks, kafka._rest_connectors, kafka._rest_settings, kafka._rest_metrics
TO PUBLIC;
