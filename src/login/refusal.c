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

/* Whether a connection failed because of its settings, so that a retry is of no use. */
bool
login_was_refused(rd_kafka_resp_err_t err, const char *reason)
{
	return err == RD_KAFKA_RESP_ERR__AUTHENTICATION || err == RD_KAFKA_RESP_ERR__SSL ||
		   strstr(reason, "SSL handshake failed") != NULL ||
		   strstr(reason, "SSL alert number") != NULL;
}

/* NULL where the error is not about security. */
const char *
login_hint(SaslMechanism mechanism, rd_kafka_resp_err_t err, const char *reason)
{
	bool scram =
		mechanism == MECHANISM_SCRAM_SHA_256 || mechanism == MECHANISM_SCRAM_SHA_512;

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
