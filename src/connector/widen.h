/*
 * widen.h
 *		The type that a column should have for a field.
 */
#ifndef KAFKA_FDW_WIDEN_H
#define KAFKA_FDW_WIDEN_H

#include "format/value/variant.h"

typedef struct ColumnType
{
	Oid type;
	int32 typmod;
} ColumnType;

extern ColumnType type_for_outline(const Variant *outline);
extern ColumnType widened_type(ColumnType column, const Variant *outline,
							   const Variant *earlier, bool is_own, bool is_key);

#endif
