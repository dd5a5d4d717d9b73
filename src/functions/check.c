/*
 * check.c
 *		One process's row of kafka.check().
 */
#include "postgres.h"

#include <unistd.h>

#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "utils/array.h"

#include "functions/functions.h"
#include "kafka/admin.h"
#include "registry/registry.h"
#include "util/arena.h"
#include "util/guard.h"

SQL_FUNCTION(kafka_fdw_check_host);

static void
check_brokers(const ServerOptions *server)
{
	Admin admin = admin_begin(
		server, deadline_in(server->connect_timeout_ms, "connect_timeout_ms"));
	const rd_kafka_metadata_t *metadata;

	/* A cached client would hide a certificate that has gone or changed since. */
	admin.client = client_replace(admin.client, server);
	admin.client->is_unusable = true;

	/* The row will have the cause, so every segment need not warn of it too. */
	admin.client->nwarned = MAX_WARNED_CAUSES;

	metadata = cluster_metadata(admin.client, server);
	for (int i = 0; i < metadata->broker_cnt; i++)
		reach_broker(&admin, &metadata->brokers[i]);
	admin_end(&admin);
}

static void
check_server(void *serverid)
{
	const ServerOptions *server = get_server_options(*(Oid *) serverid, GetUserId());

	check_brokers(server);
	if (server->schema_registry_url != NULL)
		registry_check(server, arena_create());
}

static char *
describe_problem(const ErrorData *error)
{
	StringInfoData text;

	initStringInfo(&text);
	appendStringInfoString(&text, error->message);
	if (error->detail != NULL)
		appendStringInfo(&text, "\n%s", error->detail);
	if (error->hint != NULL)
		appendStringInfo(&text, "\n%s", error->hint);
	return text.data;
}

/* Returns the host, the two libraries' versions and, if there is one, the problem. */
Datum
kafka_fdw_check_host(PG_FUNCTION_ARGS)
{
	Oid serverid = usable_server_oid(PG_GETARG_STRING(0));
	ErrorData *error = run_check(check_server, &serverid);
	char host[256] = "";
	Datum facts[4];
	int count = 0;

	gethostname(host, sizeof(host) - 1);
	facts[count++] = foreign_text(host);
	facts[count++] = CStringGetTextDatum(KAFKA_FDW_VERSION);
	facts[count++] = CStringGetTextDatum(rd_kafka_version_str());
	if (error != NULL)
		facts[count++] = CStringGetTextDatum(describe_problem(error));
	PG_RETURN_ARRAYTYPE_P(construct_array(facts, count, TEXTOID, -1, false, 'i'));
}
