/*
 * survey.h
 *		What a sink's messages show of their fields: outlines, and those passed over.
 */
#ifndef KAFKA_FDW_SURVEY_H
#define KAFKA_FDW_SURVEY_H

#include "row/read/change.h"
#include "row/read/fill.h"
#include "row/read/placeholder.h"

typedef struct Survey
{
	RowPlan *plan;
	const ChangeRules *rules;
	const Placeholder *placeholder;
	bool obeys_flags; /* so __op and __deleted are not the row's own fields */
	MemoryContext context;

	Shape *ignored;		/* has the names that are listed already */
	bool has_new_stray; /* see Shape */
	int *idle_fields;	/* those of the row's shape that no column takes */
	int nidle;
	bool *is_taken; /* by field */

	Envelope
		stray_event; /* of the current message, under refuses_events; or ENVELOPE_AUTO */
	List *ignored_fields;
	bool lacks_schema;
} Survey;

/* The first five fields must be set, and the rest zero. */
extern void survey_begin(Survey *survey);

/* Has the decoder report the fields that csv_header 'match' passes over. */
extern void survey_watch_headers(Survey *survey, Decoding *decoding);

/* Looks at the current record, whose key has been read if its outline is wanted. */
extern void survey_record(Survey *survey);

#endif
