/*
 * guess.h
 *		Telling change events from plain records.
 */
#ifndef KAFKA_FDW_GUESS_H
#define KAFKA_FDW_GUESS_H

#include "format/value/variant.h"
#include "option/option.h"

/* Takes a record's tree, or its schema's outline.  ENVELOPE_AUTO if it is no event. */
extern Envelope guess_envelope(const Variant *record, bool is_outline);

#endif
