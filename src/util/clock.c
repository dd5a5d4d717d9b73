/*
 * clock.c
 *		Monotonic time, and deadlines by it.
 */
#include "postgres.h"

#include <time.h>

#include "util/clock.h"

int64
clock_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64) now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

Deadline
deadline_in(int timeout_ms, const char *option)
{
	return (Deadline){clock_ms() + timeout_ms, timeout_ms, option};
}

bool
deadline_passed(const Deadline *deadline)
{
	return clock_ms() >= deadline->at;
}
