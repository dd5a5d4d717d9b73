/*
 * manual.c
 *		Shows and sets a group's positions, in whichever store has them.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"

#include "position/position.h"

/* What the group's next load in this transaction would start from. */
Positions *
positions_find(const ServerOptions *server, const char *group, const char *topic,
			   int npartitions, bool for_update)
{
	Positions *positions =
		positions_read(server, group, topic, npartitions, true, for_update);

	if (positions->has_rows)
		return positions;
	positions->in_table = false;
	return positions_refresh(positions);
}

/* Kafka's offsets cannot be rolled back, so there is no point in waiting. */
static void
set_in_kafka(Positions *positions, const int64 *offsets)
{
	Positions *set = positions_refresh(positions);

	kafka_store_check_members(positions);
	set->is_pinned = positions->is_pinned;
	for (int p = 0; p < set->npartitions; p++)
		set->at[p].offset = offsets[p];
	kafka_store_write(set);

	kafka_store_read(set);
	for (int p = 0; p < set->npartitions; p++)
		if (offsets[p] != NO_POSITION)
			positions->at[p].offset = set->at[p].offset;
}

/*
 * Sets those partitions whose offset is not NO_POSITION, and leaves the result
 * in "positions".  The caller must hold the lock.
 */
void
positions_set(Positions *positions, const int64 *offsets, const Fingerprint *fingerprints)
{
	bool sets_all = true;

	for (int p = 0; p < positions->npartitions; p++)
	{
		if (offsets[p] == NO_POSITION)
			sets_all = false;
		else
			positions->at[p] = (Position){offsets[p], NO_POSITION, fingerprints[p]};
	}
	positions->is_pinned |= sets_all;

	if (positions->in_table)
	{
		PreventCommandIfReadOnly("a change of kafka.positions");
		positions->is_changed = true;
		positions->nvanished = 0;
	}
	else
		set_in_kafka(positions, offsets);

	/* An earlier load in this transaction must not overwrite them as it commits. */
	if (positions->in_table || pending_positions() != NIL)
		positions_defer(positions, GetCurrentTransactionNestLevel());
}
