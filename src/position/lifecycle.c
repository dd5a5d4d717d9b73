/*
 * lifecycle.c
 *		Carries positions from their store, through a transaction, and back.
 *
 * The table is written just before the commit, and so with the rows.  Kafka is
 * told just after it, while the group is still locked: a crash between the two
 * can repeat messages, but not lose them.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "mpp/cluster.h"
#include "position/position.h"
#include "util/lock.h"
#include "util/role.h"

typedef struct Pending
{
	Positions *positions;
	int nest_level;
} Pending;

/* In TopTransactionContext, the newest first. */
static List *pending = NIL;

/*
 * Waits for any other load of the group, and keeps others waiting until the
 * transaction ends; a sink's tasks share the lock.  A sink's group is refused to roles
 * that may not run the sink.
 */
void
positions_lock(const ServerOptions *server, const char *group, const char *topic,
			   LOCKMODE mode)
{
	const char *owner = table_store_find_sink(group).owner;

	if (owner != NULL && !may_act_as(server->userid, owner))
		ereport(
			ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg("consumer group \"%s\" belongs to another role's connector", group),
			 errhint(
				 "Use another consumer_group. To read without moving it, SET kafka_fdw.peek = on.")));
	lock_name(LOCK_POSITIONS, psprintf("%u %s %s", server->serverid, topic, group), mode);
}

static Positions *
copy_positions(const Positions *from, int npartitions)
{
	Positions *copy = palloc0(offsetof(Positions, at) + npartitions * sizeof(Position));

	memcpy(copy, from,
		   offsetof(Positions, at) +
			   Min(from->npartitions, npartitions) * sizeof(Position));
	for (int p = from->npartitions; p < npartitions; p++)
		copy->at[p].offset = copy->at[p].pin = NO_POSITION;
	copy->npartitions = npartitions;
	return copy;
}

/* A copy that points to nothing of the original's.  Of its server it has only the id. */
Positions *
positions_keep(const Positions *positions)
{
	Positions *copy = copy_positions(positions, positions->npartitions);
	ServerOptions *server = palloc0(sizeof(ServerOptions));

	server->serverid = positions->server->serverid;
	copy->server = server;
	copy->group = pstrdup(positions->group);
	copy->topic = pstrdup(positions->topic);
	return copy;
}

/* Whether both are of one group in one topic, in one store. */
bool
positions_are_same(const Positions *a, const Positions *b)
{
	return a->server->serverid == b->server->serverid && a->in_table == b->in_table &&
		   strcmp(a->group, b->group) == 0 && strcmp(a->topic, b->topic) == 0;
}

static Pending *
find_pending(const Positions *key)
{
	ListCell *cell;

	foreach(cell, pending)
		if (positions_are_same(((Pending *) lfirst(cell))->positions, key))
			return lfirst(cell);
	return NULL;
}

/* A copy of the positions, with whatever this transaction has done to them since. */
Positions *
positions_refresh(const Positions *positions)
{
	Pending *newest = find_pending(positions);
	const Positions *source = newest != NULL ? newest->positions : positions;
	Positions *copy =
		copy_positions(source, Max(source->npartitions, positions->npartitions));

	copy->server = positions->server;
	copy->group = positions->group;
	copy->topic = positions->topic;
	return copy;
}

/* With no position in any partition. */
Positions *
positions_create(const ServerOptions *server, const char *group, const char *topic,
				 int npartitions, bool in_table)
{
	Positions key = {
		.server = server, .group = group, .topic = topic, .in_table = in_table};

	return copy_positions(&key, npartitions);
}

/*
 * With what this transaction has done to them.  To update them, call positions_lock
 * first.
 */
Positions *
positions_read(const ServerOptions *server, const char *group, const char *topic,
			   int npartitions, PositionSource source, bool for_update)
{
	bool in_table = source != FROM_KAFKA;
	Positions *positions = positions_create(server, group, topic, npartitions, in_table);
	const Pending *newest = find_pending(positions);

	/* Ours would be out of date for the other tasks' partitions. */
	if (for_update && newest != NULL && newest->positions->is_shared)
		ereport(
			ERROR,
			(errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
			 errmsg(
				 "this transaction has already run a task of group \"%s\" on topic \"%s\"",
				 group, topic),
			 errhint("Commit it first.")));
	if (newest != NULL)
		return positions_refresh(positions);

	if (in_table)
		table_store_read(positions, for_update);
	if (!positions->has_rows && source != FROM_TABLE)
		kafka_store_read(positions);
	return positions;
}

/* They will be stored at commit, unless the given subtransaction is rolled back. */
void
positions_defer(const Positions *positions, int nest_level)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	Pending *newest = find_pending(positions);
	Positions *copy = copy_positions(positions, positions->npartitions);

	Assert(nest_level >= 1 && nest_level <= GetCurrentTransactionNestLevel());
	Assert(!mpp_is_segment());
	copy->has_rows |= copy->in_table && copy->is_changed;
	if (newest != NULL)
	{
		copy->server = newest->positions->server;
		copy->group = newest->positions->group;
		copy->topic = newest->positions->topic;
	}
	else
	{
		copy->server =
			get_server_options(positions->server->serverid, positions->server->userid);
		copy->group = pstrdup(positions->group);
		copy->topic = pstrdup(positions->topic);
	}

	if (newest != NULL && newest->nest_level >= nest_level)
		pfree(newest->positions);
	else
	{
		newest = palloc(sizeof(Pending));
		newest->nest_level = nest_level;
		pending = lcons(newest, pending);
	}
	newest->positions = copy;
	MemoryContextSwitchTo(caller);
}

/* Takes back this transaction's moves past "before", but not what start_offset fixed. */
void
positions_rewind(const Positions *before, int nest_level)
{
	Positions *positions = positions_refresh(before);

	Assert(find_pending(before) != NULL);
	for (int p = 0; p < before->npartitions; p++)
	{
		Position *position = &positions->at[p];
		int64 offset = Max(before->at[p].offset, position->pin);

		if (offset >= position->offset)
			continue;
		position->offset = offset;
		position->mark = before->at[p].mark;
	}
	positions_defer(positions, nest_level);
}

/* The latest Positions of each group that this transaction will store. */
List *
pending_positions(void)
{
	List *latest = NIL;
	ListCell *cell;

	foreach(cell, pending)
	{
		Pending *entry = lfirst(cell);

		if (find_pending(entry->positions) == entry)
			latest = lappend(latest, entry->positions);
	}
	return latest;
}

void
positions_before_commit(void)
{
	ListCell *cell;

	foreach(cell, pending_positions())
	{
		const Positions *positions = lfirst(cell);

		if (!positions->is_changed)
			continue;

		/* Kafka must not hear of a commit that a crash could still undo. */
		ForceSyncCommit();

		if (positions->in_table)
			table_store_write(positions);
		else
			kafka_store_write_pins(positions);
	}
}

/*
 * After the commit it is too late for an error, so one becomes a warning.  Nothing
 * here touches the database, so catching it needs no subtransaction.
 */
static void
commit_to_kafka(const Positions *positions)
{
	MemoryContext context = CurrentMemoryContext;
	uint32 holdoff = InterruptHoldoffCount;

	PG_TRY();
	{
		kafka_store_write(positions);
	}
	PG_CATCH();
	{
		ErrorData *error;

		InterruptHoldoffCount = holdoff;
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		ereport(
			WARNING,
			(errcode(ERRCODE_WARNING),
			 errmsg(
				 "the transaction has committed, but Kafka was not told the position in topic \"%s\": %s",
				 positions->topic, error->message),
			 positions->in_table
				 ? errdetail(
					   "The position is safe in kafka.positions. Kafka's tools show an old one until the next load.")
				 : errdetail(
					   "Nothing is lost, but the next load may read the same messages again."),
			 error->hint != NULL ? errhint("%s", error->hint) : 0));
	}
	PG_END_TRY();
}

/* Unchanged positions are committed too, or Kafka would let them expire. */
void
positions_after_commit(void)
{
	ListCell *cell;

	foreach(cell, pending_positions())
		commit_to_kafka(lfirst(cell));
}

void
positions_end_subtransaction(int nest_level, bool is_commit)
{
	for (int i = list_length(pending) - 1; i >= 0; i--)
	{
		Pending *entry = list_nth(pending, i);

		if (entry->nest_level < nest_level)
			continue;
		entry->nest_level = nest_level - 1;
		if (!is_commit)
			pending = list_delete_ptr(pending, entry);
	}
}

void
positions_end_transaction(void)
{
	pending = NIL;
}
