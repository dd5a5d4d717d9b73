\echo Use "CREATE EXTENSION kafka_fdw" to load this file. \quit

CREATE SCHEMA kafka;
GRANT USAGE ON SCHEMA kafka TO PUBLIC;

-- The wrapper

CREATE FUNCTION kafka._handler() RETURNS fdw_handler
	AS 'MODULE_PATHNAME', 'kafka_fdw_handler' LANGUAGE C STRICT;

CREATE FUNCTION kafka._validator(text[], oid) RETURNS void
	AS 'MODULE_PATHNAME', 'kafka_fdw_validator' LANGUAGE C STRICT;

CREATE FOREIGN DATA WRAPPER kafka_fdw
	HANDLER kafka._handler VALIDATOR kafka._validator
	OPTIONS (mpp_execute 'all segments');

CREATE FUNCTION kafka._is_greenplum() RETURNS boolean
	AS $$ SELECT EXISTS (SELECT FROM pg_catalog.pg_settings WHERE name = 'gp_role') $$
	LANGUAGE sql;

-- Positions under offset_storage 'table'.  Every segment has a copy, so that a
-- function can read it wherever the planner puts the call.

DO $do$
BEGIN
	EXECUTE $$
		CREATE TABLE kafka.positions (
			server text COLLATE "C",
			consumer_group text COLLATE "C",
			topic text COLLATE "C",
			partition integer CHECK (partition >= 0),
			next_offset bigint NOT NULL CHECK (next_offset >= 0),
			cluster_id text NOT NULL,
			topic_id text NOT NULL,
			check_offset bigint NOT NULL,
			check_time bigint NOT NULL,
			stored_at timestamptz NOT NULL DEFAULT now(),
			format_version integer NOT NULL,
			CONSTRAINT positions_pkey PRIMARY KEY (server, consumer_group, topic, partition)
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

-- Functions

CREATE FUNCTION kafka.version() RETURNS text
	AS 'MODULE_PATHNAME', 'kafka_fdw_version' LANGUAGE C;

CREATE FUNCTION kafka.librdkafka_version() RETURNS text
	AS 'MODULE_PATHNAME', 'kafka_fdw_librdkafka_version' LANGUAGE C;

CREATE FUNCTION kafka.topic_info(server text)
	RETURNS TABLE (topic text, partition integer, leader integer, replicas integer, isr integer)
	AS 'MODULE_PATHNAME', 'kafka_fdw_topic_info' LANGUAGE C STRICT;

CREATE FUNCTION kafka.consumer_groups(server text)
	RETURNS TABLE (consumer_group text, state text, member_id text, client_id text, host text,
				   topic text, partitions integer[])
	AS 'MODULE_PATHNAME', 'kafka_fdw_consumer_groups' LANGUAGE C STRICT;

CREATE FUNCTION kafka.consumer_lag(server text, "group" text, topic text)
	RETURNS TABLE (partition integer, committed_offset bigint, high_watermark bigint, lag bigint)
	AS 'MODULE_PATHNAME', 'kafka_fdw_offsets_info' LANGUAGE C STRICT ROWS 10;

CREATE FUNCTION kafka.offsets_info(server text, "group" text, topic text)
	RETURNS TABLE (partition integer, committed_offset bigint, high_watermark bigint, lag bigint,
				   last_loaded_offset bigint, low_watermark bigint)
	AS 'MODULE_PATHNAME', 'kafka_fdw_offsets_info' LANGUAGE C STRICT ROWS 10;

CREATE FUNCTION kafka.set_offset(server text, "group" text, topic text, partition integer,
								 "offset" bigint) RETURNS bigint
	AS 'MODULE_PATHNAME', 'kafka_fdw_set_offset' LANGUAGE C STRICT;

CREATE FUNCTION kafka.reset_offsets(server text, "group" text, topic text, "position" text)
	RETURNS TABLE (partition integer, committed_offset bigint)
	AS 'MODULE_PATHNAME', 'kafka_fdw_reset_offsets' LANGUAGE C STRICT ROWS 10;
