/*
 * callback.c
 *		What the login callbacks share.  They run on librdkafka's threads.
 */
#include "postgres.h"

#include <pthread.h>

#include "login/login.h"

/* Guards every LoginProblem. */
static pthread_mutex_t problem_lock = PTHREAD_MUTEX_INITIALIZER;

/* A malloc'd copy of one of a client's properties, or NULL. */
char *
login_property(rd_kafka_t *rk, const char *name)
{
	size_t size = 0;
	char *value;

	if (rd_kafka_conf_get(rd_kafka_conf(rk), name, NULL, &size) != RD_KAFKA_CONF_OK)
		return NULL;
	value = malloc(size);
	if (value != NULL)
		rd_kafka_conf_get(rd_kafka_conf(rk), name, value, &size);
	return value;
}

/* Keeps the cause of a login's failure, which librdkafka's own error will lack. */
void
login_note_problem(LoginProblem *problem, const char *what, const char *why)
{
	pthread_mutex_lock(&problem_lock);
	snprintf(problem->text, sizeof(problem->text), "%s: %s", what, why);
	pthread_mutex_unlock(&problem_lock);
}

/* Moves the cause into "reason" if one was noted, and else leaves that as it is. */
void
login_take_problem(LoginProblem *problem, char *reason, size_t size)
{
	pthread_mutex_lock(&problem_lock);
	if (problem->text[0] != '\0')
		strlcpy(reason, problem->text, size);
	problem->text[0] = '\0';
	pthread_mutex_unlock(&problem_lock);
}
