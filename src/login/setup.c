/*
 * setup.c
 *		Prepares a client's configuration for TLS and SASL.
 */
#include "postgres.h"

#include <sys/stat.h>
#include <unistd.h>

#include "login/login.h"

/* OpenSSL's X509_V_ERR_ codes, which are part of its ABI. */
static const struct
{
	int code;
	const char *meaning;
} certificate_faults[] = {
	{2, "its chain does not end in a trusted authority"},
	{3, "there is no revocation list from its authority"},
	{8, "the revocation list has a wrong signature"},
	{9, "it is not valid yet"},
	{10, "it has expired"},
	{11, "the revocation list is not valid yet"},
	{12, "the revocation list has expired"},
	{18, "it is self-signed, and not a trusted authority"},
	{19, "it comes from an unknown authority"},
	{20, "it comes from an unknown authority"},
	{23, "it has been revoked"},
	{62, "it is for another host name"},
	{64, "it is for another host address"},
};

/* clang-format off */
#define FILE_OPTION(field) {#field, offsetof(ServerOptions, field)}
/* clang-format on */

static const struct
{
	const char *option;
	size_t offset;
} tls_files[] = {
	FILE_OPTION(ssl_ca_location),		FILE_OPTION(ssl_crl_location),
	FILE_OPTION(ssl_cert_location),		FILE_OPTION(ssl_key_location),
	FILE_OPTION(ssl_keystore_location),
};

static const char *
tls_file(const ServerOptions *server, int number)
{
	return *(char *const *) ((const char *) server + tls_files[number].offset);
}

/* A number that changes when a file for TLS does. */
uint64
login_files_version(const ServerOptions *server)
{
	const uint64 prime = UINT64CONST(1099511628211);
	uint64 version = 0;
	struct stat file;

	for (int i = 0; uses_tls(server) && i < lengthof(tls_files); i++)
		if (tls_file(server, i) != NULL && stat(tls_file(server, i), &file) == 0)
			version = ((version * prime + file.st_ino) * prime + file.st_mtime) * prime +
					  file.st_size;
	return version;
}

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
	for (int i = 0; uses_tls(server) && i < lengthof(tls_files); i++)
		check_file(tls_files[i].option, tls_file(server, i));
	if (server->sasl_mechanism == MECHANISM_OAUTHBEARER)
		check_file("oauth_token_file", server->oauth_token_file);
	if (server->sasl_mechanism == MECHANISM_GSSAPI)
		check_file("sasl_kerberos_keytab", server->sasl_kerberos_keytab);
}

/* OpenSSL decides whether to trust a certificate.  This only notes why it did not. */
static int
watch_certificate(rd_kafka_t *rk, const char *broker, int32_t broker_id, int *fault,
				  int depth, const char *certificate, size_t length, char *reason,
				  size_t size, void *problem)
{
	char what[256];

	if (*fault == 0)
		return true;

	snprintf(reason, size, "OpenSSL verification error %d", *fault);
	for (int i = 0; i < lengthof(certificate_faults); i++)
		if (certificate_faults[i].code == *fault)
			strlcpy(reason, certificate_faults[i].meaning, size);
	snprintf(what, sizeof(what), "%s: the broker's certificate was rejected", broker);
	login_note_problem(problem, what, reason);
	return false;
}

/*
 * Installs the callbacks of the server's mechanism.  "problem" must outlive the
 * client.
 */
void
login_attach(LoginProblem *problem, rd_kafka_conf_t *conf, const ServerOptions *server)
{
	rd_kafka_conf_set_opaque(conf, problem);
	rd_kafka_conf_set_ssl_cert_verify_cb(conf, watch_certificate);

	if (server->sasl_mechanism == MECHANISM_OAUTHBEARER)
		oauth_attach(conf, server);
	else if (server->sasl_mechanism == MECHANISM_GSSAPI &&
			 server->sasl_kerberos_keytab != NULL)
		kerberos_attach(problem, conf);
}
