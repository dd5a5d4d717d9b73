/*
 * login.c
 *		Securing a connection, and saying why it was refused.
 *
 * librdkafka has two error codes for all of TLS and SASL, so the cause is told
 * from its text.  Where even that is silent, our hooks note what they saw.
 */
#include "postgres.h"

#include <unistd.h>

#include "login/login.h"

/* Older ones repeat their nonce, which Kafka 4 reports as wrong credentials. */
#define FIRST_LIBRARY_WITH_SOUND_SCRAM 0x020601ff

/* OpenSSL's X509_V_ERR_ codes, which are part of its ABI. */
static const struct
{
	int code;
	const char *meaning;
} certificate_faults[] = {
	{2, "its chain does not end in a trusted authority"},
	{9, "it is not valid yet"},
	{10, "it has expired"},
	{18, "it is self-signed, and not a trusted authority"},
	{19, "it comes from an unknown authority"},
	{20, "it comes from an unknown authority"},
	{62, "it is for another host name"},
	{64, "it is for another host address"},
};

/* The first whose sign is in the reason applies. */
static const struct
{
	const char *sign;
	const char *hint;
} cures[] = {
	{"for another host",
	 "The certificate must name the broker as it is written in brokers and in its advertised.listeners."},
	{"authority",
	 "Set ssl_ca_location to a PEM file with the authority that signed the brokers' certificates."},
	{"broker's certificate",
	 "Check the broker's certificate, and the clock of each database host."},
	{"ssl.key.location",
	 "Check ssl_key_password, and that ssl_key_location is the PEM key of ssl_cert_location."},
	{"ssl.certificate.location",
	 "Set ssl_cert_location to a PEM file with the client's certificate."},
	{"ssl.ca.location",
	 "Set ssl_ca_location to a PEM file with one or more certificates."},
	{"SSL alert number",
	 "The broker may want a client certificate from an authority that it trusts: see ssl_cert_location and ssl_key_location."},
	{"SSL handshake failed",
	 "The port may not speak TLS. Check security_protocol against the broker's listener."},
	{"not valid in current SASL state",
	 "The port does not use SASL. Check security_protocol against the broker's listener."},
	{"Unsupported SASL mechanism", "Set sasl_mechanism to one that the broker supports."},
	{"OAUTHBEARER token",
	 "Check oauth_token_url and oauth_scope, and the client's id and secret in sasl_username and sasl_password."},
	{"Kerberos ticket",
	 "Check sasl_kerberos_principal, sasl_kerberos_keytab, and krb5.conf on each database host."},
	{"No worthy mechs",
	 "Install Cyrus SASL's GSSAPI module (libsasl2-modules-gssapi-mit or cyrus-sasl-gssapi) on each database host."},
	{"No Kerberos credentials",
	 "Set sasl_kerberos_keytab, or keep a ticket in the cache of the database's OS user on each host."},
	{"GSSAPI Error",
	 "The broker's principal must be sasl_kerberos_service_name/host, with the host as the broker advertises it."},
};

/* Guards every client's login_problem. */
static pthread_mutex_t problem_lock = PTHREAD_MUTEX_INITIALIZER;

static void
check_file(const char *option, const char *path)
{
	if (path != NULL && access(path, R_OK) != 0)
		ereport(
			ERROR,
			(errcode_for_file_access(), errmsg("could not read file \"%s\": %m", path),
			 errhint(
				 "The database's OS user must be able to read %s, at the same path on every host.",
				 option)));
}

void
login_check_files(const ServerOptions *server)
{
	if (server->security_protocol == PROTOCOL_SSL ||
		server->security_protocol == PROTOCOL_SASL_SSL)
	{
		check_file("ssl_ca_location", server->ssl_ca_location);
		check_file("ssl_cert_location", server->ssl_cert_location);
		check_file("ssl_key_location", server->ssl_key_location);
	}
	if (server->sasl_mechanism == MECHANISM_GSSAPI)
		check_file("sasl_kerberos_keytab", server->sasl_kerberos_keytab);
}

/* A malloc'd copy, or NULL. */
char *
login_property(rd_kafka_t *rk, const char *name)
{
	size_t size = 0;
	char *value;

	if (rd_kafka_conf_get(rd_kafka_conf(rk), name, NULL, &size) != RD_KAFKA_CONF_OK)
		return NULL;
	value = malloc(size);
	if (value != NULL)
		rd_kafka_conf_get(rd_kafka_conf(rk), name, value, &size);
	return value;
}

/* For any thread.  This will stand in for the reason of the refusal that follows. */
void
login_note_problem(Client *client, const char *what, const char *why)
{
	pthread_mutex_lock(&problem_lock);
	snprintf(client->login_problem, sizeof(client->login_problem), "%s: %s", what, why);
	pthread_mutex_unlock(&problem_lock);
}

/* Leaves the verdict to OpenSSL, and only notes its grounds. */
static int
watch_certificate(rd_kafka_t *rk, const char *broker, int32_t broker_id, int *fault,
				  int depth, const char *certificate, size_t length, char *reason,
				  size_t size, void *client)
{
	char what[256];

	if (*fault == 0)
		return true;

	snprintf(reason, size, "OpenSSL verification error %d", *fault);
	for (int i = 0; i < lengthof(certificate_faults); i++)
		if (certificate_faults[i].code == *fault)
			strlcpy(reason, certificate_faults[i].meaning, size);
	snprintf(what, sizeof(what), "%s: the broker's certificate was rejected", broker);
	login_note_problem(client, what, reason);
	return false;
}

void
login_attach(Client *client, rd_kafka_conf_t *conf, const ServerOptions *server)
{
	rd_kafka_conf_set_opaque(conf, client);
	rd_kafka_conf_set_ssl_cert_verify_cb(conf, watch_certificate);

	if (server->sasl_mechanism == MECHANISM_OAUTHBEARER)
		oauth_attach(conf);
	else if (server->sasl_mechanism == MECHANISM_GSSAPI &&
			 server->sasl_kerberos_keytab != NULL)
		kerberos_attach(client, conf);
}

/*
 * Whether a failed connection is down to its settings, so that waiting is idle.
 * If so, the reason may be replaced with a better one.
 */
bool
login_was_refused(Client *client, rd_kafka_resp_err_t err, char *reason, size_t size)
{
	if (err != RD_KAFKA_RESP_ERR__AUTHENTICATION && err != RD_KAFKA_RESP_ERR__SSL &&
		strstr(reason, "SSL handshake failed") == NULL &&
		strstr(reason, "SSL alert number") == NULL)
		return false;

	pthread_mutex_lock(&problem_lock);
	if (client->login_problem[0] != '\0')
		strlcpy(reason, client->login_problem, size);
	client->login_problem[0] = '\0';
	pthread_mutex_unlock(&problem_lock);
	return true;
}

/* NULL where the error is not about security. */
const char *
login_hint(const Client *client, rd_kafka_resp_err_t err, const char *reason)
{
	bool scram = client->mechanism == MECHANISM_SCRAM_SHA_256 ||
				 client->mechanism == MECHANISM_SCRAM_SHA_512;

	for (int i = 0; i < lengthof(cures); i++)
		if (strstr(reason, cures[i].sign) != NULL)
			return cures[i].hint;

	if (err != RD_KAFKA_RESP_ERR__AUTHENTICATION)
		return NULL;
	if (scram && rd_kafka_version() < FIRST_LIBRARY_WITH_SOUND_SCRAM)
		return psprintf(
			"Check the credentials in the user mapping. If the broker is Kafka 4 or later, SCRAM needs librdkafka 2.6.1 or later, and this is %s.",
			rd_kafka_version_str());
	return "Check sasl_mechanism on the server, and the credentials in the user mapping.";
}
