/*
 * error.c
 *		What Kafka's errors mean, and their cures.
 */
#include "postgres.h"

#include "kafka/client.h"
#include "login/login.h"

bool
error_may_pass(rd_kafka_resp_err_t err)
{
	switch (err)
	{
		case RD_KAFKA_RESP_ERR__TRANSPORT:
		case RD_KAFKA_RESP_ERR__RESOLVE:
		case RD_KAFKA_RESP_ERR__SSL:
		case RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN:
		case RD_KAFKA_RESP_ERR__TIMED_OUT:
		case RD_KAFKA_RESP_ERR__TIMED_OUT_QUEUE:
		case RD_KAFKA_RESP_ERR__WAIT_COORD:
		case RD_KAFKA_RESP_ERR__WAIT_CACHE:
		case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
		case RD_KAFKA_RESP_ERR__DESTROY:
		case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
		case RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE:
		case RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION:
		case RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT:
		case RD_KAFKA_RESP_ERR_BROKER_NOT_AVAILABLE:
		case RD_KAFKA_RESP_ERR_REPLICA_NOT_AVAILABLE:
		case RD_KAFKA_RESP_ERR_NETWORK_EXCEPTION:
		case RD_KAFKA_RESP_ERR_COORDINATOR_LOAD_IN_PROGRESS:
		case RD_KAFKA_RESP_ERR_COORDINATOR_NOT_AVAILABLE:
		case RD_KAFKA_RESP_ERR_NOT_COORDINATOR:
		case RD_KAFKA_RESP_ERR_KAFKA_STORAGE_ERROR:
		case RD_KAFKA_RESP_ERR_FENCED_LEADER_EPOCH:
		case RD_KAFKA_RESP_ERR_UNKNOWN_LEADER_EPOCH:
		case RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE:
		case RD_KAFKA_RESP_ERR_UNSTABLE_OFFSET_COMMIT:
			return true;
		default:
			/* Newer libraries have this code for a broker that left the cluster. */
			return strcmp(rd_kafka_err2name(err), "_DESTROY_BROKER") == 0;
	}
}

int
errcode_for_kafka(rd_kafka_resp_err_t err)
{
	switch (err)
	{
		case RD_KAFKA_RESP_ERR__AUTHENTICATION:
		case RD_KAFKA_RESP_ERR_SASL_AUTHENTICATION_FAILED:
			return errcode(ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION);
		case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
		case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
		case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
		case RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
			return errcode(ERRCODE_INSUFFICIENT_PRIVILEGE);
		case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
		case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
		case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
			return errcode(ERRCODE_UNDEFINED_OBJECT);
		case RD_KAFKA_RESP_ERR__INVALID_ARG:
			return errcode(ERRCODE_INVALID_PARAMETER_VALUE);
		case RD_KAFKA_RESP_ERR_INVALID_RECORD:
		case RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP:
			return errcode(ERRCODE_DATA_EXCEPTION);
		case RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE:
		case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
			return errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED);
		case RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID:
			return errcode(ERRCODE_OBJECT_IN_USE);
		case RD_KAFKA_RESP_ERR__BAD_MSG:
		case RD_KAFKA_RESP_ERR__BAD_COMPRESSION:
			return errcode(ERRCODE_DATA_CORRUPTED);
		case RD_KAFKA_RESP_ERR__MSG_TIMED_OUT:
			return errcode(ERRCODE_FDW_UNABLE_TO_ESTABLISH_CONNECTION);
		default:
			return errcode(error_may_pass(err)
							   ? ERRCODE_FDW_UNABLE_TO_ESTABLISH_CONNECTION
							   : ERRCODE_FDW_ERROR);
	}
}

int
errhint_for_kafka(const Client *client, rd_kafka_resp_err_t err, const char *reason)
{
	const char *login_cure = login_hint(client->login_method, err, reason);

	if (login_cure != NULL)
		return errhint("%s", login_cure);

	switch (err)
	{
		case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
			return errhint("In Kafka's ACLs, allow this user to %s the topic.",
						   client->kind == CLIENT_PRODUCER ? "Write" : "Read");
		case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
			return errhint("In Kafka's ACLs, allow this user to Read the group.");
		case RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
			return errhint(
				"In Kafka's ACLs, allow this user to Write transactional ids that begin with \"kafka_fdw-\".");
		case RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID:
			return errhint(
				"The group has live members. Stop them, or use another consumer_group.");
		case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
			if (strstr(reason, ANSWER_LIMIT) != NULL)
				return errhint("Raise \"rdkafka." ANSWER_LIMIT "\".");
			return errhint(
				"The limits are \"rdkafka.message.max.bytes\" here and max.message.bytes on the topic. The topic's also covers a batch: keep \"rdkafka.batch.size\" under it.");
		case RD_KAFKA_RESP_ERR_INVALID_RECORD:
			return errhint(
				"A compacted topic needs a key in every message. Give one with __key, origin 'key' or key.fields, and look for a row in which it is NULL.");
		case RD_KAFKA_RESP_ERR_UNSUPPORTED_COMPRESSION_TYPE:
		case RD_KAFKA_RESP_ERR_UNSUPPORTED_FOR_MESSAGE_FORMAT:
			if (client->kind != CLIENT_PRODUCER)
				return 0;
			return errhint(
				"The broker may lack this compression. Set compression 'none' on the table.");
		case RD_KAFKA_RESP_ERR__BAD_MSG:
			if (strstr(reason, "CRC") == NULL)
				return 0;
			return errhint(
				"If this recurs, the leader's log is damaged: make another replica the leader, or give up the batch by moving past it with kafka.set_offset().");
		case RD_KAFKA_RESP_ERR__MSG_TIMED_OUT:
			return errhint(
				"Check that the brokers are up, or raise delivery_timeout_ms.");
		default:
			return 0;
	}
}

/* The action completes the sentence "could not ...".  The reason may be NULL. */
void
client_fail(Client *client, rd_kafka_resp_err_t err, const char *reason,
			const char *action)
{
	if (reason == NULL)
		reason = rd_kafka_err2str(err);

	client->is_unusable = true;
	ereport(ERROR, (errcode_for_kafka(err),
					errmsg("could not %s on Kafka server \"%s\": %s", action,
						   client->server_name, reason),
					errhint_for_kafka(client, err, reason)));
	pg_unreachable();
}

/* A call that times out knows only that; the cause, if any, came as an event. */
void
client_time_out(Client *client, rd_kafka_resp_err_t err, const Deadline *deadline,
				const char *action)
{
	bool has_cause = err < 0 && client->last_error != RD_KAFKA_RESP_ERR_NO_ERROR;

	client->is_unusable = true;
	if (was_throttled(client, deadline->timeout_ms))
		ereport(
			ERROR,
			(errcode(ERRCODE_FDW_UNABLE_TO_ESTABLISH_CONNECTION),
			 errmsg("could not %s on Kafka server \"%s\": timed out after " INT64_FORMAT
					" ms under a quota",
					action, client->server_name,
					clock_ms() - deadline->at + deadline->timeout_ms),
			 errdetail("%s%s%s", describe_throttle(client),
					   has_cause ? " The last error was: " : "",
					   has_cause ? client->last_reason : ""),
			 errhint_for_throttle(client, deadline->option)));
	ereport(
		ERROR,
		(errcode(ERRCODE_FDW_UNABLE_TO_ESTABLISH_CONNECTION),
		 errmsg("could not %s on Kafka server \"%s\": timed out after %d ms", action,
				client->server_name, deadline->timeout_ms),
		 errdetail("The last error was: %s",
				   has_cause ? client->last_reason : rd_kafka_err2str(err)),
		 errhint(
			 "Check that every database host reaches the brokers at their advertised addresses and that security_protocol suits the port, or raise %s.",
			 deadline->option)));
	pg_unreachable();
}
