/*
 * admin.c
 *		Requests that go through librdkafka's admin interface.
 *
 * Unlike the consumer's own calls for offsets, these serve any group, honour
 * a timeout, and leave nothing behind that would delay the client's end.
 */
#include "postgres.h"

#include "kafka/admin.h"
#include "kafka/epoch.h"
#include "kafka/topic.h"
#include "util/thread.h"

typedef struct Request
{
	rd_kafka_admin_op_t op;
	void (*send)(Client *client, const char *name,
				 const rd_kafka_AdminOptions_t *options);
	rd_kafka_resp_err_t (*find_error)(rd_kafka_event_t *reply); /* among its parts */
	const char *name; /* of the group or topic */
	const char *action;
	const rd_kafka_metadata_broker_t *broker; /* or NULL, to let the library choose */
} Request;

/* A request can be stuck on a coordinator that has died, so none waits long. */
#define FIRST_TRY_MS 2000
#define LONGEST_TRY_MS 60000

/* The most that the library accepts */
#define NO_TIMEOUT_MS 3600000

static int
length_of_try(const Deadline *deadline)
{
	int64 remaining = Max(deadline->at - clock_ms(), 1);
	int64 spent = deadline->timeout_ms - remaining;

	return (int) Min(remaining, Min(spent + FIRST_TRY_MS, LONGEST_TRY_MS));
}

/*
 * The reply lasts until the client's next request.  If there is none by the
 * time "until", the request is abandoned, and the client is good for no other.
 */
static rd_kafka_resp_err_t
send_and_wait(Client *client, const Request *request, int timeout_ms, int64 until)
{
	rd_kafka_AdminOptions_t *options = rd_kafka_AdminOptions_new(client->rk, request->op);
	bool was_unusable = client->is_unusable;
	rd_kafka_resp_err_t err;

	rd_kafka_AdminOptions_set_request_timeout(options, timeout_ms, NULL, 0);
	if (request->broker != NULL)
		rd_kafka_AdminOptions_set_broker(options, request->broker->id, NULL, 0);
	request->send(client, request->name, options);
	rd_kafka_AdminOptions_destroy(options);

	client->is_unusable = true;
	rd_kafka_event_destroy(client->reply);
	while ((client->reply = rd_kafka_queue_poll(client->replies, WAIT_SLICE_MS)) == NULL)
	{
		client_check_events(client, 0);
		if (clock_ms() >= until)
			return RD_KAFKA_RESP_ERR__TIMED_OUT;
	}
	client->is_unusable = was_unusable;

	err = rd_kafka_event_error(client->reply);
	return err != RD_KAFKA_RESP_ERR_NO_ERROR ? err : request->find_error(client->reply);
}

/* Only for a request that needs no coordinator.  The client can try again. */
static rd_kafka_resp_err_t
try_request(Client *client, const Request *request, const Deadline *deadline)
{
	return send_and_wait(client, request, length_of_try(deadline), deadline->at);
}

Admin
admin_begin(const ServerOptions *server, Deadline deadline)
{
	return (Admin){server, client_lease(CLIENT_ADMIN, server, NULL, CurrentResourceOwner),
				   deadline};
}

void
admin_end(Admin *admin)
{
	client_release(admin->client);
}

/*
 * A client keeps asking the coordinator that it knew, so each try takes a new
 * one.  The timing is ours: if the library finds the coordinator after its own
 * timeout has passed, it uses freed memory and aborts the process.
 */
static rd_kafka_event_t *
ask(Admin *admin, const Request *request)
{
	rd_kafka_resp_err_t err;

	while ((err = send_and_wait(admin->client, request, NO_TIMEOUT_MS,
								clock_ms() + length_of_try(&admin->deadline))) != 0)
	{
		client_retry(admin->client, err, &admin->deadline, request->action);
		admin->client = client_replace(admin->client, admin->server);
	}
	return admin->client->reply;
}

static const rd_kafka_group_result_t *
offsets_result(rd_kafka_event_t *reply)
{
	size_t count;

	if (rd_kafka_event_type(reply) == RD_KAFKA_EVENT_LISTCONSUMERGROUPOFFSETS_RESULT)
		return rd_kafka_ListConsumerGroupOffsets_result_groups(reply, &count)[0];
	return rd_kafka_AlterConsumerGroupOffsets_result_groups(reply, &count)[0];
}

static rd_kafka_resp_err_t
find_offsets_error(rd_kafka_event_t *reply)
{
	const rd_kafka_group_result_t *result = offsets_result(reply);
	const rd_kafka_topic_partition_list_t *list =
		rd_kafka_group_result_partitions(result);
	rd_kafka_resp_err_t err = rd_kafka_error_code(rd_kafka_group_result_error(result));

	for (int i = 0; err == RD_KAFKA_RESP_ERR_NO_ERROR && i < list->cnt; i++)
		err = list->elems[i].err;
	return err;
}

static void
send_fetch_offsets(Client *client, const char *group,
				   const rd_kafka_AdminOptions_t *options)
{
	rd_kafka_ListConsumerGroupOffsets_t *request =
		rd_kafka_ListConsumerGroupOffsets_new(group, client->partitions);

	rd_kafka_ListConsumerGroupOffsets(client->rk, &request, 1, options, client->replies);
	rd_kafka_ListConsumerGroupOffsets_destroy(request);
}

Commit *
group_fetch_offsets(Admin *admin, const char *group, const char *topic, int npartitions)
{
	Request request = {RD_KAFKA_ADMIN_OP_LISTCONSUMERGROUPOFFSETS, send_fetch_offsets,
					   find_offsets_error, group,
					   psprintf("fetch the offsets of group \"%s\"", group)};
	Commit *commits = palloc(npartitions * sizeof(Commit));
	const rd_kafka_topic_partition_list_t *list;

	rd_kafka_topic_partition_list_add_range(
		client_new_partitions(admin->client, npartitions), topic, 0, npartitions - 1);
	list = rd_kafka_group_result_partitions(offsets_result(ask(admin, &request)));

	for (int p = 0; p < npartitions; p++)
		commits[p] = (Commit){NO_POSITION, ""};
	for (int i = 0; i < list->cnt; i++)
	{
		const rd_kafka_topic_partition_t *item = &list->elems[i];

		if (item->offset < 0 || item->partition < 0 || item->partition >= npartitions)
			continue;
		commits[item->partition].offset = item->offset;
		commits[item->partition].mark = listed_mark(item);
		if (item->metadata_size > 0)
			commits[item->partition].metadata =
				pnstrdup(item->metadata, item->metadata_size);
	}
	return commits;
}

static void
send_commit_offsets(Client *client, const char *group,
					const rd_kafka_AdminOptions_t *options)
{
	rd_kafka_AlterConsumerGroupOffsets_t *request =
		rd_kafka_AlterConsumerGroupOffsets_new(group, client->partitions);

	rd_kafka_AlterConsumerGroupOffsets(client->rk, &request, 1, options, client->replies);
	rd_kafka_AlterConsumerGroupOffsets_destroy(request);
}

/* Partitions at NO_POSITION are left as they are. */
void
group_commit_offsets(Admin *admin, const char *group, const char *topic, int npartitions,
					 const Commit *commits)
{
	Request request = {RD_KAFKA_ADMIN_OP_ALTERCONSUMERGROUPOFFSETS, send_commit_offsets,
					   find_offsets_error, group,
					   psprintf("commit the offsets of group \"%s\"", group)};
	rd_kafka_topic_partition_list_t *list =
		client_new_partitions(admin->client, npartitions);

	for (int p = 0; p < npartitions; p++)
	{
		rd_kafka_topic_partition_t *item;
		size_t size = strlen(commits[p].metadata);

		if (commits[p].offset == NO_POSITION)
			continue;
		item = rd_kafka_topic_partition_list_add(list, topic, p);
		item->offset = commits[p].offset;
		set_listed_epoch(item, epoch_at(commits[p].mark, item->offset));
		item->metadata = memcpy(calloc_or_error(size + 1), commits[p].metadata, size);
		item->metadata_size = size;
	}
	if (list->cnt > 0)
		ask(admin, &request);
}

static void
send_list_groups(Client *client, const char *name, const rd_kafka_AdminOptions_t *options)
{
	rd_kafka_ListConsumerGroups(client->rk, options, client->replies);
}

static rd_kafka_resp_err_t
find_listing_error(rd_kafka_event_t *reply)
{
	size_t count;
	const rd_kafka_error_t **errors =
		rd_kafka_ListConsumerGroups_result_errors(reply, &count);

	return count > 0 ? rd_kafka_error_code(errors[0]) : RD_KAFKA_RESP_ERR_NO_ERROR;
}

/*
 * A listing goes to all brokers.  If the client is destroyed meanwhile, their
 * threads merge its result without a lock, so we wait for it to time out.
 */
static void
await_listing(Client *client)
{
	if (client->reply == NULL)
		client->reply = rd_kafka_queue_poll(client->replies, 2 * LONGEST_TRY_MS);
}

/* Returns a list of GroupListings. */
List *
list_groups(Admin *admin)
{
	Request request = {RD_KAFKA_ADMIN_OP_LISTCONSUMERGROUPS, send_list_groups,
					   find_listing_error, NULL, "list the consumer groups"};
	const rd_kafka_ConsumerGroupListing_t **listings;
	rd_kafka_resp_err_t err;
	List *groups = NIL;
	size_t count;

	for (;;)
	{
		admin->client->detach = await_listing;
		if ((err = try_request(admin->client, &request, &admin->deadline)) == 0)
			break;
		client_retry(admin->client, err, &admin->deadline, request.action);

		/* A client asks every broker that it ever knew, even one that has left. */
		admin->client = client_replace(admin->client, admin->server);
		(void) cluster_metadata(admin->client, admin->server);
	}
	admin->client->detach = NULL;

	listings = rd_kafka_ListConsumerGroups_result_valid(admin->client->reply, &count);
	for (size_t i = 0; i < count; i++)
	{
		rd_kafka_consumer_group_state_t state =
			rd_kafka_ConsumerGroupListing_state(listings[i]);
		GroupListing *group = palloc(sizeof(GroupListing));

		group->name = pstrdup(rd_kafka_ConsumerGroupListing_group_id(listings[i]));
		group->state = rd_kafka_consumer_group_state_name(state);
		group->has_members = state != RD_KAFKA_CONSUMER_GROUP_STATE_EMPTY &&
							 state != RD_KAFKA_CONSUMER_GROUP_STATE_DEAD;
		groups = lappend(groups, group);
	}
	return groups;
}

static void
send_describe_group(Client *client, const char *group,
					const rd_kafka_AdminOptions_t *options)
{
	rd_kafka_DescribeConsumerGroups(client->rk, &group, 1, options, client->replies);
}

static const rd_kafka_ConsumerGroupDescription_t *
description_in(rd_kafka_event_t *reply)
{
	size_t count;

	return rd_kafka_DescribeConsumerGroups_result_groups(reply, &count)[0];
}

static rd_kafka_resp_err_t
description_error(const rd_kafka_ConsumerGroupDescription_t *description)
{
	return rd_kafka_error_code(rd_kafka_ConsumerGroupDescription_error(description));
}

static rd_kafka_resp_err_t
find_description_error(rd_kafka_event_t *reply)
{
	rd_kafka_resp_err_t err = description_error(description_in(reply));

	return err == RD_KAFKA_RESP_ERR_GROUP_ID_NOT_FOUND ? RD_KAFKA_RESP_ERR_NO_ERROR : err;
}

/*
 * Returns NULL for an unknown group.  To older libraries, that includes any
 * that uses Kafka 4's consumer protocol.
 */
const rd_kafka_ConsumerGroupDescription_t *
group_describe(Admin *admin, const char *group)
{
	Request request = {RD_KAFKA_ADMIN_OP_DESCRIBECONSUMERGROUPS, send_describe_group,
					   find_description_error, group,
					   psprintf("describe group \"%s\"", group)};
	const rd_kafka_ConsumerGroupDescription_t *description =
		description_in(ask(admin, &request));

	if (description_error(description) != RD_KAFKA_RESP_ERR_NO_ERROR ||
		rd_kafka_ConsumerGroupDescription_state(description) ==
			RD_KAFKA_CONSUMER_GROUP_STATE_DEAD)
		return NULL;
	return description;
}

bool
group_has_members(Admin *admin, const char *group)
{
	const rd_kafka_ConsumerGroupDescription_t *description;
	ListCell *cell;

	/* The library's built-in broker cannot say, and asking it wrecks the client. */
	if (strstr(cluster_id(admin->client), "mockCluster") != NULL)
		return false;

	description = group_describe(admin, group);
	if (description != NULL)
		return rd_kafka_ConsumerGroupDescription_member_count(description) > 0;

	foreach(cell, list_groups(admin))
	{
		GroupListing *listing = lfirst(cell);

		if (strcmp(listing->name, group) == 0)
			return listing->has_members;
	}
	return false;
}

static void
send_describe_broker(Client *client, const char *id,
					 const rd_kafka_AdminOptions_t *options)
{
	rd_kafka_ConfigResource_t *broker =
		rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_BROKER, id);

	rd_kafka_DescribeConfigs(client->rk, &broker, 1, options, client->replies);
	rd_kafka_ConfigResource_destroy(broker);
}

/* Any answer will do, even a refusal, so this needs no right in Kafka. */
void
reach_broker(Admin *admin, const rd_kafka_metadata_broker_t *broker)
{
	Request request = {
		RD_KAFKA_ADMIN_OP_DESCRIBECONFIGS,
		send_describe_broker,
		rd_kafka_event_error,
		psprintf("%d", broker->id),
		psprintf("reach broker %d (%s:%d)", broker->id, broker->host, broker->port),
		broker};
	rd_kafka_resp_err_t err;

	admin->deadline = deadline_in(admin->deadline.timeout_ms, admin->deadline.option);
	while ((err = try_request(admin->client, &request, &admin->deadline)) < 0 &&
		   err != RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE)
		client_retry(admin->client, err, &admin->deadline, request.action);
}

#if RD_KAFKA_VERSION >= 0x020300ff

static void
send_describe_topic(Client *client, const char *topic,
					const rd_kafka_AdminOptions_t *options)
{
	rd_kafka_TopicCollection_t *topics =
		rd_kafka_TopicCollection_of_topic_names(&topic, 1);

	rd_kafka_DescribeTopics(client->rk, topics, options, client->replies);
	rd_kafka_TopicCollection_destroy(topics);
}

static const rd_kafka_TopicDescription_t *
topic_in(rd_kafka_event_t *reply)
{
	size_t count;

	return rd_kafka_DescribeTopics_result_topics(reply, &count)[0];
}

static rd_kafka_resp_err_t
find_topic_error(rd_kafka_event_t *reply)
{
	return rd_kafka_error_code(rd_kafka_TopicDescription_error(topic_in(reply)));
}

/* Returns NULL where the broker or the library is too old to tell. */
char *
topic_id(Client *client, const char *topic, const Deadline *deadline)
{
	Request request = {RD_KAFKA_ADMIN_OP_DESCRIBETOPICS, send_describe_topic,
					   find_topic_error, topic, psprintf("describe topic \"%s\"", topic)};
	const rd_kafka_metadata_t *metadata = client->metadata;
	const rd_kafka_Uuid_t *id;
	rd_kafka_resp_err_t err;

	/* Any broker will do, but the library would insist on the controller. */
	for (int attempt = 0;; attempt++)
	{
		if (metadata != NULL && metadata->broker_cnt > 0)
			request.broker = &metadata->brokers[attempt % metadata->broker_cnt];
		if ((err = try_request(client, &request, deadline)) == 0)
			break;
		client_retry(client, err, deadline, request.action);
	}

	id = rd_kafka_TopicDescription_topic_id(topic_in(client->reply));
	if (rd_kafka_Uuid_most_significant_bits(id) == 0 &&
		rd_kafka_Uuid_least_significant_bits(id) == 0)
		return NULL;
	return pstrdup(rd_kafka_Uuid_base64str(id));
}

#else

char *
topic_id(Client *client, const char *topic, const Deadline *deadline)
{
	return NULL;
}

#endif
