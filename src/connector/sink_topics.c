/*
 * sink_topics.c
 *		Finds a sink's server and topics, and a Kafka table for each.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "foreign/foreign.h"

#include "compat/catalog.h"
#include "connector/naming.h"
#include "connector/sink.h"
#include "functions/functions.h"
#include "option/catalog.h"
#include "position/position.h"
#include "util/json.h"
#include "util/strings.h"

/* A TopicFilter, whose argument is a Subscription. */
bool
is_subscribed(const char *topic, void *subscription)
{
	const Subscription *wanted = subscription;

	return topic_is_wanted(topic, wanted->topics, wanted->regex);
}

Subscription
subscription_of(const Sink *sink)
{
	const Config *config = &sink->connector->config;

	if (sink->foreign != NULL)
		return (Subscription){list_make1(sink->foreign->options->topic)};
	return (Subscription){config_topics(config), config_given(config, "topics.regex")};
}

/* Where a sink with no stored position starts. */
static const char *
initial_offsets(const Connector *connector)
{
	if (connector->takes_group_offsets &&
		config_given(&connector->config, "offsets.initial") == NULL)
		return "group";
	return config_text(&connector->config, "offsets.initial");
}

/* The only one that the owner can use, or else the only one that the sink has used. */
static const char *
default_server(const Sink *sink)
{
	List *usable = NIL;
	List *used = NIL;
	ListCell *cell;

	foreach(
		cell,
		run_query(
			"SELECT srvname FROM pg_catalog.pg_foreign_server s"
			" JOIN pg_catalog.pg_foreign_data_wrapper w ON w.oid = s.srvfdw"
			" WHERE fdwname = 'kafka_fdw' AND pg_catalog.has_server_privilege(s.oid, 'USAGE')"
			" AND EXISTS (SELECT FROM pg_catalog.pg_user_mappings"
			" WHERE srvid = s.oid AND usename IN ('public', current_user)) ORDER BY 1"))
		usable = lappend(usable, *(char **) lfirst(cell));
	foreach(cell, sink->stored_positions)
	{
		const char *server = ((StoredPosition *) lfirst(cell))->server;

		if (list_has_string(usable, server) && !list_has_string(used, server))
			used = lappend(used, (char *) server);
	}

	if (list_length(usable) == 1 || list_length(used) == 1)
		return linitial(used != NIL ? used : usable);
	refuse_key(
		"server", ERRCODE_INVALID_PARAMETER_VALUE,
		usable == NIL
			? psprintf(
				  "has no default: role \"%s\" needs USAGE on a kafka_fdw server, and a user mapping",
				  sink->connector->owner)
			: psprintf("is required, since role \"%s\" can use several: %s",
					   sink->connector->owner, join_strings(usable, ", ")));
}

static ServerOptions *
find_server(const Sink *sink)
{
	const char *name = config_given(&sink->connector->config, "server");

	if (name != NULL && GetForeignServerByName(name, true) == NULL)
		refuse_key("server", ERRCODE_INVALID_PARAMETER_VALUE,
				   psprintf("names \"%s\", which does not exist", name));
	return usable_server(name != NULL ? name : default_server(sink));
}

/* Where the topic is in sink->topics; or, if it is not, -1 less where it would go. */
int
sink_topic_index(const Sink *sink, const char *name)
{
	int low = 0;
	int high = sink->ntopics;

	while (low < high)
	{
		int middle = (low + high) / 2;
		int order = strcmp(name, sink->topics[middle]->record.topic);

		if (order == 0)
			return middle;
		if (order < 0)
			high = middle;
		else
			low = middle + 1;
	}
	return -1 - low;
}

/* The sink's topic of that name, which is added if need be. */
static SinkTopic *
sink_topic(Sink *sink, const char *name)
{
	int index = sink_topic_index(sink, name);
	int low = -1 - index;

	if (index >= 0)
		return sink->topics[index];
	sink->topics = repalloc(sink->topics, (sink->ntopics + 1) * sizeof(SinkTopic *));
	memmove(sink->topics + low + 1, sink->topics + low,
			(sink->ntopics++ - low) * sizeof(SinkTopic *));
	sink->topics[low] = palloc0(sizeof(SinkTopic));
	sink->topics[low]->record.topic = name;
	return sink->topics[low];
}

/* Asks no broker.  A topic that only matches is unknown until it is listed. */
Sink *
open_sink(Connector *connector)
{
	Sink *sink = palloc0(sizeof(Sink));
	Subscription subscription;
	ListCell *cell;

	sink->connector = connector;
	sink->group = psprintf(SINK_GROUP_PREFIX "%s", connector->name);
	sink->topics = palloc(sizeof(SinkTopic *));
	if (config_given(&connector->config, "foreign.table") != NULL)
	{
		sink->foreign = find_foreign_table(connector);
		sink->server = sink->foreign->server;
	}
	else
	{
		sink->stored_positions = table_store_list(sink->group);
		sink->server = find_server(sink);
		sink->has_started = connector->has_started;
	}

	subscription = subscription_of(sink);
	foreach(cell, subscription.topics)
		sink_topic(sink, lfirst(cell));
	foreach(cell, read_topic_records(connector))
	{
		const TopicRecord *record = lfirst(cell);

		if (is_subscribed(record->topic, &subscription))
			sink_topic(sink, record->topic)->record = *record;
	}
	refresh_positions(sink);
	return sink;
}

static void
note_position(Sink *sink, Subscription *subscription, StoredPosition position)
{
	SinkTopic *topic;

	if (position.offset == NO_POSITION || !is_subscribed(position.topic, subscription))
		return;
	topic = sink_topic(sink, position.topic);
	topic->has_positions = sink->has_started = true;
	if (topic->listed != NULL && position.partition < topic->listed->npartitions)
	{
		topic->positions[position.partition] = position.offset;
		topic->clusters[position.partition] = position.cluster_id;
	}
}

/* Gives the topics their positions, with what this transaction has done to them. */
void
refresh_positions(Sink *sink)
{
	Subscription subscription = subscription_of(sink);
	ListCell *cell;

	if (sink->foreign != NULL)
		return;
	foreach(cell, sink->stored_positions)
		if (strcmp(((StoredPosition *) lfirst(cell))->server, sink->server->name) == 0)
			note_position(sink, &subscription, *(StoredPosition *) lfirst(cell));
	foreach(cell, pending_positions())
	{
		const Positions *pending = lfirst(cell);

		if (!pending->in_table || pending->server->serverid != sink->server->serverid ||
			strcmp(pending->group, sink->group) != 0)
			continue;
		for (int p = 0; p < pending->npartitions; p++)
			note_position(
				sink, &subscription,
				(StoredPosition){NULL, pending->topic, p, pending->at[p].offset,
								 pstrdup(pending->at[p].fingerprint.cluster_id)});
	}
}

/* The format that an option is for, or NULL. */
static const char *
implied_format(const char *option)
{
	if (key_suffix(option, "csv_") != NULL)
		return "csv";
	if (key_suffix(option, "protobuf_") != NULL)
		return "protobuf";
	return strcmp(option, "avro_schema") == 0 ? "avro" : NULL;
}

/* Of two with one name, the later counts. */
static List *
made_up_options(const Config *config, const char *topic, const List *inferred)
{
	List *options = lappend(list_copy(inferred), make_option("topic", topic));
	List *given = config_reader_options(config);
	ListCell *cell;

	foreach(cell, given)
	{
		const char *format = implied_format(((DefElem *) lfirst(cell))->defname);

		if (format != NULL)
			options = lappend(options, make_option("format", format));
	}
	return list_concat(options, given);
}

/*
 * A topic's Kafka table, without columns if it is made up.  The sink's own rules for
 * positions take the place of its options.
 */
TablePair *
kafka_table_for(const Sink *sink, const TopicRecord *record, const Layout *layout)
{
	const Config *config = &sink->connector->config;
	const char *initial = initial_offsets(sink->connector);
	TablePair *pair = sink->foreign;
	TableOptions *options;

	if (pair == NULL)
	{
		pair = palloc0(sizeof(TablePair));
		pair->server = sink->server;
		pair->made_up_options = made_up_options(config, record->topic,
												layout != NULL ? layout->options : NIL);
		pair->options = parse_table_options(pair->made_up_options);
	}

	options = pair->options;
	options->consumer_group = (char *) sink->group;
	options->offset_storage = STORAGE_TABLE;
	options->ignores_kafka_offsets = pg_strcasecmp(initial, "group") != 0;
	options->start_offset = options->ignores_kafka_offsets && !sink->has_started
								? (char *) initial
								: "earliest";
	options->end_offset = END_LATEST;
	options->max_messages = config_int(config, "batch.size");
	return pair;
}

/* Asks Kafka for the topics of a sink that names them.  Returns their ListedTopics. */
List *
list_sink_topics(Sink *sink)
{
	Subscription subscription = subscription_of(sink);
	const TablePair *any = kafka_table_for(sink, &(TopicRecord){"any"}, NULL);
	List *listed =
		list_topics(sink->server, any->options, is_subscribed, &subscription, true);
	ListCell *cell;

	sink->cluster = server_cluster_id(sink->server, any->options);
	foreach(cell, listed)
	{
		SinkTopic *topic = sink_topic(sink, ((ListedTopic *) lfirst(cell))->name);

		topic->listed = lfirst(cell);
		topic->positions = palloc(topic->listed->npartitions * sizeof(int64));
		topic->clusters = palloc0(topic->listed->npartitions * sizeof(char *));
		for (int p = 0; p < topic->listed->npartitions; p++)
			topic->positions[p] = NO_POSITION;
	}
	refresh_positions(sink);

	return listed;
}
