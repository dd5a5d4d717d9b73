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

#include "format/value/arena.h"
#include "option/option.h"

/* No valid name.  An empty property would read back as the library's default. */
#define KEYTABS_FIRST_PRINCIPAL "@@"

/* Why a client's last login failed.  Use it only through callback.c, which locks it. */
typedef struct LoginProblem
{
	char text[512];
} LoginProblem;

/* Of a token's file, or of a token endpoint's answer */
#define MAX_TOKEN_SIZE 65536

/* As much of a server's options as the cure for a refused login depends on. */
typedef struct LoginMethod
{
	SaslMechanism mechanism;
	bool has_token_file;
} LoginMethod;

/* setup.c */
extern uint64 login_files_version(const ServerOptions *server);
extern void login_check_files(const ServerOptions *server);
extern void login_attach(LoginProblem *problem, rd_kafka_conf_t *conf,
						 const ServerOptions *server);

/* callback.c */
extern char *login_property(rd_kafka_t *rk, const char *name);
extern void login_note_problem(LoginProblem *problem, const char *what, const char *why);
extern void login_take_problem(LoginProblem *problem, char *reason, size_t size);

/* refusal.c */
extern bool login_was_refused(rd_kafka_resp_err_t err, const char *reason);
extern LoginMethod login_method(const ServerOptions *server);
extern const char *login_hint(LoginMethod method, rd_kafka_resp_err_t err,
							  const char *reason);

/* kerberos.c */
extern void kerberos_attach(LoginProblem *problem, rd_kafka_conf_t *conf);

/* oauth.c */
extern char *oauth_pack_settings(const ServerOptions *server);
extern void oauth_attach(rd_kafka_conf_t *conf, const ServerOptions *server);

/* token_file.c */
extern char *read_token_file(const char *path, Arena *arena, char *problem, size_t size);

#endif
