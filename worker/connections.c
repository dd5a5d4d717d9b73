/*
 * connections.c
 *		Keeps room for new HTTP clients, and shares the database among their requests.
 *
 * At its limit the HTTP library can only refuse whoever is new, so idle connections would
 * shut everyone out.  We stay well below it, by closing the one that has waited longest
 * for a request.
 */
#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include "worker.h"

#define MAX_REQUEST_SESSIONS 16
#define MAX_WAITING_REQUESTS 64
#define REQUEST_WAIT_MS 3000

struct Connection
{
	TAILQ_ENTRY(Connection) link;
	int socket;
	bool is_busy;	/* its request is being answered */
	bool is_listed; /* until we close it */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t session_freed = PTHREAD_COND_INITIALIZER;

/* Guarded by the lock; the connection that was used last comes last. */
static TAILQ_HEAD(, Connection) connections = TAILQ_HEAD_INITIALIZER(connections);
static int nconnections = 0;
static int nsessions = 0;
static int nwaiting = 0;

static void
unlist(Connection *connection)
{
	if (!connection->is_listed)
		return;
	TAILQ_REMOVE(&connections, connection, link);
	connection->is_listed = false;
	nconnections--;
}

static void
list_last(Connection *connection)
{
	unlist(connection);
	TAILQ_INSERT_TAIL(&connections, connection, link);
	connection->is_listed = true;
	nconnections++;
}

/* Its thread then sees the end of the stream, and the library closes the socket. */
static void
shut_oldest_idle(void)
{
	Connection *oldest = TAILQ_FIRST(&connections);

	while (oldest != NULL && oldest->is_busy)
		oldest = TAILQ_NEXT(oldest, link);
	if (oldest == NULL)
		return;
	shutdown(oldest->socket, SHUT_RDWR);
	unlist(oldest);
}

Connection *
connection_opened(int socket)
{
	Connection *connection = checked(calloc(1, sizeof(Connection)));

	connection->socket = socket;
	pthread_mutex_lock(&lock);
	if (nconnections >= MAX_CONNECTIONS)
		shut_oldest_idle();
	list_last(connection);
	pthread_mutex_unlock(&lock);
	return connection;
}

/* Must come before its socket is closed, whose number another could then get. */
void
connection_closed(Connection *connection)
{
	pthread_mutex_lock(&lock);
	unlist(connection);
	pthread_mutex_unlock(&lock);
	free(connection);
}

void
connection_set_busy(Connection *connection, bool is_busy)
{
	pthread_mutex_lock(&lock);
	connection->is_busy = is_busy;
	if (connection->is_listed)
		list_last(connection);
	pthread_mutex_unlock(&lock);
}

/*
 * Waits a little for leave to open a session.  If it is given, dismiss_request
 * follows.
 */
bool
admit_request(void)
{
	int64_t until = clock_ms() + REQUEST_WAIT_MS;
	bool is_admitted;

	pthread_mutex_lock(&lock);
	if (nwaiting < MAX_WAITING_REQUESTS)
	{
		nwaiting++;
		while (nsessions == MAX_REQUEST_SESSIONS && clock_ms() < until)
			wait_until(&session_freed, &lock, until);
		nwaiting--;
	}
	is_admitted = nsessions < MAX_REQUEST_SESSIONS && ms_since_stop() < 0;
	nsessions += is_admitted;
	pthread_mutex_unlock(&lock);
	return is_admitted;
}

void
dismiss_request(void)
{
	pthread_mutex_lock(&lock);
	nsessions--;
	pthread_cond_broadcast(&session_freed);
	pthread_mutex_unlock(&lock);
}
