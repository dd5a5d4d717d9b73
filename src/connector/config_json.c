/*
 * config_json.c
 *		A connector's configuration as it is given and stored.
 */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "connector/jdbc.h"
#include "util/encoding.h"
#include "util/json.h"

#define MAX_CONFIG_BYTES 65536

/* Takes a JSON object.  A null is as good as no value. */
static Config
parse_object(const char *json)
{
	Config config = {NIL, NIL};

	for (const Variant *member = json_tree(json)->first; member; member = member->next)
		if (member->kind != VALUE_NULL)
			config_add(&config, server_string(member->name), json_text(member));
	return config;
}

Config
config_parse(const char *json)
{
	return jdbc_translate(parse_object(json));
}

/* Parses what a user gave, and adds the connector's name.  Either may be NULL. */
Config
config_from_argument(const char *name, const char *json)
{
	Config config;
	const char *given_name;

	if (json == NULL || json[0] != '{' || strlen(json) > MAX_CONFIG_BYTES)
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg(
				 "a connector's configuration must be a JSON object of at most 64 kB")));

	config = parse_object(json);
	given_name = config_given(&config, "name");
	if (name != NULL && given_name == NULL)
		config_add(&config, "name", name);
	else if (name != NULL && strcmp(given_name, name) != 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("the configuration names connector \"%s\", not \"%s\"",
							   given_name, name)));
	return jdbc_translate(config);
}

/* What the user wrote, less a JDBC sink's credentials. */
char *
config_to_json(const Config *config)
{
	StringInfoData json;
	ListCell *key;
	ListCell *value;

	if (config->jdbc != NULL)
		config = &config->jdbc->written;
	initStringInfo(&json);
	forboth(key, config->keys, value, config->values)
		appendStringInfo(&json, "%s%s: %s", json.len > 0 ? ", " : "",
						 json_quote(lfirst(key)), json_quote(lfirst(value)));
	return psprintf("{%s}", json.data);
}
