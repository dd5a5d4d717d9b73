/*
 * login.h
 *		Securing a connection, and saying why it was refused.
 *
 * Logins run on librdkafka's threads, so they use nothing of the server's, and
 * take their settings from the client's own properties.
 */
#ifndef KAFKA_FDW_LOGIN_H
#define KAFKA_FDW_LOGIN_H

#include "kafka/client.h"

/* No valid name.  An empty property would read back as the library's default. */
#define KEYTABS_FIRST_PRINCIPAL "@@"

/* login.c */
extern void login_check_files(const ServerOptions *server);
extern void login_attach(Client *client, rd_kafka_conf_t *conf,
						 const ServerOptions *server);
extern char *login_property(rd_kafka_t *rk, const char *name);
extern void login_note_problem(Client *client, const char *what, const char *why);
extern bool login_was_refused(Client *client, rd_kafka_resp_err_t err, char *reason,
							  size_t size);
extern const char *login_hint(const Client *client, rd_kafka_resp_err_t err,
							  const char *reason);

/* kerberos.c */
extern void kerberos_attach(Client *client, rd_kafka_conf_t *conf);

/* oauth.c */
extern char *oauth_pack_request(const ServerOptions *server);
extern void oauth_attach(rd_kafka_conf_t *conf);

#endif
