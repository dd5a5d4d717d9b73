/*
 * topic_list.c
 *		Finds many topics and their offsets at once.
 */
#include "postgres.h"

#include "kafka/topic.h"
#include "kafka/topic_list.h"

static ListedTopic *
describe_topic(const rd_kafka_metadata_topic_t *metadata)
{
	ListedTopic *topic = palloc0(sizeof(ListedTopic));

	topic->name = pstrdup(metadata->topic);
	topic->npartitions = metadata->partition_cnt;
	topic->lacks_leader = metadata->err != RD_KAFKA_RESP_ERR_NO_ERROR;
	for (int p = 0; p < metadata->partition_cnt; p++)
		topic->lacks_leader |= metadata->partitions[p].leader < 0;
	return topic;
}

/* Takes one request to each broker, however many topics there are. */
static rd_kafka_resp_err_t
find_offsets(Client *client, List *topics, int64 point, const Deadline *deadline)
{
	rd_kafka_topic_partition_list_t *list =
		client_new_partitions(client, list_length(topics));
	rd_kafka_resp_err_t err = RD_KAFKA_RESP_ERR_NO_ERROR;
	const rd_kafka_topic_partition_t *found;
	ListCell *cell;

	foreach(cell, topics)
	{
		const ListedTopic *topic = lfirst(cell);

		for (int p = 0; !topic->lacks_leader && p < topic->npartitions; p++)
			rd_kafka_topic_partition_list_add(list, topic->name, p)->offset = point;
	}
	if (list->cnt == 0 || (err = client_call(client, call_list_offsets, deadline)) != 0)
		return err;

	found = list->elems;
	foreach(cell, topics)
	{
		ListedTopic *topic = lfirst(cell);
		int64 *offsets = palloc(topic->npartitions * sizeof(int64));

		for (int p = 0; !topic->lacks_leader && p < topic->npartitions; p++, found++)
		{
			if (found->partition != p || strcmp(found->topic, topic->name) != 0)
				elog(ERROR, "librdkafka has changed the order of a list of partitions");
			offsets[p] = found->offset;
		}
		*(point == OFFSET_LATEST ? &topic->ends : &topic->log_starts) = offsets;
	}
	return err;
}

/* A ListedTopic for each that is wanted, with ends at the table's isolation level. */
List *
list_topics(const ServerOptions *server, const TableOptions *table, TopicFilter is_wanted,
			void *arg, bool with_log_starts)
{
	Client *client = client_lease(CLIENT_READER, server, table, CurrentResourceOwner);
	Deadline deadline = lookup_deadline(server);

	for (;;)
	{
		const rd_kafka_metadata_t *metadata = cluster_metadata(client, server);
		rd_kafka_resp_err_t err = RD_KAFKA_RESP_ERR_NO_ERROR;
		List *topics = NIL;

		for (int i = 0; i < metadata->topic_cnt; i++)
			if (is_wanted(metadata->topics[i].topic, arg))
				topics = lappend(topics, describe_topic(&metadata->topics[i]));
		if (with_log_starts)
			err = find_offsets(client, topics, OFFSET_EARLIEST, &deadline);
		if (err == 0 &&
			(err = find_offsets(client, topics, OFFSET_LATEST, &deadline)) == 0)
		{
			client_release(client);
			return topics;
		}

		/* A topic that has just been deleted will be missing from the next list. */
		if (err == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ||
			err == RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC ||
			err == RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION)
			err = RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
		client_retry(client, err, &deadline, "look up the offsets of the topics");
	}
}
