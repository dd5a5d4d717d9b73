/*
 * function_reads.h
 *		Rows that a query has given to a function, until it is known what became of them.
 */
#ifndef KAFKA_FDW_FUNCTION_READS_H
#define KAFKA_FDW_FUNCTION_READS_H

#include "fdw/statement.h"
#include "trace/trace.h"

extern void function_reads_add(const Statement *reader, const Advance *advance,
							   const Bitmapset *marks);
extern void function_reads_start_query(const QueryDesc *query);
extern void function_reads_note_write(const Statement *writer);
extern void function_reads_reopen(void);

/* Those that are made while a query runs belong to it. */
extern uint64 function_reads_count(void);
extern bool function_reads_are_new(uint64 count, bool is_starting);
extern void function_reads_give(const Statement *owner, uint64 count, bool is_starting);
extern bool function_reads_belong_to(const Statement *owner, Bitmapset **marks);
extern void function_reads_judge(const Statement *owner, const PlanUse *use,
								 StayReason reason, bool wrote_rows);
extern void function_reads_take_back(const Statement *owner);
extern void function_reads_forget(const Statement *owner);
extern void function_reads_end_subtransaction(int nest_level, bool is_commit);
extern void function_reads_end_transaction(void);

#endif
