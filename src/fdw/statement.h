/*
 * statement.h
 *		What is known of a query that reads Kafka, itself or through a function.
 */
#ifndef KAFKA_FDW_STATEMENT_H
#define KAFKA_FDW_STATEMENT_H

#include "utils/portal.h"

#include "fdw/fdw.h"

typedef struct Statement
{
	dlist_node node;
	MemoryContext context;
	QueryDesc *query; /* these three may dangle after an error */
	PlannedStmt *plan;
	PlannedStmt *original_plan; /* if "plan" is our copy of it */
	Portal portal;				/* that runs it, if any; NULL once either has failed */
	List *scans;
	int start_level;	   /* of the subtransaction that it dies with */
	int fetch_level;	   /* of the deepest that has taken rows from it */
	uint64 earlier_writes; /* the session's count of them when it started */

	bool writes;
	bool calls_a_writer;	 /* a function of its has written */
	bool feeds_function;	 /* its rows go to a function, procedure or DO block */
	bool is_function_result; /* and straight on to that function's caller */
	bool has_function_bound; /* a Kafka scan's bound comes from a user's function */
	bool is_suspended;		 /* between fetches */
	bool is_consumed;		 /* its caller has taken the last row */
	bool is_finished;		 /* its positions are dealt with */
	StayReason stay_reason;
} Statement;

/* finish.c */
extern void finish_statement(Statement *statement, bool wrote_rows);

/* rules.c */
extern void rules_start_query(const QueryDesc *query);
extern void rules_end_query(const QueryDesc *query, bool sets_tag);
extern void rules_check_read(const Statement *statement, const Positions *positions);
extern void rules_end_transaction(void);

/* unhooked.c */
extern void unhooked_init(void);
extern bool unhooked_take(QueryDesc *query, bool is_ending);
extern bool unhooked_may_exist(void);
extern bool unhooked_is_cursor(const QueryDesc *query);
extern void unhooked_describe(Statement *statement);
extern void unhooked_end_transaction(void);

#endif
