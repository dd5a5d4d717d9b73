/*
 * config.h
 *		A connector's configuration: its keys, and what values they may have.
 */
#ifndef KAFKA_FDW_CONFIG_H
#define KAFKA_FDW_CONFIG_H

#include "nodes/pg_list.h"

/* Every value is text, as in Kafka Connect. */
typedef struct Config
{
	List *keys;
	List *values;
} Config;

typedef struct ConfigProblem
{
	const char *key;
	const char *text; /* begins with the key */
} ConfigProblem;

extern Config config_parse(const char *json);
extern Config config_from_argument(const char *name, const char *json);
extern char *config_to_json(const Config *config);
extern List *config_problems(const Config *config);

/* The value as it was given, or NULL. */
extern const char *config_given(const Config *config, const char *key);

/* These fall back to the key's default.  config_is ignores case. */
extern const char *config_text(const Config *config, const char *key);
extern int config_int(const Config *config, const char *key);
extern bool config_is(const Config *config, const char *key, const char *word);

/* The names in "pk.fields". */
extern List *config_key_columns(const Config *config);

extern void refuse_key(const char *key, int sqlstate, const char *problem)
	__attribute__((noreturn));

#endif
