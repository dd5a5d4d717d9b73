/*
 * plain.h
 *		Which tables and expressions are known to be safe for a sink's faster ways.
 *
 * Any other takes ordinary statements, which run all that the table has.
 */
#ifndef KAFKA_FDW_PLAIN_H
#define KAFKA_FDW_PLAIN_H

#include "connector/target.h"

/* plain.c */
extern bool is_plain_insert(const Target *target);
extern bool may_use_on_conflict(const Target *target);
extern bool may_write_beside_others(const Target *target);
extern bool may_check_rows(const Target *target);

/* plain_expression.c */
extern bool calls_only_plain_functions(Node *expression);

#endif
