-- Positions under offset_storage 'table'.  Every segment has a copy, so that a
-- function can read it wherever the planner puts the call.  An upgrade leaves
-- these as they are.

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
