/*
 * stack.c
 *		What the server was doing when it called us.
 *
 * The server keeps no record of this, and a hook would come too late: the library may
 * be loaded by a function that the planner is already running.  So we look at the
 * call stack.
 */
#include "postgres.h"

#include <unwind.h>

#include "commands/explain.h"
#include "commands/portalcmds.h"
#include "commands/prepare.h"
#include "optimizer/planner.h"

#include "compat/executor.h"
#include "compat/stack.h"

typedef struct Search
{
	_Unwind_Ptr function;
	bool is_found;
} Search;

static _Unwind_Reason_Code
check_frame(struct _Unwind_Context *frame, void *arg)
{
	Search *search = arg;

	search->is_found = _Unwind_GetRegionStart(frame) == search->function;
	return search->is_found ? _URC_END_OF_STACK : _URC_NO_REASON;
}

static bool
is_running(_Unwind_Ptr function)
{
	Search search = {function, false};

	_Unwind_Backtrace(check_frame, &search);
	return search.is_found;
}

/* EXPLAIN EXECUTE computes its parameters as part of making the plan that it shows. */
bool
is_planning(void)
{
	return is_running((_Unwind_Ptr) standard_planner) ||
		   (is_running((_Unwind_Ptr) ExplainExecuteQuery) &&
			!is_running((_Unwind_Ptr) ExplainOnePlan));
}

/* Whether the planner wants a value only to guess at a number of rows. */
bool
is_estimating(void)
{
	return is_running((_Unwind_Ptr) estimate_expression_value);
}

bool
is_closing_portal(void)
{
	return is_running((_Unwind_Ptr) PortalCleanup);
}
