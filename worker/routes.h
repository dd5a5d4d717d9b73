/*
 * routes.h
 *		The REST API, as a table of queries.
 */
#ifndef KAFKA_FDW_ROUTES_H
#define KAFKA_FDW_ROUTES_H

#include <stdbool.h>

/*
 * The queries run in turn, as the client's role, with these parameters: $1 and
 * $2, the parts of the path that match "*"; $3, the body; $4, the query string,
 * as an object of arrays.  One that gives no row ends the request with 404.  A
 * column named "body" is the response, unless NULL, and "status" is its status.
 */
typedef struct Route
{
	const char *method;
	const char *path;
	int status;
	bool needs_body;
	const char *queries[4];
	const char *content_type; /* if not JSON */
} Route;

extern const Route routes[]; /* ends with a NULL method */

#endif
