/*
 * insert.h
 *		One spelling for the steps by which the executor inserts a row.
 */
#ifndef KAFKA_FDW_COMPAT_INSERT_H
#define KAFKA_FDW_COMPAT_INSERT_H

#include "compat/executor.h"

#if PG_VERSION_NUM >= 140000 && !defined(GP_VERSION_NUM)
#define HAVE_MULTI_INSERT
#endif

#if PG_VERSION_NUM >= 160000
#define insert_index_entries(target, row, estate)                                        \
	ExecInsertIndexTuples(target, row, estate, false, false, NULL, NIL, false)
#else
#define insert_index_entries(target, row, estate)                                        \
	ExecInsertIndexTuples(target, row, estate, false, false, NULL, NIL)
#endif

/* For a CHECK that reads tableoid */
#if PG_VERSION_NUM >= 120000
#define set_slot_table(slot, target)                                                     \
	((slot)->tts_tableOid = RelationGetRelid((target)->ri_RelationDesc))
#else
#define set_slot_table(slot, target) ((void) 0)
#endif

#if PG_VERSION_NUM < 110000
#define IndexRelationGetNumberOfKeyAttributes(index) RelationGetNumberOfAttributes(index)
#endif

extern bool is_partition(Oid relid);
extern List *partitioning_expressions(Relation table);

/* These take an INSERT into one table, whose executor has been started. */
extern ResultRelInfo *insert_target(QueryDesc *insert);
extern TupleTableSlot *make_target_slot(QueryDesc *insert);
extern ResultRelInfo *route_row(QueryDesc *insert, TupleTableSlot **row);

#endif
