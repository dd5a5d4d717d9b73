/*
 * sink.c
 *		What a sink needs to know of messages, and SQL cannot tell it.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

#include "fdw/fdw.h"
#include "format/json/json.h"
#include "functions/functions.h"
#include "row/headers.h"
#include "row/read/reader.h"
#include "util/arena.h"
#include "util/encoding.h"

SQL_FUNCTION(kafka_fdw_messages_read);
SQL_FUNCTION(kafka_fdw_next_ordinal);
SQL_FUNCTION(kafka_fdw_topic_mark);
SQL_FUNCTION(kafka_fdw_decode);

typedef enum DecodeArgument
{
	DECODE_ROW_TYPE,
	DECODE_PARTITION,
	DECODE_OFFSET,
	DECODE_TIMESTAMP,
	DECODE_KEY,
	DECODE_VALUE,
	DECODE_HEADERS
} DecodeArgument;

Datum
kafka_fdw_messages_read(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(messages_reported);
}

/* One process reads a partition, so this numbers the partition's rows in order. */
Datum
kafka_fdw_next_ordinal(PG_FUNCTION_ARGS)
{
	static int64 ordinal = 0;

	PG_RETURN_INT64(++ordinal);
}

/* Changes whenever there is more to read.  It touches no table, and so no segment. */
Datum
kafka_fdw_topic_mark(PG_FUNCTION_ARGS)
{
	ServerOptions *server =
		get_server_options(GetForeignTable(PG_GETARG_OID(1))->serverid,
						   get_role_oid(PG_GETARG_STRING(0), false));
	TableOptions *table = get_table_options(PG_GETARG_OID(1));
	Client *client = client_lease(CLIENT_READER, server, table, CurrentResourceOwner);
	int npartitions = topic_count_partitions(client, server, table->topic);
	Deadline deadline = lookup_deadline(server);
	int64 *ends =
		topic_offsets_at(client, table->topic, npartitions, OFFSET_LATEST, &deadline);
	int64 sum = 0;

	client_release(client);
	for (int p = 0; p < npartitions; p++)
		sum += ends[p];
	PG_RETURN_INT64(sum);
}

static Bytes
bytes_argument(FunctionCallInfo fcinfo, int n)
{
	bytea *bytes = PG_ARGISNULL(n) ? NULL : PG_GETARG_BYTEA_PP(n);

	return bytes ? (Bytes){VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes)} : (Bytes){0};
}

static void
add_headers(Message *message, Bytes json)
{
	Arena *arena = arena_create();
	ByteBuf headers = {.arena = arena};
	Variant text = {0};

	variant_set_bytes(&text, VALUE_JSON, to_utf8(json));
	headers_from_tree(json_expand(&text, arena), &headers);
	message->headers = (MessageHeader *) headers.data;
	message->nheaders = (int) (headers.len / sizeof(MessageHeader));
}

/* The rows that a foreign table would give for a message, without asking Kafka. */
Datum
kafka_fdw_decode(PG_FUNCTION_ARGS)
{
	Oid relid = get_typ_typrelid(get_fn_expr_argtype(fcinfo->flinfo, DECODE_ROW_TYPE));
	Message message = {.partition = PG_GETARG_INT32(DECODE_PARTITION),
					   .offset = PG_GETARG_INT64(DECODE_OFFSET),
					   .timestamp = PG_GETARG_INT64(DECODE_TIMESTAMP),
					   .key = bytes_argument(fcinfo, DECODE_KEY),
					   .value = bytes_argument(fcinfo, DECODE_VALUE)};
	Bitmapset *all = NULL;
	RowReader *reader;
	Relation rel;
	Datum *values;
	bool *nulls;

	/* Its owner calls this for a connector, so anybody can. */
	if (!isAnyTempNamespace(get_rel_namespace(relid)) ||
		pg_class_aclcheck(relid, GetUserId(), ACL_SELECT) != ACLCHECK_OK)
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("this function is only for replaying dead letters")));
	if (!PG_ARGISNULL(DECODE_HEADERS))
		add_headers(&message, bytes_argument(fcinfo, DECODE_HEADERS));

	rel = table_open(relid, AccessShareLock);
	for (int i = 1; i <= RelationGetNumberOfAttributes(rel); i++)
		all = bms_add_member(all, i);
	values = palloc(RelationGetNumberOfAttributes(rel) * sizeof(Datum));
	nulls = palloc(RelationGetNumberOfAttributes(rel) * sizeof(bool));

	result_begin(fcinfo);
	reader = row_reader_create(
		rel, get_server_options(GetForeignTable(relid)->serverid, GetUserId()),
		get_table_options(relid), all);
	row_reader_open(reader, &message);
	while (row_reader_next(reader, values, nulls))
		result_add(fcinfo, values, nulls);
	table_close(rel, NoLock);
	return (Datum) 0;
}
