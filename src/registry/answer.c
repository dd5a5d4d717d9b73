/*
 * answer.c
 *		What a registry's answer says, and the error for one that will not do.
 */
#include "postgres.h"

#include "compat/compat.h"
#include "format/json/json.h"
#include "format/text/number.h"
#include "registry/request.h"
#include "util/encoding.h"

#define HTTP_UNAUTHORIZED 401
#define HTTP_NOT_FOUND 404
#define HTTP_TIMEOUT 408
#define HTTP_TOO_MANY 429
#define HTTP_SERVER_ERROR 500

/* The registry's own codes for a missing subject, version and schema */
#define FIRST_MISSING_CODE 40401
#define LAST_MISSING_CODE 40403

#define MAX_REASON_LENGTH 1000

Answer
make_answer(const Registry *registry, const char *path, long status, Bytes body)
{
	Answer answer = {
		path, status, {memcpy(palloc(body.len), body.data, body.len), body.len}};
	Fault fault;

	if (!is_utf8(body) || !json_parse(answer.body, &answer.json, registry->arena, &fault))
		answer.json.kind = VALUE_NULL;
	return answer;
}

/* NULL unless it is there, and a string. */
char *
text_member(const Registry *registry, const Variant *object, const char *name)
{
	Bytes text;

	return json_string_text(variant_member(object, bytes_of(name)), registry->arena,
							&text)
			   ? pnstrdup(text.data, text.len)
			   : NULL;
}

/* -1 unless it is there, and within an id's range. */
int32
number_member(const Variant *object, const char *name)
{
	const Variant *value = variant_member(object, bytes_of(name));
	int64_t number;

	if (value == NULL || value->kind != VALUE_NUMBER ||
		!parse_integer(value->bytes, &number) || number < 0 || number > PG_INT32_MAX)
		return -1;
	return (int32) number;
}

/* Whether asking again later may get another. */
bool
answer_may_pass(const Answer *answer)
{
	return answer->status == HTTP_TIMEOUT || answer->status == HTTP_TOO_MANY ||
		   answer->status >= HTTP_SERVER_ERROR;
}

/* Whether it is the registry's own word for "none", and not some web server's. */
bool
answer_is_missing(const Answer *answer)
{
	int32 code = number_member(&answer->json, "error_code");

	return answer->status == HTTP_NOT_FOUND && code >= FIRST_MISSING_CODE &&
		   code <= LAST_MISSING_CODE;
}

bool
answer_has_schema(const Registry *registry, const Answer *answer)
{
	return answer->status == HTTP_SUCCESS &&
		   text_member(registry, &answer->json, "schema") != NULL;
}

/* A proxy's error may quote the request's headers. */
static bool
may_hold_secret(const ServerOptions *server, const char *text)
{
	const char *const secrets[] = {server->schema_registry_token,
								   server->schema_registry_password, "Basic ", "Bearer "};

	for (int i = 0; i < lengthof(secrets); i++)
		if (secrets[i] != NULL && strstr(text, secrets[i]) != NULL)
			return true;
	return false;
}

void
refuse_answer(const Registry *registry, const Answer *answer)
{
	const ServerOptions *server = registry->server;
	const char *reason = text_member(registry, &answer->json, "message");
	const char *hint = reason == NULL ? "Check schema_registry_url." : NULL;
	int sqlstate = ERRCODE_FDW_ERROR;

	if (answer->status == HTTP_UNAUTHORIZED || answer->status == HTTP_FORBIDDEN)
	{
		sqlstate = ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION;
		reason = "It did not accept the credentials.";
		hint = "Check schema_registry_username and schema_registry_password, or "
			   "schema_registry_token, in the user mapping, and that login's rights.";
	}
	else if (answer_may_pass(answer))
	{
		sqlstate = ERRCODE_CONNECTION_FAILURE;
		hint = "It was tried until connect_timeout_ms had passed.";
	}
	else if (answer_is_missing(answer))
		hint = "Some registries also say this when the user mapping's login lacks the "
			   "right to the subject.";
	else if (answer->status == HTTP_SUCCESS)
		reason = "The answer is not one that a schema registry gives.";

	if (reason == NULL)
		reason = "It gave no reason.";
	else if (sqlstate != ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION &&
			 may_hold_secret(server, reason))
		reason = "Its reason is withheld, since it may quote the credentials.";

	ereport(
		ERROR,
		(errcode(sqlstate),
		 errmsg("the schema registry of server \"%s\" answered %s with HTTP status %ld",
				server->name, answer->path, answer->status),
		 errdetail("%s", server_string(make_storable(
							 (Bytes){reason, strnlen(reason, MAX_REASON_LENGTH)},
							 registry->arena))),
		 hint != NULL ? errhint("%s", hint) : 0));
	pg_unreachable();
}
