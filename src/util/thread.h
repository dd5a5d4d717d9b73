/*
 * thread.h
 *		Threads inside a backend.
 *
 * The server is not thread-safe: code on another thread must not call palloc,
 * ereport or anything else of the server's.
 */
#ifndef KAFKA_FDW_THREAD_H
#define KAFKA_FDW_THREAD_H

#include <pthread.h>

extern bool start_thread(pthread_t *thread, void *(*run)(void *), void *arg);
extern void wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, int64 until);
extern void *calloc_or_error(size_t size);

#endif
