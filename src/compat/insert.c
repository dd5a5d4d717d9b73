/*
 * insert.c
 *		One spelling for the steps by which the executor inserts a row.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "compat/insert.h"

#if PG_VERSION_NUM >= 120000
#include "executor/execPartition.h"
#include "utils/partcache.h"
#elif defined(GP_VERSION_NUM)
#include "cdb/cdbpartition.h"
#endif

#if PG_VERSION_NUM >= 160000
#define partition_map(partition, estate) ExecGetRootToChildMap(partition, estate)
#define partition_slot(partition) ((partition)->ri_PartitionTupleSlot)
#elif PG_VERSION_NUM >= 140000
#define partition_map(partition, estate) ((partition)->ri_RootToPartitionMap)
#define partition_slot(partition) ((partition)->ri_PartitionTupleSlot)
#else
#define partition_map(partition, estate)                                                 \
	((partition)->ri_PartitionInfo->pi_RootToPartitionMap)
#define partition_slot(partition) ((partition)->ri_PartitionInfo->pi_PartitionTupleSlot)
#endif

bool
is_partition(Oid relid)
{
#if PG_VERSION_NUM >= 120000
	return get_rel_relispartition(relid);
#elif defined(GP_VERSION_NUM)
	return rel_is_child_partition(relid);
#else
	return false;
#endif
}

/*
 * What routing a row evaluates: the key's expressions, and a call of each function that
 * compares or hashes one.  Greenplum 6's partitions have the like in their CHECKs.
 */
List *
partitioning_expressions(Relation table)
{
#if PG_VERSION_NUM >= 120000
	PartitionKey key = RelationGetPartitionKey(table);
	List *expressions = key != NULL ? copyObject(key->partexprs) : NIL;

	for (int i = 0; key != NULL && i < key->partnatts; i++)
	{
		Var *value = makeVar(1, 1, key->parttypid[i], -1, InvalidOid, 0);

		expressions =
			lappend(expressions, makeFuncExpr(key->partsupfunc[i].fn_oid, INT4OID,
											  list_make2(value, value), InvalidOid,
											  InvalidOid, COERCE_EXPLICIT_CALL));
	}
	return expressions;
#else
	return NIL;
#endif
}

ResultRelInfo *
insert_target(QueryDesc *insert)
{
	Assert(IsA(insert->planstate, ModifyTableState));
	return ((ModifyTableState *) insert->planstate)->resultRelInfo;
}

/* A virtual one, which the executor frees. */
TupleTableSlot *
make_target_slot(QueryDesc *insert)
{
	TupleDesc columns = RelationGetDescr(insert_target(insert)->ri_RelationDesc);
#if PG_VERSION_NUM >= 120000
	return ExecInitExtraTupleSlot(insert->estate, columns, &TTSOpsVirtual);
#else
	TupleTableSlot *slot = ExecInitExtraTupleSlot(insert->estate);

	ExecSetSlotDescriptor(slot, columns);
	return slot;
#endif
}

/*
 * Returns the partition that takes a row, or the table if it has none, and gives the row
 * that one's columns.  Fails as the INSERT would if no partition takes it.
 */
ResultRelInfo *
route_row(QueryDesc *insert, TupleTableSlot **row)
{
	ResultRelInfo *target = insert_target(insert);
#if PG_VERSION_NUM >= 120000
	ModifyTableState *node = (ModifyTableState *) insert->planstate;
	TupleConversionMap *map;

	if (node->mt_partition_tuple_routing == NULL)
		return target;
	target = ExecFindPartition(node, target, node->mt_partition_tuple_routing, *row,
							   insert->estate);
	map = partition_map(target, insert->estate);
	if (map != NULL)
		*row = execute_attr_map_slot(map->attrMap, *row, partition_slot(target));
#elif defined(GP_VERSION_NUM)
	MemoryContext caller;

	if (insert->estate->es_result_partitions == NULL)
		return target;

	/* Both keep for later rows what they allocate for the first. */
	caller = MemoryContextSwitchTo(insert->estate->es_query_cxt);
	target = values_get_partition(slot_values(*row), slot_nulls(*row),
								  (*row)->tts_tupleDescriptor, insert->estate, false);
	*row = reconstructMatchingTupleSlot(*row, target);
	MemoryContextSwitchTo(caller);
#endif
	return target;
}
