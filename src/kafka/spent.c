/*
 * spent.c
 *		Frees messages that have been read, when that holds nobody up.
 */
#include "postgres.h"

#include "kafka/fetch_size.h"
#include "kafka/spent.h"

#define MAX_SPENT_BYTES (8 << 20)

#define INTERCEPTOR "kafka_fdw_spent"

/* These two run on the library's threads.  With several brokers the flag is a guess. */
static rd_kafka_resp_err_t
note_answer(rd_kafka_t *rk, int socket, const char *broker, int32_t broker_id,
			int16_t api_key, int16_t api_version, int32_t request_id, size_t bytes,
			int64_t round_trip, rd_kafka_resp_err_t err, void *is_unpacking)
{
	__atomic_store_n((bool *) is_unpacking, api_key == FETCH_API_KEY, __ATOMIC_RELAXED);
	return RD_KAFKA_RESP_ERR_NO_ERROR;
}

static rd_kafka_resp_err_t
note_request(rd_kafka_t *rk, int socket, const char *broker, int32_t broker_id,
			 int16_t api_key, int16_t api_version, int32_t request_id, size_t bytes,
			 void *is_unpacking)
{
	__atomic_store_n((bool *) is_unpacking, false, __ATOMIC_RELAXED);
	return RD_KAFKA_RESP_ERR_NO_ERROR;
}

static rd_kafka_resp_err_t
watch_requests(rd_kafka_t *rk, const rd_kafka_conf_t *conf, void *is_unpacking,
			   char *reason, size_t reason_size)
{
	rd_kafka_interceptor_add_on_request_sent(rk, INTERCEPTOR, note_request, is_unpacking);
	return rd_kafka_interceptor_add_on_response_received(rk, INTERCEPTOR, note_answer,
														 is_unpacking);
}

/* Has a new client keep the flag, which must last as long as it does. */
void
spent_attach(bool *is_unpacking, rd_kafka_conf_t *conf)
{
	rd_kafka_conf_interceptor_add_on_new(conf, INTERCEPTOR, watch_requests, is_unpacking);
}

void
spent_add(Spent *spent, bool *is_unpacking, rd_kafka_message_t *const *messages,
		  int count)
{
	for (int i = 0; i < count; i++)
	{
		spent->messages[spent->count++] = messages[i];
		spent->bytes += message_memory(messages[i]);

		/* No request follows the fetch that fills the queue. */
		if (spent->count == MAX_SPENT_MESSAGES || spent->bytes >= MAX_SPENT_BYTES)
		{
			__atomic_store_n(is_unpacking, false, __ATOMIC_RELAXED);
			spent_free(spent);
		}
	}
	if (!__atomic_load_n(is_unpacking, __ATOMIC_RELAXED))
		spent_free(spent);
}

void
spent_free(Spent *spent)
{
	for (int i = 0; i < spent->count; i++)
		rd_kafka_message_destroy(spent->messages[i]);
	spent->count = 0;
	spent->bytes = 0;
}
