/*
 * config.h
 *		A connector's configuration: its keys, and what values they may have.
 */
#ifndef KAFKA_FDW_CONFIG_H
#define KAFKA_FDW_CONFIG_H

#include "nodes/pg_list.h"

#define READER_PREFIX "reader."
#define MAPPING_PREFIX "mapping."

/* Every value is text, as in Kafka Connect. */
typedef struct Config
{
	List *keys;
	List *values;
	struct Jdbc *jdbc; /* if the keys above were translated from a JDBC sink's */
} Config;

typedef struct ConfigProblem
{
	const char *key;
	const char *text; /* begins with the key */
} ConfigProblem;

/* config_json.c */
extern Config config_parse(const char *json);
extern Config config_from_argument(const char *name, const char *json);
extern char *config_to_json(const Config *config);

/* config_check.c */
extern List *config_problems(const Config *config);

/* config.c */
extern void config_add(Config *config, const char *key, const char *value);
extern bool config_knows(const Config *config, const char *key);
extern List *config_value_problems(const Config *config);
extern void add_problem(List **problems, const char *key, const char *text);
extern void refuse_key(const char *key, int sqlstate, const char *problem)
	__attribute__((noreturn));

/* The value as it was given, or NULL. */
extern const char *config_given(const Config *config, const char *key);

/* Whether it was given as this word, in any case. */
extern bool config_given_is(const Config *config, const char *key, const char *word);

/* These fall back to the key's default.  config_is ignores case. */
extern const char *config_text(const Config *config, const char *key);
extern int config_int(const Config *config, const char *key);
extern bool config_is(const Config *config, const char *key, const char *word);

/* Whether its class is that of one of Kafka Connect's JDBC sinks. */
extern bool config_is_jdbc(const Config *config);

/* config_list.c */
extern char *config_trimmed(const char *value);

/* The items of a value that has commas, or is a JSON array.  NIL if it is not given. */
extern List *config_list(const Config *config, const char *key);
extern List *config_topics(const Config *config);

/* A DefElem for each "reader.<option>", named without the prefix. */
extern List *config_reader_options(const Config *config);

/* The keys of a sink's mappings and its filter. */
extern List *config_expression_keys(const Config *config);

/* The names in "pk.fields". */
extern List *config_key_columns(const Config *config);

/* What follows the prefix, or NULL if the key does not begin with it. */
static inline const char *
key_suffix(const char *key, const char *prefix)
{
	return strncmp(key, prefix, strlen(prefix)) == 0 ? key + strlen(prefix) : NULL;
}

#endif
