/*
 * jdbc_transforms.c
 *		Kafka Connect's transforms ExtractNewRecordState and RegexRouter.
 */
#include "postgres.h"

#include "connector/jdbc.h"
#include "connector/pattern.h"
#include "util/strings.h"

#define UNWRAP "io.debezium.transforms.ExtractNewRecordState"
#define ROUTER "org.apache.kafka.connect.transforms.RegexRouter"
#define DELETE_MODE "delete.tombstone.handling.mode"

/* One transform's keys, without "transforms.<alias>." */
typedef struct Transform
{
	Jdbc *jdbc;
	const char *prefix;
	Config keys;
} Transform;

static void
refuse(const Transform *transform, const char *key, const char *text)
{
	add_problem(&transform->jdbc->problems, psprintf("%s%s", transform->prefix, key),
				text);
}

static void
refuse_other_keys(const Transform *transform, const char *const *known)
{
	List *names = list_make2("type", "plugin.version");
	ListCell *cell;

	while (*known != NULL)
		names = lappend(names, (void *) *known++);
	foreach(cell, transform->keys.keys)
		if (!list_has_string(names, lfirst(cell)))
			refuse(transform, lfirst(cell),
				   "is not supported; remove it, or transform the messages before they "
				   "reach Kafka");
}

static void
read_router(const Transform *transform)
{
	Route *route = palloc(sizeof(Route));
	const char *problem;

	refuse_other_keys(transform, (const char *const[]){"regex", "replacement", NULL});
	route->regex = config_given(&transform->keys, "regex");
	route->replacement = config_given(&transform->keys, "replacement");
	if (route->regex == NULL || route->replacement == NULL)
		refuse(transform, route->regex == NULL ? "regex" : "replacement", "is required");
	else if ((problem = pattern_capture_problem(route->regex)) != NULL)
		refuse(transform, "regex", problem);
	else if ((problem = replacement_problem(route->regex, route->replacement)) != NULL)
		refuse(transform, "replacement", problem);
	else
		transform->jdbc->routes = lappend(transform->jdbc->routes, route);
}

static void
refuse_rewrite(const Transform *transform, const char *key)
{
	refuse(transform, key,
		   "is not supported with this value; set " DELETE_MODE
		   " to tombstone or drop, and to mark deleted rows in a boolean __deleted, add "
		   "delete.enabled true and delete.mode soft");
}

/* Before Debezium 3.2 two other keys said this, which later versions pass over. */
static void
read_old_delete_keys(const Transform *transform, bool sink_deletes)
{
	const Config *keys = &transform->keys;
	const char *mode = "delete.handling.mode";
	bool has_mode = config_given(keys, mode) != NULL;

	if (config_given_is(keys, mode, "none"))
		return;
	if (has_mode && !config_given_is(keys, mode, "drop"))
		refuse_rewrite(transform, mode);
	else if (sink_deletes && !config_given_is(keys, "drop.tombstones", "false") &&
			 (has_mode || config_given(keys, "drop.tombstones") != NULL))
		refuse(transform, has_mode ? mode : "drop.tombstones",
			   "drops deletes in some versions of Debezium and not in others; "
			   "set " DELETE_MODE " to tombstone or drop");
}

static void
read_unwrap(const Transform *transform, bool sink_deletes)
{
	const Config *keys = &transform->keys;

	/* These concern headers, which are not stored, or keys that are refused. */
	refuse_other_keys(
		transform, (const char *const[]){
					   DELETE_MODE, "delete.handling.mode", "drop.tombstones",
					   "replace.null.with.default", "add.headers", "add.headers.prefix",
					   "add.fields.prefix", "drop.fields.from.key",
					   "drop.fields.keep.schema.compatible", "negate", NULL});
	if (transform->jdbc->unwraps)
		refuse(transform, "type", "repeats ExtractNewRecordState; remove one");
	transform->jdbc->unwraps = true;

	if (config_given(keys, DELETE_MODE) == NULL)
		read_old_delete_keys(transform, sink_deletes);
	else if (config_given_is(keys, DELETE_MODE, "drop"))
		transform->jdbc->drops_deletes = true;
	else if (!config_given_is(keys, DELETE_MODE, "tombstone") &&
			 !config_given_is(keys, DELETE_MODE, "delete-to-tombstone"))
		refuse_rewrite(transform, DELETE_MODE);
}

/* As in Kafka Connect, the keys of an alias that "transforms" lacks mean nothing. */
void
jdbc_read_transforms(Jdbc *jdbc, const Config *given)
{
	ListCell *alias;

	foreach(alias, config_list(given, "transforms"))
	{
		Transform transform = {jdbc, psprintf("transforms.%s.", (char *) lfirst(alias))};
		ListCell *key;
		ListCell *value;

		forboth(key, given->keys, value, given->values)
			if (key_suffix(lfirst(key), transform.prefix) != NULL)
				config_add(&transform.keys, key_suffix(lfirst(key), transform.prefix),
						   lfirst(value));

		if (config_given_is(&transform.keys, "type", ROUTER))
			read_router(&transform);
		else if (config_given_is(&transform.keys, "type", UNWRAP))
			read_unwrap(&transform, config_given_is(given, "delete.enabled", "true"));
		else
			refuse(&transform, "type",
				   "must be " UNWRAP " or " ROUTER
				   "; apply any other before the messages reach Kafka");
	}
}
