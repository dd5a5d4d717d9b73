/*
 * guard.h
 *		Catches errors: in a subtransaction, or without one where that is safe.
 *
 * Each returns NULL, or the error in the current memory context.
 */
#ifndef KAFKA_FDW_GUARD_H
#define KAFKA_FDW_GUARD_H

/* Catches any error, and undoes all that the work did. */
extern ErrorData *run_in_subtransaction(void (*work)(void *arg), void *arg);

/*
 * Runs a conversion, and catches the errors that bad data causes.  It needs a
 * subtransaction unless it is known to call no code of a user's.
 */
extern ErrorData *run_guarded(void (*work)(void *arg), void *arg,
							  bool needs_subtransaction);

/* Runs code of ours that changes nothing, and catches all but a cancel or a shortage. */
extern ErrorData *run_check(void (*work)(void *arg), void *arg);

#endif
