/*
 * server.c
 *		Reads a server's and a user mapping's options, and checks that they agree.
 */
#include "postgres.h"

#include "foreign/foreign.h"

#include "option/catalog.h"
#include "util/version.h"

static bool
uses_sasl(const ServerOptions *server)
{
	return server->security_protocol == PROTOCOL_SASL_PLAINTEXT ||
		   server->security_protocol == PROTOCOL_SASL_SSL;
}

/* What can be checked without a user mapping. */
void
check_server_options(const ServerOptions *server)
{
	require_option(
		!uses_sasl(server) || server->sasl_mechanism != MECHANISM_UNSET,
		"option \"sasl_mechanism\" is required with a SASL security_protocol",
		"Valid values are: PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, GSSAPI, OAUTHBEARER.");
	require_option(
		server->sasl_kerberos_principal == NULL || server->sasl_kerberos_keytab != NULL,
		"option \"sasl_kerberos_principal\" needs sasl_kerberos_keytab",
		"Without either, the ticket in the cache of the database's OS user is used.");
	require_option(
		server->sasl_mechanism != MECHANISM_OAUTHBEARER ||
			server->oauth_token_url != NULL,
		"option \"oauth_token_url\" is required with sasl_mechanism 'OAUTHBEARER'", NULL);
}

/*
 * Every use of a server begins here, so this is where versions are checked.
 * The mechanism comes back unset where the protocol has no use for it.
 */
ServerOptions *
get_server_options(Oid serverid, Oid userid)
{
	ForeignServer *foreign = GetForeignServer(serverid);
	ServerOptions *server = palloc0(sizeof(ServerOptions));

	check_extension_version();
	server->serverid = serverid;
	server->userid = userid;
	server->name = foreign->servername;
	set_default_options(LEVEL_SERVER, server);
	server->tuning = parse_options(foreign->options, LEVEL_SERVER, server);
	parse_options(GetUserMapping(userid, serverid)->options, LEVEL_MAPPING, server);
	check_server_options(server);

	if (!uses_sasl(server))
		server->sasl_mechanism = MECHANISM_UNSET;
	else if (server->sasl_mechanism != MECHANISM_GSSAPI)
		require_option(
			server->sasl_username != NULL && server->sasl_password != NULL,
			"options \"sasl_username\" and \"sasl_password\" are required for this sasl_mechanism",
			"Set them in the user mapping.");
	return server;
}
