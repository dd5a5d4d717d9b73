/*
 * config.c
 *		A connector's configuration: its keys, and what values they may have.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "utils/array.h"

#include "compat/compat.h"
#include "connector/config.h"
#include "connector/jdbc_secrets.h"
#include "option/option.h"
#include "util/guard.h"
#include "util/result.h"
#include "util/sql.h"

#define MAX_TASKS 256

#define IDENTIFIER "([[:alpha:]_][[:alnum:]_$]*|[^\\x01-\\x7f]+|\"([^\"]|\"\")+\")+"

typedef struct Setting
{
	const char *class; /* NULL for both */
	const char *key;
	const char *type; /* Kafka Connect's name for it */
	const char *default_value;
	const char *description;
	const char *choices[5];
	bool is_required;
	bool (*is_valid)(const char *value);
	const char *rule; /* what is_valid asks for */
} Setting;

static bool is_count(const char *value);
static bool is_count_or_default(const char *value);
static bool is_task_count(const char *value);
static bool is_ratio(const char *value);
static bool is_table_name(const char *value);
static bool is_initial_offset(const char *value);

#define COUNT .is_valid = is_count, .rule = "a whole number from 1 to 2147483647"
#define COUNT_OR_DEFAULT                                                                 \
	.is_valid = is_count_or_default,                                                     \
	.rule = "a whole number from 1 to 2147483647, or -1 for the broker's default"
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
		{"sink", "source", DEBEZIUM_SINK, CONFLUENT_SINK}, .is_required = true},
	{NULL, "foreign.table", "STRING", NULL,
		"The kafka_fdw table, which says how to parse or write.", TABLE_NAME},
	{NULL, "table.name", "STRING", NULL, "The ordinary table. Columns pair by name.",
		TABLE_NAME},
	{NULL, "tasks.max", "INT", "1", "How many tasks share a sink's partitions.",
		.is_valid = is_task_count, .rule = "a whole number from 1 to 256"},
	{NULL, "batch.size", "INT", "100000", "The most messages in one transaction.", COUNT},

	{"sink", "server", "STRING", NULL,
		"The foreign server of the topics, if the owner can use more than one."},
	{"sink", "topics", "LIST", NULL, "The topics to read, separated by commas."},
	{"sink", "topics.regex", "STRING", NULL,
		"Read each topic whose whole name matches this regular expression."},
	{"sink", "table.name.format", "STRING", "${topic}",
		"A topic's table. ${table} is the last dotted part of ${topic}."},
	{"sink", "poll.interval.ms", "INT", "1000",
		"The longest wait between looks at the topic.", COUNT},
	{"sink", "insert.mode", "STRING", "insert",
		"Whether a row replaces the one with its key.", {"insert", "upsert"}},
	{"sink", "pk.mode", "STRING", "record_value",
		"Whether the key's columns come from a message's value or from its key.",
		{"record_value", "record_key"}},
	{"sink", "pk.fields", "LIST", NULL, "The key's columns, separated by commas."},
	{"sink", "delete.enabled", "BOOLEAN", "false", "Apply delete events and tombstones.",
		BOOLEAN},
	{"sink", "delete.mode", "STRING", "hard",
		"Remove a deleted row, or set its column __deleted.", {"hard", "soft"}},
	{"sink", "truncate.enabled", "BOOLEAN", "false", "Apply truncate events.", BOOLEAN},
	{"sink", "version.field", "STRING", NULL,
		"A column. A change with a lower value than the stored row's is dropped."},
	{"sink", "unavailable.value.placeholder", "STRING", "__debezium_unavailable_value",
		"What Debezium sends in place of a large value that has not changed."},
	{"sink", "auto.create", "BOOLEAN", "false", "Create the table if it is missing.",
		BOOLEAN},
	{"sink", "auto.create.storage", "STRING", "heap",
		"How Greenplum stores a created table.", {"heap", "ao_row", "ao_column"}},
	{"sink", "auto.evolve", "BOOLEAN", "false", "Add the columns that the table lacks.",
		BOOLEAN},
	{"sink", "errors.tolerance", "STRING", "none",
		"Fail on a bad message, or keep it as a dead letter.", {"none", "all"}},
	{"sink", "errors.max.ratio", "DOUBLE", "1",
		"Fail, and keep nothing, when more than this share of a batch is bad.",
		.is_valid = is_ratio, .rule = "a number from 0 to 1, such as 0.05"},
	{"sink", "filter", "STRING", NULL,
		"An SQL condition on the foreign table's columns: which rows to apply."},
	{"sink", "after.batch", "STRING", NULL,
		"SQL to run in each batch's transaction. The relation batch has the applied rows."},
	{"sink", "offsets.initial", "STRING", "earliest",
		"Where to start with no stored position: earliest, latest, a timestamp or group.",
		.is_valid = is_initial_offset,
		.rule = "earliest, latest, group, or a timestamp such as 2026-10-01 00:00:00+03"},

	{"source", "poll.interval.ms", "INT", "5000",
		"The longest wait between looks at the table.", COUNT},
	{"source", "mode", "STRING", NULL, "How new rows are found.",
		{"incrementing", "timestamp+incrementing", "bulk", "outbox"}, .is_required = true},
	{"source", "incrementing.column.name", "STRING", NULL,
		"An integer column filled from a sequence."},
	{"source", "timestamp.column.name", "STRING", NULL,
		"A column set from the clock at each change."},
	{"source", "key.fields", "LIST", NULL,
		"The columns that make a message's key, separated by commas."},
	{"source", "exactly.once.support", "STRING", "requested",
		"With required, a read_committed consumer sees each row once.",
		{"requested", "required"}},
	{"source", "topic.creation.default.partitions", "INT", NULL,
		"Create the topic if it is missing, with this many partitions.", COUNT_OR_DEFAULT},
	{"source", "topic.creation.default.replication.factor", "INT", NULL,
		"Create the topic if it is missing, with this many replicas.", COUNT_OR_DEFAULT},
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
is_count_or_default(const char *value)
{
	return is_count(value) || strcmp(value, "-1") == 0;
}

static bool
is_task_count(const char *value)
{
	return is_count(value) && int64_of(value) <= MAX_TASKS;
}

static bool
is_ratio(const char *value)
{
	char *end;
	double ratio = strtod(value, &end);

	return end != value && *end == '\0' && ratio >= 0 && ratio <= 1;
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

void
config_add(Config *config, const char *key, const char *value)
{
	config->keys = lappend(config->keys, (void *) key);
	config->values = lappend(config->values, (void *) value);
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

bool
config_given_is(const Config *config, const char *key, const char *word)
{
	const char *value = config_given(config, key);

	return value != NULL && pg_strcasecmp(value, word) == 0;
}

static bool
applies(const Setting *setting, const Config *config)
{
	return setting->class == NULL ||
		   config_given_is(config, "connector.class", setting->class);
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

bool
config_knows(const Config *config, const char *key)
{
	return find_setting(config, key) != NULL ||
		   ((key_suffix(key, READER_PREFIX) != NULL ||
			 key_suffix(key, MAPPING_PREFIX) != NULL) &&
			config_is(config, "connector.class", "sink"));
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

bool
config_is_jdbc(const Config *config)
{
	return config->jdbc != NULL;
}

/* The key goes in the error's column field too, where validate_connector finds it. */
void
refuse_key(const char *key, int sqlstate, const char *problem)
{
	ereport(ERROR, (errcode(sqlstate), errmsg("\"%s\" %s", key, problem),
					err_generic_string(PG_DIAG_COLUMN_NAME, key)));
	pg_unreachable();
}

void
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

/* A ConfigProblem for each key that is unknown, or wrong whatever the others say. */
List *
config_value_problems(const Config *config)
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

	if (config_is(config, "connector.class", "sink"))
		appendStringInfoString(&known,
							   ", " READER_PREFIX "<option>, " MAPPING_PREFIX "<column>");

	/* Without a class there is no telling which keys are unknown. */
	if (config_is(config, "connector.class", "sink") ||
		config_is(config, "connector.class", "source"))
		foreach(cell, config->keys)
			if (!config_knows(config, lfirst(cell)))
				add_problem(&problems, lfirst(cell),
							psprintf("is unknown; valid keys are %s", known.data));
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
