/*
 * option.h
 *		The options of servers, user mappings, tables and columns, parsed.
 *
 * Text that was not set is NULL.  Keywords are numbered in the order in which
 * catalog.c lists them.
 */
#ifndef KAFKA_FDW_OPTION_H
#define KAFKA_FDW_OPTION_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

typedef enum SecurityProtocol
{
	PROTOCOL_PLAINTEXT,
	PROTOCOL_SSL,
	PROTOCOL_SASL_PLAINTEXT,
	PROTOCOL_SASL_SSL
} SecurityProtocol;

typedef enum SaslMechanism
{
	MECHANISM_UNSET = -1,
	MECHANISM_PLAIN,
	MECHANISM_SCRAM_SHA_256,
	MECHANISM_SCRAM_SHA_512,
	MECHANISM_GSSAPI,
	MECHANISM_OAUTHBEARER
} SaslMechanism;

typedef enum Format
{
	FORMAT_JSON,
	FORMAT_CSV,
	FORMAT_AVRO,
	FORMAT_PROTOBUF,
	FORMAT_RAW
} Format;

typedef enum EndOffset
{
	END_NONE,
	END_LATEST
} EndOffset;

typedef enum OffsetStorage
{
	STORAGE_NONE,
	STORAGE_KAFKA,
	STORAGE_GP, /* read as STORAGE_KAFKA */
	STORAGE_TABLE
} OffsetStorage;

typedef enum Consume
{
	CONSUME_ALWAYS,
	CONSUME_WRITES
} Consume;

typedef enum ErrorAction
{
	ON_ERROR_FAIL,
	ON_ERROR_SKIP,
	ON_ERROR_KEEP
} ErrorAction;

typedef enum CsvHeader
{
	CSV_HEADER_FALSE,
	CSV_HEADER_TRUE,
	CSV_HEADER_MATCH
} CsvHeader;

typedef enum DataLossAction
{
	ON_LOSS_WARN,
	ON_LOSS_FAIL
} DataLossAction;

typedef enum Isolation
{
	ISOLATION_READ_COMMITTED,
	ISOLATION_READ_UNCOMMITTED
} Isolation;

typedef enum Envelope
{
	ENVELOPE_AUTO,
	ENVELOPE_NONE,
	ENVELOPE_DEBEZIUM,
	ENVELOPE_DEBEZIUM_FLAT,
	ENVELOPE_CANAL,
	ENVELOPE_MAXWELL,
	ENVELOPE_GOLDENGATE
} Envelope;

/* Whether the messages are changes to a database's rows. */
static inline bool
is_change_envelope(Envelope envelope)
{
	return envelope >= ENVELOPE_DEBEZIUM;
}

static inline bool
is_debezium_envelope(Envelope envelope)
{
	return envelope == ENVELOPE_DEBEZIUM || envelope == ENVELOPE_DEBEZIUM_FLAT;
}

typedef enum KeyFormat
{
	KEY_AUTO,
	KEY_TEXT,
	KEY_INT,
	KEY_JSON,
	KEY_AVRO,
	KEY_PROTOBUF
} KeyFormat;

typedef enum Tombstones
{
	TOMBSTONES_UNSET = -1, /* read as the envelope's default */
	TOMBSTONES_KEEP,
	TOMBSTONES_SKIP
} Tombstones;

typedef enum NulChars
{
	NUL_FAIL,
	NUL_STRIP,
	NUL_REPLACE
} NulChars;

typedef enum Compression
{
	COMPRESSION_NONE,
	COMPRESSION_GZIP,
	COMPRESSION_SNAPPY,
	COMPRESSION_LZ4,
	COMPRESSION_ZSTD
} Compression;

typedef enum EpochUnit
{
	EPOCH_UNSET = -1,
	EPOCH_DAYS,
	EPOCH_S,
	EPOCH_MS,
	EPOCH_US,
	EPOCH_NS
} EpochUnit;

typedef enum DecimalSpelling
{
	DECIMAL_UNSET = -1,
	DECIMAL_TEXT,
	DECIMAL_BASE64
} DecimalSpelling;

typedef enum StringContent
{
	CONTENT_UNSET = -1,
	CONTENT_JSON,
	CONTENT_BASE64,
	CONTENT_HEX
} StringContent;

typedef enum ColumnOrigin
{
	ORIGIN_ROW,
	ORIGIN_KEY,
	ORIGIN_ENVELOPE,
	ORIGIN_SCHEMA
} ColumnOrigin;

/* A server, with one user's mapping laid over it. */
typedef struct ServerOptions
{
	Oid serverid;
	Oid userid;
	char *name;

	char *brokers;
	int connect_timeout_ms;
	int offset_fetch_timeout_ms;
	SecurityProtocol security_protocol;
	SaslMechanism sasl_mechanism;
	char *sasl_username;
	char *sasl_password;
	char *ssl_ca_location;
	char *ssl_ca_pem;
	char *ssl_crl_location;
	bool ssl_verify_hostname;
	char *ssl_cert_location;
	char *ssl_key_location;
	char *ssl_cert_pem;
	char *ssl_key_pem;
	char *ssl_keystore_location;
	char *ssl_key_password; /* of whichever holds the key */
	char *sasl_kerberos_service_name;
	char *sasl_kerberos_principal;
	char *sasl_kerberos_keytab;
	char *oauth_token_url;
	char *oauth_scope;
	char *oauth_token_file;
	char *oauth_extensions;
	char *schema_registry_url;
	char *schema_registry_ca_location;
	char *schema_registry_cert_location;
	char *schema_registry_key_location;
	char *schema_registry_token;
	char *schema_registry_username;
	char *schema_registry_password;
	List *tuning; /* DefElems of librdkafka properties; the last one wins */
} ServerOptions;

typedef struct TableOptions
{
	char *topic;
	Format format;
	int batch_size;
	int batch_timeout_ms; /* 0 where not set */
	char *start_offset;
	EndOffset end_offset;
	char *consumer_group;
	OffsetStorage offset_storage;
	Consume consume;
	ErrorAction error_action;
	int error_limit;
	char *csv_delimiter; /* these four are in the database's encoding */
	char *csv_quote;
	char *csv_escape;
	char *csv_null;
	CsvHeader csv_header;
	int max_messages;
	int timestamp_skew_ms; /* negative where not set */
	DataLossAction on_data_loss;
	Isolation isolation_level;
	Envelope envelope;
	Tombstones tombstones;
	NulChars nul_chars;
	char *encoding;
	int wire_encoding; /* the server's number for it */
	char *avro_schema;
	char *avro_reader_schema;
	char *protobuf_descriptor;
	char *protobuf_message;
	char *schema_subject;
	KeyFormat key_format;
	char *key_avro_schema;
	char *key_schema_subject;
	Compression compression;
	int delivery_timeout_ms;
	bool idempotent;
	bool transactional;
	bool write_timestamp;
	List *tuning;

	/* No option sets these; a sink does */
	bool ignores_kafka_offsets; /* also while kafka.positions has none */
	bool returns_bad_messages;	/* in place of error_action; see row_reader_problem */
	bool always_unwraps;		/* also for a column named "schema" or "payload" */
	bool copies_floats;			/* exactly, where the input function would not */
} TableOptions;

typedef struct ColumnOptions
{
	char *path;
	EpochUnit epoch;
	char *header;
	DecimalSpelling decimal;
	ColumnOrigin origin;
	StringContent decode;
	char *null_if;
	char *time_format;
} ColumnOptions;

static inline bool
uses_tls(const ServerOptions *server)
{
	return server->security_protocol == PROTOCOL_SSL ||
		   server->security_protocol == PROTOCOL_SASL_SSL;
}

/* server.c */
extern ServerOptions *get_server_options(Oid serverid, Oid userid);

/* lookup.c */
extern bool is_kafka_table(Oid relid);
extern TableOptions *get_table_options(Oid relid);
extern TableOptions *options_for_topic(const char *topic);
extern ColumnOptions *default_column_options(void);
extern ColumnOptions *get_column_options(Oid relid, int attnum);

/* parse.c */
extern struct DefElem *make_option(const char *name, const char *value);
extern const char *option_keyword(const char *name, int value);

/* value.c */
#define OFFSET_LATEST (-1)
#define OFFSET_EARLIEST (-2)
extern int64 parse_start_point(const char *text);
extern bool time_from_milliseconds(int64 milliseconds, TimestampTz *time);
extern int64 first_millisecond_from(TimestampTz time);

#endif
