/*
 * guard.h
 *		Catching some errors without a subtransaction, where that is safe.
 */
#ifndef KAFKA_FDW_GUARD_H
#define KAFKA_FDW_GUARD_H

/*
 * Runs a conversion.  Returns NULL, or in the current memory context the error
 * that bad data caused.  "user_code" says that it may call users' functions.
 */
extern ErrorData *run_guarded(void (*work)(void *arg), void *arg, bool user_code);

/* Whether checking a domain, or one that it is built on, may do so. */
extern bool domain_runs_user_code(Oid domain);

/* Likewise for work that changes nothing, and any error but a cancel or a shortage. */
extern ErrorData *run_as_trial(void (*work)(void *arg), void *arg);

#endif
