/*
 * throttle.c
 *		Notices when a broker enforces a quota, and allows time for it.
 *
 * A broker answers a client that is over its quota at once, with no messages, and
 * then reads nothing more from that connection for the time that it names.  So
 * every request waits, even one of a later statement.
 */
#include "postgres.h"

#include "access/xact.h"

#include "kafka/client.h"

/* The library calls this while we poll for events, so it may not raise an error. */
static void
note_throttle(rd_kafka_t *rk, const char *broker, int32_t id, int delay_ms, void *opaque)
{
	Client *client = (Client *) ((char *) opaque - offsetof(Client, login_problem));

	if (delay_ms > 0)
		client->throttled_until = Max(client->throttled_until, clock_ms() + delay_ms);
}

/* All callbacks share one argument, which is the one that a login's expect. */
void
throttle_attach(Client *client, rd_kafka_conf_t *conf)
{
	rd_kafka_conf_set_opaque(conf, &client->login_problem);
	rd_kafka_conf_set_throttle_cb(conf, note_throttle);
}

/* Whether a broker has held the client back at any moment of the last "window_ms". */
bool
was_throttled(const Client *client, int window_ms)
{
	return client->throttled_until > 0 &&
		   clock_ms() < client->throttled_until + window_ms;
}

/* Whether to go on past a deadline, since its time has not yet run unthrottled. */
bool
throttle_excuses(const Client *client, const Deadline *deadline, int limit_ms)
{
	return was_throttled(client, deadline->timeout_ms) &&
		   clock_ms() < deadline->at + limit_ms;
}

/* For an error's detail.  A broker does not say which of its quotas it applies. */
char *
describe_throttle(const Client *client)
{
	char id[256] = "";
	size_t size = sizeof(id);

	rd_kafka_conf_get(rd_kafka_conf(client->rk), "client.id", id, &size);
	return psprintf(
		"Client id \"%s\", or its user, is over Kafka's quota %s.", id,
		client->kind == CLIENT_READER	  ? "consumer_byte_rate or request_percentage"
		: client->kind == CLIENT_PRODUCER ? "producer_byte_rate or request_percentage"
										  : "request_percentage");
}

int
errhint_for_throttle(const Client *client, const char *timeout_option)
{
	return errhint(
		"Raise the quota in Kafka, or raise %s.%s", timeout_option,
		client->kind == CLIENT_READER
			? " A batch of messages that is larger than ten seconds of the quota is never sent."
			: "");
}

/* Once for a lease, and once for a statement that takes several. */
void
warn_of_throttle(Client *client)
{
	static TimestampTz warned_statement = 0;

	if (client->throttled_until <= client->leased_at || client->has_warned_of_throttle)
		return;
	client->has_warned_of_throttle = true;
	if (warned_statement == GetCurrentStatementStartTimestamp())
		return;
	warned_statement = GetCurrentStatementStartTimestamp();

	ereport(WARNING, (errcode(ERRCODE_WARNING),
					  errmsg("a quota on Kafka server \"%s\" is slowing this statement",
							 client->server_name),
					  errdetail("%s", describe_throttle(client))));
}
