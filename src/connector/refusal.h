/*
 * refusal.h
 *		What is said of a message that could be read, but whose rows the table refuses.
 */
#ifndef KAFKA_FDW_REFUSAL_H
#define KAFKA_FDW_REFUSAL_H

#include "connector/stage.h"
#include "connector/target.h"

typedef struct Refusal
{
	MessageId id;
	int64 ordinal; /* of the row that is to blame, or 0 if that is unknown */
	const char *error;
} Refusal;

extern bool is_doubtful(int sqlstate);
extern bool may_be_refusal(int sqlstate);
extern bool would_fail_again(int sqlstate);

extern const char *column_part(const char *name);
extern const char *refused_part(const Target *target, MessageId id,
								const ErrorData *refusal);
extern const char *refusal_reason(const char *part, const ErrorData *error);
extern char *error_with_advice(const char *message, const ErrorData *error);
extern void refuse_missing_key(const Target *target) __attribute__((noreturn));

extern List *sort_refusals(List *refusals);
extern Bytes refused_ids(const List *refusals);

#endif
