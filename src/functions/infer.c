/*
 * infer.c
 *		kafka.infer_table() and IMPORT FOREIGN SCHEMA.
 */
#include "postgres.h"

#include "functions/functions.h"
#include "functions/infer.h"
#include "position/range.h"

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
add_sample(List *messages, const Extent *extent, bool newest)
{
	int64 share = SAMPLE_MESSAGES / extent->npartitions + 1;
	Range *ranges = extent_ranges(extent);
	List *spans = NIL;
	size_t size = 0;
	const Message *message;
	Consumer *consumer;

	for (int p = 0; p < extent->npartitions; p++)
	{
		Span *span = &ranges[p].span;

		span->start = extent->log_starts[p];
		span->end = span->log_end;
		span->quota = share;
		*(newest ? &span->start : &span->end) = Max(span->log_end - share, span->start);
		if (!span_is_empty(span))
			spans = lappend(spans, span);
	}
	if (spans == NIL)
		return messages;

	consumer = consumer_open(extent->server, extent->table, spans, READ_TO_END, true,
							 CurrentResourceOwner);
	while (size < SAMPLE_BYTES && (message = consumer_next(consumer)) != NULL)
		if (message->value.data != NULL)
			messages = lappend(messages, keep_message(message, &size));
	consumer_close(consumer);
	return messages;
}

static char *
infer_table(const ServerOptions *server, const char *topic)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "kafka_fdw inference", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Extent *extent = survey_extent(server, options_for_topic(topic));
	List *messages = add_sample(add_sample(NIL, extent, true), extent, false);
	char *ddl = write_ddl(infer_format(server, topic, messages), server->name, topic);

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

static bool
is_named(const List *names, const char *topic)
{
	ListCell *cell;

	foreach(cell, names)
	{
		if (strncmp(((RangeVar *) lfirst(cell))->relname, topic, NAMEDATALEN - 1) == 0)
			return true;
	}
	return false;
}

/* The RangeVars are those of LIMIT TO or of EXCEPT.  Returns the statements. */
List *
import_topics(const char *server_name, const List *only, const List *except)
{
	ServerOptions *server = usable_server(server_name);
	Client *client = client_lease(CLIENT_READER, server, NULL, CurrentResourceOwner);
	const rd_kafka_metadata_t *metadata = cluster_metadata(client, server);
	List *topics = NIL;
	ListCell *cell;

	for (int i = 0; i < metadata->topic_cnt; i++)
	{
		const char *topic = metadata->topics[i].topic;

		/* By custom, Kafka's and its tools' own topics begin with an underscore. */
		if (only != NIL ? is_named(only, topic)
						: topic[0] != '_' && !is_named(except, topic))
			topics = lappend(topics, pstrdup(topic));
	}
	client_release(client);

	foreach(cell, topics)
		lfirst(cell) = infer_table(server, lfirst(cell));
	return topics;
}
