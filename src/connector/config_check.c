/*
 * config_check.c
 *		All that can be wrong with a configuration, short of its tables and topics.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "miscadmin.h"

#include "connector/jdbc.h"
#include "connector/naming.h"
#include "connector/pattern.h"
#include "connector/tables.h"
#include "connector/source.h"
#include "kafka/client.h"
#include "option/catalog.h"
#include "util/guard.h"
#include "util/strings.h"

#define OWN_POSITIONS "a sink keeps its own positions; see offsets.initial"
#define FOR_WRITING "it is for writing to Kafka"

/* The options of a foreign table that are not the user's to set for a sink. */
static const struct
{
	const char *name;
	const char *reason;
} withheld_options[] = {
	{"topic", "use topics or topics.regex"},
	{"start_offset", OWN_POSITIONS},
	{"end_offset", OWN_POSITIONS},
	{"consumer_group", OWN_POSITIONS},
	{"offset_storage", OWN_POSITIONS},
	{"consume", OWN_POSITIONS},
	{"timestamp_skew_ms", OWN_POSITIONS},
	{"max_messages", "use batch.size"},
	{"batch_timeout_ms", "use poll.interval.ms"},
	{"error_action", "use errors.tolerance"},
	{"error_limit", "use errors.tolerance"},
	{"tombstones", "use delete.enabled"},
	{"mpp_execute", "a sink chooses where it reads"},
	{"compression", FOR_WRITING},
	{"delivery_timeout_ms", FOR_WRITING},
	{"idempotent", FOR_WRITING},
	{"transactional", FOR_WRITING},
	{"write_timestamp", FOR_WRITING},
};

static bool
has(const Config *config, const char *key)
{
	return config_given(config, key) != NULL;
}

/* Runs a check that raises an error, and blames the key for it. */
static bool
passes(void (*check)(void *arg), void *arg, const char *key, List **problems)
{
	ErrorData *error = run_check(check, arg);

	if (error != NULL)
		add_problem(problems, key,
					error->hint != NULL
						? psprintf("is not valid: %s (%s)", error->message, error->hint)
						: psprintf("is not valid: %s", error->message));
	return error == NULL;
}

static void
try_topic_names(void *topics)
{
	ListCell *cell;

	foreach(cell, (List *) topics)
		check_topic("topics", lfirst(cell));
}

/* The format may be left to be inferred, and then CSV's options must suit CSV. */
static void
try_reader_options(void *options)
{
	List *all = list_make1(make_option("topic", "any"));
	ListCell *cell;

	foreach(cell, (List *) options)
	{
		const OptionDef *def = option_by_name(((DefElem *) lfirst(cell))->defname);

		if (def != NULL && (def->flags & OPTION_CSV_ONLY))
			all = lcons(make_option("format", "csv"), all);
		all = lappend(all, lfirst(cell));
	}
	check_tuning(parse_table_options(all)->tuning, GetUserId());
}

static void
try_reader_option(void *option)
{
	TableOptions ignored = {0};

	check_tuning(parse_options(list_make2(make_option("topic", "any"), option),
							   LEVEL_TABLE, &ignored),
				 GetUserId());
}

static void
check_reader(const Config *config, List **problems)
{
	List *options = config_reader_options(config);
	int before = list_length(*problems);
	const char *key = NULL;
	ListCell *cell;

	foreach(cell, options)
	{
		DefElem *option = lfirst(cell);
		const char *reason = NULL;

		key = psprintf(READER_PREFIX "%s", option->defname);
		for (int i = 0; i < lengthof(withheld_options); i++)
			if (strcmp(withheld_options[i].name, option->defname) == 0)
				reason = withheld_options[i].reason;
		if (reason != NULL)
			add_problem(problems, key, psprintf("cannot be set: %s", reason));
		else
			passes(try_reader_option, option, key, problems);
	}
	if (key != NULL && list_length(*problems) == before)
		passes(try_reader_options, options,
			   has(config, "reader.format") ? "reader.format" : key, problems);
}

/* For a sink that names topics in place of a foreign table. */
static void
check_topics(const Config *config, List **problems)
{
	const char *regex = config_given(config, "topics.regex");
	const char *problem = NULL;
	List *topics = config_topics(config);
	ListCell *cell;

	if (!config_is_jdbc(config))
		problem = table_format_problem(config_text(config, "table.name.format"));
	if (problem != NULL)
		add_problem(problems, "table.name.format", problem);
	else if (has(config, "table.name") && has(config, "table.name.format"))
		add_problem(problems, "table.name", "cannot be given with table.name.format");

	if (regex != NULL && has(config, "topics"))
		add_problem(problems, "topics.regex", "cannot be given with topics");
	else if (regex != NULL && (problem = pattern_problem(regex)) != NULL)
		add_problem(problems, "topics.regex", problem);
	else if (regex == NULL && topics == NIL)
		add_problem(problems, "topics",
					"must name a topic, unless topics.regex is given");
	else if (list_has_repeats(topics))
		add_problem(problems, "topics", "names a topic twice");
	else
		passes(try_topic_names, topics, "topics", problems);

	if (has(config, "foreign.table"))
		add_problem(problems, "foreign.table",
					"cannot be given with topics or topics.regex");
	foreach(cell, config_expression_keys(config))
		add_problem(
			problems, lfirst(cell),
			"reads a foreign table's columns, so it needs foreign.table in place of topics; kafka.infer_table() writes one");
	check_reader(config, problems);
}

/* For a connector between a foreign table and an ordinary one. */
static void
check_pair(const Config *config, List **problems)
{
	bool is_sink = config_is(config, "connector.class", "sink");
	ListCell *cell;

	if (!has(config, "foreign.table"))
		add_problem(problems, "foreign.table",
					is_sink ? "is required, unless topics or topics.regex is given"
							: "is required");
	if (is_sink && !has(config, "foreign.table"))
		return;
	if (!has(config, "table.name"))
		add_problem(problems, "table.name", "is required");

	foreach(cell, config->keys)
		if (is_sink && (strcmp(lfirst(cell), "server") == 0 ||
						strcmp(lfirst(cell), "table.name.format") == 0 ||
						key_suffix(lfirst(cell), READER_PREFIX) != NULL))
			add_problem(problems, lfirst(cell),
						"goes with topics or topics.regex, and not with foreign.table");
}

static void
check_mapping_keys(const Config *config, List **problems)
{
	ListCell *cell;

	foreach(cell, config->keys)
	{
		const char *column = key_suffix(lfirst(cell), MAPPING_PREFIX);

		if (column != NULL && (column[0] == '\0' || strlen(column) >= NAMEDATALEN))
			add_problem(problems, lfirst(cell),
						"must end with a column's name, of 1 to 63 bytes");
	}
	if (has(config, MAPPING_PREFIX DELETED_COLUMN) &&
		config_is(config, "delete.mode", "soft"))
		add_problem(problems, MAPPING_PREFIX DELETED_COLUMN,
					"cannot be given with delete.mode soft, which sets that column");
}

static void
check_sink(const Config *config, List **problems)
{
	static const char *const never_empty[] = {"server", "version.field",
											  "unavailable.value.placeholder"};
	bool upserts = config_is(config, "insert.mode", "upsert");
	bool deletes = config_is(config, "delete.enabled", "true");

	if (upserts && config_key_columns(config) == NIL &&
		!config_is(config, "pk.mode", "record_key"))
		add_problem(problems, "pk.fields",
					"is required with insert.mode upsert, unless pk.mode is record_key");
	if (list_has_repeats(config_key_columns(config)))
		add_problem(problems, "pk.fields", "names a column twice");
	if (!upserts && deletes)
		add_problem(problems, "delete.enabled", "needs insert.mode upsert");
	if (!upserts && has(config, "version.field"))
		add_problem(problems, "version.field", "needs insert.mode upsert");
	if (!deletes && config_is(config, "delete.mode", "soft"))
		add_problem(problems, "delete.mode", "soft needs delete.enabled");
	if (has(config, "errors.max.ratio") && !config_is(config, "errors.tolerance", "all"))
		add_problem(problems, "errors.max.ratio", "needs errors.tolerance all");
	check_mapping_keys(config, problems);
	for (int i = 0; i < lengthof(never_empty); i++)
		if (config_is(config, never_empty[i], ""))
			add_problem(problems, never_empty[i], "must not be empty");
}

static List *
native_problems(const Config *config)
{
	bool is_sink = config_is(config, "connector.class", "sink");
	List *problems = config_value_problems(config);

	if (is_sink &&
		(has(config, "topics") || has(config, "topics.regex") || config_is_jdbc(config)))
		check_topics(config, &problems);
	else
		check_pair(config, &problems);

	if (is_sink)
		check_sink(config, &problems);
	else
		source_check_config(config, &problems);
	return problems;
}

/* Returns a ConfigProblem for each, under the key that the user wrote. */
List *
config_problems(const Config *config)
{
	List *problems = NIL;
	ListCell *cell;

	if (!config_is_jdbc(config))
		return native_problems(config);

	/* What could not be translated would only be reported again, as missing. */
	if (config->jdbc->problems != NIL)
		return config->jdbc->problems;
	foreach(cell, native_problems(config))
	{
		const ConfigProblem *problem = lfirst(cell);
		const char *origin = config_given(&config->jdbc->origins, problem->key);

		add_problem(&problems, origin != NULL ? origin : problem->key,
					key_suffix(problem->text, psprintf("\"%s\" ", problem->key)));
	}
	return problems;
}
