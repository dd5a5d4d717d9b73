-- What a connector's batch calls.

-- As its owner.  The first two fill the stage on each segment, and the others read it.

CREATE FUNCTION kafka._stage_messages(request text, known_layout bytea, read_request bytea)
	RETURNS TABLE (messages bigint, bad_messages bigint, rows bigint, truncates bigint, unread_tombstones bigint,
				   ignored_fields text[], layout bytea, spans_read bytea)
	AS 'MODULE_PATHNAME', 'kafka_fdw_stage_messages' LANGUAGE C STRICT;

CREATE FUNCTION kafka._stage_letters(request text, known_layout bytea, connector text)
	RETURNS TABLE (messages bigint, bad_messages bigint, rows bigint, truncates bigint, unread_tombstones bigint,
				   ignored_fields text[], layout bytea, spans_read bytea)
	AS 'MODULE_PATHNAME', 'kafka_fdw_stage_letters' LANGUAGE C STRICT;

CREATE FUNCTION kafka._staged_rows(first_time bigint, first_partition bigint, first_offset bigint,
								   last_time bigint, last_partition bigint, last_offset bigint)
	RETURNS SETOF record
	AS 'MODULE_PATHNAME', 'kafka_fdw_staged_rows' LANGUAGE C STRICT STABLE;

CREATE FUNCTION kafka._staged_results(first_time bigint, first_partition bigint, first_offset bigint,
									  last_time bigint, last_partition bigint, last_offset bigint, kind integer)
	RETURNS SETOF record
	AS 'MODULE_PATHNAME', 'kafka_fdw_staged_results' LANGUAGE C STRICT STABLE;

DO $$
BEGIN
	IF kafka._is_greenplum() THEN
		EXECUTE 'ALTER FUNCTION kafka._staged_rows(bigint, bigint, bigint, bigint, bigint, bigint) EXECUTE ON ALL SEGMENTS';
		EXECUTE 'ALTER FUNCTION kafka._staged_results(bigint, bigint, bigint, bigint, bigint, bigint, integer) EXECUTE ON MASTER';
	END IF;
END
$$;

-- As the extension's owner.  These take built-in types, and read no table of a user's.

CREATE FUNCTION kafka._keep_letters(connector text, owner text, topic text, failed_at bigint,
									refused_ids bytea, errors text[], keeps_bad boolean) RETURNS bigint
	AS 'MODULE_PATHNAME', 'kafka_fdw_keep_letters' LANGUAGE C STRICT;

CREATE FUNCTION kafka._index_stage(role oid, ids_left_out bytea) RETURNS void
	AS 'MODULE_PATHNAME', 'kafka_fdw_index_stage' LANGUAGE C STRICT;

CREATE FUNCTION kafka._copy_applied_file(role oid, piece bytea, is_first boolean) RETURNS void
	AS 'MODULE_PATHNAME', 'kafka_fdw_copy_applied_file' LANGUAGE C STRICT;

CREATE FUNCTION kafka._remove_applied_file() RETURNS void
	AS 'MODULE_PATHNAME', 'kafka_fdw_remove_applied_file' LANGUAGE C;

CREATE FUNCTION kafka._save_settings(search_path text) RETURNS void
	AS 'MODULE_PATHNAME', 'kafka_fdw_save_settings' LANGUAGE C STRICT;

CREATE FUNCTION kafka._restore_settings(search_path text) RETURNS void
	AS 'MODULE_PATHNAME', 'kafka_fdw_restore_settings' LANGUAGE C STRICT;
