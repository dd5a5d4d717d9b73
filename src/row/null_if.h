/*
 * null_if.h
 *		The null_if option, judged alike for reading and for writing.
 */
#ifndef KAFKA_FDW_NULL_IF_H
#define KAFKA_FDW_NULL_IF_H

#include "format/value/variant.h"
#include "option/option.h"

typedef struct NullIf
{
	Bytes text;		/* in UTF-8; NULL where the option is not set */
	bool is_number; /* and so is the type, so that -1 stands for -1.0 too */
} NullIf;

/* For a type that is no domain. */
extern NullIf plan_null_if(const ColumnOptions *options, Oid type);

extern bool is_null_text(const NullIf *null_if, const Variant *value, Arena *scratch);

#endif
