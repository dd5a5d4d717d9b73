/*
 * rest.c
 *		Finds a request's route, and runs it as the role that the client names.
 */
#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "worker.h"
#include "routes.h"

#define JSON "application/json"

/* The routes' parameters */
enum
{
	PARAMETER_NAME,
	PARAMETER_TASK,
	PARAMETER_BODY,
	PARAMETER_QUERY,
	PARAMETERS
};

/* SQLSTATEs, or their beginnings; any other is the server's fault. */
static const struct
{
	const char *code;
	int status;
} statuses[] = {{"22", 400},	{"55000", 400}, {"42501", 403},
				{"42704", 404}, {"42710", 409}, {"54", 400}};

static Response
json_response(int status, json_t *body)
{
	Response response = {status, JSON, checked(json_dumps(body, JSON_COMPACT))};

	json_decref(body);
	return response;
}

Response
error_response(int status, const char *message)
{
	json_t *text = json_string(message);

	return json_response(status, json_pack("{s:i, s:o}", "error_code", status, "message",
										   text ? text : json_string("(not UTF-8)")));
}

static Response
database_error(int status, PGconn *session, const PGresult *result)
{
	char *message = error_text(session, result);
	Response response;

	for (int i = 0; i < lengthof(statuses); i++)
		if (strncmp(error_code(result), statuses[i].code, strlen(statuses[i].code)) == 0)
			status = statuses[i].status;
	response = error_response(status, message);
	free(message);
	return response;
}

static Response
health(void)
{
	bool is_healthy = worker_is_healthy();

	return json_response(
		is_healthy ? 200 : 503,
		json_pack("{s:s, s:s}", "status", is_healthy ? "healthy" : "unhealthy", "message",
				  is_healthy ? "The worker is in touch with the database."
							 : "The worker cannot reach the database."));
}

/* Sets parts to what the stars match, decoded.  A final slash is ignored. */
static bool
match_path(const char *pattern, const char *path, char **parts)
{
	for (; *pattern != '\0'; pattern++)
	{
		size_t length = *pattern == '*' ? strcspn(path, "/") : *pattern == *path;

		if (length == 0)
			return false;
		if (*pattern == '*')
		{
			free(*parts);
			*parts = checked(strndup(path, length));
			if (MHD_http_unescape(*parts) != strlen(*parts))
				return false;
			parts++;
		}
		path += length;
	}
	return strcmp(path, "") == 0 || strcmp(path, "/") == 0;
}

static void
take_result(Response *response, const PGresult *result)
{
	int status = PQfnumber(result, "status");
	int body = PQfnumber(result, "body");

	if (status >= 0)
		response->status = (int) strtol(PQgetvalue(result, 0, status), NULL, 10);
	if (body >= 0 && !PQgetisnull(result, 0, body) &&
		response->status != MHD_HTTP_NO_CONTENT)
		response->body = checked(strdup(PQgetvalue(result, 0, body)));
}

static Response
run_route(const Route *route, PGconn *session, char **parameters)
{
	Response response = {route->status, route->content_type ? route->content_type : JSON};

	for (int i = 0; route->queries[i] != NULL && response.body == NULL; i++)
	{
		PGresult *result = run_query(session, route->queries[i], PARAMETERS,
									 (const char *const *) parameters);

		if (!succeeded(result))
			response = database_error(500, session, result);
		else if (PQntuples(result) == 0)
			response = error_response(404, "there is no such connector, task or plugin");
		else
			take_result(&response, result);
		PQclear(result);
	}
	return response;
}

/*
 * The database may let a role in for where the worker runs, or who runs it.
 * That says nothing of the client.  Nor may libpq supply a missing password.
 */
static Response
log_in_and_run(const Route *route, const Request *request, char **parameters)
{
	PGconn *session;
	Response response;

	if (request->user == NULL || request->user[0] == '\0' ||
		(request->password[0] == '\0' && !options.trust_logins))
		return error_response(401,
							  "give a database role and its password, by HTTP Basic");

	session = connect_as(request->user, request->password);
	if (PQstatus(session) != CONNECTION_OK)
	{
		say("a client could not log in: %s", PQerrorMessage(session));
		response = worker_is_healthy()
					   ? error_response(401, "the database refused this login")
					   : error_response(503, "the database is out of reach");
	}
	else if (!PQconnectionUsedPassword(session) && !options.trust_logins)
		response = error_response(
			401, "the database did not check this role's password; have pg_hba.conf ask"
				 " for it, or start the worker with --trust-logins");
	else
		response = run_route(route, session, parameters);
	PQfinish(session);
	return response;
}

/* Returns a response only to refuse the body. */
static Response
parse_body(const Request *request, char **text)
{
	json_error_t error;
	json_t *body;

	/* A form in a browser cannot send this type to another site. */
	if (request->content_type == NULL ||
		strncasecmp(request->content_type, JSON, strlen(JSON)) != 0)
		return error_response(415, "the body must be of type " JSON);

	body = json_loadb(request->body ? request->body : "", request->body_size, 0, &error);
	if (json_is_object(body))
		*text = checked(json_dumps(body, JSON_COMPACT));
	json_decref(body);
	if (*text != NULL)
		return (Response){0};
	return error_response(400,
						  body != NULL ? "the body must be a JSON object" : error.text);
}

static Response
answer_route(const Route *route, const Request *request, char **parameters)
{
	Response response = {0};

	parameters[PARAMETER_QUERY] = checked(json_dumps(request->query, JSON_COMPACT));
	if (route->needs_body)
		response = parse_body(request, &parameters[PARAMETER_BODY]);
	if (response.status == 0)
		response = log_in_and_run(route, request, parameters);
	if (response.status < 400 && strcmp(route->method, "GET") != 0)
		wake_worker();
	return response;
}

Response
answer_request(const Request *request)
{
	char *parameters[PARAMETERS] = {0};
	const Route *route;
	bool path_is_known = false;
	Response response;

	if (strcmp(request->path, "/health") == 0)
		return health();

	for (route = routes; route->method != NULL; route++)
	{
		if (!match_path(route->path, request->path, parameters))
			continue;
		path_is_known = true;
		if (strcmp(route->method, request->method) == 0)
			break;
	}

	if (route->method != NULL)
		response = answer_route(route, request, parameters);
	else if (path_is_known)
		response = error_response(405, "this path does not take this method");
	else
		response = error_response(404, "there is no such path");
	for (int i = 0; i < PARAMETERS; i++)
		free(parameters[i]);
	return response;
}
