/*
 * unhooked.c
 *		Queries that were already running when the library was loaded.
 *
 * A session's first use of Kafka may be inside a function.  Our hooks have then missed
 * the start of the queries that called it, and may meet them only as they end.
 */
#include "postgres.h"

#include "access/xact.h"
#include "tcop/pquery.h"
#include "tcop/tcopprot.h"

#include "compat/stack.h"
#include "fdw/statement.h"

static bool may_exist = false;
static List *hooked = NIL; /* open queries that we have met, in TopTransactionContext */

static const char *client_text; /* of the statement that was running; only compared */

/* The portal that was being fetched from */
static Portal portal;
static const QueryDesc *portal_query;
static bool is_loop;

void
unhooked_init(void)
{
	may_exist = IsTransactionState();
	client_text = debug_query_string;
	portal = ActivePortal;
	portal_query = portal != NULL ? portal->queryDesc : NULL;
	is_loop = portal != NULL && portal->portalPinned;
}

bool
unhooked_may_exist(void)
{
	return may_exist;
}

/* Whether a hook meets this query for the first time. */
bool
unhooked_take(QueryDesc *query, bool is_ending)
{
	MemoryContext caller;
	bool is_new;

	if (!may_exist)
		return false;
	is_new = !list_member_ptr(hooked, query);
	caller = MemoryContextSwitchTo(TopTransactionContext);
	hooked = is_ending ? list_delete_ptr(hooked, query)
					   : list_append_unique_ptr(hooked, query);
	MemoryContextSwitchTo(caller);
	return is_new;
}

/* Whether one that is ending is a cursor's or a loop's. */
bool
unhooked_is_cursor(const QueryDesc *query)
{
	return query->sourceText != client_text && is_closing_portal();
}

/* Works out, as a statement ends, whether its caller took all its rows. */
void
unhooked_describe(Statement *statement)
{
	QueryDesc *query = statement->query;

	if (is_closing_portal())
	{
		bool is_cursor = query->sourceText != client_text;

		/* A loop that had used all its rows would have asked for more. */
		statement->is_consumed =
			query == portal_query ? portal->atEnd && !is_loop : !is_cursor;
		statement->feeds_function = query == portal_query ? is_loop : is_cursor;
	}
	else
	{
		/* SELECT INTO, and an SQL function that returns one value, stop after a row. */
		statement->is_consumed = statement->writes || !statement->feeds_function ||
								 query->estate->es_processed != 1;
	}
	statement->is_consumed |= plan_state_gives_one_row(query->planstate);
}

void
unhooked_end_transaction(void)
{
	may_exist = false;
	hooked = NIL;
}
