\echo Use "CREATE EXTENSION kafka_fdw" or "ALTER EXTENSION kafka_fdw UPDATE" to load this file. \quit

-- This runs as a superuser, so no name may be found in a schema that others can
-- write to.  The server restores the caller's path when the script ends.
SET LOCAL search_path = pg_catalog, pg_temp;
