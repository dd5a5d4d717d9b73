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

typedef struct ColumnPlan
{
	const TableColumn *column;
	const char *name; /* these two are the column's, copied for speed */
	int index;
	Converter *converter;
	bool used; /* else it is converted only to judge the message */

	/* Of a payload column */
	bool plain;	  /* its value is its field's and no more */
	int field;	  /* where its path's first step leads, or NO_FIELD */
	int fallback; /* another column's path that spells its name in another case */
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
	ColumnPlans per_record;
	ColumnPlans per_message;
	int error_index;	 /* of __error if bad messages are kept; else -1 */
	bool catches_errors; /* an unconvertible value makes a bad message, and no error */
	bool needs_headers;
} RowPlan;

extern void plan_rows(RowPlan *plan, const List *columns, const TableOptions *options,
					  const Bitmapset *used);

/* These convert the current message's or record's columns, and touch no others. */
extern void fill_message_columns(RowPlan *plan, Datum *values, bool *nulls);
extern void fill_record_columns(RowPlan *plan, Datum *values, bool *nulls);

/* Fills in all that can be had of a bad message; the row must be NULL so far. */
extern void fill_kept_row(RowPlan *plan, const Problem *problem, Datum *values,
						  bool *nulls);

#endif
