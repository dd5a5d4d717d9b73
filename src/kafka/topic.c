/*
 * topic.c
 *		Asks the brokers about topics and their offsets.
 */
#include "postgres.h"

#include "kafka/epoch.h"
#include "kafka/topic.h"

/* How long a broker may lag in hearing of a new topic, even from its own controller. */
#define NEW_TOPIC_GRACE_MS 250

static rd_kafka_resp_err_t
call_metadata(Client *client, int timeout_ms)
{
	if (client->metadata != NULL)
		rd_kafka_metadata_destroy(client->metadata);
	client->metadata = NULL;
	return rd_kafka_metadata(client->rk, client->topic == NULL, client->topic,
							 &client->metadata, timeout_ms);
}

/* This is each lease's first request, so it is where connecting fails. */
static const struct rd_kafka_metadata *
fetch_metadata(Client *client, const ServerOptions *server, rd_kafka_topic_t *topic)
{
	Deadline deadline = deadline_in(server->connect_timeout_ms, "connect_timeout_ms");
	rd_kafka_resp_err_t err;

	if (client->kind != CLIENT_PRODUCER &&
		server->offset_fetch_timeout_ms < deadline.timeout_ms)
		deadline = lookup_deadline(server);

	client->topic = topic;
	while ((err = client_call(client, call_metadata, &deadline)) != 0)
		client_retry(client, err, &deadline,
					 psprintf("reach a broker (%s)", server->brokers));
	return client->metadata;
}

/* Covers every topic, and lasts until the client's next request. */
const struct rd_kafka_metadata *
cluster_metadata(Client *client, const ServerOptions *server)
{
	return fetch_metadata(client, server, NULL);
}

/*
 * What a broker says of one topic: no error if it has it.  The client keeps the
 * metadata.
 */
rd_kafka_resp_err_t
look_for_topic(Client *client, const ServerOptions *server, const char *topic)
{
	const struct rd_kafka_metadata *metadata =
		fetch_metadata(client, server, client_topic(client, topic));

	return metadata->topic_cnt == 1 ? metadata->topics[0].err
									: RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
}

/* As of the last metadata; empty where the cluster has none. */
char *
cluster_id(Client *client)
{
	char id[256] = "";
	char *theirs = rd_kafka_clusterid(client->rk, 0);

	if (theirs != NULL)
	{
		strlcpy(id, theirs, sizeof(id));
		rd_kafka_mem_free(client->rk, theirs);
	}
	return pstrdup(id);
}

/* The same for a reader of the table.  One that has been used before need not ask. */
char *
server_cluster_id(const ServerOptions *server, const TableOptions *table)
{
	Client *client = client_lease(CLIENT_READER, server, table, CurrentResourceOwner);
	char *id = cluster_id(client);

	if (id[0] == '\0')
	{
		cluster_metadata(client, server);
		id = cluster_id(client);
	}
	client_release(client);
	return id;
}

/*
 * Every use of a topic begins with this: fetching from a missing one would
 * only be silent, and producing to it fails after half a minute.
 */
int
topic_count_partitions(Client *client, const ServerOptions *server, const char *topic)
{
	Deadline deadline = lookup_deadline(server);
	int64 grace_until = 0;

	for (;;)
	{
		rd_kafka_resp_err_t err = look_for_topic(client, server, topic);

		if (err == RD_KAFKA_RESP_ERR_NO_ERROR)
			return client->metadata->topics[0].partition_cnt;

		if (err != RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
			client_retry(client, err, &deadline, psprintf("open topic \"%s\"", topic));
		else if (grace_until == 0)
			grace_until = clock_ms() + NEW_TOPIC_GRACE_MS;
		else if (clock_ms() < grace_until)
			client_check_events(client, WAIT_SLICE_MS);
		else
		{
			client->is_unusable = true;
			ereport(
				ERROR,
				(errcode(ERRCODE_UNDEFINED_OBJECT),
				 errmsg("topic \"%s\" does not exist on Kafka server \"%s\"", topic,
						server->name),
				 errhint(
					 "Create it, as with kafka.create_topic() or a source's topic.creation.default.partitions. kafka.topic_info() lists the topics there.")));
		}
	}
}

/* A BlockingCall that looks up the points in the client's list of partitions. */
rd_kafka_resp_err_t
call_list_offsets(Client *client, int timeout_ms)
{
	rd_kafka_topic_partition_list_t *list = client->partitions;
	rd_kafka_resp_err_t err = rd_kafka_offsets_for_times(client->rk, list, timeout_ms);

	/* The call succeeds even when a partition has no leader. */
	for (int i = 0; i < list->cnt && err == RD_KAFKA_RESP_ERR_NO_ERROR; i++)
		err = list->elems[i].err;
	return err;
}

/*
 * Replaces each partition's point (OFFSET_EARLIEST, OFFSET_LATEST or a time)
 * with its offset, in one request to each leader.
 */
void
topic_list_offsets(Client *client, const char *topic, int npartitions, int64 *points,
				   const Deadline *deadline)
{
	rd_kafka_topic_partition_list_t *list;

	for (;;)
	{
		rd_kafka_resp_err_t err;

		list = client_new_partitions(client, npartitions);
		for (int p = 0; p < npartitions; p++)
			if (points[p] != OFFSET_NOT_ASKED)
				rd_kafka_topic_partition_list_add(list, topic, p)->offset = points[p];

		if (list->cnt == 0 ||
			(err = client_call(client, call_list_offsets, deadline)) == 0)
			break;
		client_retry(client, err, deadline,
					 psprintf("look up the offsets of topic \"%s\"", topic));

		/* The leaders that the client knows may be the trouble. */
		client->topic = client_topic(client, topic);
		client_call(client, call_metadata, deadline);
	}

	for (int i = 0; i < list->cnt; i++)
		points[list->elems[i].partition] = list->elems[i].offset;
}

int64 *
topic_offsets_at(Client *client, const char *topic, int npartitions, int64 point,
				 const Deadline *deadline)
{
	int64 *offsets = palloc(npartitions * sizeof(int64));

	for (int p = 0; p < npartitions; p++)
		offsets[p] = point;
	topic_list_offsets(client, topic, npartitions, offsets, deadline);
	return offsets;
}

/* The offsets that the client has just looked up, with their leaders' epochs. */
EpochMark *
topic_last_marks(const Client *client, int npartitions)
{
	const rd_kafka_topic_partition_list_t *list = client->partitions;
	EpochMark *marks = palloc0(npartitions * sizeof(EpochMark));

	for (int i = 0; i < list->cnt; i++)
		marks[list->elems[i].partition] = listed_mark(&list->elems[i]);
	return marks;
}

/* As topic_offsets_at, but no further than the ends, which must be fetched first. */
int64 *
topic_seek(Client *client, const char *topic, int npartitions, int64 point,
		   const int64 *ends, const Deadline *deadline)
{
	int64 *offsets = topic_offsets_at(client, topic, npartitions, point, deadline);

	for (int p = 0; p < npartitions; p++)
		if (offsets[p] == OFFSET_NOT_FOUND || offsets[p] > ends[p])
			offsets[p] = ends[p];
	return offsets;
}
