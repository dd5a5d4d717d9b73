/*
 * oauth.c
 *		OAUTHBEARER tokens, by OAuth 2's client-credentials grant or from a file.
 *
 * librdkafka can do the grant itself only if it was built with libcurl, as Debian's
 * was not.  It calls us on its background thread, at the start and whenever
 * most of a token's life has passed.
 */
#include "postgres.h"

#include <time.h>

#include "format/bearer.h"
#include "format/json/json.h"
#include "login/login.h"
#include "util/http.h"
#include "util/secret.h"

/* Enough to parse any answer or token: a value takes at least two bytes. */
#define PARSING_ROOM (MAX_TOKEN_SIZE * (sizeof(Variant) + 16))

/*
 * In seconds: the life of a token that comes without one, and the most that we
 * believe.
 */
#define DEFAULT_LIFETIME 60
#define MAX_LIFETIME 86400

/* The library is told that a file's token is this brief, so that it soon asks again. */
#define FILE_LIFETIME 3

/* The time allowed, the URL, then the form to post. */
static char *
pack_request(const ServerOptions *server)
{
	char *scope = http_escape(server->oauth_scope != NULL ? server->oauth_scope : "");
	char *packed;

	if (scope == NULL)
		ereport(ERROR, (errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory")));

	/* Half of the time, so that a silent endpoint is not taken for a silent broker. */
	packed = psprintf("%d %s grant_type=client_credentials%s%s",
					  server->connect_timeout_ms / 2, server->oauth_token_url,
					  scope[0] != '\0' ? "&scope=" : "", scope);
	free(scope);
	return packed;
}

/*
 * As the library will hand it back: the token's file or the request for one, a byte 1,
 * and the extensions, which cannot hold that byte.
 */
char *
oauth_pack_settings(const ServerOptions *server)
{
	return psprintf("%s\1%s",
					server->oauth_token_file != NULL ? server->oauth_token_file
													 : pack_request(server),
					server->oauth_extensions != NULL ? server->oauth_extensions : "");
}

/* Cuts the extensions off.  They were checked with the server's options, or are none. */
static void
unpack_extensions(char *packed, Extensions *extensions)
{
	char *mark = strrchr(packed, '\1');
	Fault fault;

	*mark = '\0';
	(void) parse_extensions(mark + 1, extensions, &fault);
}

static bool
set_token(rd_kafka_t *rk, const char *token, long lifetime, const char *principal,
		  Extensions *extensions)
{
	return rd_kafka_oauthbearer_set_token(
			   rk, token, ((int64) time(NULL) + lifetime) * 1000, principal,
			   extensions->items, extensions->nitems, NULL,
			   0) == RD_KAFKA_RESP_ERR_NO_ERROR;
}

static void
unpack_request(char *packed, HttpRequest *request)
{
	char *form = strrchr(packed, ' ');
	char *url;

	*form = '\0';
	request->timeout_ms = (int) strtol(packed, &url, 10);
	request->url = url + 1;
	request->body = form + 1;
}

static void
free_secret(char *text)
{
	if (text != NULL)
		wipe_secret(text);
	free(text);
}

/* RFC 6749 wants the id and the secret form-encoded before Basic encodes them. */
static char *
escaped_property(rd_kafka_t *rk, const char *name)
{
	char *value = login_property(rk, name);
	char *escaped = value != NULL ? http_escape(value) : NULL;

	free_secret(value);
	return escaped;
}

/* A string in the answer, terminated; else the empty string. */
static char *
member_text(const Variant *answer, const char *name, Arena *arena)
{
	Bytes text;

	if (!json_string_text(variant_member(answer, bytes_of(name)), arena, &text))
		text = bytes_of("");
	return memcpy(arena_zero(arena, text.len + 1), text.data, text.len);
}

/* Some endpoints quote the number.  Either way a delimiter follows it. */
static long
lifetime_of(const Variant *answer)
{
	const Variant *member = variant_member(answer, bytes_of("expires_in"));
	long seconds = member != NULL && variant_is_textual(member)
					   ? strtol(member->bytes.data, NULL, 10)
					   : 0;

	return seconds > 0 ? Min(seconds, MAX_LIFETIME) : DEFAULT_LIFETIME;
}

/* Of a refusal only the standard code is repeated: the rest might echo the secret. */
static bool
take_token(rd_kafka_t *rk, const char *client_id, Extensions *extensions,
		   HttpResponse *response, Arena *arena)
{
	Bytes text = {response->body, response->length};
	Variant answer = {0};
	Fault fault;
	char *token;
	char *error;
	bool taken = false;

	if (!check_text(text, text.data, &fault) || !json_parse(text, &answer, arena, &fault))
		answer = (Variant){0};
	token = member_text(&answer, "access_token", arena);
	error = member_text(&answer, "error", arena);
	if (error[strspn(error, "abcdefghijklmnopqrstuvwxyz_")] != '\0')
		error[0] = '\0';

	if (response->status != 200)
		snprintf(response->problem, HTTP_PROBLEM_SIZE,
				 "the token endpoint answered %ld %s", response->status, error);
	else if (token[0] == '\0' ||
			 !set_token(rk, token, lifetime_of(&answer), client_id, extensions))
		strlcpy(response->problem,
				"the token endpoint's answer has no well-formed access_token",
				HTTP_PROBLEM_SIZE);
	else
		taken = true;
	wipe_secret(token);
	return taken;
}

/* After a failure the library reports an error, and calls again in ten seconds. */
static void
refresh_from_endpoint(rd_kafka_t *rk, const char *settings, void *arg)
{
	char *packed = strdup(settings);
	char *client_id = escaped_property(rk, "sasl.username");
	char *secret = escaped_property(rk, "sasl.password");
	char *authority = login_property(rk, "ssl.ca.location");
	char *room = malloc(PARSING_ROOM);
	Arena arena = {.free = room, .room = PARSING_ROOM};
	HttpRequest request = {
		.max_size = MAX_TOKEN_SIZE, .username = client_id, .password = secret};
	HttpResponse response = {.problem = "out of memory"};
	HttpOutcome outcome = HTTP_FAILED;
	Extensions extensions;

	if (packed != NULL && client_id != NULL && secret != NULL && room != NULL)
	{
		unpack_extensions(packed, &extensions);
		unpack_request(packed, &request);
		outcome = http_request(&request, &response);
	}

	/* Its certificate may be a public one, or come from the brokers' authority. */
	if (outcome == HTTP_UNTRUSTED && authority != NULL)
	{
		request.ca_location = authority;
		outcome = http_request(&request, &response);
	}

	if (outcome != HTTP_ANSWERED ||
		!take_token(rk, client_id, &extensions, &response, &arena))
		rd_kafka_oauthbearer_set_token_failure(rk, response.problem);

	free_secret(response.body);
	free_secret(secret);
	free(room);
	free(authority);
	free(client_id);
	free(packed);
}

/* After a failure the library keeps the token that it has. */
static void
refresh_from_file(rd_kafka_t *rk, const char *settings, void *arg)
{
	char *path = strdup(settings);
	char *room = malloc(PARSING_ROOM);
	Arena arena = {.free = room, .room = PARSING_ROOM};
	char problem[400] = "out of memory";
	Extensions extensions;
	char *token = NULL;

	if (path != NULL && room != NULL)
	{
		unpack_extensions(path, &extensions);
		token = read_token_file(path, &arena, problem, sizeof(problem));
	}
	if (token == NULL || !set_token(rk, token, FILE_LIFETIME, "unknown", &extensions))
		rd_kafka_oauthbearer_set_token_failure(rk, problem);

	if (token != NULL)
		wipe_secret(token);
	free(room);
	free(path);
}

/* Nothing is fetched until the client's background callbacks are enabled. */
void
oauth_attach(rd_kafka_conf_t *conf, const ServerOptions *server)
{
	rd_kafka_conf_enable_sasl_queue(conf, true);
	rd_kafka_conf_set_oauthbearer_token_refresh_cb(conf, server->oauth_token_file != NULL
															 ? refresh_from_file
															 : refresh_from_endpoint);
}
