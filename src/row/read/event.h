/*
 * event.h
 *		The change events of Debezium, Canal, Maxwell and GoldenGate.
 */
#ifndef KAFKA_FDW_EVENT_H
#define KAFKA_FDW_EVENT_H

#include "format/codec.h"
#include "option/option.h"

/* The first fields of an event's shape.  Each family has its own names for them. */
typedef enum EventField
{
	EVENT_OP,
	EVENT_BEFORE,
	EVENT_AFTER,
	EVENT_DETAIL, /* Debezium's "source", Canal's "isDdl" */
	EVENT_FIELDS
} EventField;

/* GoldenGate's Avro has a flag of this name beside each field, for "left out". */
#define MISSING_FLAG_SUFFIX "_isMissing"

typedef struct Event
{
	char op;			   /* Debezium's c, u, d, r or t; 0 for DDL and the like */
	const Variant *row;	   /* an object; NULL if there is none */
	const Variant *before; /* an update's old values, or some of them; or NULL */
	bool is_list;		   /* more rows, and their old values, follow by "next" */
} Event;

/* Whether each message is an event with the row inside it. */
static inline bool
has_events(Envelope envelope)
{
	return is_change_envelope(envelope) && envelope != ENVELOPE_DEBEZIUM_FLAT;
}

/* Makes the shape that events are decoded into, with room for more fields. */
extern Shape *event_shape_create(const TableOptions *options, int more_fields,
								 Arena *plan);

/* Reads the current record of such a shape.  False if it is malformed. */
extern bool event_open(Envelope envelope, const Shape *shape, Event *event, Arena *arena,
					   Fault *fault);

/* Finds the row's outline in that of an event's schema.  NULL if it tells no fields. */
extern const Variant *event_row_outline(Envelope envelope, const Variant *outline);

/* The length of the field's name if this is that of its flag for "left out"; else 0. */
extern size_t missing_flag_stem(Bytes name);

#endif
