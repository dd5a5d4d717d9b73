/*
 * fill.h
 *		A scan's column plan: where each column's value is, and how it converts.
 */
#ifndef KAFKA_FDW_FILL_H
#define KAFKA_FDW_FILL_H

#include "nodes/bitmapset.h"

#include "row/column.h"
#include "row/convert/convert.h"
#include "row/read/envelope.h"
#include "row/read/key.h"

/* Whether a column can take the empty string, which is found out by trying. */
typedef enum FillerVerdict
{
	FILLER_UNTRIED,
	FILLER_TAKEN,
	FILLER_REFUSED
} FillerVerdict;

typedef struct ColumnPlan
{
	const TableColumn *column;
	const char *name; /* these two are the column's, copied for speed */
	int index;
	Converter *converter;
	bool used; /* else it is converted only to judge the message */

	/* Of a column in the row or its envelope */
	bool plain;	  /* its value is its field's and no more */
	int field;	  /* where its path's first step leads, or NO_FIELD */
	int fallback; /* another column's path that spells its name in another case */
	Shape *shape; /* the one that has those fields */

	bool needs_subtransaction; /* to catch its converter's errors */
	bool is_key;			   /* of a sink's target */
	bool is_filler;			   /* in the current record, so it is read as NULL */
	FillerVerdict filler;
} ColumnPlan;

typedef struct ColumnPlans
{
	ColumnPlan *items;
	int count;
} ColumnPlans;

typedef struct RowPlan
{
	Conversion conversion;
	Shape *shape;
	int column_fields; /* how many of its fields are not the envelope's */
	Unwrapper *unwrapper;
	const Decoding *decoding;
	KeyReader keys;
	int key_fields;	  /* how many of the table's columns have origin 'key' */
	bool reads_key;	  /* some of those are converted */
	bool has_fillers; /* the current record does */
	ColumnPlans per_record;
	ColumnPlans per_message;
	int error_index;	 /* of __error if bad messages are kept; else -1 */
	bool catches_errors; /* an unconvertible value makes a bad message, and no error */
	bool needs_headers;
} RowPlan;

extern void plan_rows(RowPlan *plan, const List *columns, const ServerOptions *server,
					  const TableOptions *options, const Bitmapset *used);

/* These convert the current message's or record's columns, and touch no others. */
extern void fill_message_columns(RowPlan *plan, Datum *values, bool *nulls);
extern void fill_record_columns(RowPlan *plan, Datum *values, bool *nulls);

/* A column's value in the current record, or NULL.  It may be put in "space". */
extern const Variant *find_value(RowPlan *plan, const ColumnPlan *item, Variant *space);

/* Converts a value that came in some format, which may not be the table's. */
extern void convert_column(RowPlan *plan, const ColumnPlan *item, const Variant *value,
						   Format format, Datum *values, bool *nulls);

/* The same, but false if the column cannot take it.  Both leave other columns alone. */
extern bool try_column(RowPlan *plan, const ColumnPlan *item, const Variant *value,
					   Format format, Datum *values, bool *nulls);

/* Finds one column's value and converts it; or tries to, and else leaves it NULL. */
extern void fill_one_column(RowPlan *plan, const ColumnPlan *item, Datum *values,
							bool *nulls);
extern void fill_if_possible(RowPlan *plan, const ColumnPlan *item, Datum *values,
							 bool *nulls);

/* Why the key, once read, is of no use to columns with origin 'key'; or NULL. */
extern const char *key_fault(RowPlan *plan);

/* Fills in all that can be had of a bad message; the row must be NULL so far. */
extern void fill_kept_row(RowPlan *plan, const Problem *problem, Datum *values,
						  bool *nulls);

#endif
