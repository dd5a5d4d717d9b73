/*
 * main.c
 *		kafka-fdw-connect: runs connectors until it is told to stop.
 */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

#include "worker.h"

static void *
await_signal(void *signals)
{
	int number;

	sigwait(signals, &number);
	say("stopping");
	begin_stopping();
	wake_worker();
	return NULL;
}

int
main(int argc, char **argv)
{
	sigset_t signals;
	pthread_t thread;

	parse_options(argc, argv);

	/* Every thread inherits this, so one alone hears them. */
	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGINT);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	signal(SIGPIPE, SIG_IGN);
	if (pthread_create(&thread, NULL, await_signal, &signals) != 0)
		die("could not start a thread");

	start_http();
	run_worker();
	stop_http();
	pthread_join(thread, NULL);
	return EXIT_SUCCESS;
}
