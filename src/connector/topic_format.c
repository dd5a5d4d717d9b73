/*
 * topic_format.c
 *		Infers the format and envelope of a topic that has no foreign table.
 */
#include "postgres.h"

#include "commands/defrem.h"

#include "connector/sink.h"
#include "functions/infer.h"
#include "util/arena.h"

static bool
is_given(const TablePair *pair, const char *name)
{
	ListCell *cell;

	foreach(cell, pair->made_up_options)
		if (strcmp(((DefElem *) lfirst(cell))->defname, name) == 0)
			return true;
	return false;
}

static List *
inferred_options(const Inference *inference)
{
	List *options = list_make2(
		make_option("format", option_keyword("format", inference->format)),
		make_option("envelope", option_keyword("envelope", inference->envelope)));

	if (inference->format != FORMAT_CSV)
		return options;
	options = lappend(options, make_option("csv_delimiter", inference->delimiter));
	return lappend(
		options,
		make_option("csv_header", option_keyword("csv_header", inference->csv_header)));
}

static void
refuse_unknown_format(const Inference *inference, const char *topic)
{
	const Framing *framing = inference->framing;
	const char *hint =
		inference->needs_encoding
			? "Its messages look like text that is not UTF-8. Set reader.encoding, or else reader.format."
			: "Set reader.format. For Avro or Protobuf, set the server's schema_registry_url.";

	ereport(ERROR, (errcode(ERRCODE_DATA_EXCEPTION),
					errmsg("could not tell the format of topic \"%s\"%s%s", topic,
						   framing != NULL ? "; its messages look like " : "",
						   framing != NULL ? framing->name : ""),
					errhint("%s", framing != NULL ? framing->cure : hint)));
}

/* Infers the options that were not given, once the topic has a message. */
void
infer_topic_options(TopicPlan *plan)
{
	TablePair *pair = plan->pair;
	Given known = !is_given(pair, "format")			? GIVEN_NOTHING
				  : is_given(pair, "csv_delimiter") ? GIVEN_DELIMITER
													: GIVEN_FORMAT;
	const Inference *inference;
	TablePair *complete;

	if (OidIsValid(pair->foreign_table) || plan->layout->options != NIL ||
		(inference = infer_topic(pair->server, pair->options, known)) == NULL)
		return;
	if (inference->format == FORMAT_RAW && known == GIVEN_NOTHING)
		refuse_unknown_format(inference, plan->record->topic);

	plan->layout->options = inferred_options(inference);
	if (inference->format == FORMAT_CSV)
		outline_merge(&plan->layout->row, &inference->row, arena_create());
	complete = kafka_table_for(plan->sink, plan->record, plan->layout);
	pair->made_up_options = complete->made_up_options;
	pair->options = complete->options;
}
