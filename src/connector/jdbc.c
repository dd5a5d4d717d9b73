/*
 * jdbc.c
 *		Translates a JDBC sink's configuration into a native one.
 *
 * Each key is translated, known to leave the tables the same, or refused.  A problem
 * never repeats a value, since a key that we do not know may hold a password.
 */
#include "postgres.h"

#include "connector/jdbc.h"
#include "util/json.h"
#include "util/strings.h"

#define DEBEZIUM 1
#define CONFLUENT 2
#define BOTH (DEBEZIUM | CONFLUENT)

#define ONLY(...)                                                                        \
	.values = (const char *const[])                                                      \
	{                                                                                    \
		__VA_ARGS__, NULL                                                                \
	}
#define NEVER                                                                            \
	.values = (const char *const[])                                                      \
	{                                                                                    \
		NULL                                                                             \
	}

#define UTC ONLY("UTC", "Etc/UTC", "GMT", "Z"), .cure = "times are stored in UTC"
#define KEY_MODES                                                                        \
	ONLY("none", "record_key", "record_value"),                                          \
		.cure = "a row's key comes from the message's key or value"
#define DEFAULT_NAMING(...)                                                              \
	ONLY(__VA_ARGS__), .cure = "name tables with collection.name.format or a RegexRouter"

typedef struct JdbcKey
{
	int classes;
	const char *pattern;	   /* as the shell reads it; the first that matches counts */
	const char *native;		   /* the key that gets its value as it is, if one does */
	const char *const *values; /* those that are allowed; NULL for any */
	const char *cure;
} JdbcKey;

/* clang-format off */
static const JdbcKey jdbc_keys[] = {
	/* Read by the functions below */
	{BOTH, "connector.class"},
	{BOTH, "insert.mode", "insert.mode", ONLY("insert", "upsert"),
		.cure = "upsert also adds the rows that update would pass over"},
	{BOTH, "delete.enabled", ONLY("true", "false")},
	{BOTH, "table.name.format"},
	{BOTH, "key.converter"},
	{BOTH, "value.converter"},
	{BOTH, "transforms"},
	{BOTH, "transforms.*"},
	{BOTH, "consumer.override.isolation.level", "reader.isolation_level"},
	{BOTH, "consumer.override.auto.offset.reset"},
	{BOTH, "consumer.override.group.id"},
	{DEBEZIUM, "collection.name.format"},
	{DEBEZIUM, "primary.key.mode", KEY_MODES},
	{DEBEZIUM, "primary.key.fields"},
	{DEBEZIUM, "schema.evolution", ONLY("none", "validate-only", "basic")},
	{DEBEZIUM, "truncate.enabled", ONLY("true", "false")},
	{DEBEZIUM, "quote.identifiers", ONLY("true", "false")},
	{DEBEZIUM, "field.include.list"},
	{DEBEZIUM, "field.exclude.list"},
	{CONFLUENT, "pk.mode", KEY_MODES},
	{CONFLUENT, "pk.fields"},
	{CONFLUENT, "quote.sql.identifiers", ONLY("always", "never")},
	{CONFLUENT, "fields.whitelist"},

	/* Refused, but for a value that changes nothing */
	{BOTH, "foreign.table", NEVER, .cure = "use topics, or the connector.class sink"},
	{BOTH, "predicates", NEVER, .cure = "make a connector for each set of topics"},
	{BOTH, "consumer.override.bootstrap.servers", NEVER,
		.cure = "give the key server the name of a foreign server with those brokers"},
	{BOTH, "*.converter.schema.content", NEVER,
		.cure = "declare the columns in a foreign table, and use the connector.class sink"},
	{BOTH, "key.converter.encoding", ONLY("UTF-8", "UTF8")},
	{DEBEZIUM, "pk.mode", NEVER, .cure = "this class calls it primary.key.mode"},
	{DEBEZIUM, "pk.fields", NEVER, .cure = "this class calls it primary.key.fields"},
	{DEBEZIUM, "use.time.zone", UTC},
	{DEBEZIUM, "database.time_zone", UTC},
	{DEBEZIUM, "hibernate.jdbc.time_zone", UTC},
	{DEBEZIUM, "hibernate.default_schema", NEVER,
		.cure = "put the schema in collection.name.format"},
	{DEBEZIUM, "collection.naming.strategy",
		DEFAULT_NAMING("io.debezium.sink.naming.DefaultCollectionNamingStrategy")},
	{DEBEZIUM, "table.naming.strategy",
		DEFAULT_NAMING("io.debezium.connector.jdbc.naming.DefaultTableNamingStrategy",
					   "io.debezium.sink.naming.DefaultCollectionNamingStrategy")},
	{DEBEZIUM, "collection.table.format", DEFAULT_NAMING("${table}")},
	{DEBEZIUM, "column.naming.strategy",
		ONLY("io.debezium.connector.jdbc.naming.DefaultColumnNamingStrategy",
			 "io.debezium.sink.naming.DefaultColumnNamingStrategy"),
		.cure = "a column has its field's name"},
	{DEBEZIUM, "cloud.events.schema.name.pattern", ONLY(".*CloudEvents\\.Envelope$"),
		.cure = "CloudEvents are not unwrapped"},
	{CONFLUENT, "db.timezone", UTC},
	{CONFLUENT, "timestamp.fields.list", NEVER,
		.cure = "use the connector.class sink, and a foreign table with the column option epoch"},

	/* Of no consequence to the tables.  batch.size is a JDBC batch, not a transaction. */
	{BOTH, "batch.size"},
	{BOTH, "dialect.*"},
	{BOTH, "tasks.max.enforce"},
	{BOTH, "config.action.reload"},
	{BOTH, "*.plugin.version"},
	{BOTH, "predicates.*"},
	{BOTH, "errors.retry.*"},
	{BOTH, "errors.log.*"},
	{BOTH, "errors.deadletterqueue.*"},
	{BOTH, "header.converter"},
	{BOTH, "header.converter.*"},
	{BOTH, "*.converter.schemas.enable", ONLY("true", "false")},
	{BOTH, "*.converter.schemas.cache.*"},
	{BOTH, "*.converter.decimal.format"},
	{BOTH, "*.converter.replace.null.with.default"},
	{BOTH, "*.converter.ignore.default.for.nullables"},
	{BOTH, "*.converter.auto.register.schemas"},
	{BOTH, "*.converter.subject.name.strategy"},
	{BOTH, "*.converter.*.subject.name.strategy"},
	{BOTH, "*.converter.enhanced.avro.schema.support"},
	{BOTH, "*.converter.connect.meta.data"},
	{BOTH, "*.converter.use.latest.version", ONLY("false"),
		.cure = "each message is read by its own schema"},
	{BOTH, "consumer.override.max.poll.*"},
	{BOTH, "consumer.override.fetch.*"},
	{BOTH, "consumer.override.*.ms"},
	{BOTH, "consumer.override.*.bytes"},
	{BOTH, "consumer.override.client.*"},
	{BOTH, "consumer.override.group.protocol"},
	{BOTH, "consumer.override.group.instance.id"},
	{BOTH, "consumer.override.partition.assignment.strategy"},
	{BOTH, "consumer.override.allow.auto.create.topics"},
	{BOTH, "consumer.override.enable.auto.commit"},
	{BOTH, "consumer.override.security.protocol"},
	{DEBEZIUM, "hibernate.*"},
	{DEBEZIUM, "flush.max.retries"},
	{DEBEZIUM, "flush.retry.delay.ms"},
	{DEBEZIUM, "use.reduction.buffer"},
	{DEBEZIUM, "keyed.message.batch.mode"},
	{DEBEZIUM, "enable.sces"},
	{CONFLUENT, "max.retries"},
	{CONFLUENT, "retry.backoff.ms"},
	{CONFLUENT, "table.types"},
	{CONFLUENT, "trim.sensitive.log"},
	{CONFLUENT, "mssql.use.merge.holdlock"},
	{CONFLUENT, "replace.null.with.default"},
	{CONFLUENT, "date.timezone"},
	{CONFLUENT, "date.calendar.system"},
	{CONFLUENT, "timestamp.precision.mode"},
	{CONFLUENT, "string.output.value.column.name"},
};

static const struct
{
	const char *class;
	const char *format; /* NULL if it is only for keys */
	const char *key_format;
} converters[] = {
	{"org.apache.kafka.connect.json.JsonConverter", "json", "json"},
	{"io.confluent.connect.json.JsonSchemaConverter", "json", "json"},
	{"io.confluent.connect.avro.AvroConverter", "avro", "avro"},
	{"io.confluent.connect.protobuf.ProtobufConverter", "protobuf", "protobuf"},
	{"org.apache.kafka.connect.storage.StringConverter", NULL, "text"},
	{"org.apache.kafka.connect.converters.IntegerConverter", NULL, "int"},
	{"org.apache.kafka.connect.converters.LongConverter", NULL, "int"},
};
/* clang-format on */

static void
refuse(Config *native, const char *key, const char *text)
{
	add_problem(&native->jdbc->problems, key, text);
}

/* Sets a native key because of a written one.  The user may have set it too. */
static void
set_native(Config *native, const char *key, const char *value, const char *origin)
{
	if (config_given(native, key) == NULL)
	{
		config_add(native, key, value);
		config_add(&native->jdbc->origins, key, origin);
	}
	else if (!config_is(native, key, value))
		refuse(native, origin,
			   psprintf("is at odds with %s; remove one of them",
						config_given(&native->jdbc->origins, key)));
}

static bool
is_allowed(const JdbcKey *known, const char *value)
{
	if (known->values == NULL)
		return true;
	for (const char *const *allowed = known->values; *allowed != NULL; allowed++)
		if (pg_strcasecmp(*allowed, value) == 0)
			return true;
	return false;
}

static const char *
refusal(const JdbcKey *known)
{
	List *values = NIL;
	const char *rule;

	for (const char *const *allowed = known->values; *allowed != NULL; allowed++)
		values = lappend(values, (void *) *allowed);
	rule = values == NIL ? "is not supported"
						 : psprintf("must be %s", join_strings(values, " or "));
	return known->cure != NULL ? psprintf("%s: %s", rule, known->cure) : rule;
}

static void
take_key(Config *native, const char *key, const char *value)
{
	int class = native->jdbc->is_debezium ? DEBEZIUM : CONFLUENT;

	for (const JdbcKey *known = jdbc_keys; known < jdbc_keys + lengthof(jdbc_keys);
		 known++)
	{
		if (!(known->classes & class) || fnmatch(known->pattern, key, 0) != 0)
			continue;
		if (!is_allowed(known, value))
			refuse(native, key, refusal(known));
		else if (known->native != NULL)
			set_native(native, known->native, value, key);
		return;
	}

	if (config_knows(native, key))
		set_native(native, key, value, key);
	else
		refuse(native, key,
			   "is unknown to this class, and might change what is stored; remove it if "
			   "it does not");
}

static void
take_converter(Config *native, const Config *given, bool for_key)
{
	const char *key = for_key ? "key.converter" : "value.converter";
	const char *option = for_key ? "reader.key_format" : "reader.format";
	const char *class = config_given(given, key);

	if (class == NULL)
		return;
	for (int i = 0; i < lengthof(converters); i++)
	{
		const char *format = for_key ? converters[i].key_format : converters[i].format;

		if (format != NULL && (strcmp(class, converters[i].class) == 0 ||
							   strcmp(class, strrchr(converters[i].class, '.') + 1) == 0))
		{
			set_native(native, option, format, key);
			return;
		}
	}
	refuse(native, key,
		   psprintf("is not supported; if the messages are JSON, or Avro or Protobuf in "
					"Confluent's framing, remove it and set %s",
					option));
}

/* Kafka Connect names a key's fields, and a native sink its columns. */
static char *
key_columns_json(const Jdbc *jdbc)
{
	List *names = NIL;
	ListCell *cell;

	foreach(cell, jdbc->key_fields)
		names = lappend(names, json_quote(jdbc_folded_name(jdbc, lfirst(cell))));
	return psprintf("[%s]", join_strings(names, ", "));
}

static void
take_primary_key(Config *native, const Config *given)
{
	Jdbc *jdbc = native->jdbc;
	const char *mode = jdbc->is_debezium ? "primary.key.mode" : "pk.mode";
	const char *fields = jdbc->is_debezium ? "primary.key.fields" : "pk.fields";
	bool by_key = config_given_is(given, mode, "record_key");
	bool upserts = config_is(native, "insert.mode", "upsert");

	if (!by_key && !config_given_is(given, mode, "record_value"))
	{
		if (upserts &&
			(config_given(given, mode) == NULL || config_given_is(given, mode, "none")))
			refuse(native, mode,
				   "must be record_key or record_value with insert.mode upsert");
		return;
	}

	set_native(native, "pk.mode", by_key ? "record_key" : "record_value", mode);
	jdbc->key_fields = config_list(given, fields);
	if (jdbc->key_fields != NIL)
		set_native(native, "pk.fields", key_columns_json(jdbc), fields);
	else if (!by_key && upserts)
		refuse(native, fields, "is required with record_value; name the key's fields");

	/* Where the key is not used, its converter is often one that would misread it. */
	if (by_key)
		take_converter(native, given, true);
}

static void
take_table_format(Config *native, const Config *given)
{
	Jdbc *jdbc = native->jdbc;
	const char *key = "collection.name.format";
	const char *problem;

	if (!jdbc->is_debezium || config_given(given, key) == NULL)
		key = "table.name.format";
	jdbc->table_format = config_given(given, key);
	if (jdbc->table_format == NULL)
		jdbc->table_format = "${topic}";
	else if ((problem = jdbc_format_problem(jdbc)) != NULL)
		refuse(native, key, problem);
	else
		set_native(native, "table.name.format", jdbc->table_format, key);
}

static List *
field_list(Config *native, const Config *given, const char *key)
{
	const char *value = config_given(given, key);

	if (value != NULL && native->jdbc->is_debezium && strchr(value, ':') != NULL)
		refuse(native, key,
			   "cannot name a topic before a field; make a connector for that topic");
	return config_list(given, key);
}

static void
take_debezium_keys(Config *native, const Config *given)
{
	Jdbc *jdbc = native->jdbc;

	jdbc->keeps_case = config_given_is(given, "quote.identifiers", "true");
	jdbc->included_fields = field_list(native, given, "field.include.list");
	jdbc->excluded_fields = field_list(native, given, "field.exclude.list");
	if (jdbc->included_fields != NIL && jdbc->excluded_fields != NIL)
		refuse(native, "field.exclude.list", "cannot be given with field.include.list");

	if (config_given(given, "schema.evolution") != NULL)
	{
		bool evolves = config_given_is(given, "schema.evolution", "basic");

		set_native(native, "auto.create", evolves ? "true" : "false", "schema.evolution");
		set_native(native, "auto.evolve", evolves ? "true" : "false", "schema.evolution");
	}

	/* ExtractNewRecordState drops truncates before the sink sees them. */
	if (config_given_is(given, "truncate.enabled", "true") && !jdbc->unwraps)
		set_native(native, "truncate.enabled", "true", "truncate.enabled");
}

static void
take_confluent_keys(Config *native, const Config *given)
{
	Jdbc *jdbc = native->jdbc;

	jdbc->keeps_case = !config_given_is(given, "quote.sql.identifiers", "never");
	jdbc->included_fields = field_list(native, given, "fields.whitelist");

	/* This sink knows nothing of change events, so none is to be inferred. */
	if (!jdbc->unwraps && config_given(native, "reader.envelope") == NULL)
		set_native(native, "reader.envelope", "auto", "connector.class");
}

/* By default it goes on where Kafka Connect's connector of its name stopped. */
static void
take_start(Config *native, const Config *given)
{
	const char *reset = "consumer.override.auto.offset.reset";
	const char *group = config_given(given, "consumer.override.group.id");
	const char *name = config_given(given, "name");

	if (config_given(native, "offsets.initial") == NULL)
	{
		set_native(native, "offsets.initial", "group", "connector.class");
		if (config_given(given, reset) != NULL &&
			!config_given_is(given, reset, "earliest"))
			refuse(native, reset,
				   "must be earliest, unless offsets.initial says where to start");
	}
	if (group != NULL && name != NULL && config_is(native, "offsets.initial", "group") &&
		strcmp(group, psprintf("connect-%s", name)) != 0)
		refuse(native, "consumer.override.group.id",
			   "must be connect-<name>; remove it, and give that group's offsets to "
			   "kafka.set_connector_offsets() before the first batch");
}

Config
jdbc_translate(Config written)
{
	Config native = {NIL, NIL};
	Config given = {NIL, NIL};
	Jdbc *jdbc;
	ListCell *key;
	ListCell *value;

	if (!config_given_is(&written, "connector.class", DEBEZIUM_SINK) &&
		!config_given_is(&written, "connector.class", CONFLUENT_SINK))
		return written;
	jdbc = native.jdbc = palloc0(sizeof(Jdbc));
	jdbc->is_debezium = config_given_is(&written, "connector.class", DEBEZIUM_SINK);
	config_add(&native, "connector.class", "sink");

	forboth(key, written.keys, value, written.values)
	{
		/* A native value's spaces may count, as in reader.csv_delimiter. */
		bool is_exact = strcmp(lfirst(key), "name") == 0 ||
						key_suffix(lfirst(key), READER_PREFIX) != NULL;
		const char *text = is_exact ? lfirst(value) : config_trimmed(lfirst(value));

		if (is_jdbc_secret(lfirst(key)))
			continue;
		config_add(&jdbc->written, lfirst(key), lfirst(value));

		/* Kafka Connect's tools write an empty value for a key that is not set. */
		if (is_exact || text[0] != '\0')
		{
			config_add(&given, lfirst(key), text);
			take_key(&native, lfirst(key), text);
		}
	}

	jdbc_read_transforms(jdbc, &given);
	if (jdbc->unwraps)
		set_native(&native, "reader.envelope", "debezium", "transforms");
	if (config_given_is(&given, "delete.enabled", "true") && !jdbc->drops_deletes)
		set_native(&native, "delete.enabled", "true", "delete.enabled");

	if (jdbc->is_debezium)
		take_debezium_keys(&native, &given);
	else
		take_confluent_keys(&native, &given);
	take_converter(&native, &given, false);
	take_primary_key(&native, &given);
	take_table_format(&native, &given);
	take_start(&native, &given);
	return native;
}
