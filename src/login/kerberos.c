/*
 * kerberos.c
 *		Kerberos tickets from a keytab, without kinit.
 *
 * librdkafka would run kinit through a shell, into the one ticket cache that
 * all backends share.  Instead, whenever one of its broker threads is about to
 * log in, that thread gets a new ticket into a cache of its own.  So a ticket
 * is never stale, clients with different principals live in one process, and
 * the backend never waits for the KDC.
 */
#include "postgres.h"

#include <gssapi/gssapi_krb5.h>

#include "login/login.h"

#define HOOK_NAME "kafka_fdw kerberos"
#define SASL_HANDSHAKE_REQUEST 17

/* Empty until the thread first logs in. */
static __thread char thread_cache[64];

static krb5_error_code
first_principal(krb5_context context, krb5_keytab keytab, krb5_principal *principal)
{
	krb5_kt_cursor cursor;
	krb5_keytab_entry entry;
	krb5_error_code code = krb5_kt_start_seq_get(context, keytab, &cursor);

	if (code != 0)
		return code;
	code = krb5_kt_next_entry(context, keytab, &entry, &cursor);
	if (code == 0)
	{
		code = krb5_copy_principal(context, entry.principal, principal);
		krb5_free_keytab_entry_contents(context, &entry);
	}
	krb5_kt_end_seq_get(context, keytab, &cursor);
	return code;
}

static krb5_error_code
get_ticket(krb5_context context, rd_kafka_t *rk)
{
	char *keytab_name = login_property(rk, "sasl.kerberos.keytab");
	char *name = login_property(rk, "sasl.kerberos.principal");
	krb5_keytab keytab = NULL;
	krb5_principal principal = NULL;
	krb5_ccache cache = NULL;
	krb5_creds ticket = {0};
	krb5_error_code code = keytab_name != NULL && name != NULL ? 0 : ENOMEM;

	if (code == 0)
		code = krb5_kt_resolve(context, keytab_name, &keytab);
	if (code == 0)
		code = strcmp(name, KEYTABS_FIRST_PRINCIPAL) != 0
				   ? krb5_parse_name(context, name, &principal)
				   : first_principal(context, keytab, &principal);
	if (code == 0)
		code = krb5_get_init_creds_keytab(context, &ticket, principal, keytab, 0, NULL,
										  NULL);
	if (code == 0)
		code = krb5_cc_resolve(context, thread_cache, &cache);
	if (code == 0)
		code = krb5_cc_initialize(context, cache, ticket.client);
	if (code == 0)
		code = krb5_cc_store_cred(context, cache, &ticket);

	if (cache != NULL)
		krb5_cc_close(context, cache);
	if (keytab != NULL)
		krb5_kt_close(context, keytab);
	krb5_free_cred_contents(context, &ticket);
	krb5_free_principal(context, principal);
	free(name);
	free(keytab_name);
	return code;
}

static rd_kafka_resp_err_t
on_request_sent(rd_kafka_t *rk, int socket, const char *broker, int32_t broker_id,
				int16_t request, int16_t version, int32_t correlation, size_t size,
				void *problem)
{
	krb5_context context = NULL;
	krb5_error_code code;
	OM_uint32 minor;

	if (request != SASL_HANDSHAKE_REQUEST)
		return RD_KAFKA_RESP_ERR_NO_ERROR;

	/* Set even if no ticket comes, lest the login use the OS user's. */
	snprintf(thread_cache, sizeof(thread_cache), "MEMORY:kafka_fdw_%p",
			 (void *) thread_cache);
	gss_krb5_ccache_name(&minor, thread_cache, NULL);

	code = krb5_init_context(&context);
	if (code == 0)
		code = get_ticket(context, rk);
	if (code != 0)
	{
		const char *message = krb5_get_error_message(context, code);

		login_note_problem(problem, "could not get a Kerberos ticket", message);
		krb5_free_error_message(context, message);
	}
	krb5_free_context(context);
	return RD_KAFKA_RESP_ERR_NO_ERROR;
}

/* A memory cache outlives its thread, and the next thread may get the same name. */
static rd_kafka_resp_err_t
on_thread_exit(rd_kafka_t *rk, rd_kafka_thread_type_t type, const char *name, void *arg)
{
	krb5_context context;
	krb5_ccache cache;

	if (thread_cache[0] != '\0' && krb5_init_context(&context) == 0)
	{
		if (krb5_cc_resolve(context, thread_cache, &cache) == 0)
			krb5_cc_destroy(context, cache);
		krb5_free_context(context);
	}
	return RD_KAFKA_RESP_ERR_NO_ERROR;
}

static rd_kafka_resp_err_t
on_new(rd_kafka_t *rk, const rd_kafka_conf_t *conf, void *arg, char *error, size_t size)
{
	rd_kafka_interceptor_add_on_thread_exit(rk, HOOK_NAME, on_thread_exit, NULL);
	return rd_kafka_interceptor_add_on_request_sent(rk, HOOK_NAME, on_request_sent, arg);
}

void
kerberos_attach(LoginProblem *problem, rd_kafka_conf_t *conf)
{
	rd_kafka_conf_interceptor_add_on_new(conf, HOOK_NAME, on_new, problem);
}
