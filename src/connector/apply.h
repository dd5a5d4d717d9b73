/*
 * apply.h
 *		Applies a stage to a sink's table.
 */
#ifndef KAFKA_FDW_APPLY_H
#define KAFKA_FDW_APPLY_H

#include "connector/statements.h"

#define NO_TOLERANCE (-1)

/* apply.c */
extern int64 apply_stage(Target *target, int64 max_refusals, List **refusals);

/* write.c */
extern int64 write_messages(Target *target, MessageRange range);
extern MessageId message_id_in(char **row);

/* upsert.c */
extern void lock_for_upserts(const Target *target);
extern int64 upsert_messages(Target *target, MessageRange range);

#endif
