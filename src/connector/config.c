/*
 * config.c
 *		A connector's configuration: its keys, and what values they may have.
 */
#include "postgres.h"

#include <ctype.h>

#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "utils/array.h"

#include "compat/compat.h"
#include "connector/config.h"
#include "option/option.h"
#include "util/encoding.h"
#include "util/guard.h"
#include "util/json.h"
#include "util/result.h"
#include "util/sql.h"
#include "util/strings.h"

#define MAX_CONFIG_BYTES 65536
#define MAX_TASKS 256

#define IDENTIFIER "([[:alpha:]_][[:alnum:]_$]*|[^\\x01-\\x7f]+|\"([^\"]|\"\")+\")+"

typedef struct Setting
{
	const char *class; /* NULL for both */
	const char *key;
	const char *type; /* Kafka Connect's name for it */
	const char *default_value;
	const char *description;
	const char *choices[4];
	bool is_required;
	bool (*is_valid)(const char *value);
	const char *rule; /* what is_valid asks for */
} Setting;

static bool is_count(const char *value);
static bool is_task_count(const char *value);
static bool is_table_name(const char *value);
static bool is_initial_offset(const char *value);

#define COUNT .is_valid = is_count, .rule = "a whole number from 1 to 2147483647"
#define TABLE_NAME                                                                       \
	.is_valid = is_table_name,                                                           \
	.rule = "a table's name as SQL spells it, in double quotes if need be"
#define BOOLEAN                                                                          \
	{                                                                                    \
		"true", "false"                                                                  \
	}

/* clang-format off */
static const Setting settings[] = {
	{NULL, "name", "STRING", NULL, "The connector's name."},
	{NULL, "connector.class", "STRING", NULL, "Kafka to a table, or a table to Kafka.",
		{"sink", "source"}, .is_required = true},
	{NULL, "foreign.table", "STRING", NULL,
		"The kafka_fdw table, which says how to parse or write.",
		.is_required = true, TABLE_NAME},
	{NULL, "table.name", "STRING", NULL, "The ordinary table. Columns pair by name.",
		.is_required = true, TABLE_NAME},
	{NULL, "tasks.max", "INT", "1", "How many tasks share a sink's partitions.",
		.is_valid = is_task_count, .rule = "a whole number from 1 to 256"},
	{NULL, "batch.size", "INT", "100000", "The most messages in one transaction.", COUNT},

	{"sink", "poll.interval.ms", "INT", "1000",
		"The longest wait between looks at the topic.", COUNT},
	{"sink", "insert.mode", "STRING", "insert",
		"Whether a row replaces the one with its key.", {"insert", "upsert"}},
	{"sink", "pk.fields", "LIST", NULL, "The key's columns, separated by commas."},
	{"sink", "delete.enabled", "BOOLEAN", "false", "Apply delete events and tombstones.",
		BOOLEAN},
	{"sink", "auto.create", "BOOLEAN", "false", "Create the table if it is missing.",
		BOOLEAN},
	{"sink", "auto.evolve", "BOOLEAN", "false", "Add the columns that the table lacks.",
		BOOLEAN},
	{"sink", "errors.tolerance", "STRING", "none",
		"Fail on a bad message, or keep it as a dead letter.", {"none", "all"}},
	{"sink", "offsets.initial", "STRING", "earliest",
		"Where to start with no stored position: earliest, latest, a timestamp or group.",
		.is_valid = is_initial_offset,
		.rule = "earliest, latest, group, or a timestamp such as 2026-10-01 00:00:00+03"},

	{"source", "poll.interval.ms", "INT", "5000",
		"The longest wait between looks at the table.", COUNT},
	{"source", "mode", "STRING", NULL, "How new rows are found.",
		{"incrementing", "timestamp+incrementing", "bulk"}, .is_required = true},
	{"source", "incrementing.column.name", "STRING", NULL,
		"An integer column filled from a sequence."},
	{"source", "timestamp.column.name", "STRING", NULL,
		"A column set from the clock at each change."},
};
/* clang-format on */

SQL_FUNCTION(kafka_fdw_settings);

static bool
is_count(const char *value)
{
	return is_digits(value, 10) && int64_of(value) >= 1 &&
		   int64_of(value) <= PG_INT32_MAX;
}

static bool
is_task_count(const char *value)
{
	return is_count(value) && int64_of(value) <= MAX_TASKS;
}

static bool
is_table_name(const char *value)
{
	return DatumGetBool(DirectFunctionCall2Coll(
		textregexeq, DEFAULT_COLLATION_OID, CStringGetTextDatum(value),
		CStringGetTextDatum("^(" IDENTIFIER "[.])?" IDENTIFIER "$")));
}

static void
try_start_point(void *value)
{
	(void) parse_start_point(value);
}

static bool
is_initial_offset(const char *value)
{
	return pg_strcasecmp(value, "group") == 0 ||
		   run_guarded(try_start_point, (void *) value, false) == NULL;
}

static void
add_pair(Config *config, const char *key, const char *value)
{
	config->keys = lappend(config->keys, (void *) key);
	config->values = lappend(config->values, (void *) value);
}

/* Takes a JSON object.  A null is as good as no value. */
Config
config_parse(const char *json)
{
	Config config = {NIL, NIL};

	for (const Variant *member = json_tree(json)->first; member; member = member->next)
		if (member->kind != VALUE_NULL)
			add_pair(&config, server_string(member->name), json_text(member));
	return config;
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

	config = config_parse(json);
	given_name = config_given(&config, "name");
	if (name != NULL && given_name == NULL)
		add_pair(&config, "name", name);
	else if (name != NULL && strcmp(given_name, name) != 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("the configuration names connector \"%s\", not \"%s\"",
							   given_name, name)));
	return config;
}

char *
config_to_json(const Config *config)
{
	StringInfoData json;
	ListCell *key;
	ListCell *value;

	initStringInfo(&json);
	forboth(key, config->keys, value, config->values)
		appendStringInfo(&json, "%s%s: %s", json.len > 0 ? ", " : "",
						 json_quote(lfirst(key)), json_quote(lfirst(value)));
	return psprintf("{%s}", json.data);
}

const char *
config_given(const Config *config, const char *key)
{
	ListCell *name;
	ListCell *value;

	forboth(name, config->keys, value, config->values)
		if (strcmp(lfirst(name), key) == 0)
			return lfirst(value);
	return NULL;
}

static bool
applies(const Setting *setting, const Config *config)
{
	const char *class = config_given(config, "connector.class");

	return setting->class == NULL ||
		   (class != NULL && pg_strcasecmp(class, setting->class) == 0);
}

/* NULL if the connector's class has no such key. */
static const Setting *
find_setting(const Config *config, const char *key)
{
	for (int i = 0; i < lengthof(settings); i++)
		if (strcmp(settings[i].key, key) == 0 && applies(&settings[i], config))
			return &settings[i];
	return NULL;
}

const char *
config_text(const Config *config, const char *key)
{
	const Setting *setting = find_setting(config, key);
	const char *value = config_given(config, key);

	return value == NULL && setting != NULL ? setting->default_value : value;
}

int
config_int(const Config *config, const char *key)
{
	return (int) int64_of(config_text(config, key));
}

bool
config_is(const Config *config, const char *key, const char *word)
{
	const char *value = config_text(config, key);

	return value != NULL && pg_strcasecmp(value, word) == 0;
}

/* Trims a name of white space, and cuts it to the length that a column's may have. */
static char *
column_name(const char *start, const char *end)
{
	while (start < end && isspace((unsigned char) *start))
		start++;
	while (start < end && isspace((unsigned char) end[-1]))
		end--;
	return pnstrdup(start, pg_mbcliplen(start, (int) (end - start), NAMEDATALEN - 1));
}

List *
config_key_columns(const Config *config)
{
	const char *next = config_given(config, "pk.fields");
	List *names = NIL;

	if (next == NULL || next[strspn(next, " ")] == '\0')
		return NIL;
	for (const char *end; *(end = next + strcspn(next, ",")) == ','; next = end + 1)
		names = lappend(names, column_name(next, end));
	return lappend(names, column_name(next, next + strlen(next)));
}

/* The key goes in the error's column field too, where validate_connector finds it. */
void
refuse_key(const char *key, int sqlstate, const char *problem)
{
	ereport(ERROR, (errcode(sqlstate), errmsg("\"%s\" %s", key, problem),
					err_generic_string(PG_DIAG_COLUMN_NAME, key)));
	pg_unreachable();
}

static void
add_problem(List **problems, const char *key, const char *text)
{
	ConfigProblem *problem = palloc(sizeof(ConfigProblem));

	problem->key = key;
	problem->text = psprintf("\"%s\" %s", key, text);
	*problems = lappend(*problems, problem);
}

/* What is wrong with one value, taken alone; or NULL. */
static const char *
check_value(const Setting *setting, const char *value)
{
	StringInfoData choices;

	if (value == NULL)
		return setting->is_required ? "is required" : NULL;
	if (setting->is_valid != NULL)
		return setting->is_valid(value) ? NULL : psprintf("must be %s", setting->rule);

	initStringInfo(&choices);
	for (int i = 0; setting->choices[i] != NULL; i++)
	{
		if (pg_strcasecmp(value, setting->choices[i]) == 0)
			return NULL;
		appendStringInfo(&choices, "%s%s", i > 0 ? ", " : "", setting->choices[i]);
	}
	return choices.len > 0 ? psprintf("must be one of %s", choices.data) : NULL;
}

static bool
has_repeats(const List *names)
{
	List *seen = NIL;
	ListCell *cell;

	foreach(cell, names)
	{
		if (list_has_string(seen, lfirst(cell)))
			return true;
		seen = lappend(seen, lfirst(cell));
	}
	return false;
}

static void
check_combinations(const Config *config, List **problems)
{
	bool upserts = config_is(config, "insert.mode", "upsert");
	bool by_time = config_is(config, "mode", "timestamp+incrementing");

	if (upserts && config_key_columns(config) == NIL)
		add_problem(problems, "pk.fields", "is required with insert.mode upsert");
	if (has_repeats(config_key_columns(config)))
		add_problem(problems, "pk.fields", "names a column twice");
	if (!upserts && config_is(config, "delete.enabled", "true"))
		add_problem(problems, "delete.enabled", "needs insert.mode upsert");
	if ((by_time || config_is(config, "mode", "incrementing")) &&
		config_given(config, "incrementing.column.name") == NULL)
		add_problem(problems, "incrementing.column.name", "is required with this mode");
	if (by_time && config_given(config, "timestamp.column.name") == NULL)
		add_problem(problems, "timestamp.column.name", "is required with this mode");
}

/* A ConfigProblem for all that is wrong with it, short of looking at its tables. */
List *
config_problems(const Config *config)
{
	List *problems = NIL;
	StringInfoData known;
	ListCell *cell;

	initStringInfo(&known);
	for (const Setting *setting = settings; setting < settings + lengthof(settings);
		 setting++)
	{
		const char *problem;

		if (!applies(setting, config))
			continue;
		appendStringInfo(&known, "%s%s", known.len > 0 ? ", " : "", setting->key);
		problem = check_value(setting, config_given(config, setting->key));
		if (problem != NULL)
			add_problem(&problems, setting->key, problem);
	}

	/* Without a class there is no telling which keys are unknown. */
	if (config_is(config, "connector.class", "sink") ||
		config_is(config, "connector.class", "source"))
		foreach(cell, config->keys)
			if (find_setting(config, lfirst(cell)) == NULL)
				add_problem(&problems, lfirst(cell),
							psprintf("is unknown; valid keys are %s", known.data));

	check_combinations(config, &problems);
	return problems;
}

/* The rows of the view kafka.connector_settings. */
Datum
kafka_fdw_settings(PG_FUNCTION_ARGS)
{
	result_begin(fcinfo);
	for (const Setting *setting = settings; setting < settings + lengthof(settings);
		 setting++)
	{
		Datum choices[lengthof(setting->choices)];
		int count;

		for (count = 0; setting->choices[count] != NULL; count++)
			choices[count] = CStringGetTextDatum(setting->choices[count]);
		result_add(
			fcinfo,
			(Datum[]){
				text_or_null(setting->class), text_or_null(setting->key),
				text_or_null(setting->type), BoolGetDatum(setting->is_required),
				text_or_null(setting->default_value),
				PointerGetDatum(construct_array(choices, count, TEXTOID, -1, false, 'i')),
				text_or_null(setting->description)},
			(bool[]){setting->class == NULL, false, false, false,
					 setting->default_value == NULL, count == 0, false});
	}
	return (Datum) 0;
}
