/*
 * place.h
 *		Where a column's value goes in the record that is written.
 */
#ifndef KAFKA_FDW_PLACE_H
#define KAFKA_FDW_PLACE_H

#include "row/column.h"

/*
 * Adds the column's path to the record's tree, and returns its leaf.  Fails if it
 * is taken.
 */
extern Variant *place_column(Variant *record, const TableColumn *column, Arena *plan);

/* Whether the column's path leads into the value of a json or jsonb column. */
extern bool is_inside_document(const TableColumn *column, const List *columns);

#endif
