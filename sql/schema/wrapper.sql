-- The schema and the wrapper.  An upgrade leaves these as they are.

CREATE SCHEMA kafka;
GRANT USAGE ON SCHEMA kafka TO PUBLIC;

CREATE FUNCTION kafka._handler() RETURNS fdw_handler
	AS 'MODULE_PATHNAME', 'kafka_fdw_handler' LANGUAGE C STRICT;

CREATE FUNCTION kafka._validator(text[], oid) RETURNS void
	AS 'MODULE_PATHNAME', 'kafka_fdw_validator' LANGUAGE C STRICT;

CREATE FOREIGN DATA WRAPPER kafka_fdw
	HANDLER kafka._handler VALIDATOR kafka._validator
	OPTIONS (mpp_execute 'all segments');
