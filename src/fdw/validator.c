/*
 * validator.c
 *		Checks options at CREATE and ALTER.
 */
#include "postgres.h"

#include "access/reloptions.h"
#include "catalog/pg_attribute.h"
#include "catalog/pg_foreign_server.h"
#include "catalog/pg_foreign_table.h"
#include "catalog/pg_user_mapping.h"
#include "miscadmin.h"
#include "nodes/parsenodes.h"

#include "compat/compat.h"
#include "format/text/time_pattern.h"
#include "format/value/path.h"
#include "kafka/client.h"
#include "option/catalog.h"
#include "row/schema.h"
#include "util/arena.h"
#include "util/encoding.h"

SQL_FUNCTION(kafka_fdw_validator);

static void
require_superuser(const char *what, const char *why)
{
	if (!superuser())
		ereport(
			ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg("only a superuser may set %s", what), errdetail("%s", why),
			 errhint(
				 "Have a superuser create or alter the server, and GRANT USAGE on it.")));
}

/*
 * We are shown all options, not just the changed ones.  So an owner who is no
 * superuser cannot point a server that has such options at other brokers.
 */
static void
validate_server(List *options)
{
	ServerOptions server = {0};
	ListCell *cell;

	set_default_options(LEVEL_SERVER, &server);
	check_tuning(parse_options(options, LEVEL_SERVER, &server), GetUserId());

	foreach(cell, options)
	{
		const OptionDef *def = option_by_name(((DefElem *) lfirst(cell))->defname);

		if (def != NULL && (def->flags & OPTION_SUPERUSER))
			require_superuser(
				psprintf("option \"%s\"", def->name),
				"It uses the files, the identity or the network access of the database's OS user.");
	}
	if (server.sasl_mechanism == MECHANISM_GSSAPI)
		require_superuser("sasl_mechanism 'GSSAPI'",
						  "It uses the Kerberos identity of the database's OS user.");
	if (!server.ssl_verify_hostname)
		require_superuser(
			"ssl_verify_hostname 'false'",
			"It lets any holder of a trusted certificate pose as a broker.");
	check_server_options(&server);
}

static void
validate_column(List *options)
{
	ColumnOptions column = {0};
	PathStep *steps;
	Fault fault;

	parse_options(options, LEVEL_COLUMN, &column);
	if (column.path != NULL &&
		!path_parse(to_utf8(bytes_of(column.path)), arena_create(), &steps, &fault))
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("invalid value for option \"path\": \"%s\"", column.path),
						errdetail("At byte %zu: %s.", fault.position, fault.message),
						errhint("A path is like $.a.b[0] or $[\"odd key\"].")));
	if (column.time_format != NULL &&
		!time_pattern_compile(to_utf8(bytes_of(column.time_format)), arena_create(),
							  &fault))
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("invalid value for option \"time_format\": \"%s\"",
							   column.time_format),
						errdetail("In the pattern, %s.", fault.message),
						errhint(TIME_PATTERN_HINT)));
}

static void
validate_table(const TableOptions *table)
{
	check_tuning(table->tuning, GetUserId());
	check_schema_options(table);
}

Datum
kafka_fdw_validator(PG_FUNCTION_ARGS)
{
	List *options = untransformRelOptions(PG_GETARG_DATUM(0));
	ServerOptions server = {0};

	switch (PG_GETARG_OID(1))
	{
		case ForeignServerRelationId:
			validate_server(options);
			break;
		case UserMappingRelationId:
			parse_options(options, LEVEL_MAPPING, &server);
			check_mapping_options(&server);
			break;
		case ForeignTableRelationId:
			validate_table(parse_table_options(options));
			break;
		case AttributeRelationId:
			validate_column(options);
			break;
		default:
			parse_options(options, LEVEL_WRAPPER, &server);
			break;
	}
	PG_RETURN_VOID();
}
