/*
 * topic_status.c
 *		Notes in a topic's record what a batch has found: ignored fields and warnings.
 */
#include "postgres.h"

#include "connector/mapping.h"
#include "connector/sink.h"
#include "util/strings.h"

#define TRUNCATE_NOT_APPLIED                                                             \
	"a truncate event was not applied, so the table may have rows that the source has not; see truncate.enabled"
#define TOMBSTONE_NOT_READ                                                               \
	"a tombstone was passed over, since its key could not be read or is not the table's key; see key_format and pk.fields"
#define TOMBSTONE_LACKS_VERSION                                                          \
	"a tombstone was passed over, since it has no version; under version.field a delete must be an event or a flagged row"
#define DELETE_MAY_BE_LOST                                                               \
	"a delete was dropped for its lower version, which may be Debezium's filler; take version.field from source.lsn, or set REPLICA IDENTITY FULL"
#define KEPT_VALUE_MAY_BE_OLD                                                            \
	"a row has kept a value that a message left out as unchanged, which is out of date if the filter has left out an update of it; set REPLICA IDENTITY FULL at the source"
#define KEY_IN_SEVERAL_PARTITIONS                                                        \
	"a key came in several partitions; across batches only version.field settles which change is the latest"

static bool
is_loaded(const TablePair *pair, const char *field)
{
	ListCell *cell;

	foreach(cell, pair->foreign_columns)
	{
		const Column *column = lfirst(cell);

		if (strcmp(column->field != NULL ? column->field : column->name, field) == 0)
			return list_has_string(pair->paired, column->name);
	}
	return false;
}

/*
 * Debezium may have only the key of a deleted row, and fills its other fields with zeros.
 * Its flattened events may be read under envelope 'auto'.
 */
static bool
version_may_be_filler(const Target *target)
{
	const TablePair *source = target->source;
	ListCell *cell;

	if (!is_debezium_envelope(source->options->envelope) &&
		source->options->envelope != ENVELOPE_AUTO)
		return false;
	foreach(cell, source_columns(target, list_make1((char *) target->version), NIL))
		if (strncmp(lfirst(cell), "__", 2) != 0 &&
			column_options(column_named(source->foreign_columns, lfirst(cell)))->origin ==
				ORIGIN_ROW)
			return true;
	return false;
}

/* One that reads only the key lets all of a row's changes through, or none. */
static bool
filter_reads_values(const Target *target)
{
	return target->filter != NULL &&
		   list_length(source_columns(target, target->keys, target->filter->inputs)) >
			   list_length(source_columns(target, target->keys, NIL));
}

/* Keeps what the status should show, and what the next batch must know. */
void
update_topic_record(TopicPlan *plan, const StageResult *staged)
{
	TopicRecord *record = plan->record;
	const Target *target = &plan->target;
	List *fields = list_concat(list_copy(record->ignored_fields), staged->ignored_fields);
	ListCell *cell;

	record->layout = layout_print(plan->layout);
	record->truncated_version = target->truncated_version;
	if (OidIsValid(plan->pair->table))
		record->table = qualified_name(plan->pair->table);

	record->ignored_fields = NIL;
	foreach(cell, fields)
		if (list_length(record->ignored_fields) < MAX_IGNORED_FIELDS &&
			!list_has_string(record->ignored_fields, lfirst(cell)) &&
			!is_loaded(plan->source, lfirst(cell)))
			record->ignored_fields = lappend(record->ignored_fields, lfirst(cell));

	if (target->has_truncates &&
		(target->truncates == TRUNCATE_IGNORED || target->truncates == TRUNCATE_REFUSED))
		add_warning(record, TRUNCATE_NOT_APPLIED);
	if (staged->unread_tombstones > 0)
		add_warning(record, target->version != NULL ? TOMBSTONE_LACKS_VERSION
													: TOMBSTONE_NOT_READ);
	if (target->has_dropped_delete && version_may_be_filler(target))
		add_warning(record, DELETE_MAY_BE_LOST);
	if (target->has_unchanged_value && filter_reads_values(target))
		add_warning(record, KEPT_VALUE_MAY_BE_OLD);
	if (target->has_split_key && target->version == NULL)
		add_warning(record, KEY_IN_SEVERAL_PARTITIONS);
}
