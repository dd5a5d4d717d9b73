/*
 * clock.h
 *		Monotonic time, and deadlines by it.  Safe on any thread.
 */
#ifndef KAFKA_FDW_CLOCK_H
#define KAFKA_FDW_CLOCK_H

/* The longest that we sleep without looking for interrupts. */
#define WAIT_SLICE_MS 50

/* When to give up, and the option that says so. */
typedef struct Deadline
{
	int64 at;
	int timeout_ms;
	const char *option;
} Deadline;

extern int64 clock_ms(void);
extern Deadline deadline_in(int timeout_ms, const char *option);
extern bool deadline_passed(const Deadline *deadline);

#endif
