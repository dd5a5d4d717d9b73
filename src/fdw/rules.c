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

/* The latest query with some text that has read some positions. */
typedef struct Reader
{
	const char *text;		/* only ever compared; NULL once its statement is over */
	const QueryDesc *query; /* the same; NULL once another with that text has started */
	TimestampTz command_start;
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

void
rules_start_query(const QueryDesc *query)
{
	ListCell *cell;

	foreach(cell, readers)
		if (is_same_statement(lfirst(cell), query))
			((Reader *) lfirst(cell))->query = NULL;
}

/* The query that sets the tag ends its statement, so a later read is another run's. */
void
rules_end_query(const QueryDesc *query, bool sets_tag)
{
	ListCell *cell;

	foreach(cell, sets_tag ? readers : NIL)
	{
		Reader *reader = lfirst(cell);

		if (is_same_statement(reader, query) && reader->query == NULL)
			reader->text = NULL;
	}
}

/* Called when a query reads some positions, by a scan or through a function. */
void
rules_check_read(const Statement *statement, const Positions *positions)
{
	const QueryDesc *query = statement->query;
	bool sets_tag = statement->plan->canSetTag;
	MemoryContext caller;
	Reader *reader = NULL;
	ListCell *cell;

	foreach(cell, readers)
	{
		Reader *other = lfirst(cell);
		bool is_over = other->text == NULL ||
					   other->command_start != GetCurrentStatementStartTimestamp();

		if (positions_are_same(other->positions, positions) &&
			(is_same_statement(other, query) || (is_over && reader == NULL)))
			reader = other;
	}

	if (reader != NULL && is_same_statement(reader, query) && reader->query != query &&
		!(sets_tag && reader->sets_tag))
		ereport(
			ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("a rule makes this statement read topic \"%s\" more than once",
					positions->topic),
			 errdetail("Only the first of its queries would get the messages."),
			 errhint(
				 "Load the batch into a temporary table first, or use a trigger in place of the rule.")));

	caller = MemoryContextSwitchTo(TopTransactionContext);
	if (reader == NULL)
	{
		reader = palloc(sizeof(Reader));
		reader->positions = positions_keep(positions);
		readers = lappend(readers, reader);
	}
	*reader = (Reader){query->sourceText, query, GetCurrentStatementStartTimestamp(),
					   sets_tag, reader->positions};
	MemoryContextSwitchTo(caller);
}

void
rules_end_transaction(void)
{
	readers = NIL;
}
