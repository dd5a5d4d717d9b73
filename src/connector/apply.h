/*
 * apply.h
 *		Applies a stage to a sink's table.
 */
#ifndef KAFKA_FDW_APPLY_H
#define KAFKA_FDW_APPLY_H

#include "connector/statements.h"

/* apply.c */
extern int64 apply_stage(const Target *target, bool is_tolerant, List **refusals);

/* upsert.c */
extern int64 upsert_messages(const Target *target, MessageRange range);
extern List *query_message_ids(const char *sql);

#endif
