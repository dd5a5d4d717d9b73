/*
 * config.c
 *		Turns our options into librdkafka's properties.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"

#include "kafka/client.h"
#include "kafka/debug_log.h"
#include "kafka/round.h"
#include "kafka/spent.h"
#include "kafka/transactional_id.h"
#include "login/login.h"

#define TRANSACTION_TIMEOUT_MS 300000
#define LINGER_MS 20
#define LEAST_MESSAGE_BYTES "1000"
#define PRODUCER_QUEUE_KB 32768
#define LEAST_REFRESH_MS 1000
#define DEFAULT_REFRESH_MS 300000

/* Later properties override earlier ones. */
static void
add(List **properties, const char *name, const char *value)
{
	DefElem *property;

	if (value == NULL)
		return;
	property = makeNode(DefElem);
	property->defname = (char *) name;
	property->arg = (Node *) makeString((char *) value);
	*properties = lappend(*properties, property);
}

bool
library_has_property(const char *name)
{
	rd_kafka_conf_t *conf = rd_kafka_conf_new();
	size_t size;
	bool known = rd_kafka_conf_get(conf, name, NULL, &size) == RD_KAFKA_CONF_OK;

	rd_kafka_conf_destroy(conf);
	return known;
}

static void
add_connection(List **properties, const ServerOptions *server)
{
	add(properties, "bootstrap.servers", server->brokers);
	add(properties, "client.id", "kafka_fdw");
	add(properties, "socket.nagle.disable", "true");
	add(properties, "socket.keepalive.enable", "true");
	add(properties, "socket.connection.setup.timeout.ms",
		psprintf("%d", Max(server->connect_timeout_ms, 1000)));
	add(properties, "reconnect.backoff.max.ms", "1000");
	add(properties, "allow.auto.create.topics", "false");

	/* The seed is libc's, which is also behind Greenplum's SQL random(). */
	add(properties, "enable.random.seed", "false");
}

static void
add_kerberos(List **properties, const ServerOptions *server)
{
	/* Otherwise the library runs kinit through a shell. */
	add(properties, "sasl.kerberos.min.time.before.relogin", "0");

	add(properties, "sasl.kerberos.service.name", server->sasl_kerberos_service_name);
	if (server->sasl_kerberos_keytab != NULL)
	{
		add(properties, "sasl.kerberos.keytab",
			psprintf("FILE:%s", server->sasl_kerberos_keytab));
		add(properties, "sasl.kerberos.principal",
			server->sasl_kerberos_principal != NULL ? server->sasl_kerberos_principal
													: KEYTABS_FIRST_PRINCIPAL);
	}
}

static void
add_tls(List **properties, const ServerOptions *server)
{
	add(properties, "ssl.ca.location", server->ssl_ca_location);
	add(properties, "ssl.ca.pem", server->ssl_ca_pem);
	add(properties, "ssl.crl.location", server->ssl_crl_location);

	/* A library that was built without TLS refuses the property. */
	if (uses_tls(server))
		add(properties, "ssl.endpoint.identification.algorithm",
			server->ssl_verify_hostname ? "https" : "none");

	add(properties, "ssl.certificate.location", server->ssl_cert_location);
	add(properties, "ssl.certificate.pem", server->ssl_cert_pem);
	add(properties, "ssl.key.location", server->ssl_key_location);
	add(properties, "ssl.key.pem", server->ssl_key_pem);
	add(properties, "ssl.key.password", server->ssl_key_password);
	add(properties, "ssl.keystore.location", server->ssl_keystore_location);
	add(properties, "ssl.keystore.password", server->ssl_key_password);
}

static void
add_security(List **properties, const ServerOptions *server)
{
	add(properties, "security.protocol",
		option_keyword("security_protocol", server->security_protocol));
	add_tls(properties, server);

	if (server->sasl_mechanism == MECHANISM_UNSET)
		return;
	add(properties, "sasl.mechanism",
		option_keyword("sasl_mechanism", server->sasl_mechanism));
	add(properties, "sasl.username", server->sasl_username);
	add(properties, "sasl.password", server->sasl_password);

	if (server->sasl_mechanism == MECHANISM_GSSAPI)
		add_kerberos(properties, server);
	else if (server->sasl_mechanism == MECHANISM_OAUTHBEARER)
		add(properties, "sasl.oauthbearer.config", oauth_pack_settings(server));
}

static void
add_reader(List **properties, const TableOptions *table)
{
	add(properties, "isolation.level",
		option_keyword("isolation_level",
					   table ? table->isolation_level : ISOLATION_READ_COMMITTED));
	add(properties, "enable.auto.commit", "false");
	add(properties, "enable.auto.offset.store", "false");
	add(properties, "enable.partition.eof", "true");
	add(properties, "auto.offset.reset", "error");

	/* A broker sends what is on its disk unread, so only we can see damage. */
	add(properties, "check.crcs", "true");

	/* The end of a partition is reported one such wait late. */
	add(properties, "fetch.wait.max.ms", "10");
	add(properties, "fetch.error.backoff.ms", "100");

	/* These bound a scan's memory, however many partitions it reads. */
	add(properties, FETCH_LIMIT, psprintf("%d", LARGEST_FETCH_BYTES));
	add(properties, "queued.max.messages.kbytes", psprintf("%d", QUEUE_BYTES / 1024));
	add(properties, "queued.min.messages", "50000");
	if (library_has_property("fetch.queue.backoff.ms"))
		add(properties, "fetch.queue.backoff.ms", "2");
}

static void
add_admin(List **properties)
{
	add(properties, "isolation.level", "read_uncommitted");
	add(properties, "enable.auto.commit", "false");

	/* Never joined.  Without one, a moved coordinator crashes the library. */
	add(properties, "group.id", "kafka_fdw");
}

/* NULL unless it is set. */
static const char *
tuned_value(List *tuning, const char *name)
{
	const char *value = NULL;
	ListCell *cell;

	foreach(cell, tuning)
	{
		DefElem *property = lfirst(cell);

		if (strcmp(property->defname, name) == 0)
			value = defGetString(property);
	}
	return value;
}

/* 0 unless it is set. */
static long
tuned_number(List *tuning, const char *name)
{
	const char *value = tuned_value(tuning, name);

	return value != NULL ? strtol(value, NULL, 0) : 0;
}

static void
add_producer(List **properties, const TableOptions *table, List *tuning)
{
	add(properties, "enable.idempotence", table->idempotent ? "true" : "false");
	add(properties, "acks", "all");
	add(properties, "partitioner", "murmur2_random");
	add(properties, "compression.type",
		option_keyword("compression", table->compression));
	add(properties, "message.timeout.ms", psprintf("%d", table->delivery_timeout_ms));

	/* The queue must have room for the largest message. */
	add(properties, "queue.buffering.max.kbytes",
		psprintf("%ld", Max(PRODUCER_QUEUE_KB,
							tuned_number(tuning, "message.max.bytes") / 1024 + 1)));

	/* The library spins through the last millisecond of each linger. */
	add(properties, "linger.ms",
		psprintf("%d", Min(LINGER_MS, table->delivery_timeout_ms / 2)));

	/* Or else keyless messages stay on one partition for twice a round's long linger. */
	if (!table->idempotent)
		add(properties, "sticky.partitioning.linger.ms", psprintf("%d", 2 * LINGER_MS));
	if (table->transactional)
		add(properties, "transaction.timeout.ms",
			psprintf("%d", Max(table->delivery_timeout_ms, TRANSACTION_TIMEOUT_MS)));
}

/* Order rests on these, so no tuning overrides them: see round.h. */
static void
add_rounds(List **properties, const TableOptions *table)
{
	add(properties, "linger.ms",
		psprintf("%d", Min(ROUND_LINGER_MS, table->delivery_timeout_ms / 2)));

	/* One flush then sends the batches of all partitions. */
	add(properties, "queue.buffering.backpressure.threshold", "1000000");
}

/*
 * To the library, metadata.max.age.ms is when it forgets a topic, not when it asks again,
 * and past 35 minutes it overflows.  A producer holds messages back while it has
 * forgotten, which can split a round.  So the age sets how often it asks.
 */
static void
add_refresh(List **properties, long age_ms)
{
	add(properties, "topic.metadata.refresh.interval.ms",
		psprintf("%ld", Max(LEAST_REFRESH_MS, Min(age_ms, DEFAULT_REFRESH_MS))));
	add(properties, "metadata.max.age.ms", psprintf("%d", 3 * DEFAULT_REFRESH_MS));
}

/* The server's, and then the table's. */
static List *
all_tuning(const ServerOptions *server, const TableOptions *table)
{
	return list_concat(list_copy(server->tuning), table ? list_copy(table->tuning) : NIL);
}

static bool
needs_transactional_id(ClientKind kind, const TableOptions *table)
{
	return kind == CLIENT_PRODUCER && table->transactional &&
		   given_transactional_id(table) == NULL;
}

/* Returns a list of DefElems.  Only a producer needs a table. */
List *
client_properties(ClientKind kind, const ServerOptions *server, const TableOptions *table)
{
	List *tuning = all_tuning(server, table);
	long metadata_age_ms = tuned_number(tuning, "metadata.max.age.ms");
	List *properties = NIL;

	add_connection(&properties, server);
	add_security(&properties, server);
	if (kind == CLIENT_PRODUCER)
		add_producer(&properties, table, tuning);
	else if (kind == CLIENT_READER)
		add_reader(&properties, table);
	else
		add_admin(&properties);
	properties = list_concat(properties, tuning);
	if (metadata_age_ms > 0)
		add_refresh(&properties, metadata_age_ms);

	/* A reader has no use for this limit, yet refuses one above its fetch size. */
	if (kind != CLIENT_PRODUCER)
		add(&properties, "message.max.bytes", LEAST_MESSAGE_BYTES);
	else if (!table->idempotent)
		add_rounds(&properties, table);

	/* It is named only when made, but must not pass for a plain producer. */
	if (needs_transactional_id(kind, table))
		add(&properties, "transactional.id", "");
	return properties;
}

static rd_kafka_conf_t *
apply_properties(List *properties)
{
	rd_kafka_conf_t *conf = rd_kafka_conf_new();
	ListCell *cell;

	foreach(cell, properties)
	{
		DefElem *property = lfirst(cell);
		char reason[512];

		if (rd_kafka_conf_set(conf, property->defname, strVal(property->arg), reason,
							  sizeof(reason)) != RD_KAFKA_CONF_OK)
		{
			rd_kafka_conf_destroy(conf);
			ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
							errmsg("librdkafka %s refuses property \"%s\": %s",
								   rd_kafka_version_str(), property->defname, reason)));
		}
	}
	return conf;
}

/* Fails for a value that the library refuses, or a property that the role may not set. */
void
check_tuning(List *tuning, Oid roleid)
{
	if (tuned_value(tuning, "debug") != NULL && !superuser_arg(roleid))
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("only a superuser may set option \"rdkafka.debug\""),
						errdetail("It can fill the server's log."),
						errhint("Drop it, or have a superuser set it on the server.")));
	rd_kafka_conf_destroy(apply_properties(tuning));
}

rd_kafka_conf_t *
client_configuration(Client *client, const ServerOptions *server,
					 const TableOptions *table)
{
	ClientKind kind = client->kind;
	List *properties = client_properties(kind, server, table);
	List *tuning = all_tuning(server, table);
	rd_kafka_conf_t *conf;

	login_check_files(server);
	if (needs_transactional_id(kind, table))
		add(&properties, "transactional.id", reserve_transactional_id(client));
	conf = apply_properties(properties);
	login_attach(&client->login_problem, conf, server);
	throttle_attach(client, conf);
	if (kind == CLIENT_READER)
		spent_attach(&client->is_unpacking, conf);
	if (kind == CLIENT_READER && tuned_number(tuning, FETCH_LIMIT) == 0)
		fetch_size_attach(&client->fetch_size, conf);

	/* The log is written on the library's threads; what matters comes as events. */
	rd_kafka_conf_set_log_cb(conf, NULL);
	if (tuned_value(tuning, "debug") != NULL)
		debug_log_attach(conf);
	rd_kafka_conf_set_events(conf, RD_KAFKA_EVENT_ERROR |
									   (kind == CLIENT_PRODUCER ? RD_KAFKA_EVENT_DR : 0));
	return conf;
}
