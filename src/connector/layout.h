/*
 * layout.h
 *		What a sink has learnt of a topic's messages: their format and their fields.
 */
#ifndef KAFKA_FDW_LAYOUT_H
#define KAFKA_FDW_LAYOUT_H

#include "nodes/pg_list.h"

#include "format/outline.h"

typedef struct Layout
{
	List *options;		/* DefElems of the table options that were inferred, or NIL */
	List *made_columns; /* the names of those that the sink has given the table */
	Variant row;		/* outlines, which cover every message so far */
	Variant key;
	bool has_foreign_bare_key; /* so a tombstone's says nothing of the row */
	bool lacks_schema;		   /* Debezium has sent values whose types cannot be told */
} Layout;

/* A layout is stored and sent as JSON in UTF-8.  No bytes stand for an empty one. */
extern Layout *layout_parse(Bytes json);
extern Bytes layout_print(const Layout *layout);
extern bool layouts_equal(const Layout *a, const Layout *b);
extern void layout_merge(Layout *layout, const Layout *other, bool keys_are_whole);

#endif
