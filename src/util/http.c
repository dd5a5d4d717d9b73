/*
 * http.c
 *		One bounded HTTP request, from any thread.
 */
#include "postgres.h"

#include <curl/curl.h>
#include <pthread.h>
#include <signal.h>

#include "util/clock.h"
#include "util/http.h"
#include "util/secret.h"

typedef struct Transfer
{
	const HttpRequest *request;
	HttpResponse *response;
	bool too_large;
} Transfer;

char *
http_escape(const char *text)
{
	char *theirs = curl_easy_escape(NULL, text, 0);
	char *ours = theirs != NULL ? strdup(theirs) : NULL;

	if (theirs != NULL)
		wipe_secret(theirs);
	curl_free(theirs);
	return ours;
}

static size_t
receive(char *data, size_t size, size_t count, void *arg)
{
	Transfer *transfer = arg;
	HttpResponse *response = transfer->response;
	size_t length = size * count;
	char *body;

	transfer->too_large = length > transfer->request->max_size - response->length;
	body = transfer->too_large ? NULL
							   : realloc(response->body, response->length + length + 1);
	if (body == NULL)
		return 0;

	memcpy(body + response->length, data, length);
	response->body = body;
	response->length += length;
	body[response->length] = '\0';
	return length;
}

static void
configure(CURL *curl, Transfer *transfer)
{
	const HttpRequest *request = transfer->request;

	curl_easy_setopt(curl, CURLOPT_URL, request->url);
	curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long) Max(request->timeout_ms, 1));
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_USERAGENT, "kafka_fdw/" KAFKA_FDW_VERSION);
	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, transfer->response->problem);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
	curl_easy_setopt(curl, CURLOPT_USERNAME, request->username);
	curl_easy_setopt(curl, CURLOPT_PASSWORD, request->password);
	if (request->body != NULL)
		curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->body);
	if (request->ca_location != NULL)
	{
		curl_easy_setopt(curl, CURLOPT_CAINFO, request->ca_location);
		curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
	}
	if (request->cert_location != NULL)
	{
		curl_easy_setopt(curl, CURLOPT_SSLCERT, request->cert_location);
		curl_easy_setopt(curl, CURLOPT_SSLKEY, request->key_location);

		/* With none, OpenSSL would ask the server's terminal for it. */
		curl_easy_setopt(curl, CURLOPT_KEYPASSWD,
						 request->key_password ? request->key_password : "");
	}

#if LIBCURL_VERSION_NUM >= 0x075700
	/* Otherwise giving up waits for a name look-up to end. */
	curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);
	curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
#else
	curl_easy_setopt(curl, CURLOPT_PROTOCOLS, (long) (CURLPROTO_HTTP | CURLPROTO_HTTPS));
#endif
}

/*
 * libcurl may start a thread for a name look-up, which must not get the server's
 * signals.
 */
static CURLMcode
advance(CURLM *multi, int *running)
{
	sigset_t all;
	sigset_t saved;
	CURLMcode code;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &saved);
	code = curl_multi_perform(multi, running);
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	return code;
}

static CURLcode
perform(CURL *curl, bool (*give_up)(void))
{
	CURLM *multi = curl_multi_init();
	CURLcode code = CURLE_ABORTED_BY_CALLBACK;
	CURLMsg *result;
	int count;

	if (multi == NULL)
		return CURLE_OUT_OF_MEMORY;
	curl_multi_add_handle(multi, curl);
	while (advance(multi, &count) == CURLM_OK && count > 0 &&
		   (give_up == NULL || !give_up()))
		curl_multi_wait(multi, NULL, 0, WAIT_SLICE_MS, NULL);

	result = curl_multi_info_read(multi, &count);
	if (result != NULL)
		code = result->data.result;
	curl_multi_remove_handle(multi, curl);
	curl_multi_cleanup(multi);
	return code;
}

static HttpOutcome
outcome_of(CURLcode code)
{
	switch (code)
	{
		case CURLE_OK:
			return HTTP_ANSWERED;
		case CURLE_COULDNT_RESOLVE_HOST:
		case CURLE_COULDNT_CONNECT:
		case CURLE_OPERATION_TIMEDOUT:
		case CURLE_GOT_NOTHING:
		case CURLE_PARTIAL_FILE:
		case CURLE_SEND_ERROR:
		case CURLE_RECV_ERROR:
			return HTTP_UNREACHABLE;
		case CURLE_PEER_FAILED_VERIFICATION:
			return HTTP_UNTRUSTED;
		default:
			return HTTP_FAILED;
	}
}

/* libcurl has an option for this only from 7.61 on. */
static struct curl_slist *
add_token(struct curl_slist *headers, const char *token)
{
	char *header;

	if (asprintf(&header, "Authorization: Bearer %s", token) < 0)
		return headers;
	headers = curl_slist_append(headers, header);
	wipe_secret(header);
	free(header);
	return headers;
}

static void
start_libcurl(void)
{
	curl_global_init(CURL_GLOBAL_DEFAULT);
}

HttpOutcome
http_request(const HttpRequest *request, HttpResponse *response)
{
	static pthread_once_t started = PTHREAD_ONCE_INIT;
	Transfer transfer = {request, response, false};
	struct curl_slist *headers = NULL;
	CURLcode code = CURLE_OUT_OF_MEMORY;
	CURL *curl;

	StaticAssertStmt(HTTP_PROBLEM_SIZE >= CURL_ERROR_SIZE,
					 "too little room for libcurl's errors");
	pthread_once(&started, start_libcurl);
	*response = (HttpResponse){.body = strdup("")};
	for (const char *const *header = request->headers; header && *header; header++)
		headers = curl_slist_append(headers, *header);
	if (request->token != NULL)
		headers = add_token(headers, request->token);

	curl = curl_easy_init();
	if (curl != NULL && response->body != NULL)
	{
		configure(curl, &transfer);
		curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
		code = perform(curl, request->give_up);
		curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response->status);
	}
	curl_easy_cleanup(curl);
	for (struct curl_slist *header = headers; header != NULL; header = header->next)
		wipe_secret(header->data);
	curl_slist_free_all(headers);

	if (code != CURLE_OK)
	{
		free(response->body);
		response->body = NULL;
		if (transfer.too_large)
			snprintf(response->problem, HTTP_PROBLEM_SIZE,
					 "the answer is larger than %lu bytes",
					 (unsigned long) request->max_size);
		else if (response->problem[0] == '\0')
			strlcpy(response->problem, curl_easy_strerror(code), HTTP_PROBLEM_SIZE);
	}
	return outcome_of(code);
}
