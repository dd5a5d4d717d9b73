/*
 * listing.c
 *		All positions that the database holds, as a value that a query can carry.
 *
 * Greenplum may run a function where it cannot read a table: in a helper
 * process, or while the segments are busy with the other side of a join.  But
 * it runs a subquery that depends on nothing before all else, so the functions
 * that show positions are handed them by one.
 *
 * The value is a flat array of text, in which later entries override earlier ones.
 */
#include "postgres.h"

#include "catalog/pg_foreign_server.h"
#include "catalog/pg_type.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"

#include "compat/executor.h"
#include "position/position.h"
#include "util/sql.h"

enum
{
	ENTRY_SERVER,
	ENTRY_GROUP,
	ENTRY_TOPIC,
	ENTRY_PARTITION,
	ENTRY_OFFSET,
	ENTRY_CLUSTER,
	ENTRY_LENGTH
};

SQL_FUNCTION(kafka_fdw_list_positions);

static void
add_entry(ArrayBuildState **list, Oid user, const char *const *entry,
		  MemoryContext context)
{
	Oid server = get_foreign_server_oid(entry[ENTRY_SERVER], true);

	if (!OidIsValid(server) || server_aclcheck(server, user, ACL_USAGE) != ACLCHECK_OK)
		return;
	for (int i = 0; i < ENTRY_LENGTH; i++)
		*list = accumArrayResult(*list, CStringGetTextDatum(entry[i]), false, TEXTOID,
								 context);
}

/* Covers the servers that the caller may use.  NULL where there is no need for it. */
Datum
kafka_fdw_list_positions(PG_FUNCTION_ARGS)
{
	ArrayBuildState *list = NULL;
	SqlSession session;
	ListCell *cell;

	if (!mpp_is_coordinator())
		PG_RETURN_NULL();

	sql_begin_privileged(&session);
	sql_query(
		"SELECT server, consumer_group, topic, \"partition\", next_offset, cluster_id FROM kafka.positions");
	for (uint64 row = 0; row < SPI_processed; row++)
	{
		const char *entry[ENTRY_LENGTH];

		for (int i = 0; i < ENTRY_LENGTH; i++)
			entry[i] = sql_text(row, i + 1);
		add_entry(&list, session.user, entry, session.caller);
	}
	sql_end(&session);

	foreach(cell, pending_positions())
	{
		const Positions *positions = lfirst(cell);

		for (int p = 0; p < positions->npartitions; p++)
			add_entry(&list, GetUserId(),
					  (const char *[]){positions->server->name, positions->group,
									   positions->topic, psprintf("%d", p),
									   psprintf(INT64_FORMAT, positions->at[p].offset),
									   positions->at[p].fingerprint.cluster_id},
					  CurrentMemoryContext);
	}

	if (list == NULL)
		PG_RETURN_ARRAYTYPE_P(construct_empty_array(TEXTOID));
	return makeArrayResult(list, CurrentMemoryContext);
}

/* Fills in the offsets that the list has for the group, and says whether it has any. */
bool
read_listed_positions(Positions *positions, ArrayType *list)
{
	bool found = false;
	Datum *items;
	int count;

	deconstruct_array(list, TEXTOID, -1, false, 'i', &items, NULL, &count);
	for (const Datum *entry = items; entry + ENTRY_LENGTH <= items + count;
		 entry += ENTRY_LENGTH)
	{
		Position *position;
		long partition;

		if (strcmp(TextDatumGetCString(entry[ENTRY_GROUP]), positions->group) != 0 ||
			strcmp(TextDatumGetCString(entry[ENTRY_TOPIC]), positions->topic) != 0 ||
			strcmp(TextDatumGetCString(entry[ENTRY_SERVER]), positions->server->name) !=
				0)
			continue;

		found = true;
		partition = strtol(TextDatumGetCString(entry[ENTRY_PARTITION]), NULL, 10);
		if (partition < 0 || partition >= positions->npartitions)
			continue;
		position = &positions->at[partition];
		position->offset = int64_of(TextDatumGetCString(entry[ENTRY_OFFSET]));
		strlcpy(position->fingerprint.cluster_id,
				TextDatumGetCString(entry[ENTRY_CLUSTER]),
				sizeof(position->fingerprint.cluster_id));
	}
	return found;
}
