/*
 * stay.c
 *		Tells the user why a position stays.
 */
#include "postgres.h"

#include "position/stay.h"

#define CAP_HINT "Cap a load with max_messages or an upper bound on __offset."
#define DIRECT_HINT "Read the Kafka table in the statement that writes its rows."

static const struct
{
	const char *cause;
	const char *cure;
} texts[] = {
	[STAY_LIMIT] = {"a LIMIT, OFFSET or EXISTS may leave rows out", CAP_HINT},
	[STAY_FETCH] = {"the cursor or client stopped before the last row", CAP_HINT},
	[STAY_COMMIT] = {"the loop over its rows commits before the last",
					 "Cap the batch with max_messages, and commit after the loop."},
	[STAY_DISCARDED] = {"the rows were discarded, as by EXPLAIN ANALYZE or MOVE",
						CAP_HINT},
	[STAY_SAVEPOINT] = {"rows were fetched in a savepoint that was rolled back",
						CAP_HINT},
	[STAY_LOWER_BOUND] = {"a lower bound on __offset lies above it", CAP_HINT},
	[STAY_FILTER] =
		{"a filter on __offset, __timestamp or __partition may leave messages out",
		 CAP_HINT},
	[STAY_OFFSET_TEST] =
		{"a join, subquery or outer query filters on __offset, __timestamp or __partition",
		 "Give the bound at the table itself, as in __offset < (SELECT ...) or __partition = ANY (ARRAY(SELECT ...)). If the rows left out are not wanted at all, load the batch into a temporary table first."},
	[STAY_UNEVEN] =
		{"two reads of the topic are combined, and one covers less than the other",
		 "Give both the same bounds, or load the batch into a temporary table first."},
	[STAY_UNKNOWN_PLAN] =
		{"the rows pass through a plan node that kafka_fdw does not know",
		 "Load the batch into a temporary table first."},
	[STAY_UNFINISHED] = {"the query did not read the topic to its end", CAP_HINT},
	[STAY_OVERTAKEN] = {"another statement has moved it meanwhile", DIRECT_HINT},
	[STAY_ONLY_A_BOUND] = {"it was read while computing a bound", DIRECT_HINT},
	[STAY_PLANNING] = {"a function read it while the statement was being planned",
					   "Declare the function VOLATILE."},
	[STAY_PEEK] =
		{"under consume 'writes', a query that writes nothing only peeks",
		 "Load with one statement, such as INSERT ... SELECT, and count with GET DIAGNOSTICS or kafka.consumer_lag(). To look first, turn kafka_fdw.peek on for that query alone."},
};

void
announce_stay(const Positions *positions, StayReason reason)
{
	ereport(NOTICE, (errmsg("the position of group \"%s\" in topic \"%s\" stays: %s",
							positions->group, positions->topic, texts[reason].cause)));
}

/* For a statement that writes rows which the position has not passed. */
void
refuse_stay(const Positions *positions, StayReason reason)
{
	ereport(
		ERROR,
		(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		 errmsg("cannot move the position of group \"%s\" in topic \"%s\": %s",
				positions->group, positions->topic, texts[reason].cause),
		 errdetail("Rows are being written, and the next load could write them again."),
		 errhint("%s To copy rows without moving the position, SET kafka_fdw.peek = on.",
				 texts[reason].cure)));
}
