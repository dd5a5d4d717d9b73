/*
 * infer_format.c
 *		A topic's format and the outline of its rows, from a sample of messages.
 *
 * Each guess returns how many of the messages bear it out.  The first that most
 * of them do is taken.
 */
#include "postgres.h"

#include "format/json/json.h"
#include "functions/infer_sample.h"
#include "row/formats.h"
#include "row/read/event.h"
#include "row/read/filler.h"
#include "row/read/guess.h"
#include "row/schema.h"
#include "util/arena.h"
#include "util/encoding.h"
#include "util/transcode.h"

#define ENVELOPES (ENVELOPE_GOLDENGATE + 1)

static void
add_type(Inference *inference, const TableOptions *given, RecordType type, Arena *arena)
{
	Variant outline = {.kind = VALUE_NULL};

	outline_record_type(as_read(given, type, arena), &outline, arena);
	outline_merge(&inference->row, &outline, arena);
}

/* Whether a message has a schema of the format, which the first such one sets. */
static bool
add_framed(Inference *inference, const Registry *registry, Frame *frame)
{
	RegistrySchema *schema = fetch_framed(registry, frame);
	RecordType type;
	Fault fault;

	if (schema == NULL || schema->format == FORMAT_JSON ||
		(inference->format != FORMAT_RAW && inference->format != schema->format) ||
		!compile_framed(schema, frame, registry->arena, &type, &fault))
		return false;
	inference->format = schema->format;
	add_type(inference, registry->table, type, registry->arena);
	return true;
}

static bool
has_frame(const List *frames, const Frame *frame)
{
	ListCell *cell;

	foreach(cell, frames)
	{
		if (frame_begins_with(frame, *(Bytes *) lfirst(cell)))
			return true;
	}
	return false;
}

static int
guess_registered(Inference *inference, const Registry *registry, const Sample *sample)
{
	List *good = NIL;
	int count = 0;
	ListCell *cell;

	foreach(cell, sample->messages)
	{
		Frame *frame = palloc(sizeof(Frame));

		if (!find_frame(lfirst(cell), frame))
			continue;
		if (has_frame(good, frame))
			count++;
		else if (add_framed(inference, registry, frame))
		{
			frame->bytes.len = frame->length;
			good = lappend(good, &frame->bytes);
			count++;
		}
	}
	return count;
}

/* Such files carry their own schemas. */
static int
guess_containers(Inference *inference, const TableOptions *given, const Sample *sample)
{
	int count = 0;
	ListCell *cell;

	inference->format = FORMAT_AVRO;
	foreach(cell, sample->messages)
	{
		Bytes value = ((const Message *) lfirst(cell))->value;

		CHECK_FOR_INTERRUPTS();
		count += is_avro_container(value) &&
				 outline_avro_container(given, value, &inference->row, sample->arena);
	}
	return count;
}

/* The subject's schema says what is to come, and its columns go first. */
static void
add_subject(Inference *inference, const Registry *registry, const char *topic)
{
	const char *subject = psprintf("%s-value", topic);
	RegistrySchema *schema = registry_latest(registry, subject);
	Variant seen = inference->row;
	RecordType type;

	if (schema == NULL || schema->format == FORMAT_JSON ||
		(inference->format != FORMAT_RAW && inference->format != schema->format))
		return;

	/* Only messages can tell which of a file's types the topic has. */
	if (inference->format == FORMAT_PROTOBUF)
		return;
	type =
		compile_texts(schema->format, schema->texts, NULL,
					  psprintf("the schema of subject \"%s\"", subject), registry->arena);
	inference->format = schema->format;
	inference->row = (Variant){.kind = VALUE_NULL};
	add_type(inference, registry->table, type, registry->arena);
	outline_merge(&inference->row, &seen, registry->arena);
}

/* A placeholder, or the filler in a delete, tells nothing of its field's type. */
static void
add_changed_row(Variant *outline, const Variant *row, char op, const Sample *sample)
{
	Variant told = {.kind = VALUE_OBJECT};
	Variant *last = NULL;

	for (const Variant *member = row->first; member; member = member->next)
	{
		last = variant_append(&told, last, sample->scratch);
		if (!is_placeholder(sample->placeholder, member, sample->scratch) &&
			!(op == 'd' && is_empty_string(member)))
			*last = *member;
		last->name = member->name;
		last->next = NULL;
	}
	outline_observe(outline, &told, 1, sample->arena);
}

/* "declared" is the outline of the record's schema, if it has one. */
static void
add_event(const Variant *record, const Variant *declared, const Sample *sample)
{
	Envelope envelope = guess_envelope(record, false);
	Candidate *candidate = &sample->candidates[envelope];
	Shape **shape = &sample->event_shapes[envelope];
	Event event;
	Fault fault;

	sample->candidates[ENVELOPE_AUTO].records++;
	if (envelope == ENVELOPE_AUTO)
		return;
	if (*shape == NULL)
		*shape =
			event_shape_create(&(TableOptions){.envelope = envelope}, 0, sample->arena);
	shape_fill(*shape, record);
	if (!event_open(envelope, *shape, &event, sample->scratch, &fault))
		return;

	candidate->records++;
	if ((declared = event_row_outline(envelope, declared)) != NULL)
		outline_merge(&candidate->row, declared, sample->arena);
	for (const Variant *row = event.row; row != NULL && declared == NULL;
		 row = event.is_list ? row->next : NULL)
		add_changed_row(&candidate->row, row, event.op, sample);
}

static void
add_json(Inference *inference, const Variant *record, const Sample *sample)
{
	const Variant *schema = variant_member(record, bytes_of("schema"));
	const Variant *payload = variant_member(record, bytes_of("payload"));
	Variant outline = {.kind = VALUE_NULL};

	if (is_wrapper(record->count, schema, payload))
	{
		inference->wrapped = true;
		connect_outline(schema, &outline, sample->scratch);
		record = payload;
	}
	if (outline.kind == VALUE_OBJECT)
		outline_merge(&inference->row, &outline, sample->arena);
	else
		outline_observe(&inference->row, record, 0, sample->arena);
	if (record->kind == VALUE_OBJECT)
		add_event(record, &outline, sample);
}

static int
guess_json(Inference *inference, TableOptions options, const Sample *sample)
{
	Decoder *decoder;
	Shape *shape = shape_create(0, sample->arena);
	int count = 0;
	ListCell *cell;

	inference->format = options.format = FORMAT_JSON;
	decoder = decoder_create(NULL, &options, NULL, sample->arena);
	foreach(cell, sample->messages)
	{
		Decoding decoding = {lfirst(cell), 0, shape, sample->scratch};
		int records = count_records(decoder, decoding);

		count += records >= 0;
		for (; records > 0; records--)
		{
			next_record(decoder, &decoding);
			add_json(inference, json_expand(&shape->whole, sample->scratch), sample);
		}
	}
	return count;
}

static bool
is_borne_out(Inference *inference, int count, const Sample *sample)
{
	int total = list_length(sample->messages);

	if (2 * count > total)
		inference->has_misfits = count < total;
	else
		*inference = (Inference){FORMAT_RAW};
	return 2 * count > total;
}

/* Tries each of the usual delimiters. */
static bool
choose_delimiter(Inference *inference, const TableOptions *given, const Sample *sample)
{
	static char *const delimiters[] = {"\t", "|", ";", ","};
	TableOptions options = *given;

	for (int i = 0; i < lengthof(delimiters); i++)
	{
		options.csv_delimiter = delimiters[i];
		if (is_borne_out(inference, guess_csv(inference, options, false, sample), sample))
			return true;
	}
	return false;
}

static void
choose_format(Inference *inference, const ServerOptions *server,
			  const TableOptions *given, const Sample *sample)
{
	Registry registry = {server, FORMAT_RAW, sample->arena, given};

	if (is_borne_out(inference, guess_containers(inference, given, sample), sample))
		return;
	if (server->schema_registry_url != NULL &&
		(is_borne_out(inference, guess_registered(inference, &registry, sample),
					  sample) ||
		 sample->messages == NIL))
		add_subject(inference, &registry, given->topic);
	else if (!is_borne_out(inference, guess_json(inference, *given, sample), sample))
		choose_delimiter(inference, given, sample);
}

static void
follow_format(Inference *inference, const ServerOptions *server,
			  const TableOptions *given, Given known, const Sample *sample)
{
	int count = list_length(sample->messages);

	inference->format = given->format;
	if (given->format == FORMAT_JSON)
		count = guess_json(inference, *given, sample);
	else if (given->format == FORMAT_CSV)
	{
		if (known != GIVEN_DELIMITER && choose_delimiter(inference, given, sample))
			return;
		*inference = (Inference){FORMAT_CSV, .delimiter = given->csv_delimiter};
		count = guess_csv(inference, *given, true, sample);
	}
	else if (is_bare(given))
		add_type(inference, given, type_from_options(given, sample->arena),
				 sample->arena);
	else if (given->format != FORMAT_RAW)
	{
		Registry registry = {server, given->format, sample->arena, given};

		count =
			given->format == FORMAT_AVRO ? guess_containers(inference, given, sample) : 0;

		/* If the server has none, the scan says so of each message that needs it. */
		if (server->schema_registry_url != NULL)
			count += guess_registered(inference, &registry, sample);
	}
	inference->has_misfits = count < list_length(sample->messages);
}

/* If most records are change events of one kind, puts their row's outline in place. */
static void
choose_envelope(Inference *inference, const Sample *sample)
{
	const Candidate *candidates = sample->candidates;

	if (inference->format == FORMAT_AVRO || inference->format == FORMAT_PROTOBUF)
	{
		const Variant *row;

		inference->envelope = guess_envelope(&inference->row, true);
		if (inference->envelope == ENVELOPE_AUTO)
			return;
		row = event_row_outline(inference->envelope, &inference->row);
		inference->row = row ? *row : (Variant){.kind = VALUE_NULL};
	}
	for (int i = ENVELOPE_DEBEZIUM; i < ENVELOPES && inference->format == FORMAT_JSON;
		 i++)
	{
		if (2 * candidates[i].records > candidates[ENVELOPE_AUTO].records)
		{
			inference->envelope = (Envelope) i;
			inference->row = candidates[i].row;
			inference->has_misfits |=
				candidates[i].records < candidates[ENVELOPE_AUTO].records;
		}
	}
}

/* Text that is not UTF-8 has no control characters but white space. */
static bool
is_other_text(Bytes value)
{
	for (size_t i = 0; i < value.len; i++)
		if ((uint8) value.data[i] < '\t')
			return false;
	return !is_utf8(value);
}

/* Notes what keeps most messages from being read, where that has a name. */
static void
find_obstacle(Inference *inference, const TableOptions *given, const List *messages)
{
	const Framing *first = NULL;
	int framed = 0;
	int other_texts = 0;
	ListCell *cell;

	foreach(cell, messages)
	{
		Bytes value = ((const Message *) lfirst(cell))->value;
		const Framing *framing = recognise_framing(value);

		/* A CSV line's first field may well be a quoted document. */
		if (inference->format == FORMAT_CSV && value.len > 0 && value.data[0] == '"')
			continue;
		first = first != NULL ? first : framing;
		framed += framing != NULL && strcmp(framing->name, first->name) == 0;
		other_texts += is_other_text(value);
	}
	if (2 * framed > list_length(messages))
		inference->framing = first;
	else if (inference->format == FORMAT_RAW)
		inference->needs_encoding = given->wire_encoding == PG_UTF8 &&
									2 * other_texts >= list_length(messages) &&
									other_texts > 0;
}

Inference *
infer_format(const ServerOptions *server, const TableOptions *given, Given known,
			 List *messages)
{
	Sample sample = {messages, arena_create(), arena_create(),
					 palloc0(ENVELOPES * sizeof(Candidate)),
					 palloc0(ENVELOPES * sizeof(Shape *))};
	Inference *inference = palloc0(sizeof(Inference));
	bool binary_keys = false;
	bool binary_values = messages == NIL;
	int framed = 0;
	ListCell *cell;

	sample.placeholder = placeholder_create(DEBEZIUM_PLACEHOLDER, sample.arena);
	inference->format = FORMAT_RAW;
	if (known == GIVEN_NOTHING)
		choose_format(inference, server, given, &sample);
	else
		follow_format(inference, server, given, known, &sample);
	choose_envelope(inference, &sample);

	foreach(cell, messages)
	{
		const Message *message = lfirst(cell);
		Frame frame;

		binary_keys |= message->key.data != NULL && !is_storable(message->key);
		binary_values |= !is_storable(message->value);
		framed += find_frame(message, &frame);
		if (message->key.data != NULL)
			inference->key_type = binary_keys ? "bytea" : "text";
	}
	inference->value_type = binary_values ? "bytea" : "text";
	inference->needs_registry =
		inference->format == FORMAT_RAW && 2 * framed > list_length(messages);
	if (inference->format == FORMAT_RAW || inference->format == FORMAT_CSV)
		find_obstacle(inference, given, messages);
	return inference;
}
