/*
 * plan_choice.h
 *		Has Greenplum look a few keys up in an index, and not scan the table for them.
 */
#ifndef KAFKA_FDW_PLAN_CHOICE_H
#define KAFKA_FDW_PLAN_CHOICE_H

#include "connector/target.h"

extern int begin_plans_for_keys(const Target *target, int64 nkeys);
extern void end_plans_for_keys(int level);

#endif
