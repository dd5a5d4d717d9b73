\echo Use "CREATE EXTENSION kafka_fdw" to load this file. \quit

CREATE SCHEMA kafka;
GRANT USAGE ON SCHEMA kafka TO PUBLIC;

CREATE FUNCTION kafka.version() RETURNS text
	AS 'MODULE_PATHNAME', 'kafka_fdw_version' LANGUAGE C;
