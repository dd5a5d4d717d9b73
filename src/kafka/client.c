/*
 * client.c
 *		Leases clients, and takes them back on every path out of a statement.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "lib/stringinfo.h"
#include "storage/ipc.h"

#include "compat/wait_event.h"
#include "kafka/client.h"
#include "kafka/debug_log.h"
#include "util/secret.h"
#include "util/thread.h"

static dlist_head leased = DLIST_STATIC_INIT(leased);

static void
release_with_owner(ResourceReleasePhase phase, bool is_commit, bool is_top_level,
				   void *arg)
{
	dlist_mutable_iter iter;

	if (phase != RESOURCE_RELEASE_BEFORE_LOCKS)
		return;

	dlist_foreach_modify(iter, &leased)
	{
		Client *client = dlist_container(Client, node, iter.cur);

		if (client->owner != CurrentResourceOwner)
			continue;
		if (is_commit && !is_top_level)
			client->owner = ResourceOwnerGetParent(client->owner);
		else
			client_release(client);
	}
}

static void
release_at_exit(int code, Datum arg)
{
	while (!dlist_is_empty(&leased))
		client_release(dlist_head_element(Client, node, &leased));
	pool_shut_down(code);
}

/*
 * Clients are alike when they serve one role on one server with the same
 * properties.  So none is shared between mappings, and ALTER needs no callback.
 */
char *
client_identity(ClientKind kind, const ServerOptions *server, const TableOptions *table)
{
	List *properties = client_properties(kind, server, table);
	StringInfoData text;
	size_t size = 0;
	ListCell *cell;

	initStringInfo(&text);
	appendStringInfo(&text, "%d %u %u", kind, server->serverid, server->userid);

	/* If it grew later, it would leave copies of secrets in freed memory. */
	foreach(cell, properties)
		size += NAMEDATALEN + strlen(defGetString(lfirst(cell)));
	enlargeStringInfo(&text, (int) size);

	foreach(cell, properties)
	{
		DefElem *property = lfirst(cell);
		const char *value = defGetString(property);

		appendStringInfo(&text, " %s=%d:%s", property->defname, (int) strlen(value),
						 value);
	}
	return text.data;
}

static void
connect_client(Client *client, const ServerOptions *server, const TableOptions *table)
{
	rd_kafka_conf_t *conf = client_configuration(client, server, table);
	char reason[512];

	client->rk = rd_kafka_new(client->kind == CLIENT_PRODUCER ? RD_KAFKA_PRODUCER
															  : RD_KAFKA_CONSUMER,
							  conf, reason, sizeof(reason));
	if (client->rk == NULL)
	{
		/* Having run an interceptor, the library has freed a part of it already. */
		if (!fetch_size_has_started(&client->fetch_size))
			rd_kafka_conf_destroy(conf);
		client_fail(client, RD_KAFKA_RESP_ERR__INVALID_ARG, reason, "set up a client");
	}
	client->events = rd_kafka_queue_get_main(client->rk);
	client->replies = rd_kafka_queue_new(client->rk);
	if (server->sasl_mechanism == MECHANISM_OAUTHBEARER)
		rd_kafka_error_destroy(rd_kafka_sasl_background_callbacks_enable(client->rk));
}

/* Only a producer needs a table; others take NULL for the defaults. */
Client *
client_lease(ClientKind kind, const ServerOptions *server, const TableOptions *table,
			 ResourceOwner owner)
{
	static bool registered = false;
	char *identity = client_identity(kind, server, table);
	size_t size = strlen(identity) + 1;
	uint64 files_version = login_files_version(server);
	Client *client;

	if (!registered)
	{
		RegisterResourceReleaseCallback(release_with_owner, NULL);
		on_proc_exit(release_at_exit, 0);
		registered = true;
	}

	/*
	 * A client that has had an error would wait before it reconnects, and not say why.
	 * One that read older files for TLS would never learn of a new revocation.
	 */
	wait_event_begin(WAITING_FOR_CLOSE);
	while ((client = pool_take(identity)) != NULL &&
		   (client_has_events(client) || client->files_version != files_version))
		pool_destroy(client);
	wait_event_end();

	if (client == NULL)
	{
		client = calloc_or_error(sizeof(Client) + size);
		client->identity = memcpy(client + 1, identity, size);
		client->kind = kind;
		client->files_version = files_version;
	}
	wipe_secret(identity);

	client->owner = owner;
	client->leased_at = clock_ms();
	strlcpy(client->server_name, server->name, sizeof(client->server_name));
	client->login_method = login_method(server);
	client->has_connected = false;
	client->last_error = client->delivery_error = RD_KAFKA_RESP_ERR_NO_ERROR;
	client->nwarned = 0;
	client->has_warned_of_throttle = false;
	client->delivered = client->undelivered = 0;
	dlist_push_head(&leased, &client->node);

	if (client->rk == NULL)
		connect_client(client, server, table);
	return client;
}

/* Never fails, and never waits long. */
void
client_release(Client *client)
{
	dlist_delete(&client->node);

	/* Stopping its partitions, too, waits for the library's threads. */
	wait_event_begin(WAITING_FOR_CLOSE);
	if (client->is_unusable || client->rk == NULL || client->job != NULL)
		pool_destroy(client);
	else
	{
		client_drop_results(client);
		pool_put(client);
	}
	wait_event_end();
	debug_log_flush();
}

/* Swaps a client for one that has forgotten what it knew of the cluster. */
Client *
client_replace(Client *old, const ServerOptions *server)
{
	Client *client = client_lease(old->kind, server, NULL, old->owner);

	client->partitions = old->partitions;
	old->partitions = NULL;
	memcpy(client->warned, old->warned, sizeof(client->warned));
	client->nwarned = old->nwarned;
	old->is_unusable = true;
	client_release(old);
	return client;
}

/* The handle lasts as long as the client. */
rd_kafka_topic_t *
client_topic(Client *client, const char *name)
{
	rd_kafka_topic_t **topics;

	for (int i = 0; i < client->ntopics; i++)
		if (strcmp(rd_kafka_topic_name(client->topics[i]), name) == 0)
			return client->topics[i];

	topics = calloc_or_error((client->ntopics + 1) * sizeof(rd_kafka_topic_t *));
	for (int i = 0; i < client->ntopics; i++)
		topics[i] = client->topics[i];
	free(client->topics);
	client->topics = topics;

	topics[client->ntopics] = rd_kafka_topic_new(client->rk, name, NULL);
	if (topics[client->ntopics] == NULL)
		client_fail(client, rd_kafka_last_error(), NULL,
					psprintf("open topic \"%s\"", name));
	return topics[client->ntopics++];
}

/* An empty list, which takes the place of the last one. */
rd_kafka_topic_partition_list_t *
client_new_partitions(Client *client, int size)
{
	if (client->partitions != NULL)
		rd_kafka_topic_partition_list_destroy(client->partitions);
	client->partitions = rd_kafka_topic_partition_list_new(size);
	return client->partitions;
}
