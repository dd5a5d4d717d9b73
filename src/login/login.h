/*
 * login.h
 *		Securing a connection, and saying why it was refused.
 *
 * Logins run on librdkafka's threads, so they use nothing of the server's, and
 * take their settings from the client's own properties.
 */
#ifndef KAFKA_FDW_LOGIN_H
#define KAFKA_FDW_LOGIN_H

#include <librdkafka/rdkafka.h>

#include "option/option.h"

/* No valid name.  An empty property would read back as the library's default. */
#define KEYTABS_FIRST_PRINCIPAL "@@"

/* Why a client's last login failed.  Use it only through callback.c, which locks it. */
typedef struct LoginProblem
{
	char text[512];
} LoginProblem;

/* setup.c */
extern void login_check_files(const ServerOptions *server);
extern void login_attach(LoginProblem *problem, rd_kafka_conf_t *conf,
						 const ServerOptions *server);

/* callback.c */
extern char *login_property(rd_kafka_t *rk, const char *name);
extern void login_note_problem(LoginProblem *problem, const char *what, const char *why);
extern void login_take_problem(LoginProblem *problem, char *reason, size_t size);

/* refusal.c */
extern bool login_was_refused(rd_kafka_resp_err_t err, const char *reason);
extern const char *login_hint(SaslMechanism mechanism, rd_kafka_resp_err_t err,
							  const char *reason);

/* kerberos.c */
extern void kerberos_attach(LoginProblem *problem, rd_kafka_conf_t *conf);

/* oauth.c */
extern char *oauth_pack_request(const ServerOptions *server);
extern void oauth_attach(rd_kafka_conf_t *conf);

#endif
