-- Which database this is.

CREATE FUNCTION kafka._is_greenplum() RETURNS boolean AS $$
	SELECT EXISTS (SELECT FROM pg_catalog.pg_settings WHERE name OPERATOR(pg_catalog.=) 'gp_role')
$$ LANGUAGE sql;
