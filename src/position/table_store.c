/*
 * table_store.c
 *		Positions as rows of kafka.positions.
 *
 * On Greenplum 6 an UPDATE or DELETE locks the whole table, which would make
 * every group wait for every other.  So each segment removes a group's old rows
 * directly, which the group's lock makes safe, and new ones are inserted.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_collation.h"
#include "lib/stringinfo.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "compat/executor.h"
#include "position/position.h"
#include "util/sql.h"

#define FORMAT_VERSION 1

/* The table begins with them: server, consumer_group and topic. */
#define KEY_COLUMNS 3

SQL_FUNCTION(kafka_fdw_delete_positions);
SQL_FUNCTION(kafka_fdw_positions_are_stale);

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

	sql_begin(&session);
	if (for_update && IsolationUsesXactSnapshot())
		check_fresh(positions);

	sql_query(psprintf(
		"SELECT format_version, \"partition\", next_offset, cluster_id, topic_id,"
		" check_offset, check_time FROM kafka.positions"
		" WHERE server" EQUALS "%s AND consumer_group" EQUALS "%s AND topic" EQUALS "%s",
		quote_literal_cstr(positions->server->name), quote_literal_cstr(positions->group),
		quote_literal_cstr(positions->topic)));
	for (uint64 row = 0; row < SPI_processed; row++)
		read_row(positions, row);
	positions->has_rows = positions->is_pinned = SPI_processed > 0;
	sql_end(&session);
}

void
table_store_write(const Positions *positions)
{
	SqlSession session;
	StringInfoData rows;
	const char *key;

	sql_begin(&session);
	key = key_literals(positions);
	initStringInfo(&rows);
	for (int p = 0; p < positions->npartitions; p++)
	{
		const Position *position = &positions->at[p];

		if (position->offset != NO_POSITION)
			appendStringInfo(&rows,
							 "%s(%s, %d, " INT64_FORMAT ", %s, %s, " INT64_FORMAT
							 ", " INT64_FORMAT ", %d)",
							 rows.len > 0 ? ", " : "", key, p, position->offset,
							 quote_literal_cstr(position->fingerprint.cluster_id),
							 quote_literal_cstr(position->fingerprint.topic_id),
							 position->fingerprint.offset, position->fingerprint.time,
							 FORMAT_VERSION);
	}

	mpp_execute_everywhere(psprintf("SELECT kafka._delete_positions(%s)", key));
	sql_command(psprintf(
		"INSERT INTO kafka.positions (server, consumer_group, topic, \"partition\","
		" next_offset, cluster_id, topic_id, check_offset, check_time,"
		" format_version) VALUES %s",
		rows.data));
	sql_end(&session);
}

static Relation
open_positions(LOCKMODE mode)
{
	return table_open(get_relname_relid("positions", get_namespace_oid("kafka", false)),
					  mode);
}

/* Where this process's copy of the table has the rows that the arguments name. */
static List *
find_rows(Relation table, FunctionCallInfo fcinfo, Snapshot snapshot)
{
	Oid index = get_relname_relid("positions_pkey", RelationGetNamespace(table));
	ScanKeyData keys[KEY_COLUMNS];
	SysScanDesc scan;
	HeapTuple tuple;
	List *rows = NIL;

	for (int i = 0; i < KEY_COLUMNS; i++)
		ScanKeyEntryInitialize(&keys[i], 0, (AttrNumber) (i + 1), BTEqualStrategyNumber,
							   InvalidOid, C_COLLATION_OID, F_TEXTEQ, PG_GETARG_DATUM(i));

	scan =
		systable_beginscan(table, index, OidIsValid(index), snapshot, KEY_COLUMNS, keys);
	while ((tuple = systable_getnext(scan)) != NULL)
		rows = lappend(rows, memcpy(palloc(sizeof(ItemPointerData)), &tuple->t_self,
									sizeof(ItemPointerData)));
	systable_endscan(scan);
	return rows;
}

Datum
kafka_fdw_delete_positions(PG_FUNCTION_ARGS)
{
	Relation table = open_positions(RowExclusiveLock);
	ListCell *cell;

	foreach(cell, find_rows(table, fcinfo, SnapshotSelf))
		simple_heap_delete(table, lfirst(cell));
	table_close(table, NoLock);
	PG_RETURN_VOID();
}

Datum
kafka_fdw_positions_are_stale(PG_FUNCTION_ARGS)
{
	Relation table = open_positions(AccessShareLock);
	List *seen = find_rows(table, fcinfo, GetActiveSnapshot());
	List *latest = find_rows(table, fcinfo, SnapshotSelf);
	bool stale = list_length(seen) != list_length(latest);
	ListCell *a;
	ListCell *b;

	forboth(a, seen, b, latest)
		stale |= !ItemPointerEquals(lfirst(a), lfirst(b));
	table_close(table, NoLock);
	PG_RETURN_BOOL(stale);
}
