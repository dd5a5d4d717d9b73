/*
 * topic_store.c
 *		What the extension's tables keep of each of a sink's topics, but for positions.
 */
#include "postgres.h"

#include "connector/layout.h"
#include "connector/naming.h"
#include "connector/task_lock.h"
#include "connector/topic_store.h"
#include "row/convert/convert.h"
#include "util/own_table.h"
#include "util/sql.h"
#include "util/strings.h"

#define TRUNCATE_FORGOTTEN                                                               \
	"its last truncate is forgotten, since its position or configuration was changed; unless that is read again, older changes are applied"

/* The columns of kafka._topics. */
typedef enum TopicColumn
{
	TOPIC_CONNECTOR,
	TOPIC_NAME,
	TOPIC_TABLE,
	TOPIC_LAYOUT,
	TOPIC_TRUNCATED_VERSION,
	TOPIC_POSITION_SUM,
	TOPIC_ERROR,
	TOPIC_HAS_FAILED,
	TOPIC_IGNORED_FIELDS,
	TOPIC_WARNINGS
} TopicColumn;

static const OwnTable topics_table = {"_topics", "_topics_pkey"};

static const char *
or_empty(const char *text)
{
	return text != NULL ? text : "";
}

static char *
describe(const TopicRecord *record)
{
	return psprintf("%s\n%.*s\n%s\n" INT64_FORMAT "\n%s\n%d\n%s\n%s",
					or_empty(record->table), (int) record->layout.len,
					or_empty(record->layout.data), or_empty(record->truncated_version),
					record->position_sum, or_empty(record->error), record->has_failed,
					join_strings(record->ignored_fields, "\n"),
					join_strings(record->warnings, "\n"));
}

List *
read_topic_records(const Connector *connector)
{
	const char *name = quote_literal_cstr(connector->name);
	SqlSession session;
	List *rows;
	ListCell *cell;

	sql_begin_privileged(&session);
	rows = sql_rows(&session,
					psprintf("SELECT * FROM kafka._topics WHERE connector = %s", name));
	sql_end(&session);

	foreach(cell, rows)
	{
		char **row = lfirst(cell);
		TopicRecord *record = palloc(sizeof(TopicRecord));

		*record = (TopicRecord){row[TOPIC_NAME],
								row[TOPIC_TABLE],
								parse_bytea(row[TOPIC_LAYOUT]),
								row[TOPIC_TRUNCATED_VERSION],
								int64_of(row[TOPIC_POSITION_SUM]),
								row[TOPIC_ERROR],
								row[TOPIC_HAS_FAILED][0] == 't',
								parse_text_array(row[TOPIC_IGNORED_FIELDS]),
								parse_text_array(row[TOPIC_WARNINGS])};
		record->stored = describe(record);
		lfirst(cell) = record;
	}
	return rows;
}

/* Whether it must be written.  Another task may have changed it since it was read. */
static bool
differs_from_stored(const Connector *connector, const TopicRecord *record)
{
	const char *wanted = describe(record);
	const char *latest = NULL;
	ListCell *cell;

	if (strcmp(or_empty(record->stored), wanted) == 0)
		return false;
	if (!connector->is_shared)
		return true;

	take_connectors_turn(connector);
	foreach(cell, read_topic_records(connector))
		if (strcmp(((TopicRecord *) lfirst(cell))->topic, record->topic) == 0)
			latest = ((TopicRecord *) lfirst(cell))->stored;
	if (strcmp(or_empty(latest), wanted) == 0)
		return false;
	if (strcmp(or_empty(latest), or_empty(record->stored)) != 0)
		require_connector_alone(connector);
	return true;
}

void
record_topic(StringInfo changes, const Connector *connector, const TopicRecord *record)
{
	Datum values[] = {CStringGetTextDatum(connector->name),
					  CStringGetTextDatum(record->topic),
					  text_or_null(record->table),
					  varlena_of(record->layout),
					  text_or_null(record->truncated_version),
					  Int64GetDatum(record->position_sum),
					  text_or_null(record->error),
					  BoolGetDatum(record->has_failed),
					  text_array(record->ignored_fields),
					  text_array(record->warnings)};
	bool nulls[lengthof(values)] = {[TOPIC_TABLE] = record->table == NULL,
									[TOPIC_TRUNCATED_VERSION] =
										record->truncated_version == NULL,
									[TOPIC_ERROR] = record->error == NULL};

	if (differs_from_stored(connector, record))
		own_table_replace(changes, &topics_table, values, 2, values, nulls);
}

/* These two leave the old list as it is, which a copy of the record may share. */
void
add_warning(TopicRecord *record, const char *warning)
{
	if (!list_has_string(record->warnings, warning))
		record->warnings = lappend(list_copy(record->warnings), (char *) warning);
}

void
remove_warning(TopicRecord *record, const char *warning)
{
	List *others = NIL;
	ListCell *cell;

	foreach(cell, record->warnings)
		if (strcmp(lfirst(cell), warning) != 0)
			others = lappend(others, lfirst(cell));
	record->warnings = others;
}

/* For when it may be a new topic, whose versions begin anew. */
void
forget_truncate(TopicRecord *record)
{
	if (record->truncated_version != NULL)
		add_warning(record, TRUNCATE_FORGOTTEN);
	record->truncated_version = NULL;
	record->position_sum = 0;
}

/*
 * "topics" is NIL, or else all that the connector now has: each of them gets a record,
 * and the others lose theirs.  So do those that its topics.regex does not match.
 */
void
renew_topic_records(const Connector *connector, const List *topics, int forget)
{
	const char *regex = config_given(&connector->config, "topics.regex");
	List *recorded = NIL;
	StringInfoData changes;
	ListCell *cell;

	initStringInfo(&changes);
	foreach(cell, read_topic_records(connector))
	{
		TopicRecord *record = lfirst(cell);

		recorded = lappend(recorded, (char *) record->topic);
		if (forget & FORGET_FAILURES)
		{
			record->error = NULL;
			record->has_failed = false;
			record->ignored_fields = record->warnings = NIL;
		}
		if (forget & FORGET_TRUNCATES)
			forget_truncate(record);
		if (forget & FORGET_LAYOUTS)
			record->layout.len = 0;
		if ((forget & FORGET_BARE_KEYS) && record->layout.len > 0)
		{
			Layout *layout = layout_parse(record->layout);

			layout->has_foreign_bare_key = false;
			record->layout = layout_print(layout);
		}

		if (connector_is_sink(connector) &&
			((topics == NIL && regex == NULL) ||
			 topic_is_wanted(record->topic, topics, regex)))
			record_topic(&changes, connector, record);
		else
			own_table_delete(&changes, &topics_table,
							 (Datum[]){CStringGetTextDatum(connector->name),
									   CStringGetTextDatum(record->topic)},
							 2);
	}
	foreach(cell, topics)
		if (!list_has_string(recorded, lfirst(cell)))
			record_topic(&changes, connector, &(TopicRecord){lfirst(cell)});
	own_table_apply(&changes);
}
