/*
 * assign.h
 *		The expressions by which an INSERT fills a table's columns.
 */
#ifndef KAFKA_FDW_ASSIGN_H
#define KAFKA_FDW_ASSIGN_H

#include "utils/rel.h"

extern Node *assign_to(Form_pg_attribute attribute, Node *value);
extern Node *default_value(Relation rel, int index);
extern bool has_generated_column(Relation rel);

#endif
