/*
 * proposal.c
 *		A table's columns and options for what was inferred, and its CREATE statement.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"

#include "format/json/json.h"
#include "format/text/number.h"
#include "format/text/unicode.h"
#include "functions/proposal.h"
#include "row/read/event.h"
#include "util/arena.h"
#include "util/encoding.h"
#include "util/strings.h"

/* Leaves room for a suffix that makes a name unique. */
#define MAX_STEM_LENGTH (NAMEDATALEN - 8)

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
is_taken(const Proposal *proposal, const char *name)
{
	ListCell *cell;

	if (is_reserved_column_name(name))
		return true;
	foreach(cell, proposal->payload)
	{
		if (strcmp(name, ((ProposedColumn *) lfirst(cell))->name) == 0)
			return true;
	}
	return false;
}

static List *
append_column(List *columns, const char *name, const char *type)
{
	ProposedColumn *column = palloc(sizeof(ProposedColumn));

	*column = (ProposedColumn){name, type};
	return lappend(columns, column);
}

static char *
invent_name(const Proposal *proposal, const char *key)
{
	const char *stem = key + strspn(key, "_");
	int length = pg_mbcliplen(stem, (int) strlen(stem), MAX_STEM_LENGTH);

	stem = length > 0 ? pnstrdup(stem, length) : "column";
	for (int number = 1;; number++)
	{
		char *name = psprintf("%s_%d", stem, number);

		if (!is_taken(proposal, name) &&
			variant_member(&proposal->inference->row, to_utf8(bytes_of(name))) == NULL)
			return name;
	}
}

ProposedColumn *
propose_column(Proposal *proposal, Bytes name, const char *type)
{
	const char *text = server_string(make_storable(name, proposal->arena));
	bool will_do = is_storable(name) && text[0] != '\0' && strlen(text) < NAMEDATALEN &&
				   strncmp(text, "__", 2) != 0 && !is_taken(proposal, text);

	proposal->payload = append_column(proposal->payload,
									  will_do ? text : invent_name(proposal, text), type);
	return llast(proposal->payload);
}

static void
add_quoted_step(ByteBuf *path, Bytes key)
{
	buf_add_char(path, '[');
	json_print_string(path, key);
	buf_add_char(path, ']');
}

void
add_path_step(ByteBuf *path, Bytes key)
{
	bool is_plain = key.len > 0 && !is_digit(key.data[0]);

	for (size_t i = 0; i < key.len; i++)
		is_plain &= is_digit(key.data[i]) || key.data[i] == '_' ||
					((key.data[i] | 0x20) >= 'a' && (key.data[i] | 0x20) <= 'z');
	if (is_plain)
	{
		buf_add_char(path, '.');
		buf_add(path, key.data, key.len);
	}
	else
		add_quoted_step(path, key);
}

/* A key that cannot be a column's name goes into a path. */
static void
add_member(Proposal *proposal, const Variant *member)
{
	const Inference *inference = proposal->inference;
	ProposedColumn *column =
		propose_column(proposal, member->name, outline_type_name(member));
	ByteBuf path = {.arena = proposal->arena};

	column->member = member;
	if (bytes_equal(to_utf8(bytes_of(column->name)), member->name) ||
		(inference->format == FORMAT_CSV && inference->csv_header != CSV_HEADER_MATCH))
		return;
	buf_add_char(&path, '$');
	add_quoted_step(&path, member->name);
	column->path = server_string(buf_bytes(&path));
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

Proposal *
propose_table(const ServerOptions *server, const char *topic, Inference *inference)
{
	Proposal *proposal = palloc(sizeof(Proposal));
	const Variant *row = &inference->row;

	*proposal = (Proposal){server, topic, inference, NIL, arena_create()};
	if (inference->format == FORMAT_RAW)
		return proposal;
	if (row->kind != VALUE_OBJECT || row->count == 0 ||
		(inference->wrapped && inference->envelope == ENVELOPE_AUTO &&
		 clashes_with_wrapper(row)))
	{
		propose_column(proposal, bytes_of("message"), "jsonb")->path = "$";
		return proposal;
	}
	for (const Variant *member = row->first; member; member = member->next)
		if (member->kind != VALUE_INVALID &&
			!(inference->envelope == ENVELOPE_GOLDENGATE &&
			  missing_flag_stem(member->name) > 0))
			add_member(proposal, member);
	return proposal;
}

List *
proposed_columns(const Proposal *proposal)
{
	const Inference *inference = proposal->inference;
	List *columns = list_copy(proposal->payload);

	if (inference->format == FORMAT_RAW)
		columns = append_column(columns, "__value", inference->value_type);
	if (inference->envelope != ENVELOPE_AUTO)
		columns = append_column(columns, "__op", "text");
	if (inference->key_type != NULL)
		columns = append_column(columns, "__key", inference->key_type);
	columns = append_column(columns, "__partition", "integer");
	columns = append_column(columns, "__offset", "bigint");
	columns = append_column(columns, "__timestamp", "timestamptz");
	return inference->has_misfits ? append_column(columns, "__error", "text") : columns;
}

static List *
append_option(List *options, const char *name, const char *value)
{
	return value != NULL ? lappend(options, make_option(name, value)) : options;
}

List *
proposed_column_options(const ProposedColumn *column)
{
	List *options = append_option(NIL, "path", column->path);

	options = append_option(options, "decode", column->decode);
	options = append_option(options, "null_if", column->null_if);
	return append_option(options, "time_format", column->time_format);
}

List *
proposed_table_options(const Proposal *proposal)
{
	const Inference *inference = proposal->inference;
	List *options = append_option(NIL, "topic", proposal->topic);

	options =
		append_option(options, "format", option_keyword("format", inference->format));
	if (inference->format == FORMAT_CSV && strcmp(inference->delimiter, ",") != 0)
		options = append_option(options, "csv_delimiter", inference->delimiter);
	if (inference->csv_header != CSV_HEADER_FALSE)
		options = append_option(options, "csv_header",
								option_keyword("csv_header", inference->csv_header));
	if (inference->envelope != ENVELOPE_AUTO)
		options = append_option(options, "envelope",
								option_keyword("envelope", inference->envelope));
	if (inference->has_misfits)
		options = append_option(options, "error_action", "keep");
	return append_option(options, "end_offset", "latest");
}

static char *
options_clause(const List *options)
{
	List *pairs = NIL;
	ListCell *cell;

	foreach(cell, options)
		pairs = lappend(pairs, psprintf("%s %s", ((DefElem *) lfirst(cell))->defname,
										quote_literal_cstr(defGetString(lfirst(cell)))));
	return psprintf("OPTIONS (%s)", join_strings(pairs, ", "));
}

char *
write_ddl(const Proposal *proposal)
{
	const char *topic = proposal->topic;
	List *lines = NIL;
	ListCell *cell;

	foreach(cell, proposed_columns(proposal))
	{
		const ProposedColumn *column = lfirst(cell);
		List *options = proposed_column_options(column);

		lines = lappend(lines, psprintf("    %s %s%s%s", quote_identifier(column->name),
										column->type, options != NIL ? " " : "",
										options != NIL ? options_clause(options) : ""));
	}
	return psprintf(
		"CREATE FOREIGN TABLE %s (\n%s\n) SERVER %s\n%s;",
		quote_identifier(pnstrdup(topic, Min(strlen(topic), NAMEDATALEN - 1))),
		join_strings(lines, ",\n"), quote_identifier(proposal->server->name),
		options_clause(proposed_table_options(proposal)));
}
