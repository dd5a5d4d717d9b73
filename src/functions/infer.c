/*
 * infer.c
 *		kafka.infer_table().
 */
#include "postgres.h"

#include "functions/functions.h"
#include "functions/proposal.h"
#include "position/topic_state.h"

SQL_FUNCTION(kafka_fdw_infer_table);

/* From each end of the topic, shared among its partitions */
#define SAMPLE_MESSAGES 500
#define SAMPLE_BYTES ((size_t) 16 * 1024 * 1024)

static Bytes
keep_bytes(Bytes bytes, size_t *size)
{
	*size += bytes.len;
	if (bytes.data != NULL)
		bytes.data = memcpy(palloc(bytes.len), bytes.data, bytes.len);
	return bytes;
}

static Message *
keep_message(const Message *message, size_t *size)
{
	Message *copy = palloc(sizeof(Message));

	*copy = *message;
	copy->key = keep_bytes(message->key, size);
	copy->value = keep_bytes(message->value, size);
	copy->headers = palloc(message->nheaders * sizeof(MessageHeader));
	for (int i = 0; i < message->nheaders; i++)
		copy->headers[i] = (MessageHeader){pstrdup(message->headers[i].name),
										   keep_bytes(message->headers[i].value, size)};
	return copy;
}

/* Adds each partition's newest messages, or else the oldest of those before them. */
static List *
add_sample(List *messages, const TopicState *state, bool newest)
{
	int64 share = SAMPLE_MESSAGES / state->npartitions + 1;
	Range *ranges = unbounded_ranges(state);
	List *spans = NIL;
	size_t size = 0;
	const Message *message;
	Consumer *consumer;

	for (int p = 0; p < state->npartitions; p++)
	{
		Span *span = &ranges[p].span;

		span->start = state->log_starts[p];
		span->end = span->log_end;
		span->quota = share;
		*(newest ? &span->start : &span->end) = Max(span->log_end - share, span->start);
		if (!span_is_empty(span))
			spans = lappend(spans, span);
	}
	if (spans == NIL)
		return messages;

	consumer = consumer_open(state->server, state->table, spans, READ_TO_END, true,
							 CurrentResourceOwner);
	while (size < SAMPLE_BYTES && (message = consumer_next(consumer)) != NULL)
		if (message->value.data != NULL)
			messages = lappend(messages, keep_message(message, &size));
	consumer_close(consumer);
	return messages;
}

static List *
sample_topic(const ServerOptions *server, const TableOptions *given)
{
	TableOptions *options = options_for_topic(given->topic);
	TopicState *state;

	options->isolation_level = given->isolation_level;
	options->tuning = given->tuning;
	state = read_topic_state(server, options, POSITIONS_STAY);
	return add_sample(add_sample(NIL, state, true), state, false);
}

/* The result, and the sample with it, are in the current memory context. */
Inference *
infer_topic(const ServerOptions *server, const TableOptions *given, Given known)
{
	List *messages = sample_topic(server, given);

	return messages != NIL ? infer_format(server, given, known, messages) : NULL;
}

/* Says why the table is raw, or is CSV only by chance. */
static void
explain_obstacle(const Inference *inference, const char *topic, bool has_messages)
{
	if (inference->format == FORMAT_RAW && !has_messages)
		ereport(NOTICE,
				(errmsg("topic \"%s\" has no messages to take columns from", topic)));
	else if (inference->framing != NULL)
		ereport(NOTICE, (errmsg("the messages of topic \"%s\" look like %s", topic,
								inference->framing->name),
						 errhint("%s", inference->framing->cure)));
	else if (inference->needs_registry)
		ereport(
			NOTICE,
			(errmsg("topic \"%s\" seems to need a schema registry", topic),
			 errhint(
				 "Set the server's schema_registry_url to the one that has its schemas.")));
	else if (inference->needs_encoding)
		ereport(
			NOTICE,
			(errmsg("the messages of topic \"%s\" look like text that is not UTF-8",
					topic),
			 errhint(
				 "An encoding is never guessed. Write a JSON or CSV table with the encoding option.")));
}

/* The CREATE FOREIGN TABLE statement for a topic, from a sample of its messages. */
char *
infer_table(const ServerOptions *server, const char *topic)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "kafka_fdw inference", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	TableOptions *options = options_for_topic(topic);
	List *messages = sample_topic(server, options);
	Inference *inference = infer_format(server, options, GIVEN_NOTHING, messages);
	Proposal *proposal = propose_table(server, topic, inference);
	char *ddl;

	explain_obstacle(inference, topic, messages != NIL);
	refine_by_values(proposal, messages);
	fit_to_messages(proposal, messages);
	ddl = write_ddl(proposal);

	MemoryContextSwitchTo(caller);
	ddl = pstrdup(ddl);
	MemoryContextDelete(context);
	return ddl;
}

Datum
kafka_fdw_infer_table(PG_FUNCTION_ARGS)
{
	PG_RETURN_TEXT_P(cstring_to_text(
		infer_table(usable_server(PG_GETARG_STRING(0)), PG_GETARG_STRING(1))));
}
