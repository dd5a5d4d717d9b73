/*
 * sink_offsets.c
 *		A sink's topics, and where it stands in each: its offsets and its lag.
 */
#include "postgres.h"

#include "connector/sink.h"
#include "position/manual.h"
#include "position/topic_state.h"
#include "util/json.h"
#include "util/sql.h"
#include "util/strings.h"

/* Where a sink with no stored position starts. */
static const char *
initial_offsets(const Connector *connector)
{
	if (connector->takes_group_offsets &&
		config_given(&connector->config, "offsets.initial") == NULL)
		return "group";
	return config_text(&connector->config, "offsets.initial");
}

/*
 * A TablePair for each of the sink's topics, without its ordinary table.  The sink's
 * own rules for positions take the place of each Kafka table's options.
 */
List *
sink_topics(const Connector *connector)
{
	TablePair *pair = find_foreign_table(connector);
	TableOptions *options = pair->options;
	const char *initial = initial_offsets(connector);

	options->consumer_group = psprintf(SINK_GROUP_PREFIX "%s", connector->name);
	options->offset_storage = STORAGE_TABLE;
	options->ignores_kafka_offsets = pg_strcasecmp(initial, "group") != 0;
	options->start_offset =
		options->ignores_kafka_offsets ? (char *) initial : "earliest";
	options->end_offset = END_LATEST;
	options->max_messages = config_int(&connector->config, "batch.size");
	return list_make1(pair);
}

static Positions *
read_positions(const TablePair *pair, bool for_update)
{
	const TableOptions *options = pair->options;

	if (for_update)
		positions_lock(pair->server, options->consumer_group, options->topic);
	return positions_read(pair->server, options->consumer_group, options->topic,
						  count_partitions(pair->server, options->topic),
						  position_source(options), for_update);
}

/* Where each partition's next batch would start. */
static int64 *
next_offsets(const TablePair *pair, const GroupOffsets *group)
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

/* Notes how many of a topic's offsets the batch's tasks have yet to read. */
void
record_sink_lag(Batch *batch, const TablePair *pair)
{
	const Connector *connector = batch->connector;
	GroupOffsets *group = group_offsets(read_positions(pair, false));
	int64 *next = next_offsets(pair, group);

	for (int task = 0; task < connector->ntasks; task++)
	{
		int64 lag = 0;

		if (!batch_has_task(batch, task))
			continue;
		for (int p = 0; p < group->npartitions; p++)
			if (task_has_partition(task, connector->ntasks, p))
				lag += group->highs[p] - next[p];
		record_lag(&batch->changes, connector, task, pair->options->topic, lag);
	}
}

/* All that a paused or failed task does. */
void
sink_watch(Batch *batch)
{
	ListCell *cell;

	foreach(cell, sink_topics(batch->connector))
		record_sink_lag(batch, lfirst(cell));
}

/* Tells whoever creates a sink that an earlier one of its name has left positions. */
void
sink_announce_positions(const Connector *connector)
{
	ListCell *cell;

	foreach(cell, sink_topics(connector))
	{
		const TablePair *pair = lfirst(cell);
		const char *topic = pair->options->topic;

		if (positions_read(pair->server, pair->options->consumer_group, topic, 0,
						   FROM_TABLE, false)
				->has_rows)
			ereport(
				NOTICE,
				(errmsg(
					 "connector \"%s\" resumes from its stored position in topic \"%s\"",
					 connector->name, topic),
				 errhint(
					 "To start from the beginning, stop it and call kafka.set_connector_offsets() with NULL.")));
	}
}

/* The JSON of each partition that has a position, as Kafka Connect spells it. */
List *
sink_offsets(const Connector *connector)
{
	List *entries = NIL;
	ListCell *cell;

	foreach(cell, sink_topics(connector))
	{
		const Positions *positions = read_positions(lfirst(cell), false);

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
	GroupOffsets *group = group_offsets(read_positions(pair, true));
	int64 *offsets = entries != NULL ? next_offsets(pair, group) : group->lows;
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
	if (entries == NULL || count > 0)
		group_set(group, offsets);
	return count;
}

/*
 * The new positions are stored with the transaction, also before the sink's first
 * batch.
 */
void
sink_set_offsets(const Connector *connector, const Variant *entries)
{
	List *topics = NIL;
	uint32 count = 0;
	ListCell *cell;

	foreach(cell, sink_topics(connector))
	{
		const TablePair *pair = lfirst(cell);

		count += set_topic_offsets(pair, entries);
		topics = lappend(topics, pair->options->topic);
	}
	if (entries != NULL && count < entries->count)
		refuse_key("kafka_topic", ERRCODE_INVALID_PARAMETER_VALUE,
				   psprintf("must be \"%s\"", join_strings(topics, "\" or \"")));
}
