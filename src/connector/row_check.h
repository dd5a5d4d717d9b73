/*
 * row_check.h
 *		Finds the staged messages that a table would refuse, without writing any.
 */
#ifndef KAFKA_FDW_ROW_CHECK_H
#define KAFKA_FDW_ROW_CHECK_H

#include "connector/target.h"

extern void check_staged_rows(const Target *target, List **refusals);

#endif
