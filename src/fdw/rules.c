/*
 * rules.c
 *		Refuses a statement that rules have made into several reads of one position.
 *
 * The first of its queries would take the messages, and the others would get none.
 * The server does not say which queries belong together, but they share their source
 * text, and at most one of them sets the command's tag.
 */
#include "postgres.h"

#include "access/xact.h"

#include "fdw/statement.h"

/* The latest query with some text that has scanned some positions. */
typedef struct Reader
{
	const char *text; /* only ever compared */
	TimestampTz command_start;
	const PlannedStmt *plan; /* the same */
	bool sets_tag;
	Positions *positions;
} Reader;

static List *readers = NIL; /* in TopTransactionContext */

static bool
is_same_statement(const Reader *reader, const QueryDesc *query)
{
	return reader->text == query->sourceText &&
		   reader->command_start == GetCurrentStatementStartTimestamp();
}

/* Called for every query.  A rule's action may itself be a load that runs each time. */
void
rules_start_query(const QueryDesc *query, bool scans_kafka)
{
	ListCell *cell;

	foreach(cell, readers)
	{
		Reader *reader = lfirst(cell);

		if (reader->text != query->sourceText)
			continue;
		reader->plan = NULL;
		if (query->plannedstmt->canSetTag && !scans_kafka)
			reader->text = NULL;
	}
}

void
rules_check_scan(const QueryDesc *query, const Positions *positions)
{
	bool sets_tag = query->plannedstmt->canSetTag;
	MemoryContext caller;
	Reader *reader = NULL;
	ListCell *cell;

	foreach(cell, readers)
		if (positions_are_same(((Reader *) lfirst(cell))->positions, positions))
			reader = lfirst(cell);

	if (reader != NULL && is_same_statement(reader, query) &&
		reader->plan != query->plannedstmt && !(sets_tag && reader->sets_tag))
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("a rule makes this statement read topic \"%s\" more than once",
						positions->topic),
				 errdetail("Only the first of its queries would get the messages."),
				 errhint("Load the batch into a temporary table first, or use a trigger in place of the rule.")));

	caller = MemoryContextSwitchTo(TopTransactionContext);
	if (reader == NULL)
	{
		reader = palloc(sizeof(Reader));
		reader->positions = positions_keep(positions);
		readers = lappend(readers, reader);
	}
	*reader = (Reader){query->sourceText, GetCurrentStatementStartTimestamp(),
					   query->plannedstmt, sets_tag, reader->positions};
	MemoryContextSwitchTo(caller);
}

void
rules_end_transaction(void)
{
	readers = NIL;
}
