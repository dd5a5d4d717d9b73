/*
 * guard.h
 *		Catching the errors that bad data causes, and no others.
 */
#ifndef KAFKA_FDW_GUARD_H
#define KAFKA_FDW_GUARD_H

/*
 * Runs a conversion.  Returns NULL, or its error in the current memory context.
 * "user_code" says that it may call functions written by users.
 */
extern ErrorData *run_guarded(void (*work)(void *arg), void *arg, bool user_code);

/* Whether checking a domain, or one that it is built on, may do so. */
extern bool domain_runs_user_code(Oid domain);

#endif
