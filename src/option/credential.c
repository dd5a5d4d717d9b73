/*
 * credential.c
 *		The syntax of the options that a login sends.  No error repeats a value.
 */
#include "postgres.h"

#include "format/bearer.h"
#include "option/catalog.h"

#define PEM_KEY_MARK "PRIVATE KEY-----"

/* OpenSSL judges the rest, at first use.  Its errors would not explain these slips. */
static void
check_pem(const char *name, const char *value, const char *mark, const char *what)
{
	const char *begin = strstr(value, "-----BEGIN ");

	if (begin == NULL || strstr(begin, mark) == NULL || strchr(begin, '\n') == NULL)
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("option \"%s\" must be %s in PEM format", name, what),
			 errhint("Give the file's text, with its line breaks, and not its path.")));
}

/* A certificate is public: the server's options and "rdkafka.debug" show it. */
void
check_certificate_pem(const char *name, const char *value)
{
	if (strstr(value, PEM_KEY_MARK) != NULL)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("option \"%s\" must not hold a private key", name),
				 errhint("A client's key goes in ssl_key_pem, in the user mapping.")));
	check_pem(name, value, "CERTIFICATE-----", "a certificate");
}

void
check_key_pem(const char *name, const char *value)
{
	check_pem(name, value, PEM_KEY_MARK, "a private key");
}

void
check_extensions(const char *name, const char *value)
{
	Extensions extensions;
	Fault fault;

	if (!parse_extensions(pstrdup(value), &extensions, &fault))
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("invalid value for option \"%s\": %s", name, fault.message),
			 errhint(
				 "Give a list such as 'logicalCluster=lkc-1,identityPoolId=pool-1'.")));
}
