/*
 * refusal.c
 *		Recognises a refused login, and suggests its cure.
 *
 * librdkafka has two error codes for all of TLS and SASL, so the cause is told
 * from its text.
 */
#include "postgres.h"

#include "login/login.h"

/* Older ones repeat their nonce, which Kafka 4 reports as wrong credentials. */
#define FIRST_LIBRARY_WITH_SOUND_SCRAM 0x020601ff

#define TOKEN_FILE_CURE                                                                  \
	"On every database host, keep a current token in oauth_token_file: write each to a new file, and rename that."

#define CLIENT_CERTIFICATE_CURE                                                          \
	"The broker may want a client certificate from an authority that it trusts: see ssl_cert_location, ssl_keystore_location or ssl_cert_pem."

/*
 * Under TLS 1.3, an old broker's alert about a client's certificate cannot be
 * decrypted.
 */
#define UNREADABLE_ALERT "bad record mac"

/* The first whose sign is in the reason applies. */
static const struct
{
	const char *sign;
	const char *hint;
} cures[] = {
	/* Before others, whose signs may be in the file's path */
	{"oauth_token_file", TOKEN_FILE_CURE},
	{"ssl.keystore.location",
	 "Check that ssl_keystore_location is a PKCS#12 file with a key and its certificate, and that ssl_key_password is its password. OpenSSL 3 reads none that is encrypted with RC2."},
	{"been revoked", "Give the broker a new certificate."},
	{"revocation list",
	 "Keep a current list from the authority that signed the brokers' certificates in ssl_crl_location."},
	{"ssl.crl.location", "Set ssl_crl_location to a PEM file with a revocation list."},
	{"for another host",
	 "The certificate must name the broker as it is written in brokers and in its advertised.listeners. A superuser may turn the check off with ssl_verify_hostname."},
	{"authority",
	 "Give the authority that signed the brokers' certificates in ssl_ca_location or ssl_ca_pem."},
	{"broker's certificate",
	 "Check the broker's certificate, and the clock of each database host."},
	{"ssl.key.location",
	 "Check ssl_key_password, and that ssl_key_location is the PEM key of ssl_cert_location."},
	{"ssl.certificate.location",
	 "Set ssl_cert_location to a PEM file with the client's certificate."},
	{"ssl.ca.location",
	 "Set ssl_ca_location to a PEM file with one or more certificates."},
	{"ssl.key.pem",
	 "Check that ssl_key_pem is the whole key of ssl_cert_pem and, if it is encrypted, the server's ssl_key_password."},
	{"ssl.certificate.pem",
	 "Set ssl_cert_pem to the whole text of the client's certificate."},
	{"ssl.ca.pem", "Set ssl_ca_pem to the whole text of one or more certificates."},
	{"Private key check failed", "The client's key must be that of its certificate."},
	{"SSL alert number", CLIENT_CERTIFICATE_CURE},
	{UNREADABLE_ALERT, CLIENT_CERTIFICATE_CURE},
	{"SSL handshake failed",
	 "The port may not speak TLS. Check security_protocol against the broker's listener."},
	{"not valid in current SASL state",
	 "The port does not use SASL. Check security_protocol against the broker's listener."},
	{"Unsupported SASL mechanism", "Set sasl_mechanism to one that the broker supports."},
	{"extensions are invalid",
	 "Set oauth_extensions to what the broker asks for, as in 'logicalCluster=lkc-1,identityPoolId=pool-1'."},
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

/* Whether a connection failed because of its settings, so that a retry is of no use. */
bool
login_was_refused(rd_kafka_resp_err_t err, const char *reason)
{
	return err == RD_KAFKA_RESP_ERR__AUTHENTICATION || err == RD_KAFKA_RESP_ERR__SSL ||
		   strstr(reason, "SSL handshake failed") != NULL ||
		   strstr(reason, "SSL alert number") != NULL ||
		   strstr(reason, UNREADABLE_ALERT) != NULL;
}

LoginMethod
login_method(const ServerOptions *server)
{
	return (LoginMethod){server->sasl_mechanism, server->oauth_token_file != NULL};
}

/* NULL where the error is not about security. */
const char *
login_hint(LoginMethod method, rd_kafka_resp_err_t err, const char *reason)
{
	bool scram = method.mechanism == MECHANISM_SCRAM_SHA_256 ||
				 method.mechanism == MECHANISM_SCRAM_SHA_512;

	for (int i = 0; i < lengthof(cures); i++)
		if (strstr(reason, cures[i].sign) != NULL)
			return cures[i].hint;

	if (err != RD_KAFKA_RESP_ERR__AUTHENTICATION)
		return NULL;
	if (method.mechanism == MECHANISM_OAUTHBEARER)
		return method.has_token_file
				   ? "The token may have expired, or be cut short, or the broker may want oauth_extensions. " TOKEN_FILE_CURE
				   : "The broker refused the endpoint's token. Check oauth_scope, oauth_extensions, and the credentials in the user mapping.";
	if (scram && rd_kafka_version() < FIRST_LIBRARY_WITH_SOUND_SCRAM)
		return psprintf(
			"Check the credentials in the user mapping. If the broker is Kafka 4 or later, SCRAM needs librdkafka 2.6.1 or later, and this is %s.",
			rd_kafka_version_str());
	return "Check sasl_mechanism on the server, and the credentials in the user mapping.";
}
