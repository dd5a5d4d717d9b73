/*
 * result.h
 *		Returns a set of rows from a function that SQL calls.
 */
#ifndef KAFKA_FDW_RESULT_H
#define KAFKA_FDW_RESULT_H

#include "compat/compat.h"

/* Call it once, before the first row is added, and also if there is none. */
extern TupleDesc result_begin(FunctionCallInfo fcinfo);
extern void result_add(FunctionCallInfo fcinfo, Datum *values, bool *nulls);
extern void result_add_tuple(FunctionCallInfo fcinfo, HeapTuple row);

#endif
