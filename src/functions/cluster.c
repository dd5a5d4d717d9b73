/*
 * cluster.c
 *		kafka.topic_info() and kafka.consumer_groups().
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"

#include "functions/functions.h"
#include "kafka/admin.h"

SQL_FUNCTION(kafka_fdw_topic_info);
SQL_FUNCTION(kafka_fdw_consumer_groups);

static int
compare_topics(const void *a, const void *b)
{
	return strcmp(((const rd_kafka_metadata_topic_t *) a)->topic,
				  ((const rd_kafka_metadata_topic_t *) b)->topic);
}

static int
compare_partitions(const void *a, const void *b)
{
	return ((const rd_kafka_metadata_partition_t *) a)->id -
		   ((const rd_kafka_metadata_partition_t *) b)->id;
}

static void *
sorted_copy(const void *items, int count, size_t size,
			int (*compare)(const void *, const void *))
{
	void *copy = palloc(count * size);

	if (count > 0)
		qsort(memcpy(copy, items, count * size), count, size, compare);
	return copy;
}

Datum
kafka_fdw_topic_info(PG_FUNCTION_ARGS)
{
	ServerOptions *server = usable_server(PG_GETARG_STRING(0));
	Client *client = client_lease(CLIENT_READER, server, NULL, CurrentResourceOwner);
	const rd_kafka_metadata_t *metadata = cluster_metadata(client, server);
	rd_kafka_metadata_topic_t *topics = sorted_copy(metadata->topics, metadata->topic_cnt,
													sizeof(*topics), compare_topics);

	result_begin(fcinfo);
	for (int t = 0; t < metadata->topic_cnt; t++)
	{
		Datum name = foreign_text(topics[t].topic);
		rd_kafka_metadata_partition_t *partitions =
			sorted_copy(topics[t].partitions, topics[t].partition_cnt,
						sizeof(*partitions), compare_partitions);

		for (int p = 0; p < topics[t].partition_cnt; p++)
			result_add(fcinfo,
					   (Datum[]){name, Int32GetDatum(partitions[p].id),
								 Int32GetDatum(partitions[p].leader),
								 Int32GetDatum(partitions[p].replica_cnt),
								 Int32GetDatum(partitions[p].isr_cnt)},
					   (bool[]){false, false, partitions[p].leader < 0, false, false});
	}
	client_release(client);
	return (Datum) 0;
}

enum
{
	GROUP_NAME,
	GROUP_STATE,
	GROUP_MEMBER,
	GROUP_CLIENT,
	GROUP_HOST,
	GROUP_TOPIC,
	GROUP_PARTITIONS,
	GROUP_COLUMNS
};

/* The columns from the given one on are NULL. */
static void
add_group_row(FunctionCallInfo fcinfo, Datum *values, int first_null)
{
	bool nulls[GROUP_COLUMNS];

	for (int i = 0; i < GROUP_COLUMNS; i++)
		nulls[i] = i >= first_null;
	result_add(fcinfo, values, nulls);
}

/* One row for each topic that the member has partitions of. */
static void
add_member(FunctionCallInfo fcinfo, Datum *values,
		   const rd_kafka_MemberDescription_t *member)
{
	const rd_kafka_topic_partition_list_t *list = rd_kafka_MemberAssignment_partitions(
		rd_kafka_MemberDescription_assignment(member));
	int total = list != NULL ? list->cnt : 0;
	Datum *partitions = palloc(total * sizeof(Datum));
	int count = 0;

	values[GROUP_MEMBER] = foreign_text(rd_kafka_MemberDescription_consumer_id(member));
	values[GROUP_CLIENT] = foreign_text(rd_kafka_MemberDescription_client_id(member));
	values[GROUP_HOST] = foreign_text(rd_kafka_MemberDescription_host(member));
	if (total == 0)
		add_group_row(fcinfo, values, GROUP_TOPIC);

	for (int i = 0; i < total; i++)
	{
		partitions[count++] = Int32GetDatum(list->elems[i].partition);
		if (i + 1 < total && strcmp(list->elems[i].topic, list->elems[i + 1].topic) == 0)
			continue;
		values[GROUP_TOPIC] = foreign_text(list->elems[i].topic);
		values[GROUP_PARTITIONS] = PointerGetDatum(
			construct_array(partitions, count, INT4OID, sizeof(int32), true, 'i'));
		add_group_row(fcinfo, values, GROUP_COLUMNS);
		count = 0;
	}
}

Datum
kafka_fdw_consumer_groups(PG_FUNCTION_ARGS)
{
	ServerOptions *server = usable_server(PG_GETARG_STRING(0));
	Admin admin = admin_begin(server, lookup_deadline(server));
	ListCell *cell;

	result_begin(fcinfo);
	(void) cluster_metadata(admin.client, server);

	foreach(cell, list_groups(&admin))
	{
		GroupListing *group = lfirst(cell);
		const rd_kafka_ConsumerGroupDescription_t *description =
			group->has_members ? group_describe(&admin, group->name) : NULL;
		size_t nmembers =
			description != NULL
				? rd_kafka_ConsumerGroupDescription_member_count(description)
				: 0;
		Datum values[GROUP_COLUMNS] = {foreign_text(group->name),
									   foreign_text(group->state)};

		if (nmembers == 0)
			add_group_row(fcinfo, values, GROUP_MEMBER);
		for (size_t m = 0; m < nmembers; m++)
			add_member(fcinfo, values,
					   rd_kafka_ConsumerGroupDescription_member(description, m));
	}
	admin_end(&admin);
	return (Datum) 0;
}
