/*
 * table_store.c
 *		Positions as rows of kafka.positions.
 *
 * A row has one partition's position.  Rows change only under their group's lock.  Where
 * a sink's tasks share that, a row is under the lock of the task that has its partition.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/timestamp.h"

#include "compat/executor.h"
#include "position/position.h"
#include "util/own_table.h"
#include "util/sql.h"

#define FORMAT_VERSION 1

/* The table begins with server, consumer_group and topic, and then the partition. */
#define GROUP_KEYS 3

static const OwnTable table = {"positions", "positions_pkey"};

SQL_FUNCTION(kafka_fdw_positions_are_stale);

/* The sink whose group this is.  One of a JDBC class takes Kafka's offsets by default. */
GroupSink
table_store_find_sink(const char *group)
{
	SqlSession session;
	List *rows;
	char **row;

	if (strncmp(group, SINK_GROUP_PREFIX, strlen(SINK_GROUP_PREFIX)) != 0)
		return (GroupSink){NULL};
	sql_begin_privileged(&session);
	rows = sql_rows(
		&session,
		psprintf(
			"SELECT owner, coalesce(lower(config->>'offsets.initial') = 'group',"
			" takes_group_offsets OR lower(config->>'connector.class') <> 'sink')"
			" FROM kafka._connectors JOIN kafka._task_states USING (connector)"
			" WHERE connector = %s AND task = 0 AND lower(config->>'connector.class') <> 'source'",
			quote_literal_cstr(group + strlen(SINK_GROUP_PREFIX))));
	sql_end(&session);
	if (rows == NIL)
		return (GroupSink){NULL};
	row = linitial(rows);
	return (GroupSink){.owner = row[0], .ignores_kafka_offsets = row[1][0] == 'f'};
}

/* A StoredPosition for each of a group's rows.  Pending positions are not among them. */
List *
table_store_list(const char *group)
{
	SqlSession session;
	List *rows;
	ListCell *cell;

	sql_begin_privileged(&session);
	rows = sql_rows(
		&session, psprintf("SELECT server, topic, \"partition\", next_offset, cluster_id"
						   " FROM kafka.positions WHERE consumer_group = %s",
						   quote_literal_cstr(group)));
	sql_end(&session);
	foreach(cell, rows)
	{
		char **row = lfirst(cell);
		StoredPosition *position = palloc(sizeof(StoredPosition));

		*position = (StoredPosition){row[0], row[1], (int) int64_of(row[2]),
									 int64_of(row[3]), row[4]};
		lfirst(cell) = position;
	}
	return rows;
}

static char *
key_literals(const Positions *positions)
{
	return psprintf("%s, %s, %s", quote_literal_cstr(positions->server->name),
					quote_literal_cstr(positions->group),
					quote_literal_cstr(positions->topic));
}

/* Under a transaction's snapshot, another load may have moved them unseen. */
static void
check_fresh(const Positions *positions)
{
	sql_query(psprintf("SELECT kafka._positions_are_stale(%s)%s", key_literals(positions),
					   mpp_from_every_segment()));
	for (uint64 row = 0; row < SPI_processed; row++)
		if (DatumGetBool(sql_value(row, 1, NULL)))
			ereport(
				ERROR,
				(errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				 errmsg(
					 "could not serialize access due to a concurrent load of topic \"%s\" by group \"%s\"",
					 positions->topic, positions->group),
				 errhint("Retry the transaction.")));
}

static void
read_row(Positions *positions, uint64 row)
{
	int version = DatumGetInt32(sql_value(row, 1, NULL));
	int partition = DatumGetInt32(sql_value(row, 2, NULL));
	Position *position;

	if (version != FORMAT_VERSION)
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg(
				 "the positions of group \"%s\" have format version %d, which this kafka_fdw cannot read",
				 positions->group, version),
			 errhint("Install the release that wrote them, or a later one.")));
	if (partition >= positions->npartitions)
	{
		positions->nvanished++;
		return;
	}

	position = &positions->at[partition];
	position->offset = DatumGetInt64(sql_value(row, 3, NULL));
	strlcpy(position->fingerprint.cluster_id,
			TextDatumGetCString(sql_value(row, 4, NULL)),
			sizeof(position->fingerprint.cluster_id));
	strlcpy(position->fingerprint.topic_id, TextDatumGetCString(sql_value(row, 5, NULL)),
			sizeof(position->fingerprint.topic_id));
	position->fingerprint.offset = DatumGetInt64(sql_value(row, 6, NULL));
	position->fingerprint.time = DatumGetInt64(sql_value(row, 7, NULL));
}

void
table_store_read(Positions *positions, bool for_update)
{
	SqlSession session;

	sql_begin_privileged(&session);
	if (for_update && IsolationUsesXactSnapshot())
		check_fresh(positions);

	sql_query(psprintf(
		"SELECT format_version, \"partition\", next_offset, cluster_id, topic_id,"
		" check_offset, check_time FROM kafka.positions"
		" WHERE (server, consumer_group, topic) = (%s)",
		key_literals(positions)));
	for (uint64 row = 0; row < SPI_processed; row++)
		read_row(positions, row);
	positions->has_rows = positions->is_pinned = SPI_processed > 0;
	sql_end(&session);
}

void
table_store_write(const Positions *positions)
{
	Datum keys[] = {CStringGetTextDatum(positions->server->name),
					CStringGetTextDatum(positions->group),
					CStringGetTextDatum(positions->topic)};
	StringInfoData changes;

	initStringInfo(&changes);
	if (positions->must_clear)
		own_table_delete(&changes, &table, keys, GROUP_KEYS);

	for (int p = 0; p < positions->npartitions; p++)
	{
		const Position *position = &positions->at[p];
		Datum values[] = {keys[0],
						  keys[1],
						  keys[2],
						  Int32GetDatum(p),
						  Int64GetDatum(position->offset),
						  CStringGetTextDatum(position->fingerprint.cluster_id),
						  CStringGetTextDatum(position->fingerprint.topic_id),
						  Int64GetDatum(position->fingerprint.offset),
						  Int64GetDatum(position->fingerprint.time),
						  TimestampTzGetDatum(GetCurrentTransactionStartTimestamp()),
						  Int32GetDatum(FORMAT_VERSION)};
		bool nulls[lengthof(values)] = {false};

		Assert(position->offset >= NO_POSITION);
		if (position->offset != NO_POSITION &&
			(positions->must_clear || !position->is_left_alone))
			own_table_replace(&changes, &table, values, GROUP_KEYS + 1, values, nulls);
	}
	own_table_apply(&changes);
}

/* Whether this process's copy of a group's rows has changed since the snapshot. */
Datum
kafka_fdw_positions_are_stale(PG_FUNCTION_ARGS)
{
	Datum keys[] = {PG_GETARG_DATUM(0), PG_GETARG_DATUM(1), PG_GETARG_DATUM(2)};
	List *seen = own_table_find(&table, keys, GROUP_KEYS, GetActiveSnapshot());
	List *latest = own_table_find(&table, keys, GROUP_KEYS, SnapshotSelf);
	bool stale = list_length(seen) != list_length(latest);
	ListCell *a;
	ListCell *b;

	forboth(a, seen, b, latest)
		stale |= !ItemPointerEquals(&((HeapTuple) lfirst(a))->t_self,
									&((HeapTuple) lfirst(b))->t_self);
	PG_RETURN_BOOL(stale);
}
