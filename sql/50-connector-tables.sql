-- Connectors: their tables, and the library's part in them.
--
-- Names that begin with an underscore are private.  Those functions run as the
-- extension's owner, with pg_catalog alone on the search path: kafka._request
-- and the worker see to that.  Users' objects are touched only in kafka._run_as.

CREATE SEQUENCE kafka._connector_serial;

DO $do$
DECLARE
	storage text := CASE WHEN kafka._is_greenplum()
		THEN 'WITH (appendonly = false) DISTRIBUTED BY (connector)' ELSE '' END;
BEGIN
	-- Roles and tables are kept by name, since a restore gives them other OIDs.
	EXECUTE $$
		CREATE TABLE kafka._connectors (
			connector text NOT NULL,
			id integer NOT NULL,
			revision bigint NOT NULL,	-- changes when tasks must begin anew
			owner text NOT NULL,
			search_path text NOT NULL,
			config jsonb NOT NULL,
			target_state text NOT NULL,
			task_errors text[] NOT NULL,	-- these two have an element for each task
			task_failed boolean[] NOT NULL,
			source_offset jsonb,
			ceiling bigint,	-- a source may send up to here once those in awaited have ended
			awaited text[],
			lag bigint,
			messages bigint NOT NULL,
			rows bigint NOT NULL,
			dead_letters bigint NOT NULL,
			errors bigint NOT NULL,
			batches bigint NOT NULL,
			batch_seconds float8 NOT NULL,
			last_run_at timestamptz,
			format_version integer NOT NULL
		) $$ || storage;
	EXECUTE $$
		CREATE TABLE kafka._runs (
			connector text NOT NULL,
			owner text NOT NULL,
			batch bigint NOT NULL,
			task integer,
			started_at timestamptz NOT NULL,
			duration interval NOT NULL,
			messages bigint NOT NULL,
			rows bigint NOT NULL,
			dead_letters bigint NOT NULL,
			error text
		) $$ || storage;
	EXECUTE $$
		CREATE TABLE kafka._dead_letters (
			connector text NOT NULL,
			owner text NOT NULL,
			topic text NOT NULL,
			"partition" integer NOT NULL,
			"offset" bigint NOT NULL,
			"timestamp" bigint,
			key bytea,
			value bytea,
			headers json,
			error text NOT NULL,
			failed_at timestamptz NOT NULL DEFAULT now()
		) $$ || storage;
END
$do$;

CREATE INDEX ON kafka._connectors (connector);
CREATE INDEX ON kafka._runs (connector, batch);

SELECT pg_catalog.pg_extension_config_dump('kafka._connector_serial', '');
SELECT pg_catalog.pg_extension_config_dump('kafka._connectors', '');
SELECT pg_catalog.pg_extension_config_dump('kafka._runs', '');
SELECT pg_catalog.pg_extension_config_dump('kafka._dead_letters', '');

-- A connector with its names resolved, for the length of one batch.
CREATE TYPE kafka._plan AS (
	connector text,
	owner text,
	search_path text,
	config jsonb,
	foreign_table regclass,
	server text,
	topic text,
	is_debezium boolean,
	target regclass,
	columns name[],	-- that both tables have
	keys name[],
	reader text,
	stage text
);

CREATE TYPE kafka._outcome AS (messages bigint, rows bigint, dead_letters bigint, has_more boolean);

CREATE FUNCTION kafka._request(action text, name text, argument jsonb DEFAULT NULL) RETURNS text
	AS 'MODULE_PATHNAME', 'kafka_fdw_request' LANGUAGE C;

CREATE FUNCTION kafka._run_as(role text, search_path text, statement text) RETURNS text
	AS 'MODULE_PATHNAME', 'kafka_fdw_run_as' LANGUAGE C STRICT;

CREATE FUNCTION kafka._ask_kafka_as(role text, query text) RETURNS text
	AS 'MODULE_PATHNAME', 'kafka_fdw_ask_kafka_as' LANGUAGE C STRICT;

CREATE FUNCTION kafka._lock_connector(integer, integer) RETURNS void
	AS 'MODULE_PATHNAME', 'kafka_fdw_lock_connector' LANGUAGE C STRICT;

CREATE FUNCTION kafka._claim(id integer, task integer, take boolean) RETURNS boolean
	AS 'MODULE_PATHNAME', 'kafka_fdw_claim' LANGUAGE C STRICT;

CREATE FUNCTION kafka._everywhere(statement text) RETURNS void
	AS 'MODULE_PATHNAME', 'kafka_fdw_everywhere' LANGUAGE C STRICT;

CREATE FUNCTION kafka._remove_row(oid, tid) RETURNS boolean
	AS 'MODULE_PATHNAME', 'kafka_fdw_remove_row' LANGUAGE C STRICT;

CREATE FUNCTION kafka._empty_table(oid) RETURNS void
	AS 'MODULE_PATHNAME', 'kafka_fdw_empty_table' LANGUAGE C STRICT;

CREATE FUNCTION kafka._messages_read() RETURNS bigint
	AS 'MODULE_PATHNAME', 'kafka_fdw_messages_read' LANGUAGE C;

CREATE FUNCTION kafka._next_ordinal() RETURNS bigint
	AS 'MODULE_PATHNAME', 'kafka_fdw_next_ordinal' LANGUAGE C;

CREATE FUNCTION kafka._topic_mark(role text, foreign_table oid) RETURNS bigint
	AS 'MODULE_PATHNAME', 'kafka_fdw_topic_mark' LANGUAGE C STRICT;

CREATE FUNCTION kafka._decode(row_type anyelement, "partition" integer, "offset" bigint,
							  "timestamp" bigint, key bytea, value bytea, headers text)
	RETURNS SETOF anyelement
	AS 'MODULE_PATHNAME', 'kafka_fdw_decode' LANGUAGE C;

CREATE FUNCTION kafka._run(plan kafka._plan, statement text) RETURNS text AS $$
BEGIN
	RETURN kafka._run_as(plan.owner, plan.search_path, statement);
END
$$ LANGUAGE plpgsql;

CREATE FUNCTION kafka._lock(name text) RETURNS void AS $$
BEGIN
	IF current_setting('transaction_isolation') NOT LIKE 'read %' THEN
		RAISE feature_not_supported USING
			MESSAGE = 'connectors need the isolation level READ COMMITTED',
			DETAIL = 'An older snapshot could miss what a worker has done meanwhile.';
	END IF;
	IF current_setting('transaction_read_only')::boolean THEN
		RAISE read_only_sql_transaction USING
			MESSAGE = 'cannot change or run a connector in a read-only transaction';
	END IF;
	PERFORM kafka._lock_connector(hashtext(name), hashtext(md5(name)));
END
$$ LANGUAGE plpgsql;

-- The caller must hold the connector's lock.
CREATE FUNCTION kafka._remove(relation text, name text, condition text DEFAULT 'true') RETURNS void AS $$
BEGIN
	EXECUTE format('LOCK %s IN ROW EXCLUSIVE MODE', relation);
	PERFORM kafka._everywhere(format(
		'SELECT pg_catalog.count(kafka._remove_row(tableoid, ctid)) FROM %s'
		' WHERE connector OPERATOR(pg_catalog.=) %L AND %s', relation, name, condition));
END
$$ LANGUAGE plpgsql;

CREATE FUNCTION kafka._save(c kafka._connectors) RETURNS void AS $$
BEGIN
	PERFORM kafka._remove('kafka._connectors', c.connector);
	INSERT INTO kafka._connectors VALUES (c.*);
END
$$ LANGUAGE plpgsql;

-- Another role's connector is as good as none.
CREATE FUNCTION kafka._find(name text, caller name) RETURNS kafka._connectors AS $$
DECLARE
	c kafka._connectors;
BEGIN
	SELECT * INTO c FROM kafka._connectors WHERE connector = name;
	IF NOT FOUND OR NOT kafka._may_manage(caller, c.owner) THEN
		RAISE undefined_object USING
			MESSAGE = format('connector "%s" does not exist', name),
			HINT = 'kafka.connector_status lists yours.';
	END IF;
	IF c.format_version <> 1 THEN
		RAISE object_not_in_prerequisite_state USING
			MESSAGE = format('connector "%s" has format version %s, which this kafka_fdw cannot read',
							 name, c.format_version),
			HINT = 'Install the release that wrote it, or a later one.';
	END IF;
	RETURN c;
END
$$ LANGUAGE plpgsql;

-- A superuser also manages the connectors of roles that are gone.
CREATE FUNCTION kafka._may_manage(caller name, owner text) RETURNS boolean AS $$
	SELECT EXISTS (SELECT FROM pg_roles
				   WHERE rolname = caller AND rolsuper OR rolname::text = owner AND pg_has_role(caller, oid, 'USAGE'))
$$ LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp;
