/*
 * kafka_store.c
 *		Positions as a consumer group's committed offsets.
 *
 * The offset is always the confirmed position, so any tool may read or set it.
 * The metadata adds our format's version, and one fact.  The leader epoch goes
 * where other clients keep theirs.
 */
#include "postgres.h"

#include "kafka/topic.h"
#include "position/position.h"

#define METADATA "kafka_fdw:1"

/* Set by hand before any load, so start_offset still rules the other partitions. */
#define METADATA_UNPINNED "kafka_fdw:1:unpinned"

void
kafka_store_read(Positions *positions)
{
	Admin admin = admin_begin(positions->server, lookup_deadline(positions->server));
	Commit *commits = group_fetch_offsets(&admin, positions->group, positions->topic,
										  positions->npartitions);

	admin_end(&admin);
	for (int p = 0; p < positions->npartitions; p++)
	{
		positions->at[p].offset = commits[p].offset;
		positions->at[p].mark = commits[p].mark;
		if (commits[p].offset != NO_POSITION &&
			strcmp(commits[p].metadata, METADATA_UNPINNED) != 0)
			positions->is_pinned = true;
	}
}

/* Kafka would refuse the commit, and only after the rows were loaded. */
void
kafka_store_check_members(const Positions *positions)
{
	Admin admin = admin_begin(positions->server, lookup_deadline(positions->server));
	bool has_members = group_has_members(&admin, positions->group);

	admin_end(&admin);
	if (has_members)
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_IN_USE),
			 errmsg("consumer group \"%s\" has live members", positions->group),
			 errdetail("Kafka lets only its members move an active group's offsets."),
			 errhint(
				 "Stop those consumers, or use another consumer_group. kafka.consumer_groups() shows them.")));
}

static void
commit(const Positions *positions, bool pins)
{
	const ServerOptions *server = positions->server;
	Admin admin = admin_begin(
		server, deadline_in(server->connect_timeout_ms, "connect_timeout_ms"));
	Commit *commits = palloc(positions->npartitions * sizeof(Commit));

	for (int p = 0; p < positions->npartitions; p++)
	{
		const Position *position = &positions->at[p];
		int64 offset = pins ? position->pin : position->offset;

		commits[p] =
			(Commit){position->is_left_alone ? NO_POSITION : offset,
					 positions->is_pinned ? METADATA : METADATA_UNPINNED, position->mark};
	}
	group_commit_offsets(&admin, positions->group, positions->topic,
						 positions->npartitions, commits);
	admin_end(&admin);
}

void
kafka_store_write(const Positions *positions)
{
	commit(positions, false);
}

/*
 * A first load from 'latest' records its start before it commits.  Otherwise a
 * crash would have the next one start later still, and skip what lies between.
 */
void
kafka_store_write_pins(const Positions *positions)
{
	commit(positions, true);
}
