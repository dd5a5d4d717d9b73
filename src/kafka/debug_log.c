/*
 * debug_log.c
 *		Brings the lines that "rdkafka.debug" asks for to the server's log.
 *
 * They come on librdkafka's threads, which may not call the server, so they wait here
 * for the backend.  The library's own log queue would grow without limit while a
 * session is idle.
 */
#include "postgres.h"

#include <pthread.h>
#include <sys/time.h>

#include "miscadmin.h"

#include "kafka/debug_log.h"

#define MAX_WAITING_LINES 4096
#define MAX_LINE_SIZE 1024

static bool is_used = false;

/* Guarded by the lock.  The lines are malloc'd. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char *lines[MAX_WAITING_LINES];
static int first = 0;
static int nlines = 0;
static long ndropped = 0;

/* A line has its own time, since it may be logged much later. */
static void
keep_line(const rd_kafka_t *rk, int level, const char *facility, const char *text)
{
	char line[MAX_LINE_SIZE];
	struct timeval now;
	char *copy;

	gettimeofday(&now, NULL);
	snprintf(line, sizeof(line), "%ld.%03ld %s %s %s", (long) now.tv_sec,
			 (long) now.tv_usec / 1000, rk != NULL ? rd_kafka_name(rk) : "", facility,
			 text);

	/* Names from users and brokers must not break the log's lines, or its encoding. */
	for (char *p = line; *p != '\0'; p++)
		if (*p < ' ' || *p > '~')
			*p = '?';

	pthread_mutex_lock(&lock);
	if (nlines < MAX_WAITING_LINES && (copy = strdup(line)) != NULL)
		lines[(first + nlines++) % MAX_WAITING_LINES] = copy;
	else
		ndropped++;
	pthread_mutex_unlock(&lock);
}

void
debug_log_attach(rd_kafka_conf_t *conf)
{
	is_used = true;
	rd_kafka_conf_set_log_cb(conf, keep_line);
}

static char *
take_line(void)
{
	char *line;

	pthread_mutex_lock(&lock);
	line = lines[first];
	first = (first + 1) % MAX_WAITING_LINES;
	nlines--;
	pthread_mutex_unlock(&lock);
	return line;
}

/* COMMERROR is LOG, but never sent to the session, whose role may be no superuser. */
void
debug_log_flush(void)
{
	ErrorContextCallback *context = error_context_stack;
	long dropped;
	int count;

	if (!is_used)
		return;
	pthread_mutex_lock(&lock);
	count = nlines;
	dropped = ndropped;
	ndropped = 0;
	pthread_mutex_unlock(&lock);

	HOLD_INTERRUPTS();
	error_context_stack = NULL;
	while (count-- > 0)
	{
		char *line = take_line();

		ereport(COMMERROR, (errmsg("librdkafka: %s", line), errhidestmt(true)));
		free(line);
	}
	if (dropped > 0)
		ereport(COMMERROR, (errmsg("librdkafka: %ld more lines were dropped", dropped),
							errhidestmt(true)));
	error_context_stack = context;
	RESUME_INTERRUPTS();
}
