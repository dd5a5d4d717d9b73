/*
 * bulk_insert.c
 *		Runs an INSERT so that it stores many rows at a time, as COPY does.
 *
 * The statement is planned and started as any other, so rights, defaults and casts are
 * the server's.  Only its top node is ours, which fills a page under one lock and with
 * one WAL record.  On Greenplum that node runs on the segments, and stays the server's.
 */
#include "postgres.h"

#include "compat/insert.h"
#include "compat/query.h"
#include "connector/bulk_insert.h"
#include "util/assign.h"
#include "util/sql.h"

#ifdef HAVE_MULTI_INSERT

#include "access/tableam.h"
#include "catalog/pg_am.h"
#include "miscadmin.h"

/* As in COPY.  More would no longer fit the processor's cache. */
#define MAX_ROWS 1000
#define MAX_BYTES 65536

typedef struct RowBuffer
{
	EState *estate;
	ResultRelInfo *target;
	BulkInsertState pages;
	TupleTableSlot *rows[MAX_ROWS]; /* made as they are needed */
	int count;
	size_t size;
} RowBuffer;

static void
store_rows(RowBuffer *buffer)
{
	EState *estate = buffer->estate;
	ResultRelInfo *target = buffer->target;
	MemoryContext caller = MemoryContextSwitchTo(GetPerTupleMemoryContext(estate));

	table_multi_insert(target->ri_RelationDesc, buffer->rows, buffer->count,
					   estate->es_output_cid, 0, buffer->pages);
	MemoryContextSwitchTo(caller);
	for (int i = 0; i < buffer->count; i++)
	{
		if (target->ri_NumIndices > 0)
		{
			list_free(insert_index_entries(target, buffer->rows[i], estate));
			ResetPerTupleExprContext(estate);
		}
		ExecClearTuple(buffer->rows[i]);
	}
	ResetPerTupleExprContext(estate);
	estate->es_processed += buffer->count;
	buffer->count = 0;
	buffer->size = 0;
}

static void
add_row(RowBuffer *buffer, TupleTableSlot *row)
{
	Relation table = buffer->target->ri_RelationDesc;
	TupleTableSlot **copy = &buffer->rows[buffer->count++];

	if (RelationGetDescr(table)->constr != NULL)
	{
		set_slot_table(row, buffer->target);
		ExecConstraints(buffer->target, row, buffer->estate);
		ResetPerTupleExprContext(buffer->estate);
	}
	if (*copy == NULL)
		*copy = table_slot_create(table, &buffer->estate->es_tupleTable);
	ExecCopySlot(*copy, row);
	set_slot_table(*copy, buffer->target);
	buffer->size += ExecFetchSlotHeapTuple(*copy, false, NULL)->t_len;
}

/* In place of ExecModifyTable. */
static TupleTableSlot *
insert_all_rows(PlanState *node)
{
	RowBuffer buffer = {node->state, ((ModifyTableState *) node)->resultRelInfo,
						GetBulkInsertState()};

	if (buffer.target->ri_IndexRelationDescs == NULL)
		ExecOpenIndices(buffer.target, false);
	for (;;)
	{
		TupleTableSlot *row = ExecProcNode(outerPlanState(node));

		if (TupIsNull(row))
			break;
		add_row(&buffer, row);
		if (buffer.count == MAX_ROWS || buffer.size >= MAX_BYTES)
			store_rows(&buffer);
	}
	if (buffer.count > 0)
		store_rows(&buffer);
	FreeBulkInsertState(buffer.pages);
	table_finish_bulk_insert(buffer.target->ri_RelationDesc, 0);
	return NULL;
}

/* Whether ExecModifyTable would do no more with a row than insert_all_rows does. */
static bool
only_stores_rows(QueryDesc *insert)
{
	const ModifyTable *plan = (ModifyTable *) insert->planstate->plan;
	ResultRelInfo *target = insert_target(insert);
	Relation table = target->ri_RelationDesc;

	return table->rd_rel->relkind == RELKIND_RELATION &&
		   table->rd_rel->relam == HEAP_TABLE_AM_OID && !table->rd_rel->relispartition &&
		   target->ri_TrigDesc == NULL && target->ri_WithCheckOptions == NIL &&
		   plan->returningLists == NIL && !modify_has_on_conflict(plan) &&
		   !has_generated_column(table) &&
		   list_length(outerPlan(plan)->targetlist) ==
			   RelationGetNumberOfAttributes(table);
}

/*
 * Returns the number of rows.  The table must have no rules, and nothing in the statement
 * may look at it, since rows are stored late.
 */
int64
run_bulk_insert(const char *sql)
{
	SqlSession session;
	QueryDesc *insert;
	int64 count;

	sql_begin(&session);
	insert = start_plan(sql_plan(sql), sql, None_Receiver, 0);
	if (only_stores_rows(insert))
		ExecSetExecProcNode(insert->planstate, insert_all_rows);
	run_plan(insert);
	count = (int64) insert->estate->es_processed;
	end_plan(insert);
	sql_end(&session);
	return count;
}

#else

int64
run_bulk_insert(const char *sql)
{
	return run_statement(sql);
}

#endif
