/*
 * server.c
 *		Reads a server's and a user mapping's options, and checks that they agree.
 */
#include "postgres.h"

#include "foreign/foreign.h"

#include "option/catalog.h"
#include "option/registry.h"
#include "util/version.h"

static bool
uses_sasl(const ServerOptions *server)
{
	return server->security_protocol == PROTOCOL_SASL_PLAINTEXT ||
		   server->security_protocol == PROTOCOL_SASL_SSL;
}

static bool
needs_password(const ServerOptions *server)
{
	return server->sasl_mechanism == MECHANISM_OAUTHBEARER
			   ? server->oauth_token_file == NULL
			   : server->sasl_mechanism != MECHANISM_GSSAPI;
}

#define REFUSE_BOTH(server, one, other)                                                  \
	refuse_both((server)->one != NULL && (server)->other != NULL, #one, #other)

static void
refuse_both(bool has_both, const char *one, const char *other)
{
	if (has_both)
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("options \"%s\" and \"%s\" cannot be used together", one, other),
			 errhint(
				 "They belong to two ways of giving the same thing. Drop one of them.")));
}

/* librdkafka would take both, and let one win or mix them. */
static void
check_conflicts(const ServerOptions *server)
{
	REFUSE_BOTH(server, ssl_ca_location, ssl_ca_pem);
	REFUSE_BOTH(server, ssl_cert_location, ssl_keystore_location);
	REFUSE_BOTH(server, ssl_key_location, ssl_keystore_location);
	REFUSE_BOTH(server, ssl_cert_location, ssl_cert_pem);
	REFUSE_BOTH(server, ssl_key_location, ssl_key_pem);
	REFUSE_BOTH(server, ssl_keystore_location, ssl_key_pem);
	REFUSE_BOTH(server, oauth_token_url, oauth_token_file);
	REFUSE_BOTH(server, oauth_scope, oauth_token_file);
}

/* What can be checked without the server. */
void
check_mapping_options(const ServerOptions *mapping)
{
	require_option((mapping->ssl_cert_pem == NULL) == (mapping->ssl_key_pem == NULL),
				   "options \"ssl_cert_pem\" and \"ssl_key_pem\" need each other",
				   "Give the certificate in the one, and its key in the other.");
	check_registry_login(mapping);
}

/* With or without a user mapping's. */
void
check_server_options(const ServerOptions *server)
{
	check_conflicts(server);
	check_registry_login(server);
	require_option(
		server->ssl_keystore_location == NULL || server->ssl_key_password != NULL,
		"option \"ssl_keystore_location\" needs ssl_key_password",
		"That is the keystore's password. librdkafka reads no keystore without one.");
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
			server->oauth_token_url != NULL || server->oauth_token_file != NULL,
		"option \"oauth_token_url\" or \"oauth_token_file\" is required with sasl_mechanism 'OAUTHBEARER'",
		NULL);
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
	else if (needs_password(server))
		require_option(
			server->sasl_username != NULL && server->sasl_password != NULL,
			"options \"sasl_username\" and \"sasl_password\" are required for this sasl_mechanism",
			"Set them in the user mapping.");
	return server;
}
