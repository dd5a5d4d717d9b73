/*
 * request.c
 *		What a sink asks of the segments that stage its messages, and what they answer.
 *
 * Any role may call the functions that take a request.  So it names only objects
 * that the segment looks up, and checks the role's rights on, for itself.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"

#include "compat/catalog.h"
#include "connector/request.h"
#include "functions/functions.h"
#include "option/catalog.h"
#include "option/json.h"
#include "row/convert/convert.h"
#include "util/json.h"
#include "util/strings.h"

typedef enum ResultColumn
{
	RESULT_MESSAGES,
	RESULT_BAD_MESSAGES,
	RESULT_ROWS,
	RESULT_TRUNCATES,
	RESULT_UNREAD_TOMBSTONES,
	RESULT_IGNORED_FIELDS,
	RESULT_LAYOUT,
	RESULT_OWN,
	RESULT_COLUMNS
} ResultColumn;

static const size_t flags[] = {offsetof(StageRequest, changes.keys_from_message),
							   offsetof(StageRequest, changes.wants_deletes),
							   offsetof(StageRequest, changes.obeys_delete_flag),
							   offsetof(StageRequest, changes.wants_new_keys),
							   offsetof(StageRequest, changes.distrusts_bare_keys),
							   offsetof(StageRequest, changes.keys_are_whole),
							   offsetof(StageRequest, changes.refuses_events),
							   offsetof(StageRequest, records_deletes),
							   offsetof(StageRequest, records_truncates),
							   offsetof(StageRequest, is_tolerant),
							   offsetof(StageRequest, outlines_rows),
							   offsetof(StageRequest, outlines_keys)};

static const char *
json_or_null(const char *text)
{
	return text != NULL ? json_quote(text) : "null";
}

static char *
kafka_table_to_json(const TablePair *pair)
{
	List *columns = NIL;
	ListCell *cell;

	if (OidIsValid(pair->foreign_table))
		return psprintf("\"foreign_table\":%u", pair->foreign_table);
	foreach(cell, pair->foreign_columns)
	{
		const Column *column = lfirst(cell);

		columns = lappend(columns, psprintf("{\"name\":%s,\"options\":%s,\"default\":%s}",
											json_quote(column->name),
											options_to_json(column->options),
											json_or_null(column->default_value)));
	}
	return psprintf("\"server\":%s,\"options\":%s,\"table\":%u,\"columns\":[%s]",
					json_quote(pair->server->name),
					options_to_json(pair->made_up_options), pair->table,
					join_strings(columns, ","));
}

/* All of it but the layout. */
char *
request_to_json(const StageRequest *request)
{
	int bits = 0;

	for (int i = 0; i < lengthof(flags); i++)
		bits |= *(const bool *) ((const char *) request + flags[i]) << i;
	return psprintf(
		"{%s,\"paired\":%s,\"keys\":%s,\"placeholder\":%s,\"version\":%s,\"flags\":%d}",
		kafka_table_to_json(request->pair), strings_to_json(request->pair->paired),
		strings_to_json(request->changes.key_columns),
		json_or_null(request->changes.placeholder), json_or_null(request->version), bits);
}

/* As SQL. */
char *
request_arguments(const StageRequest *request)
{
	return psprintf("%s, %s", quote_literal_cstr(request_to_json(request)),
					sql_literal(BYTEAOID, varlena_of(layout_print(request->layout))));
}

static char *
required_text(const Variant *value)
{
	char *text = json_text(value);

	if (text == NULL)
		elog(ERROR, "a request to stage messages is incomplete");
	return text;
}

/* Its columns have the types of the ordinary table's. */
static TablePair *
made_up_table(const Variant *json)
{
	TablePair *pair = palloc0(sizeof(TablePair));
	Oid table = (Oid) int64_of(required_text(json_member(json, "table")));
	List *table_columns = NIL;

	pair->server = usable_server(required_text(json_member(json, "server")));
	pair->options = parse_table_options(options_from_json(json_member(json, "options")));
	check_tuning(pair->options->tuning, GetUserId());
	if (OidIsValid(table))
	{
		if (pg_class_aclcheck(table, GetUserId(), ACL_INSERT) != ACLCHECK_OK &&
			pg_attribute_aclcheck_all(table, GetUserId(), ACL_INSERT, ACLMASK_ANY) !=
				ACLCHECK_OK)
			ereport(ERROR,
					(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
					 errmsg("permission denied for table %s", qualified_name(table)),
					 errhint("Grant INSERT on it to the connector's owner.")));
		table_columns = list_table_columns(table);
	}

	for (const Variant *item = variant_element(json_member(json, "columns"), 0); item;
		 item = item->next)
	{
		char *name = required_text(json_member(item, "name"));
		const Column *typed = column_named(table_columns, name);
		Column *column = palloc(sizeof(Column));

		*column = (Column){.name = name,
						   .type = typed != NULL ? typed->type : TEXTOID,
						   .typmod = typed != NULL ? typed->typmod : -1,
						   .options = options_from_json(json_member(item, "options")),
						   .default_value = json_text(json_member(item, "default"))};
		pair->foreign_columns = lappend(pair->foreign_columns, column);
	}
	return pair;
}

StageRequest *
request_parse(const char *text, Bytes layout)
{
	StageRequest *request = palloc0(sizeof(StageRequest));
	const Variant *json = json_tree(text);
	const char *relid = json_text(json_member(json, "foreign_table"));
	int64 bits = int64_of(required_text(json_member(json, "flags")));

	request->pair = relid != NULL ? open_foreign_table((Oid) int64_of(relid), ACL_SELECT)
								  : made_up_table(json);
	request->pair->paired = strings_from_json(json_member(json, "paired"));
	request->changes.key_columns = strings_from_json(json_member(json, "keys"));
	request->changes.placeholder = json_text(json_member(json, "placeholder"));
	request->version = json_text(json_member(json, "version"));
	request->layout = layout_parse(layout);
	for (int i = 0; i < lengthof(flags); i++)
		*(bool *) ((char *) request + flags[i]) = (bits >> i) & 1;
	return request;
}

StageRequest *
request_from_arguments(FunctionCallInfo fcinfo)
{
	return request_parse(PG_GETARG_STRING(0), bytea_bytes(PG_GETARG_DATUM(1)));
}

StageResult
empty_stage_result(const StageRequest *request)
{
	return (StageResult){.layout = layout_parse(layout_print(request->layout))};
}

static Datum *
result_values(const StageResult *result, Bytes own)
{
	Datum values[RESULT_COLUMNS] = {Int64GetDatum(result->messages),
									Int64GetDatum(result->bad_messages),
									Int64GetDatum(result->rows),
									Int64GetDatum(result->truncates),
									Int64GetDatum(result->unread_tombstones),
									text_array(result->ignored_fields),
									varlena_of(layout_print(result->layout)),
									varlena_of(own)};

	return memcpy(palloc(sizeof(values)), values, sizeof(values));
}

void
return_stage_result(FunctionCallInfo fcinfo, const StageResult *result, Bytes own)
{
	result_begin(fcinfo);
	result_add(fcinfo, result_values(result, own), (bool[RESULT_COLUMNS]){false});
}

/* That row as one text, for a reader that is no function. */
char *
print_stage_result(const StageResult *result, Bytes own)
{
	Datum *values = result_values(result, own);
	List *texts = NIL;

	for (ResultColumn i = 0; i < RESULT_COLUMNS; i++)
		texts = lappend(texts,
						OidOutputFunctionCall(i < RESULT_IGNORED_FIELDS	   ? F_INT8OUT
											  : i == RESULT_IGNORED_FIELDS ? F_ARRAY_OUT
																		   : F_BYTEAOUT,
											  values[i]));
	return OidOutputFunctionCall(F_ARRAY_OUT, text_array(texts));
}

char **
parse_stage_result(const char *text)
{
	List *texts = parse_text_array(text);
	char **row = palloc(RESULT_COLUMNS * sizeof(char *));

	for (int i = 0; i < RESULT_COLUMNS; i++)
		row[i] = list_nth(texts, i);
	return row;
}

/* Adds one segment's row, and returns the function's own bytes from it. */
Bytes
add_stage_result(StageResult *sum, const StageRequest *request, char **row)
{
	sum->messages += int64_of(row[RESULT_MESSAGES]);
	sum->bad_messages += int64_of(row[RESULT_BAD_MESSAGES]);
	sum->rows += int64_of(row[RESULT_ROWS]);
	sum->truncates += int64_of(row[RESULT_TRUNCATES]);
	sum->unread_tombstones += int64_of(row[RESULT_UNREAD_TOMBSTONES]);
	sum->ignored_fields =
		list_concat(sum->ignored_fields, parse_text_array(row[RESULT_IGNORED_FIELDS]));
	layout_merge(sum->layout, layout_parse(parse_bytea(row[RESULT_LAYOUT])),
				 request->changes.keys_are_whole);
	return parse_bytea(row[RESULT_OWN]);
}
