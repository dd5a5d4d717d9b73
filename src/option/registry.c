/*
 * registry.c
 *		The options that say where a schema registry is, and how to log in to it.
 */
#include "postgres.h"

#include "option/catalog.h"
#include "option/registry.h"

/* The items of a comma list, without the spaces around them. */
List *
split_urls(const char *list)
{
	List *urls = NIL;

	do
	{
		const char *start = list + strspn(list, " ");
		const char *end = list = start + strcspn(start, ",");

		while (end > start && end[-1] == ' ')
			end--;
		urls = lappend(urls, pnstrdup(start, end - start));
	} while (*list++ == ',');
	return urls;
}

void
check_urls(const char *name, const char *value)
{
	ListCell *cell;

	foreach(cell, split_urls(value))
		check_url(name, lfirst(cell));
}

/* It goes into a header as it is, where a line break would begin another. */
void
check_bearer_token(const char *name, const char *value)
{
	for (const unsigned char *p = (const unsigned char *) value; *p != '\0'; p++)
		if (*p <= ' ' || *p > '~')
			ereport(
				ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("option \"%s\" must be printable ASCII with no spaces", name),
				 errhint("Give the token alone, without \"Bearer\" or a line break.")));
}

/* Takes the options of a server, of a user mapping or of both. */
void
check_registry_login(const ServerOptions *server)
{
	if (server->schema_registry_token != NULL &&
		(server->schema_registry_username != NULL ||
		 server->schema_registry_password != NULL))
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("option \"schema_registry_token\" conflicts with "
					"schema_registry_username and schema_registry_password"),
			 errhint(
				 "Keep the token for a bearer login, or the other two for a basic one.")));
	if (server->schema_registry_key_location != NULL &&
		server->schema_registry_cert_location == NULL)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("option \"schema_registry_key_location\" needs "
							   "schema_registry_cert_location")));
}
