/*
 * infer_ddl.c
 *		The CREATE FOREIGN TABLE statement for what was inferred.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"

#include "format/json/json.h"
#include "format/text/unicode.h"
#include "functions/infer.h"
#include "row/read/event.h"
#include "util/arena.h"
#include "util/encoding.h"

/* Leaves room for a suffix that makes a name unique. */
#define MAX_STEM_LENGTH (NAMEDATALEN - 8)

typedef struct Statement
{
	StringInfoData text;
	const Variant *row;
	List *names; /* of the columns so far */
	Arena *arena;
} Statement;

static const char *const type_names[VALUE_INVALID] = {
	[VALUE_BOOL] = "boolean",	   [VALUE_INT] = "bigint",
	[VALUE_FLOAT] = "real",		   [VALUE_DOUBLE] = "double precision",
	[VALUE_BYTES] = "bytea",	   [VALUE_UUID] = "uuid",
	[VALUE_DECIMAL] = "numeric",   [VALUE_DATE] = "date",
	[VALUE_TIME] = "time",		   [VALUE_TIMESTAMP] = "timestamp",
	[VALUE_INTERVAL] = "interval", [VALUE_TIMESTAMPTZ] = "timestamptz",
	[VALUE_STRING] = "text",	   [VALUE_NULL] = "text",
	[VALUE_TEXT] = "jsonb",		   [VALUE_BITS] = "bit varying",
	[VALUE_TIMETZ] = "timetz"};

/* Columns that some server gives every table */
static const char *const reserved_names[] = {"ctid", "xmin",	 "xmax", "cmin",
											 "cmax", "tableoid", "oid",	 "gp_segment_id"};

const char *
outline_type_name(const Variant *outline)
{
	const Variant *element = outline->kind == VALUE_ARRAY ? outline->first : NULL;

	if (element != NULL && element->kind != VALUE_NULL && element->kind < VALUE_OBJECT)
		return psprintf("%s[]", outline_type_name(element));
	if (outline->kind >= VALUE_OBJECT)
		return "jsonb";
	if (outline->kind == VALUE_INT && outline_width(outline) < 64)
		return outline_width(outline) == 16 ? "smallint" : "integer";
	if (outline->kind == VALUE_DECIMAL && outline_width(outline) > 0 &&
		outline_width(outline) <= OUTLINE_MAX_DIGITS)
		return psprintf("numeric(%d, %d)", (int) outline_width(outline), outline->scale);
	return type_names[outline->kind];
}

bool
is_reserved_column_name(const char *name)
{
	for (int i = 0; i < lengthof(reserved_names); i++)
		if (strcmp(name, reserved_names[i]) == 0)
			return true;
	return false;
}

static bool
is_taken(const Statement *statement, const char *name)
{
	ListCell *cell;

	if (is_reserved_column_name(name))
		return true;
	foreach(cell, statement->names)
	{
		if (strcmp(name, lfirst(cell)) == 0)
			return true;
	}
	return false;
}

static void
add_column(Statement *statement, const char *name, const char *type, const char *path)
{
	appendStringInfo(&statement->text, "%s\n    %s %s", statement->names ? "," : "",
					 quote_identifier(name), type);
	if (path != NULL)
		appendStringInfo(&statement->text, " OPTIONS (path %s)",
						 quote_literal_cstr(path));
	statement->names = lappend(statement->names, pstrdup(name));
}

static char *
invent_name(const Statement *statement, const char *key)
{
	const char *stem = key + strspn(key, "_");
	int length = pg_mbcliplen(stem, (int) strlen(stem), MAX_STEM_LENGTH);

	stem = length > 0 ? pnstrdup(stem, length) : "column";
	for (int number = 1;; number++)
	{
		char *name = psprintf("%s_%d", stem, number);

		if (!is_taken(statement, name) &&
			variant_member(statement->row, to_utf8(bytes_of(name))) == NULL)
			return name;
	}
}

/* A key that cannot be a column's name goes into a path. */
static void
add_member(Statement *statement, const Variant *member, bool by_position)
{
	const char *key = server_string(make_storable(member->name, statement->arena));
	ByteBuf path = {.arena = statement->arena};

	if (is_storable(member->name) && key[0] != '\0' && strlen(key) < NAMEDATALEN &&
		strncmp(key, "__", 2) != 0 && !is_taken(statement, key))
	{
		add_column(statement, key, outline_type_name(member), NULL);
		return;
	}
	buf_add_string(&path, "$[");
	json_print_string(&path, member->name);
	buf_add_char(&path, ']');
	add_column(statement, invent_name(statement, key), outline_type_name(member),
			   by_position ? NULL : server_string(buf_bytes(&path)));
}

/* A column for either of the wrapper's own keys would keep the wrapper on. */
static bool
clashes_with_wrapper(const Variant *row)
{
	for (const Variant *member = row->first; member; member = member->next)
		if (folded_equal(member->name, bytes_of("schema")) ||
			folded_equal(member->name, bytes_of("payload")))
			return true;
	return false;
}

static void
add_payload(Statement *statement, const Inference *inference)
{
	const Variant *row = statement->row;

	if (inference->format == FORMAT_RAW)
		add_column(statement, "__value", inference->value_type, NULL);
	else if (row->kind != VALUE_OBJECT || row->count == 0 ||
			 (inference->wrapped && inference->envelope == ENVELOPE_AUTO &&
			  clashes_with_wrapper(row)))
		add_column(statement, "message", "jsonb", "$");
	else
	{
		for (const Variant *member = row->first; member; member = member->next)
			if (member->kind != VALUE_INVALID &&
				!(inference->envelope == ENVELOPE_GOLDENGATE &&
				  missing_flag_stem(member->name) > 0))
				add_member(statement, member, inference->format == FORMAT_CSV);
	}
}

static void
add_option(Statement *statement, const char *name, const char *value)
{
	appendStringInfo(&statement->text, ", %s %s", name, quote_literal_cstr(value));
}

char *
write_ddl(const Inference *inference, const char *server, const char *topic)
{
	Statement statement = {.row = &inference->row, .arena = arena_create()};
	bool has_changes = inference->envelope != ENVELOPE_AUTO;

	initStringInfo(&statement.text);
	appendStringInfo(
		&statement.text, "CREATE FOREIGN TABLE %s (",
		quote_identifier(pnstrdup(topic, Min(strlen(topic), NAMEDATALEN - 1))));

	add_payload(&statement, inference);
	if (has_changes)
		add_column(&statement, "__op", "text", NULL);
	if (inference->key_type != NULL)
		add_column(&statement, "__key", inference->key_type, NULL);
	add_column(&statement, "__partition", "integer", NULL);
	add_column(&statement, "__offset", "bigint", NULL);
	add_column(&statement, "__timestamp", "timestamptz", NULL);
	if (inference->has_misfits)
		add_column(&statement, "__error", "text", NULL);

	appendStringInfo(&statement.text, "\n) SERVER %s\nOPTIONS (topic %s",
					 quote_identifier(server), quote_literal_cstr(topic));
	add_option(&statement, "format", option_keyword("format", inference->format));
	if (inference->format == FORMAT_CSV && strcmp(inference->delimiter, ",") != 0)
		add_option(&statement, "csv_delimiter", inference->delimiter);
	if (inference->csv_header)
		add_option(&statement, "csv_header", "true");
	if (has_changes)
		add_option(&statement, "envelope",
				   option_keyword("envelope", inference->envelope));
	if (inference->has_misfits)
		add_option(&statement, "error_action", "keep");
	add_option(&statement, "end_offset", "latest");
	appendStringInfoString(&statement.text, ");");
	return statement.text.data;
}
