-- Who may use the private objects, whose names begin with an underscore.  Every script
-- runs this once they all exist, so each is closed to all unless it is listed below.

-- Takes every privilege on the extension's functions and relations whose names match,
-- also those that ALTER DEFAULT PRIVILEGES gave.
CREATE FUNCTION kafka._revoke_all(functions text, relations text) RETURNS void AS $$
DECLARE
	owner name := (SELECT pg_get_userbyid(nspowner) FROM pg_namespace WHERE nspname = 'kafka');
	member record;
	grantee text;
BEGIN
	FOR member IN
		SELECT kind, name, acl FROM (
			SELECT tableoid, oid, 'FUNCTION'::text AS kind, oid::regprocedure::text AS name, proacl AS acl
			FROM pg_proc WHERE proname ~ functions
			UNION ALL
			SELECT tableoid, oid, 'TABLE', oid::regclass::text, relacl FROM pg_class WHERE relname ~ relations) o
			JOIN pg_depend d ON d.classid = o.tableoid AND d.objid = o.oid AND d.deptype = 'e'
		WHERE d.refobjid = (SELECT oid FROM pg_extension WHERE extname = 'kafka_fdw')
	LOOP
		-- The library takes the schema's owner's rights, whichever superuser runs an upgrade.
		EXECUTE format('ALTER %s %s OWNER TO %I', member.kind, member.name, owner);
		CONTINUE WHEN member.kind = 'TABLE' AND member.acl IS NULL;
		EXECUTE format('REVOKE ALL ON %s %s FROM PUBLIC', member.kind, member.name);
		FOR grantee IN
			SELECT DISTINCT rolname FROM aclexplode(member.acl) a JOIN pg_roles r ON r.oid = a.grantee WHERE rolname <> owner
		LOOP
			EXECUTE format('REVOKE ALL ON %s %s FROM %I CASCADE', member.kind, member.name, grantee);
		END LOOP;
	END LOOP;
END
$$ LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp;

SELECT kafka._revoke_all('^_(?!handler$|validator$)', '^_');

-- These have only their caller's rights, and show or change only what its role may.

GRANT EXECUTE ON FUNCTION
	-- for public functions and views
	kafka._is_greenplum(),
	kafka._check_host(text),
	kafka._check_hosts(text),
	kafka._list_positions(),
	kafka._offsets(text, text, text, text[]),
	kafka._time_lag(text, text, text, text[]),
	kafka._peek(text, text, integer),
	kafka._progress_here(),
	kafka._progress_on_segments(),
	kafka._may_act_as(text),
	kafka._settings(),
	kafka._list_claims(),
	kafka._list_own_letters(),
	-- for batches
	kafka._stage_messages(text, bytea, bytea),
	kafka._stage_letters(text, bytea, text),
	kafka._staged_rows(bigint, bigint, bigint, bigint, bigint, bigint),
	kafka._staged_results(bigint, bigint, bigint, bigint, bigint, bigint, integer),
	-- for workers
	kafka._assignments(),
	kafka._claim(integer, integer, boolean),
	kafka._run_task(text, integer, bigint),
	kafka._watch_task(text, integer, bigint, boolean),
	kafka._topic_end_sum(text, oid),
	kafka._topics_digest(text, text, text, text[], text),
	kafka._note_error(text, integer, bigint, text, boolean),
	kafka._list_active_topics(text),
	kafka._reset_active_topics(text),
	kafka._config_for_update(text),
	kafka._rest_definition(text, text, boolean, text, text),
	kafka._rest(text, text, text, jsonb, jsonb, text),
	kafka._rest_configure(text, jsonb, text, boolean)
TO PUBLIC;

GRANT SELECT ON
	kafka._own_letters, kafka._own_tasks, kafka._claims,
	kafka._rest_tasks, kafka._rest_connectors, kafka._rest_settings, kafka._rest_metrics
TO PUBLIC;
