/*
 * bad_messages.c
 *		What becomes of a scan's bad messages: error_action and error_limit.
 */
#include "postgres.h"

#include "row/read/bad_messages.h"

#define MAX_WARNINGS 10

void
bad_messages_add(BadMessages *bad, const TableOptions *options, Problem *problem,
				 bool is_kept)
{
	if (!is_kept && options->error_action != ON_ERROR_SKIP)
	{
		if (problem->hint == NULL)
			problem->hint =
				options->error_action == ON_ERROR_KEEP
					? "To get bad messages as rows, use the __error column in the query."
					: "To go on past such messages, set the table's error_action to 'skip' or 'keep'.";
		problem_report(ERROR, problem);
	}

	bad->count++;
	if (options->error_limit > 0 &&
		bad->count - bad->before_restart > options->error_limit)
	{
		problem->message = psprintf("error_limit of %d exceeded: %s",
									options->error_limit, problem->message);
		problem_report(ERROR, problem);
	}

	if (!is_kept && bad->count <= MAX_WARNINGS)
	{
		problem->message = psprintf("skipping %s", problem->message);
		problem_report(WARNING, problem);
	}
}

void
bad_messages_report(BadMessages *bad, const TableOptions *options)
{
	if (options->error_action == ON_ERROR_SKIP &&
		bad->count > Max(bad->reported, MAX_WARNINGS))
		ereport(WARNING, (errmsg("skipped %lld malformed messages in topic \"%s\"",
								 (long long) bad->count, options->topic),
						  errdetail("Only the first %d were reported.", MAX_WARNINGS)));
	bad->reported = bad->count;
}
