-- Positions under offset_storage 'table'.  Every segment has a copy, so that a
-- function can read it wherever the planner puts the call.

DO $do$
BEGIN
	EXECUTE $$
		CREATE TABLE kafka.positions (
			server text COLLATE "C",
			consumer_group text COLLATE "C",
			topic text COLLATE "C",
			"partition" integer CHECK ("partition" >= 0),
			next_offset bigint NOT NULL CHECK (next_offset >= 0),
			cluster_id text NOT NULL,
			topic_id text NOT NULL,
			check_offset bigint NOT NULL,
			check_time bigint NOT NULL,
			stored_at timestamptz NOT NULL DEFAULT now(),
			format_version integer NOT NULL,
			CONSTRAINT positions_pkey PRIMARY KEY (server, consumer_group, topic, "partition")
		) WITH (fillfactor = 100$$
		|| CASE WHEN kafka._is_greenplum() THEN ', appendonly = false) DISTRIBUTED REPLICATED' ELSE ')' END;
END
$do$;
SELECT pg_catalog.pg_extension_config_dump('kafka.positions', '');

-- What the library runs on segments, as the extension's owner

CREATE FUNCTION kafka._take_reports(session_start bigint, session_pid integer,
									serial bigint, oldest_wanted bigint) RETURNS bytea
	AS 'MODULE_PATHNAME', 'kafka_fdw_take_reports' LANGUAGE C STRICT;

CREATE FUNCTION kafka._delete_positions(server text, "group" text, topic text) RETURNS void
	AS 'MODULE_PATHNAME', 'kafka_fdw_delete_positions' LANGUAGE C STRICT;

CREATE FUNCTION kafka._positions_are_stale(server text, "group" text, topic text) RETURNS boolean
	AS 'MODULE_PATHNAME', 'kafka_fdw_positions_are_stale' LANGUAGE C STRICT;

CREATE FUNCTION kafka._commit_writes() RETURNS void
	AS 'MODULE_PATHNAME', 'kafka_fdw_commit_writes' LANGUAGE C STRICT;

REVOKE ALL ON FUNCTION
	kafka._take_reports(bigint, integer, bigint, bigint),
	kafka._delete_positions(text, text, text),
	kafka._positions_are_stale(text, text, text),
	kafka._commit_writes()
FROM PUBLIC;
