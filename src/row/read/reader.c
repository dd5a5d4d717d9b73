/*
 * reader.c
 *		Setting up a RowReader, and what it can tell of its scan.
 */
#include "postgres.h"

#include "row/formats.h"
#include "row/read/filler.h"
#include "row/read/reader_state.h"
#include "row/schema.h"
#include "util/arena.h"

RowReader *
row_reader_for_columns(const List *columns, int natts, const ServerOptions *server,
					   const TableOptions *options, const Bitmapset *used)
{
	RowReader *reader = palloc0(sizeof(RowReader));

	plan_rows(&reader->plan, columns, server, options, used);
	plan_bare_values(reader->plan.shape, columns, options);
	reader->plan.decoding = &reader->decoding;
	reader->prepares_records =
		reader->plan.reads_key || is_debezium_envelope(options->envelope);
	reader->options = options;
	reader->natts = natts;
	reader->skip_tombstones = options->tombstones == TOMBSTONES_SKIP;
	reader->decoder = decoder_create(server, options, reader->plan.unwrapper->outer,
									 reader->plan.conversion.plan);
	reader->decoding.shape = reader->plan.unwrapper->outer;
	reader->decoding.arena = reader->plan.conversion.scratch;

	reader->message_context = AllocSetContextCreate(
		CurrentMemoryContext, "kafka_fdw message", ALLOCSET_DEFAULT_SIZES);
	reader->trial_context = AllocSetContextCreate(CurrentMemoryContext, "kafka_fdw trial",
												  ALLOCSET_DEFAULT_SIZES);
	reader->shared_values = palloc0(reader->natts * sizeof(Datum));
	reader->shared_nulls = palloc(reader->natts * sizeof(bool));

	unmatched_begin(&reader->unmatched, &reader->plan);
	reader->decoding.doubt = &reader->unmatched.doubt;
	return reader;
}

RowReader *
row_reader_create(Relation rel, const ServerOptions *server, const TableOptions *options,
				  const Bitmapset *used)
{
	return row_reader_for_columns(describe_columns(rel, options, arena_create()),
								  RelationGetDescr(rel)->natts, server, options, used);
}

bool
row_reader_needs_headers(const RowReader *reader)
{
	Format format = reader->options->format;

	/* A message may name its schema in one. */
	return reader->plan.needs_headers ||
		   (reader->plan.reads_key && reader->plan.keys.decoder != NULL) ||
		   ((format == FORMAT_AVRO || format == FORMAT_PROTOBUF) &&
			!is_bare(reader->options));
}

bool
row_reader_needs_subtransactions(const RowReader *reader)
{
	return (reader->plan.catches_errors &&
			reader->plan.conversion.needs_subtransaction) ||
		   fillers_need_subtransactions(&reader->plan);
}

void
row_reader_follow_changes(RowReader *reader, const ChangeRules *rules)
{
	Assert(reader->options->returns_bad_messages && reader->decoding.message == NULL);
	reader->follower = follower_create(&reader->plan, rules, reader->natts);
	reader->prepares_records = true;
	survey_watch_headers(&reader->follower->survey, &reader->decoding);
}

/* From now on a value that a column cannot take is an error, which saves catching it. */
void
row_reader_raise_errors(RowReader *reader)
{
	reader->plan.catches_errors = false;
}

const Change *
row_reader_change(const RowReader *reader)
{
	return &reader->follower->change;
}

ChangeSummary
row_reader_summary(const RowReader *reader)
{
	const Survey *survey = &reader->follower->survey;

	return (ChangeSummary){survey->ignored_fields, reader->unread_tombstones,
						   reader->follower->key.has_foreign_bare_key,
						   survey->lacks_schema};
}

IdAnswers
row_reader_id_answers(const RowReader *reader, bool of_keys)
{
	const Decoder *keys = reader->plan.reads_key ? reader->plan.keys.decoder : NULL;

	return schema_decoder_answers(of_keys ? keys : reader->decoder);
}

/* The plan of a column that comes from the record, or NULL. */
static const ColumnPlan *
record_column(const RowPlan *plan, int index)
{
	for (int i = 0; i < plan->per_record.count; i++)
		if (plan->per_record.items[i].index == index &&
			plan->per_record.items[i].shape != NULL)
			return &plan->per_record.items[i];
	return NULL;
}

const Variant *
row_reader_value(const RowReader *reader, int index, Variant *space)
{
	const ColumnPlan *item = record_column(&reader->plan, index);

	return item != NULL ? find_value((RowPlan *) &reader->plan, item, space) : NULL;
}

bool
row_reader_has_field(const RowReader *reader, int index)
{
	const ColumnPlan *item = record_column(&reader->plan, index);
	Variant space;

	return item == NULL || (reader->plan.has_fillers && item->is_filler) ||
		   find_value((RowPlan *) &reader->plan, item, &space) != NULL;
}

const Problem *
row_reader_problem(const RowReader *reader)
{
	return reader->is_bad ? &reader->problem : NULL;
}

void
row_reader_restart(RowReader *reader)
{
	reader->state = READER_CLOSED;
	reader->bad.before_restart = reader->bad.count;
}

void
row_reader_finish(RowReader *reader)
{
	bad_messages_report(&reader->bad, reader->options);
	unmatched_report(&reader->unmatched, reader->options->topic);
}

int64
row_reader_bad_messages(const RowReader *reader)
{
	return reader->bad.count;
}
