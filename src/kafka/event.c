/*
 * event.c
 *		Serves a client's events: connection trouble and delivery reports.
 *
 * We take events from a queue and not through callbacks, since an error must not
 * jump through the library's frames.
 */
#include "postgres.h"

#include "kafka/client.h"
#include "kafka/debug_log.h"
#include "login/login.h"

static bool
is_first_of_cause(Client *client, rd_kafka_resp_err_t err)
{
	for (int i = 0; i < client->nwarned; i++)
		if (client->warned[i] == err)
			return false;
	if (client->nwarned == MAX_WARNED_CAUSES)
		return false;
	client->warned[client->nwarned++] = err;
	return true;
}

/* Remembers trouble that we may outlast, and warns once of each cause. */
void
client_note_trouble(Client *client, rd_kafka_resp_err_t err, const char *reason)
{
	client->last_error = err;
	strlcpy(client->last_reason, reason, sizeof(client->last_reason));

	if (is_first_of_cause(client, err))
		ereport(WARNING, (errcode(ERRCODE_WARNING),
						  errmsg("trouble with Kafka server \"%s\", retrying: %s",
								 client->server_name, reason)));
}

/* Only keeps the cause, which it returns: a producer's delivery reports will say more. */
rd_kafka_resp_err_t
client_note_fatal(Client *client)
{
	client->is_unusable = true;
	client->last_error = rd_kafka_fatal_error(client->rk, client->last_reason,
											  sizeof(client->last_reason));
	return client->last_error;
}

static void
serve_error(Client *client, rd_kafka_event_t *event)
{
	rd_kafka_resp_err_t err = rd_kafka_event_error(event);
	char reason[sizeof(client->last_reason)];
	bool refused;

	strlcpy(reason, rd_kafka_event_error_string(event), sizeof(reason));
	rd_kafka_event_destroy(event);
	refused = login_was_refused(err, reason);
	if (refused)
		login_take_problem(&client->login_problem, reason, sizeof(reason));

	if (err == RD_KAFKA_RESP_ERR__FATAL)
		client_note_fatal(client);
	else if (!client->has_connected && refused)
		client_fail(client, err, reason, "connect");
	else if (err == RD_KAFKA_RESP_ERR__BAD_MSG && strstr(reason, ANSWER_LIMIT) != NULL &&
			 strstr(reason, "in state UP") != NULL) /* or else it is no broker */
		client_fail(client, RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE, reason,
					"take a broker's answer");
	else if (err != RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) /* repeats the others */
		client_note_trouble(client, err, reason);
}

/* One report covers a batch of messages, which share their fate. */
static void
serve_delivery_report(Client *client, rd_kafka_event_t *event)
{
	rd_kafka_resp_err_t err = rd_kafka_event_error(event);
	int64 count = (int64) rd_kafka_event_message_count(event);

	rd_kafka_event_destroy(event);
	if (err == RD_KAFKA_RESP_ERR_NO_ERROR)
		client->delivered += count;
	else
	{
		if (client->undelivered == 0)
			client->delivery_error = err;
		client->undelivered += count;
	}
}

/* Waits for an event, if asked to, and serves all that there are. */
void
client_poll(Client *client, int timeout_ms)
{
	rd_kafka_event_t *event;

	while ((event = rd_kafka_queue_poll(client->events, timeout_ms)) != NULL)
	{
		switch (rd_kafka_event_type(event))
		{
			case RD_KAFKA_EVENT_DR:
				serve_delivery_report(client, event);
				break;
			case RD_KAFKA_EVENT_ERROR:
				serve_error(client, event);
				break;
			default:
				rd_kafka_event_destroy(event);
				break;
		}
		timeout_ms = 0;
	}
	debug_log_flush();
	warn_of_throttle(client);
}

/* An idle client has events only if a connection was lost, refused or throttled. */
bool
client_has_events(Client *client)
{
	return rd_kafka_queue_length(client->events) > 0;
}
