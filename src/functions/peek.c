/*
 * peek.c
 *		The last messages of each partition, for kafka.peek().
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "functions/functions.h"
#include "position/topic_state.h"
#include "row/convert/convert.h"
#include "row/headers.h"
#include "util/arena.h"
#include "util/encoding.h"
#include "util/json.h"

SQL_FUNCTION(kafka_fdw_peek);

/* Markers and compaction leave gaps, so we may have to look further back. */
#define WIDENING 4

static Datum
headers_of(const Message *message, Arena *arena)
{
	return jsonb_from_string(server_string(headers_to_json(message, arena)));
}

static Datum
bytea_of(Bytes bytes)
{
	return bytes.data != NULL ? varlena_of(bytes) : (Datum) 0;
}

static Datum
text_of(Bytes bytes)
{
	return bytes.data != NULL && is_storable(bytes) ? varlena_of(to_server(bytes))
													: (Datum) 0;
}

static void
add_message(FunctionCallInfo fcinfo, const Message *message)
{
	TimestampTz time;
	bool has_time = time_from_milliseconds(message->timestamp, &time);
	Datum key_text = text_of(message->key);
	Datum value_text = text_of(message->value);

	result_add(fcinfo,
			   (Datum[]){Int32GetDatum(message->partition),
						 Int64GetDatum(message->offset), TimestampTzGetDatum(time),
						 bytea_of(message->key), bytea_of(message->value),
						 headers_of(message, arena_create()), key_text, value_text},
			   (bool[]){false, false, !has_time, message->key.data == NULL,
						message->value.data == NULL, false, key_text == 0,
						value_text == 0});
}

static void
add_spans(FunctionCallInfo fcinfo, const TopicState *state, List *spans)
{
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "kafka_fdw peek",
												  ALLOCSET_DEFAULT_SIZES);
	Consumer *consumer = consumer_open(state->server, state->table, spans, READ_TO_END,
									   true, CurrentResourceOwner);
	const Message *message;

	while ((message = consumer_next(consumer)) != NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(context);

		add_message(fcinfo, message);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(context);
	}
	consumer_close(consumer);
	MemoryContextDelete(context);
}

Datum
kafka_fdw_peek(PG_FUNCTION_ARGS)
{
	ServerOptions *server = usable_server(PG_GETARG_STRING(0));
	int64 wanted = PG_GETARG_INT32(2);
	TopicState *state =
		read_topic_state(server, options_for_topic(PG_GETARG_STRING(1)), POSITIONS_STAY);
	Range *ranges = unbounded_ranges(state);
	int64 *found = palloc0(state->npartitions * sizeof(int64));

	result_begin(fcinfo);
	for (int p = 0; p < state->npartitions; p++)
		ranges[p].span.start = ranges[p].span.log_end;

	for (int64 width = wanted;; width *= WIDENING)
	{
		List *spans = NIL;

		for (int p = 0; p < state->npartitions; p++)
		{
			Span *span = &ranges[p].span;

			found[p] += span->messages;
			if (found[p] >= wanted || span->start <= state->log_starts[p])
				continue;
			span->end = span->start;
			span->start = Max(span->end - width, state->log_starts[p]);
			spans = lappend(spans, span);
		}
		if (spans == NIL)
			return (Datum) 0;
		add_spans(fcinfo, state, spans);
	}
}
