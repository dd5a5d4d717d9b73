/*
 * extent.c
 *		Finds where a statement's scans of a table start and end.
 */
#include "postgres.h"

#include "access/xact.h"

#include "kafka/topic.h"
#include "position/range.h"

bool peek_only = false;

static void
report_position_past_end(const TableOptions *table, int partition, int64 position,
						 int64 log_end)
{
	ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("position " INT64_FORMAT
						   " is past the end of topic \"%s\" partition %d",
						   position, table->topic, partition),
					errdetail("The log ends at " INT64_FORMAT
							  ". The topic may have been recreated or truncated.",
							  log_end),
					errhint("Choose where to go on with kafka.reset_offsets().")));
}

static void
claim_positions(Extent *extent)
{
	const TableOptions *table = extent->table;
	bool in_table = table->offset_storage == STORAGE_TABLE;

	extent->positions =
		positions_read(extent->server, table->consumer_group, table->topic,
					   extent->npartitions, in_table, extent->may_move);
	extent->npartitions = extent->positions->npartitions;
	if (extent->may_move && !in_table)
		kafka_store_check_members(extent->positions);
}

static void
find_starts(Extent *extent, Client *client, const Deadline *deadline)
{
	const Positions *positions = extent->positions;
	int64 point = parse_start_point(extent->table->start_offset);
	const int64 *defaults;

	if (point == OFFSET_EARLIEST || (positions != NULL && positions->is_pinned))
		defaults = extent->log_starts;
	else if (point == OFFSET_LATEST)
		defaults = extent->ends;
	else
		defaults = topic_seek(client, extent->table->topic, extent->npartitions, point,
							  extent->ends, deadline);

	extent->starts = palloc(extent->npartitions * sizeof(int64));
	for (int p = 0; p < extent->npartitions; p++)
	{
		bool has_position = positions != NULL && positions->at[p].offset != NO_POSITION;

		extent->starts[p] = Max(has_position ? positions->at[p].offset : defaults[p],
								extent->log_starts[p]);
	}
}

/* An open transaction holds our ends back, so only the high watermark can tell. */
static void
check_within_log(const Extent *extent, const Deadline *deadline)
{
	const int64 *highs = NULL;

	for (int p = 0; p < extent->npartitions; p++)
	{
		int64 position = extent->positions->at[p].offset;

		if (position <= extent->ends[p])
			continue;
		if (highs == NULL)
		{
			Client *admin =
				client_lease(CLIENT_ADMIN, extent->server, NULL, CurrentResourceOwner);

			topic_count_partitions(admin, extent->server, extent->table->topic);
			highs = topic_offsets_at(admin, extent->table->topic, extent->npartitions,
									 OFFSET_LATEST, deadline);
			client_release(admin);
		}
		if (position > highs[p])
			report_position_past_end(extent->table, p, position, highs[p]);
	}
}

/* Locks the group if its positions may move. */
Extent *
survey_extent(const ServerOptions *server, const TableOptions *table)
{
	Extent *extent = palloc0(sizeof(Extent));
	const char *topic = table->topic;
	Deadline deadline;
	Client *client;

	extent->server = server;
	extent->table = table;
	extent->may_move = table->offset_storage != STORAGE_NONE && !peek_only;

	if (extent->may_move && table->offset_storage == STORAGE_TABLE && XactReadOnly)
		ereport(
			ERROR,
			(errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
			 errmsg("cannot keep the position of group \"%s\" in a read-only transaction",
					table->consumer_group),
			 errhint("To read without moving it, SET kafka_fdw.peek = on.")));
	if (extent->may_move)
		positions_lock(server, table->consumer_group, topic);

	client = client_lease(CLIENT_READER, server, table, CurrentResourceOwner);
	extent->npartitions = topic_count_partitions(client, server, topic);
	if (table->offset_storage != STORAGE_NONE)
		claim_positions(extent);

	/* In this order, each is at or before the next. */
	deadline = lookup_deadline(server);
	extent->log_starts =
		topic_offsets_at(client, topic, extent->npartitions, OFFSET_EARLIEST, &deadline);
	extent->ends =
		topic_offsets_at(client, topic, extent->npartitions, OFFSET_LATEST, &deadline);

	if (table->offset_storage == STORAGE_TABLE)
	{
		extent->fingerprints = take_fingerprints(client, topic, extent->npartitions,
												 extent->ends, &deadline);
		check_fingerprints(client, extent->positions, extent->fingerprints, &deadline);
	}
	if (extent->positions != NULL)
		check_within_log(extent, &deadline);

	find_starts(extent, client, &deadline);
	client_release(client);
	return extent;
}
