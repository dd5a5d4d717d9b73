/*
 * sink_offsets.c
 *		Shows and sets where a sink stands in each of its topics.
 */
#include "postgres.h"

#include "connector/sink.h"
#include "connector/task_lock.h"
#include "position/manual.h"
#include "position/topic_state.h"
#include "util/json.h"
#include "util/sql.h"
#include "util/strings.h"

/* A Kafka table for each of the sink's topics that Kafka has. */
static List *
existing_topics(Sink *sink)
{
	List *pairs = NIL;

	if (sink->foreign == NULL)
		(void) list_sink_topics(sink);
	for (int i = 0; i < sink->ntopics; i++)
		if (sink->foreign != NULL || sink->topics[i]->listed != NULL)
			pairs = lappend(pairs, kafka_table_for(sink, &sink->topics[i]->record, NULL));
	return pairs;
}

/* The sink's positions in the topic of one of its Kafka tables. */
Positions *
read_sink_positions(const TablePair *pair, bool for_update)
{
	const TableOptions *options = pair->options;

	if (for_update)
		positions_lock(pair->server, options->consumer_group, options->topic,
					   ExclusiveLock);
	return positions_read(pair->server, options->consumer_group, options->topic,
						  count_partitions(pair->server, options->topic),
						  position_source(options), for_update);
}

/* Where each partition's next batch would start. */
int64 *
next_sink_offsets(const TablePair *pair, const GroupOffsets *group)
{
	const Positions *positions = group->positions;
	const int64 *initial =
		positions->is_pinned
			? group->lows
			: group_seek(group, parse_start_point(pair->options->start_offset));
	int64 *offsets = palloc(group->npartitions * sizeof(int64));

	for (int p = 0; p < group->npartitions; p++)
		offsets[p] =
			positions->at[p].offset != NO_POSITION ? positions->at[p].offset : initial[p];
	return offsets;
}

/*
 * In the first batch of a sink that names its topics, stores where offsets.initial puts
 * those that are there.  Any that come later are read from their beginning.
 */
void
pin_initial_offsets(Sink *sink)
{
	for (int i = 0; !sink->has_started && i < sink->ntopics; i++)
	{
		TablePair *pair = kafka_table_for(sink, &sink->topics[i]->record, NULL);
		GroupOffsets *group;

		if (sink->topics[i]->listed == NULL ||
			parse_start_point(pair->options->start_offset) == OFFSET_EARLIEST)
			continue;
		require_connector_alone(sink->connector);
		group = group_offsets(read_sink_positions(pair, true));
		group_set(group, next_sink_offsets(pair, group));
	}
	sink->has_started = sink->connector->has_started = true;
	refresh_positions(sink);
}

/* Tells whoever creates a sink that an earlier one of its name has left positions. */
void
sink_announce_positions(Connector *connector)
{
	Sink *sink = open_sink(connector);
	List *topics = NIL;

	for (int i = 0; i < sink->ntopics; i++)
	{
		const char *topic = sink->topics[i]->record.topic;

		if (sink->foreign == NULL
				? sink->topics[i]->has_positions
				: positions_read(sink->server, sink->group, topic, 0, FROM_TABLE, false)
					  ->has_rows)
			topics = lappend(topics, (char *) topic);
	}
	if (topics != NIL)
		ereport(
			NOTICE,
			(errmsg("connector \"%s\" resumes from its stored position in topic \"%s\"%s",
					connector->name, (char *) linitial(topics),
					list_length(topics) > 1
						? psprintf(" and %d more", list_length(topics) - 1)
						: ""),
			 errhint(
				 "To start from the beginning, stop it and call kafka.set_connector_offsets() with NULL.")));
}

/* The JSON of each partition that has a position, as Kafka Connect spells it. */
List *
sink_offsets(Connector *connector)
{
	List *entries = NIL;
	ListCell *cell;

	foreach(cell, existing_topics(open_sink(connector)))
	{
		const Positions *positions = read_sink_positions(lfirst(cell), false);

		positions_check_cluster(positions);
		for (int p = 0; p < positions->npartitions; p++)
			if (positions->at[p].offset != NO_POSITION)
				entries = lappend(
					entries,
					psprintf(
						"{\"partition\": {\"kafka_topic\": %s, \"kafka_partition\": %d}, \"offset\": {\"kafka_offset\": " INT64_FORMAT
						"}}",
						json_quote(positions->topic), p, positions->at[p].offset));
	}
	return entries;
}

static int64
whole_number(const Variant *object, const char *key, size_t max_digits)
{
	const char *text = json_text(json_member(object, key));

	if (text == NULL || !is_digits(text, max_digits))
		refuse_key(key, ERRCODE_INVALID_PARAMETER_VALUE, "must be a whole number");
	return int64_of(text);
}

static bool
is_for_topic(const Variant *entry, const char *topic)
{
	const char *named =
		json_text(json_member(json_member(entry, "partition"), "kafka_topic"));

	return named != NULL && strcmp(named, topic) == 0;
}

static bool
has_entry_for(const Variant *entries, const char *topic)
{
	for (const Variant *entry = entries->first; entry != NULL; entry = entry->next)
		if (is_for_topic(entry, topic))
			return true;
	return false;
}

/* Takes one entry into "offsets".  A null offset means the partition's beginning. */
static void
read_entry(const Variant *entry, const GroupOffsets *group, int64 *offsets)
{
	int partition =
		(int) whole_number(json_member(entry, "partition"), "kafka_partition", 9);
	const Variant *given = variant_member(entry, bytes_of("offset"));
	int64 offset;

	if (given != NULL && given->kind == VALUE_NULL)
		offset = partition < group->npartitions ? group->lows[partition] : 0;
	else
		offset = whole_number(given, "kafka_offset", 18);
	group_check_offset(group, partition, offset);
	offsets[partition] = offset;
}

/* Returns how many of the entries were for this topic. */
static uint32
set_topic_offsets(const TablePair *pair, const Variant *entries)
{
	GroupOffsets *group = group_offsets(read_sink_positions(pair, true));
	int64 *offsets = entries != NULL ? next_sink_offsets(pair, group) : group->lows;
	uint32 count = 0;

	if (entries != NULL)
	{
		/* A stored position that is not given keeps its fingerprint too. */
		for (int p = 0; group->positions->has_rows && p < group->npartitions; p++)
			offsets[p] = NO_POSITION;
		for (const Variant *entry = entries->first; entry != NULL; entry = entry->next)
			if (is_for_topic(entry, pair->options->topic))
			{
				read_entry(entry, group, offsets);
				count++;
			}
	}
	group_set(group, offsets);
	return count;
}

/*
 * The new positions are stored with the transaction, also before the sink's first
 * batch.
 */
void
sink_set_offsets(Connector *connector, const Variant *entries)
{
	List *topics = NIL;
	uint32 count = 0;
	ListCell *cell;

	foreach(cell, existing_topics(open_sink(connector)))
	{
		const TablePair *pair = lfirst(cell);

		if (entries == NULL || has_entry_for(entries, pair->options->topic))
			count += set_topic_offsets(pair, entries);
		topics = lappend(topics, pair->options->topic);
	}
	if (entries != NULL && count < entries->count)
		refuse_key("kafka_topic", ERRCODE_INVALID_PARAMETER_VALUE,
				   psprintf("must be \"%s\"", join_strings(topics, "\" or \"")));
}
