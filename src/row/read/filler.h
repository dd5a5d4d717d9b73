/*
 * filler.h
 *		The empty strings that Debezium puts in a delete's NOT NULL columns.
 */
#ifndef KAFKA_FDW_FILLER_H
#define KAFKA_FDW_FILLER_H

#include "row/read/fill.h"

static inline bool
is_empty_string(const Variant *value)
{
	return value != NULL && (value->kind == VALUE_STRING || value->kind == VALUE_TEXT) &&
		   value->bytes.len == 0;
}

/* Whether only a domain's constraints can tell if some column takes a filler. */
extern bool fillers_need_subtransactions(const RowPlan *plan);

/* Whether a value is the empty string, and the column cannot take that. */
extern bool is_refused_filler(RowPlan *plan, ColumnPlan *item, const Variant *value);

/*
 * Has a delete's fillers read as NULL.  With "spares_key", not those in the fields of
 * its message's key, which it may then decode.
 */
extern void mark_fillers(RowPlan *plan, bool spares_key);

#endif
