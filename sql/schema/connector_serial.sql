-- The ids and revisions of connectors.  An upgrade leaves it as it is.

CREATE SEQUENCE kafka._connector_serial;
SELECT pg_extension_config_dump('kafka._connector_serial', '');
