/*
 * unmatched.c
 *		Noticing a scan whose keys, or whose CSV headers, do not match the columns.
 */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "format/json/json.h"
#include "row/cure.h"
#include "row/read/unmatched.h"
#include "util/encoding.h"

/* Keys are gathered from this many records, which bounds the cost. */
#define RECORDS_SAMPLED 100

void
unmatched_begin(Unmatched *unmatched, const RowPlan *plan)
{
	unmatched->context = CurrentMemoryContext;
	unmatched->settled =
		plan->column_fields == 0 || plan->conversion.place.options->format == FORMAT_CSV;

	/* A path of "$" takes the whole record, so there is no key for it to miss. */
	for (int i = 0; i < plan->per_record.count; i++)
	{
		const TableColumn *column = plan->per_record.items[i].column;

		unmatched->settled |= column->role == ROLE_PAYLOAD && column->path == NULL;
	}
}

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

static void
report_doubt(const Doubt *doubt, const char *topic)
{
	const char *place = describe_message(topic, doubt->partition, doubt->offset);

	if (doubt->kind == DOUBT_UNEXPECTED_HEADER)
		ereport(
			WARNING,
			(errmsg("the first line at %s has the columns' names, and was read as a row",
					place),
			 errhint(CSV_HEADER_HINT)));
	else if (doubt->kind == DOUBT_MISPLACED_NAME)
		ereport(
			WARNING,
			(errmsg("the header at %s has \"%s\" in another place than the table has",
					place, server_string(doubt->name)),
			 errdetail(
				 "Its names are not exactly the columns', so fields were read by position."),
			 errhint("To read them by name, set csv_header to 'match'.")));
	else
		ereport(
			WARNING,
			(errmsg("no name in the header at %s matches a column", place),
			 errhint(
				 "Name the columns after the header's fields, and check csv_delimiter.")));
}

void
unmatched_report(Unmatched *unmatched, const char *topic)
{
	bool debezium = has_key(unmatched, "\"op\"") && has_key(unmatched, "\"after\"");
	StringInfoData keys;

	if (unmatched->doubt.kind != DOUBT_NONE)
		report_doubt(&unmatched->doubt, topic);
	unmatched->doubt.kind = DOUBT_NONE;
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
