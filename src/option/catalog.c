/*
 * catalog.c
 *		The table of all options.
 *
 * Validation, defaults, parsing and the hints that list options all come from
 * here.  An option's name is also the name of its field.
 */
#include "postgres.h"

#include "option/catalog.h"
#include "option/registry.h"

/* clang-format off */
#define SERVER(field)		#field, LEVEL_SERVER, offsetof(ServerOptions, field)
#define MAPPING(field)		#field, LEVEL_MAPPING, offsetof(ServerOptions, field)
#define CREDENTIAL(field)	#field, LEVEL_SERVER | LEVEL_MAPPING, offsetof(ServerOptions, field)
#define TABLE(field)		#field, LEVEL_TABLE, offsetof(TableOptions, field)
#define COLUMN(field)		#field, LEVEL_COLUMN, offsetof(ColumnOptions, field)
#define ONE_OF(...)			.keywords = (const char *const[]) {__VA_ARGS__, NULL}

const OptionDef option_catalog[] = {
	{SERVER(brokers), OPTION_TEXT, .flags = OPTION_REQUIRED, .check = check_brokers},
	{SERVER(connect_timeout_ms), OPTION_INT, "10000", .min = 1},
	{SERVER(offset_fetch_timeout_ms), OPTION_INT, "30000", .min = 1},
	{SERVER(security_protocol), OPTION_KEYWORD, "PLAINTEXT",
	 ONE_OF("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")},
	{SERVER(sasl_mechanism), OPTION_KEYWORD,
	 ONE_OF("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "GSSAPI", "OAUTHBEARER")},
	{CREDENTIAL(sasl_username), OPTION_TEXT},
	{CREDENTIAL(sasl_password), OPTION_TEXT},
	{SERVER(ssl_ca_location), OPTION_TEXT, .flags = OPTION_SUPERUSER},
	{SERVER(ssl_ca_pem), OPTION_TEXT, .check = check_certificate_pem},
	{SERVER(ssl_crl_location), OPTION_TEXT, .flags = OPTION_SUPERUSER},
	{SERVER(ssl_verify_hostname), OPTION_BOOL, "true"},
	{SERVER(ssl_cert_location), OPTION_TEXT, .flags = OPTION_SUPERUSER},
	{SERVER(ssl_key_location), OPTION_TEXT, .flags = OPTION_SUPERUSER},
	{MAPPING(ssl_cert_pem), OPTION_TEXT, .check = check_certificate_pem},
	{MAPPING(ssl_key_pem), OPTION_TEXT, .check = check_key_pem},
	{SERVER(ssl_keystore_location), OPTION_TEXT, .flags = OPTION_SUPERUSER},
	{SERVER(ssl_key_password), OPTION_TEXT},
	{SERVER(sasl_kerberos_service_name), OPTION_TEXT, "kafka"},
	{SERVER(sasl_kerberos_principal), OPTION_TEXT, .flags = OPTION_SUPERUSER},
	{SERVER(sasl_kerberos_keytab), OPTION_TEXT, .flags = OPTION_SUPERUSER},
	{SERVER(oauth_token_url), OPTION_TEXT, .flags = OPTION_SUPERUSER, .check = check_url},
	{SERVER(oauth_scope), OPTION_TEXT},
	{SERVER(oauth_token_file), OPTION_TEXT, .flags = OPTION_SUPERUSER},
	{SERVER(oauth_extensions), OPTION_TEXT, .check = check_extensions},
	{SERVER(schema_registry_url), OPTION_TEXT, .check = check_urls},
	{SERVER(schema_registry_ca_location), OPTION_TEXT, .flags = OPTION_SUPERUSER},
	{SERVER(schema_registry_cert_location), OPTION_TEXT, .flags = OPTION_SUPERUSER},
	{SERVER(schema_registry_key_location), OPTION_TEXT, .flags = OPTION_SUPERUSER},
	{MAPPING(schema_registry_token), OPTION_TEXT, .check = check_bearer_token},
	{MAPPING(schema_registry_username), OPTION_TEXT},
	{MAPPING(schema_registry_password), OPTION_TEXT},

	{TABLE(topic), OPTION_TEXT, .flags = OPTION_REQUIRED, .check = check_topic},
	{TABLE(format), OPTION_KEYWORD, "json", ONE_OF("json", "csv", "avro", "protobuf", "raw")},
	{TABLE(batch_size), OPTION_INT, "10000", .min = 1},
	{TABLE(batch_timeout_ms), OPTION_INT, .min = 1},
	{TABLE(start_offset), OPTION_TEXT, "earliest", .check = check_start_point},
	{TABLE(end_offset), OPTION_KEYWORD, "none", ONE_OF("none", "latest")},
	{TABLE(consumer_group), OPTION_TEXT},
	{TABLE(offset_storage), OPTION_KEYWORD, "none", ONE_OF("none", "kafka", "gp", "table")},
	{TABLE(consume), OPTION_KEYWORD, "always", ONE_OF("always", "writes")},
	{TABLE(error_action), OPTION_KEYWORD, "fail", ONE_OF("fail", "skip", "keep")},
	{TABLE(error_limit), OPTION_INT, "0"},
	{TABLE(csv_delimiter), OPTION_TEXT, ",", OPTION_CSV_ONLY, .check = check_character},
	{TABLE(csv_quote), OPTION_TEXT, "\"", OPTION_CSV_ONLY, .check = check_character},
	{TABLE(csv_escape), OPTION_TEXT, NULL, OPTION_CSV_ONLY, .check = check_character},
	{TABLE(csv_header), OPTION_KEYWORD, "false", OPTION_CSV_ONLY | OPTION_TAKES_BOOL,
	 ONE_OF("false", "true", "match")},
	{TABLE(csv_null), OPTION_TEXT, "", OPTION_CSV_ONLY | OPTION_MAY_BE_EMPTY},
	{TABLE(max_messages), OPTION_INT, "0"},
	{TABLE(timestamp_skew_ms), OPTION_INT},
	{TABLE(on_data_loss), OPTION_KEYWORD, "warn", ONE_OF("warn", "fail")},
	{TABLE(isolation_level), OPTION_KEYWORD, "read_committed",
	 ONE_OF("read_committed", "read_uncommitted")},
	{TABLE(envelope), OPTION_KEYWORD, "auto",
	 ONE_OF("auto", "none", "debezium", "debezium_flat", "canal", "maxwell", "goldengate")},
	{TABLE(tombstones), OPTION_KEYWORD, ONE_OF("keep", "skip")},
	{TABLE(nul_chars), OPTION_KEYWORD, "fail", ONE_OF("fail", "strip", "replace")},
	{TABLE(encoding), OPTION_TEXT, "UTF8"},
	{TABLE(avro_schema), OPTION_TEXT},
	{TABLE(avro_reader_schema), OPTION_TEXT},
	{TABLE(protobuf_descriptor), OPTION_TEXT},
	{TABLE(protobuf_message), OPTION_TEXT},
	{TABLE(schema_subject), OPTION_TEXT},
	{TABLE(key_format), OPTION_KEYWORD, "auto",
	 ONE_OF("auto", "text", "int", "json", "avro", "protobuf")},
	{TABLE(key_avro_schema), OPTION_TEXT},
	{TABLE(key_schema_subject), OPTION_TEXT},
	{TABLE(compression), OPTION_KEYWORD, "lz4", ONE_OF("none", "gzip", "snappy", "lz4", "zstd")},
	{TABLE(delivery_timeout_ms), OPTION_INT, "60000", .min = 1},
	{TABLE(idempotent), OPTION_BOOL, "true"},
	{TABLE(transactional), OPTION_BOOL, "false"},
	{TABLE(write_timestamp), OPTION_BOOL, "false"},

	{COLUMN(path), OPTION_TEXT},
	{COLUMN(epoch), OPTION_KEYWORD, ONE_OF("days", "s", "ms", "us", "ns")},
	{COLUMN(header), OPTION_TEXT},
	{COLUMN(decimal), OPTION_KEYWORD, ONE_OF("text", "base64")},
	{COLUMN(origin), OPTION_KEYWORD, "row", ONE_OF("row", "key", "envelope", "schema")},
	{COLUMN(decode), OPTION_KEYWORD, ONE_OF("json", "base64", "hex")},
	{COLUMN(null_if), OPTION_TEXT, .flags = OPTION_MAY_BE_EMPTY},
	{COLUMN(time_format), OPTION_TEXT},

	{"mpp_execute", LEVEL_WRAPPER | LEVEL_SERVER | LEVEL_TABLE, 0, OPTION_GREENPLUM,
	 ONE_OF("all segments", "master", "coordinator", "any")},
	{"num_segments", LEVEL_SERVER, 0, OPTION_GREENPLUM, .min = 1},
	{NULL}
};

/* All of librdkafka's but "random", which would scatter a key's messages and lose their order. */
const OptionDef partitioner_option =
	{TUNING_PREFIX "partitioner", .kind = OPTION_KEYWORD,
	 ONE_OF("murmur2_random", "murmur2", "consistent_random", "consistent", "fnv1a_random", "fnv1a")};
/* clang-format on */

/*
 * The librdkafka properties that "rdkafka.*" may set.  None of them names a
 * file, a host or code, or bears on acknowledgements, ordering or offsets.
 * Only a superuser may set "debug".
 */
const char *const tuning_properties[] = {"batch.num.messages",
										 "batch.size",
										 "broker.address.family",
										 "client.id",
										 "client.rack",
										 "compression.level",
										 "connections.max.idle.ms",
										 "debug",
										 "fetch.error.backoff.ms",
										 "fetch.max.bytes",
										 "fetch.min.bytes",
										 "fetch.wait.max.ms",
										 "linger.ms",
										 "max.partition.fetch.bytes",
										 "message.max.bytes",
										 "metadata.max.age.ms",
										 "partitioner",
										 "queue.buffering.max.kbytes",
										 "queue.buffering.max.messages",
										 "queued.max.messages.kbytes",
										 "queued.min.messages",
										 "receive.message.max.bytes",
										 "reconnect.backoff.max.ms",
										 "reconnect.backoff.ms",
										 "request.timeout.ms",
										 "retry.backoff.ms",
										 "socket.keepalive.enable",
										 "socket.receive.buffer.bytes",
										 "socket.send.buffer.bytes",
										 "socket.timeout.ms",
										 "sticky.partitioning.linger.ms",
										 "transaction.timeout.ms",
										 NULL};
