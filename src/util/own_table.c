/*
 * own_table.c
 *		Changes the rows of the extension's small tables.
 *
 * Every segment has a whole copy of each, and changes it directly.  SQL would not
 * do: on Greenplum 6 an UPDATE or DELETE locks the whole table, and any role can
 * hold that lock by preparing such a statement, which would stop every INSERT too.
 *
 * A row is updated in place, with its indexed columns unchanged, so the server
 * reuses its space without a VACUUM, which only a superuser could run.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "libpq/pqformat.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "compat/catalog.h"
#include "compat/executor.h"
#include "util/own_table.h"
#include "util/sql.h"

SQL_FUNCTION(kafka_fdw_change_rows);

static Oid
own_relid(const char *name)
{
	Oid relid = get_relname_relid(name, get_namespace_oid("kafka", false));

	if (!OidIsValid(relid))
		elog(ERROR, "relation kafka.%s does not exist", name);
	return relid;
}

Relation
own_table_open(const char *name, LOCKMODE mode)
{
	return table_open(own_relid(name), mode);
}

/* Copies of the rows that have the keys, from this process's own copy of the table. */
List *
own_table_find(const OwnTable *table, const Datum *keys, int nkeys, Snapshot snapshot)
{
	Relation rel = own_table_open(table->name, AccessShareLock);
	Relation index = index_open(own_relid(table->index), AccessShareLock);
	int nindexed = Min(nkeys, RelationGetNumberOfAttributes(index));
	TupleDesc desc = RelationGetDescr(rel);
	ScanKey scan_keys = palloc(nindexed * sizeof(ScanKeyData));
	List *rows = NIL;
	SysScanDesc scan;
	HeapTuple row;

	for (int i = 0; i < nindexed; i++)
		ScanKeyEntryInitializeWithInfo(
			&scan_keys[i], 0, (AttrNumber) (i + 1), BTEqualStrategyNumber, InvalidOid,
			TupleDescAttr(desc, i)->attcollation,
			&lookup_type_cache(TupleDescAttr(desc, i)->atttypid, TYPECACHE_EQ_OPR_FINFO)
				 ->eq_opr_finfo,
			keys[i]);

	scan = systable_beginscan(rel, RelationGetRelid(index), true, snapshot, nindexed,
							  scan_keys);
	while ((row = systable_getnext(scan)) != NULL)
	{
		bool matches = true;
		bool isnull;

		for (int i = nindexed; i < nkeys; i++)
		{
			Assert(TupleDescAttr(desc, i)->attbyval);
			matches &= heap_getattr(row, i + 1, desc, &isnull) == keys[i];
		}
		if (matches)
			rows = lappend(rows, heap_copytuple(row));
	}
	systable_endscan(scan);
	index_close(index, NoLock);
	table_close(rel, NoLock);
	return rows;
}

static void
send_bytes(StringInfo changes, const void *bytes, size_t length)
{
	pq_sendint(changes, (int) length, sizeof(int32));
	pq_sendbytes(changes, bytes, (int) length);
}

/* An aligned, terminated copy; or NULL for none. */
static char *
receive_bytes(StringInfo changes, uint32 *length)
{
	*length = pq_getmsgint(changes, sizeof(int32));
	if (*length == 0)
		return NULL;
	return memcpy(palloc0(*length + 1), pq_getmsgbytes(changes, (int) *length), *length);
}

static HeapTuple
receive_row(StringInfo changes)
{
	HeapTuple row = palloc0(sizeof(HeapTupleData));

	row->t_data = (HeapTupleHeader) receive_bytes(changes, &row->t_len);
	return row->t_data != NULL ? row : NULL;
}

/* Puts one row in place of any that have the keys.  Its own keys may be others. */
void
own_table_replace(StringInfo changes, const OwnTable *table, const Datum *keys, int nkeys,
				  Datum *values, bool *nulls)
{
	Relation rel = own_table_open(table->name, AccessShareLock);
	TupleDesc desc = RelationGetDescr(rel);
	bool *is_no_key = palloc(desc->natts * sizeof(bool));
	Datum *key_values =
		memcpy(palloc0(desc->natts * sizeof(Datum)), keys, nkeys * sizeof(Datum));
	HeapTuple key_row;
	HeapTuple row = values != NULL ? heap_form_tuple(desc, values, nulls) : NULL;

	for (int i = 0; i < desc->natts; i++)
		is_no_key[i] = i >= nkeys;
	key_row = heap_form_tuple(desc, key_values, is_no_key);
	table_close(rel, NoLock);

	send_bytes(changes, table->name, strlen(table->name));
	send_bytes(changes, table->index, strlen(table->index));
	pq_sendint(changes, nkeys, sizeof(int32));
	send_bytes(changes, key_row->t_data, key_row->t_len);
	send_bytes(changes, row != NULL ? (void *) row->t_data : "",
			   row != NULL ? row->t_len : 0);
}

void
own_table_delete(StringInfo changes, const OwnTable *table, const Datum *keys, int nkeys)
{
	own_table_replace(changes, table, keys, nkeys, NULL, NULL);
}

void
own_table_apply(const StringInfoData *changes)
{
	bytea *bytes = (bytea *) cstring_to_text_with_len(changes->data, changes->len);
	SqlSession session;

	sql_begin_privileged(&session);
	sql_rows_everywhere(&session,
						psprintf("SELECT kafka._change_rows(%s)",
								 sql_literal(BYTEAOID, PointerGetDatum(bytes))));
	sql_end(&session);
}

static bool
have_same_values(HeapTuple a, HeapTuple b)
{
	return a->t_len == b->t_len &&
		   memcmp(a->t_data->t_bits, b->t_data->t_bits,
				  a->t_len - offsetof(HeapTupleHeaderData, t_bits)) == 0;
}

/*
 * We write as the server does to its catalogs, which keeps only plain indexes up to
 * date.
 */
Relation
own_table_open_to_write(const char *name, LOCKMODE mode)
{
	Relation rel = own_table_open(name, mode);
	bool is_plain = rel->trigdesc == NULL;
	ListCell *cell;

	foreach(cell, RelationGetIndexList(rel))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		is_plain &= RelationGetIndexExpressions(index) == NIL &&
					RelationGetIndexPredicate(index) == NIL &&
					!index->rd_index->indisexclusion;
		index_close(index, AccessShareLock);
	}
	if (!is_plain)
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg(
				 "table kafka.%s has a trigger or a special index, which kafka_fdw cannot keep up",
				 RelationGetRelationName(rel)),
			 errhint("Drop it. Only indexes on plain columns may be added.")));
	return rel;
}

/* Carries out the next change of a list. */
static void
change_rows(StringInfo changes)
{
	uint32 length;
	const char *name = receive_bytes(changes, &length);
	OwnTable table = {name, receive_bytes(changes, &length)};
	int nkeys = (int) pq_getmsgint(changes, sizeof(int32));
	Relation rel = own_table_open_to_write(table.name, RowExclusiveLock);
	Datum *keys = palloc(RelationGetNumberOfAttributes(rel) * sizeof(Datum));
	bool *nulls = palloc(RelationGetNumberOfAttributes(rel) * sizeof(bool));
	HeapTuple row;
	ListCell *cell;

	heap_deform_tuple(receive_row(changes), RelationGetDescr(rel), keys, nulls);
	row = receive_row(changes);

	/* The caller's lock makes the latest rows the right ones, whatever the snapshot. */
	foreach(cell, own_table_find(&table, keys, nkeys, SnapshotSelf))
	{
		HeapTuple old = lfirst(cell);

		if (row == NULL)
			simple_heap_delete(rel, &old->t_self);
		else if (!have_same_values(old, row))
			CatalogTupleUpdate(rel, &old->t_self, row);
		row = NULL;
	}
	if (row != NULL)
		CatalogTupleInsert(rel, row);
	table_close(rel, NoLock);
}

/*
 * Runs on every segment.  No change may meet a row that an earlier one of its list
 * wrote.
 */
Datum
kafka_fdw_change_rows(PG_FUNCTION_ARGS)
{
	bytea *bytes = PG_GETARG_BYTEA_PP(0);
	StringInfoData changes = {.data = VARDATA_ANY(bytes),
							  .len = (int) VARSIZE_ANY_EXHDR(bytes)};

	while (changes.cursor < changes.len)
		change_rows(&changes);
	PG_RETURN_VOID();
}
