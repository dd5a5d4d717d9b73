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
