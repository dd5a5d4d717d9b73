/*
 * thread.c
 *		Threads inside a backend.
 */
#include "postgres.h"

#include <signal.h>
#include <time.h>

#include "util/clock.h"
#include "util/thread.h"

/* The server's signal handlers must only ever run on its own thread. */
bool
start_thread(pthread_t *thread, void *(*run)(void *), void *arg)
{
	sigset_t all;
	sigset_t saved;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &saved);
	errno = pthread_create(thread, NULL, run, arg);
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	return errno == 0;
}

/* "until" is by clock_ms().  May return early. */
void
wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, int64 until)
{
	struct timespec time;
	int64 ms;

	clock_gettime(CLOCK_REALTIME, &time);
	ms = time.tv_nsec / 1000000 + 1 + Max(until - clock_ms(), 0);
	time.tv_sec += ms / 1000;
	time.tv_nsec = ms % 1000 * 1000000;
	pthread_cond_timedwait(condition, mutex, &time);
}

/* Zeroed memory that any thread may free. */
void *
calloc_or_error(size_t size)
{
	void *memory = calloc(1, size);

	if (memory == NULL)
		ereport(ERROR, (errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory")));
	return memory;
}
