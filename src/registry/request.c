/*
 * request.c
 *		Getting an answer from one of a registry's URLs, within connect_timeout_ms.
 */
#include "postgres.h"

#include <ctype.h>

#include "lib/stringinfo.h"
#include "miscadmin.h"

#include "compat/compat.h"
#include "compat/wait_event.h"
#include "option/registry.h"
#include "registry/request.h"
#include "util/clock.h"
#include "util/http.h"
#include "util/strings.h"

#define FIRST_PAUSE_MS 50
#define LONGEST_PAUSE_MS 1000

/* Where in a server's list this process last got an answer, and so begins. */
typedef struct FirstUrl
{
	struct FirstUrl *next;
	Oid serverid;
	int index;
} FirstUrl;

/* What came of asking each URL once. */
typedef struct Round
{
	Answer answer;	/* the last, if its status is not 0 */
	List *problems; /* of the URLs that gave none */
	bool may_pass;	/* some URL may do better later */
	bool uses_tls;	/* one of those that gave none does */
	bool is_untrusted;
} Round;

/* For a path's segment or a parameter. */
char *
url_escape(const char *text)
{
	bool dots = strcmp(text, ".") == 0 || strcmp(text, "..") == 0;
	StringInfoData escaped;

	initStringInfo(&escaped);
	for (const unsigned char *p = (const unsigned char *) text; *p != '\0'; p++)
	{
		if (!dots && !IS_HIGHBIT_SET(*p) && (isalnum(*p) || strchr("-_.", *p) != NULL))
			appendStringInfoChar(&escaped, (char) *p);
		else
			appendStringInfo(&escaped, "%%%02X", *p);
	}
	return escaped.data;
}

static FirstUrl *
first_url(Oid serverid)
{
	static FirstUrl *known = NULL;
	FirstUrl *first;

	for (first = known; first != NULL; first = first->next)
		if (first->serverid == serverid)
			return first;
	first = MemoryContextAlloc(TopMemoryContext, sizeof(FirstUrl));
	*first = (FirstUrl){known, serverid, 0};
	return known = first;
}

static void
refuse_silence(const ServerOptions *server, const Round *round)
{
	ereport(
		ERROR,
		(errcode(ERRCODE_CONNECTION_FAILURE),
		 errmsg("could not get an answer from the schema registry of server \"%s\"",
				server->name),
		 errdetail("%s", join_strings(round->problems, "\n")),
		 round->is_untrusted
			 ? errhint("Set schema_registry_ca_location to its authority's certificate.")
			 : errhint(
				   "Check schema_registry_url, which every host of the database must "
				   "reach within connect_timeout_ms.%s",
				   round->uses_tls
					   ? " If it asks for a client's certificate, check "
						 "schema_registry_cert_location and schema_registry_key_location."
					   : "")));
}

static bool
interrupted(void)
{
	return QueryCancelPending || ProcDiePending;
}

void
registry_pause(int ms)
{
	for (; ms > 0; ms -= WAIT_SLICE_MS)
	{
		wait_event_begin(WAITING_FOR_REGISTRY);
		pg_usleep(WAIT_SLICE_MS * 1000L);
		wait_event_end();
		CHECK_FOR_INTERRUPTS();
	}
}

static Answer
take_response(const Registry *registry, const char *path, HttpResponse *response)
{
	Answer answer;

	PG_TRY();
	{
		answer = make_answer(registry, path, response->status,
							 (Bytes){response->body, response->length});
	}
	PG_CATCH();
	{
		free(response->body);
		PG_RE_THROW();
	}
	PG_END_TRY();
	free(response->body);
	return answer;
}

/* Returns whether the round now has an answer that waiting would not change. */
static bool
ask_url(const Registry *registry, const char *url, const char *path, const char *body,
		int timeout_ms, Round *round)
{
	static const char *const headers[] = {
		"Accept: application/vnd.schemaregistry.v1+json, application/json",
		"Content-Type: application/vnd.schemaregistry.v1+json", NULL};
	const ServerOptions *server = registry->server;
	int length = (int) strlen(url) - (url[strlen(url) - 1] == '/');
	HttpRequest request = {.url = psprintf("%.*s%s", length, url, path),
						   .timeout_ms = timeout_ms,
						   .max_size = MAX_SCHEMA_SIZE,
						   .body = body,
						   .headers = headers,
						   .username = server->schema_registry_username,
						   .password = server->schema_registry_password,
						   .token = server->schema_registry_token,
						   .ca_location = server->schema_registry_ca_location,
						   .cert_location = server->schema_registry_cert_location,
						   .key_location = server->schema_registry_key_location,
						   .key_password = server->ssl_key_password,
						   .give_up = interrupted};
	HttpResponse response;
	HttpOutcome outcome;

	wait_event_begin(WAITING_FOR_REGISTRY);
	outcome = http_request(&request, &response);
	wait_event_end();
	if (outcome == HTTP_ANSWERED)
		round->answer = take_response(registry, path, &response);
	else
	{
		round->problems =
			lappend(round->problems, psprintf("%s: %s", url, response.problem));
		round->uses_tls |= pg_strncasecmp(url, "https", 5) == 0;
		round->is_untrusted |= outcome == HTTP_UNTRUSTED;
	}
	CHECK_FOR_INTERRUPTS();

	round->may_pass |= outcome == HTTP_ANSWERED || outcome == HTTP_UNREACHABLE;
	return outcome == HTTP_ANSWERED && !answer_may_pass(&round->answer);
}

/* A body makes it a POST.  Tries until waiting would not change the answer. */
Answer
registry_ask(const Registry *registry, const char *path, const char *body)
{
	const ServerOptions *server = registry->server;
	List *urls = split_urls(server->schema_registry_url);
	int count = list_length(urls);
	FirstUrl *first = first_url(server->serverid);
	int64 deadline = clock_ms() + server->connect_timeout_ms;

	for (int pause = FIRST_PAUSE_MS;; pause = Min(2 * pause, LONGEST_PAUSE_MS))
	{
		Round round = {.problems = NIL};

		for (int i = 0; i < count; i++)
		{
			int index = (first->index + i) % count;

			/* A silent URL must leave time for those after it. */
			int share = (int) (deadline - clock_ms()) / (count - i);

			if (!ask_url(registry, list_nth(urls, index), path, body, share, &round))
				continue;

			/* kafka.check asks each URL alone, which says nothing of the list's order. */
			if (count > 1)
				first->index = index;
			return round.answer;
		}
		if (!round.may_pass || clock_ms() + 2 * pause >= deadline)
		{
			if (round.answer.status == 0)
				refuse_silence(server, &round);
			return round.answer;
		}
		registry_pause(pause);
	}
}

/* For what may be a minute old.  Only a schema or a list is kept, never a refusal. */
Answer
registry_ask_cached(const Registry *registry, const char *path)
{
	const Bytes *cached = registry_recall(registry->server, path);
	Answer answer;

	if (cached != NULL)
		return make_answer(registry, path, HTTP_SUCCESS, *cached);
	answer = registry_ask(registry, path, NULL);
	if (answer_has_schema(registry, &answer) ||
		(answer.status == HTTP_SUCCESS && answer.json.kind == VALUE_ARRAY))
		registry_remember(registry->server, path, answer.body);
	return answer;
}
