/*
 * client.h
 *		librdkafka clients: leasing them, waiting on them, and their errors.
 *
 * A client is leased to one user at a time, and tied to a resource owner so
 * that an error returns it.  Every librdkafka object that outlives a call is
 * kept in the Client, since one left behind would hang its destruction.  All
 * of it is malloc'd: clients are destroyed on other threads.
 */
#ifndef KAFKA_FDW_CLIENT_H
#define KAFKA_FDW_CLIENT_H

#include <librdkafka/rdkafka.h>

#include "lib/ilist.h"
#include "utils/resowner.h"

#include "kafka/fetch_size.h"
#include "login/login.h"
#include "option/option.h"
#include "util/clock.h"

typedef enum ClientKind
{
	CLIENT_READER, /* messages and offsets, at the table's isolation level */
	CLIENT_ADMIN,  /* consumer groups, and true high watermarks */
	CLIENT_PRODUCER
} ClientKind;

typedef struct Client Client;

/* Runs on a thread of its own, so it may use nothing of the server's. */
typedef rd_kafka_resp_err_t (*BlockingCall)(Client *client, int timeout_ms);

#define MAX_WARNED_CAUSES 8

struct Client
{
	dlist_node node; /* among the leased, or the idle */
	ClientKind kind;
	char *identity;		  /* everything it was configured from; holds secrets */
	uint64 files_version; /* of the files for TLS, which it read as it was made */
	ResourceOwner owner;
	int64 idle_until;
	bool is_unusable;	   /* to be destroyed, not pooled, on release */
	bool has_producer_id;  /* for transactions */
	int id_lock;		   /* a descriptor that reserves its transactional id, or 0 */
	int64 throttled_until; /* by a broker's quota; 0 if it never was */
	bool is_unpacking;	   /* a fetch, on one of the library's threads */
	FetchSize fetch_size;

	rd_kafka_t *rk;
	rd_kafka_queue_t *events;  /* errors and delivery reports */
	rd_kafka_queue_t *replies; /* fetched messages, or admin results */
	rd_kafka_topic_t **topics;
	int ntopics;

	/* The arguments and results of the call in progress */
	rd_kafka_topic_t *topic;
	const struct rd_kafka_metadata *metadata;
	rd_kafka_topic_partition_list_t *partitions;
	rd_kafka_event_t *reply;
	rd_kafka_error_t *error;
	struct Job *job;

	LoginProblem login_problem;

	/* What its user keeps with it, and how to let go of that on any thread */
	void *attachment;
	void (*detach)(Client *client);

	/* What the lease has seen */
	int64 leased_at;
	char server_name[NAMEDATALEN];
	LoginMethod login_method;
	bool has_connected; /* so even a refused login is worth a retry */
	rd_kafka_resp_err_t last_error;
	char last_reason[512];
	int warned[MAX_WARNED_CAUSES];
	int nwarned;
	bool has_warned_of_throttle;
	int64 delivered;
	int64 undelivered;
	rd_kafka_resp_err_t delivery_error; /* the first */
};

/* A broker's answer that is over this limit would be so on every retry. */
#define ANSWER_LIMIT "receive.message.max.bytes"

/* How long a quota may keep a wait past its deadline.  Some never let a batch through. */
#define THROTTLE_LIMIT_MS 600000

/* client.c */
extern Client *client_lease(ClientKind kind, const ServerOptions *server,
							const TableOptions *table, ResourceOwner owner);
extern char *client_identity(ClientKind kind, const ServerOptions *server,
							 const TableOptions *table);
extern void client_release(Client *client);
extern Client *client_replace(Client *old, const ServerOptions *server);
extern rd_kafka_topic_t *client_topic(Client *client, const char *name);
extern rd_kafka_topic_partition_list_t *client_new_partitions(Client *client, int size);

/* pool.c */
extern int client_idle_timeout;
extern Client *pool_take(const char *identity);
extern void pool_put(Client *client);
extern void pool_destroy(Client *client);
extern void pool_shut_down(int exit_code);
extern void client_drop_results(Client *client);

/* config.c */
extern List *client_properties(ClientKind kind, const ServerOptions *server,
							   const TableOptions *table);
extern rd_kafka_conf_t *client_configuration(Client *client, const ServerOptions *server,
											 const TableOptions *table);
extern void check_tuning(List *tuning, Oid roleid);
extern bool library_has_property(const char *name);

/* wait.c */
extern void client_check_events(Client *client, int timeout_ms);
extern rd_kafka_resp_err_t client_call(Client *client, BlockingCall call,
									   const Deadline *deadline);
extern void client_join_job(Client *client);
extern void client_retry(Client *client, rd_kafka_resp_err_t err,
						 const Deadline *deadline, const char *action);

/* event.c */
extern void client_poll(Client *client, int timeout_ms);
extern bool client_has_events(Client *client);
extern rd_kafka_resp_err_t client_note_fatal(Client *client);
extern void client_note_trouble(Client *client, rd_kafka_resp_err_t err,
								const char *reason);

/* throttle.c */
extern void throttle_attach(Client *client, rd_kafka_conf_t *conf);
extern bool was_throttled(const Client *client, int window_ms);
extern bool throttle_excuses(const Client *client, const Deadline *deadline,
							 int limit_ms);
extern char *describe_throttle(const Client *client);
extern int errhint_for_throttle(const Client *client, const char *timeout_option);
extern void warn_of_throttle(Client *client);

/* error.c */
extern bool error_may_pass(rd_kafka_resp_err_t err);
extern int errcode_for_kafka(rd_kafka_resp_err_t err);
extern int errhint_for_kafka(const Client *client, rd_kafka_resp_err_t err,
							 const char *reason);
extern void client_fail(Client *client, rd_kafka_resp_err_t err, const char *reason,
						const char *action) __attribute__((noreturn));
extern void client_time_out(Client *client, rd_kafka_resp_err_t err,
							const Deadline *deadline, const char *action)
	__attribute__((noreturn));

#endif
