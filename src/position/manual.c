/*
 * manual.c
 *		Shows and sets a group's positions without reading any message.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"

#include "kafka/topic.h"
#include "position/manual.h"

int
count_partitions(const ServerOptions *server, const char *topic)
{
	Client *client = client_lease(CLIENT_ADMIN, server, NULL, CurrentResourceOwner);
	int count = topic_count_partitions(client, server, topic);

	client_release(client);
	return count;
}

/* What the group's next load in this transaction would start from, in either store. */
Positions *
positions_find(const ServerOptions *server, const char *group, const char *topic,
			   int npartitions, bool for_update)
{
	bool must_store = for_update && table_store_find_sink(group).ignores_kafka_offsets;
	Positions *positions =
		positions_read(server, group, topic, npartitions,
					   must_store ? FROM_TABLE : FROM_TABLE_OR_KAFKA, for_update);

	if (positions->has_rows || must_store)
		return positions;
	positions->in_table = false;
	return positions_refresh(positions);
}

/* Fails if the positions are of another cluster, and so not to be shown as this one's. */
void
positions_check_cluster(const Positions *positions)
{
	Client *client =
		client_lease(CLIENT_ADMIN, positions->server, NULL, CurrentResourceOwner);

	topic_count_partitions(client, positions->server, positions->topic);
	check_cluster(client, positions);
	client_release(client);
}

/* Looks up the watermarks.  They are later than the positions, so no lag is negative. */
GroupOffsets *
group_offsets(Positions *positions)
{
	GroupOffsets *group = palloc(sizeof(GroupOffsets));
	Client *client =
		client_lease(CLIENT_ADMIN, positions->server, NULL, CurrentResourceOwner);
	Deadline deadline = lookup_deadline(positions->server);

	group->positions = positions;
	group->npartitions = positions->npartitions;
	group->lows = topic_offsets_at(client, positions->topic, group->npartitions,
								   OFFSET_EARLIEST, &deadline);
	group->highs = topic_offsets_at(client, positions->topic, group->npartitions,
									OFFSET_LATEST, &deadline);
	client_release(client);
	return group;
}

/* Each partition's offset at OFFSET_EARLIEST, OFFSET_LATEST or a time. */
int64 *
group_seek(const GroupOffsets *group, int64 point)
{
	const Positions *positions = group->positions;
	Client *client =
		client_lease(CLIENT_ADMIN, positions->server, NULL, CurrentResourceOwner);
	Deadline deadline = lookup_deadline(positions->server);
	int64 *offsets = topic_seek(client, positions->topic, group->npartitions, point,
								group->highs, &deadline);

	client_release(client);
	return offsets;
}

/* Fails unless the partition exists, and the offset is one that it could go on from. */
void
group_check_offset(const GroupOffsets *group, int partition, int64 offset)
{
	if (partition < 0 || partition >= group->npartitions)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("topic \"%s\" has no partition %d", group->positions->topic,
						partition),
				 errdetail("Its partitions are 0 to %d.", group->npartitions - 1)));
	if (offset < group->lows[partition] || offset > group->highs[partition])
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("offset " INT64_FORMAT " is outside the range [" INT64_FORMAT
					", " INT64_FORMAT "] of topic \"%s\" partition %d",
					offset, group->lows[partition], group->highs[partition],
					group->positions->topic, partition),
			 errhint(
				 "Give the next offset to read, from the low watermark to the high one.")));
}

static Fingerprint *
current_fingerprints(const GroupOffsets *group)
{
	const Positions *positions = group->positions;
	Client *client =
		client_lease(CLIENT_ADMIN, positions->server, NULL, CurrentResourceOwner);
	Deadline deadline = lookup_deadline(positions->server);
	Fingerprint *fingerprints;

	topic_count_partitions(client, positions->server, positions->topic);
	fingerprints = take_fingerprints(client, positions->topic, group->npartitions,
									 group->highs, &deadline);
	client_release(client);
	return fingerprints;
}

/* Kafka's offsets cannot be rolled back, so there is no point in waiting. */
static void
set_in_kafka(Positions *positions, const int64 *offsets)
{
	Positions *set = positions_refresh(positions);

	kafka_store_check_members(positions);
	set->is_pinned = positions->is_pinned;
	for (int p = 0; p < set->npartitions; p++)
		set->at[p] = (Position){offsets[p], NO_POSITION};
	kafka_store_write(set);

	kafka_store_read(set);
	for (int p = 0; p < set->npartitions; p++)
		if (offsets[p] != NO_POSITION)
			positions->at[p].offset = set->at[p].offset;
}

/*
 * Sets those partitions whose offset is not NO_POSITION, and leaves the result
 * in group->positions.  The caller must have called positions_lock before it read them.
 */
void
group_set(GroupOffsets *group, const int64 *offsets)
{
	Positions *positions = group->positions;
	const Fingerprint *fingerprints = current_fingerprints(group);
	bool sets_all = true;

	for (int p = 0; p < positions->npartitions; p++)
	{
		if (offsets[p] == NO_POSITION)
			sets_all = false;
		else
			positions->at[p] = (Position){offsets[p], NO_POSITION, fingerprints[p]};
	}
	positions->is_pinned |= sets_all;
	positions->moved_by = CMD_UNKNOWN;

	if (positions->in_table)
	{
		PreventCommandIfReadOnly("a change of kafka.positions");
		positions->is_changed = true;
		positions->must_clear |= positions->nvanished > 0;
		positions->nvanished = 0;
	}
	else
		set_in_kafka(positions, offsets);

	/* An earlier load in this transaction must not overwrite them as it commits. */
	if (positions->in_table || pending_positions() != NIL)
		positions_defer(positions, GetCurrentTransactionNestLevel());
}
