/*
 * transactional_id.c
 *		Names transactional producers.
 *
 * A broker remembers each id for a week, so ids must be reused; but a producer fences
 * any other that has its id.  So a producer takes the lowest number that no other of
 * this server has, by a lock on a file, which the kernel lifts if the process dies.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "commands/defrem.h"
#include "postmaster/postmaster.h"
#include "utils/timestamp.h"

#include "kafka/transactional_id.h"
#include "mpp/temp_files.h"

/*
 * Not under TEMP_PREFIX, whose old files are swept away: a lock would go with its
 * file.
 */
#define LOCK_FILE TEMP_FOLDER "/pgsql_tmp_kafka_fdw_producer."

static bool
try_lock(Client *client, int number)
{
	char *path = psprintf(LOCK_FILE "%d", number);
	int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
	int failure;

	if (file >= 0 && flock(file, LOCK_EX | LOCK_NB) == 0)
	{
		client->id_lock = file;
		return true;
	}
	failure = errno;
	if (file >= 0)
		close(file);
	errno = failure;
	if (failure != EWOULDBLOCK)
		ereport(ERROR, (errcode_for_file_access(),
						errmsg("could not lock file \"%s\": %m", path)));
	return false;
}

/*
 * The id is the client's until it is destroyed.  Containers can agree in host name and
 * port, so the server's start is in it too.
 */
char *
reserve_transactional_id(Client *client)
{
	char host[64] = "";
	int number = 0;

	(void) mkdir(TEMP_FOLDER, S_IRWXU);
	while (!try_lock(client, number))
		number++;
	gethostname(host, sizeof(host) - 1);
	return psprintf(TRANSACTIONAL_ID_PREFIX "%s-%d-" INT64_FORMAT "-%d", host,
					PostPortNumber, (int64) PgStartTime, number);
}

/* A copy of the options, for a producer that is meant to fence its predecessors. */
TableOptions *
with_transactional_id(const TableOptions *table, const char *id)
{
	TableOptions *copy = palloc(sizeof(TableOptions));

	*copy = *table;
	copy->transactional = true;
	copy->tuning = lappend(list_copy(table->tuning), make_option("transactional.id", id));
	return copy;
}

/* NULL unless the options come from with_transactional_id: users cannot set one. */
const char *
given_transactional_id(const TableOptions *table)
{
	DefElem *last = table->tuning != NIL ? llast(table->tuning) : NULL;

	return last != NULL && strcmp(last->defname, "transactional.id") == 0
			   ? defGetString(last)
			   : NULL;
}
