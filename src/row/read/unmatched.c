/*
 * unmatched.c
 *		Noticing a scan in which no key matches any column.
 */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "format/json/json.h"
#include "row/read/unmatched.h"
#include "util/encoding.h"

/* Keys are gathered from this many records, which bounds the cost. */
#define RECORDS_SAMPLED 100

static bool
has_key(const Unmatched *unmatched, const char *key)
{
	for (int i = 0; i < unmatched->nkeys; i++)
		if (strcmp(unmatched->keys[i], key) == 0)
			return true;
	return false;
}

void
unmatched_note(Unmatched *unmatched, const Shape *shape, int column_fields,
			   Arena *scratch)
{
	for (int i = 0; i < column_fields; i++)
		unmatched->settled |= shape->matches[i] != MATCH_NONE;
	if (unmatched->settled || shape->nkeys == 0 || unmatched->records == RECORDS_SAMPLED)
		return;

	unmatched->records++;
	for (const Variant *member = json_expand(&shape->whole, scratch)->first;
		 member != NULL && unmatched->nkeys < UNMATCHED_KEYS_SHOWN; member = member->next)
	{
		ByteBuf quoted = {.arena = scratch};
		const char *key;

		json_print_string(&quoted, member->name);
		key = excerpt(buf_bytes(&quoted), scratch);
		if (!has_key(unmatched, key))
			unmatched->keys[unmatched->nkeys++] =
				MemoryContextStrdup(unmatched->context, key);
	}
}

void
unmatched_report(Unmatched *unmatched, const char *topic)
{
	bool debezium = has_key(unmatched, "\"op\"") && has_key(unmatched, "\"after\"");
	StringInfoData keys;

	if (unmatched->settled || unmatched->nkeys == 0)
		return;
	unmatched->settled = true;

	initStringInfo(&keys);
	for (int i = 0; i < unmatched->nkeys; i++)
		appendStringInfo(&keys, "%s%s", i > 0 ? ", " : "", unmatched->keys[i]);
	ereport(
		WARNING,
		(errmsg("no key in topic \"%s\" matches a column; its messages have %s", topic,
				keys.data),
		 debezium
			 ? errhint(
				   "These look like Debezium's change events. Try envelope 'debezium'.")
			 : errhint(
				   "Name the columns after the keys, or give them the path option.")));
}
