/*
 * proposal_values.c
 *		Column options, and columns for nested fields, from a sample's values.
 *
 * An option is proposed only if every value of its field bears it out.
 */
#include "postgres.h"

#include <math.h>

#include "format/json/json.h"
#include "format/text/time_pattern.h"
#include "functions/proposal.h"
#include "util/arena.h"
#include "util/encoding.h"

/* Of a column's object and those inside it */
#define MAX_NESTED_DEPTH 3

/* An object with more names than this over the sample is taken for a map. */
#define MAX_OBJECT_FIELDS 50

#define MAX_NESTED_COLUMNS 200

/* How many nested fields are looked at, which bounds the memory. */
#define MAX_NESTED_FIELDS 5000

static const char *const null_words[] = {"", "NULL", "null", "\\N", "N/A", "NA", "None"};

/* Each order has its reverse here, so that values which fit both get neither. */
static const char *const date_patterns[] = {"DD.MM.YYYY", "MM.DD.YYYY", "DD/MM/YYYY",
											"MM/DD/YYYY", "DD-MM-YYYY", "MM-DD-YYYY"};
static const char *const clock_patterns[] = {"", " HH24:MI", " HH24:MI:SS"};

#define PATTERNS (lengthof(date_patterns) * lengthof(clock_patterns))

/* What a field's values show.  "The rest" are those that are no null word or NaN. */
typedef struct Field
{
	Bytes name;
	bool is_declared; /* a schema gave its type, so strings are only strings */
	Variant all;	  /* these two are outlines */
	Variant rest;
	const char *null_word;
	bool has_several_null_words;
	bool has_nan;
	bool has_infinity;
	uint32 failed_patterns; /* a bit for each that some of the rest do not fit */
	bool has_documents;		/* strings that hold an object or array */
	bool has_others;		/* some of the rest are no such string */
	bool is_map;
	List *children; /* Fields */
} Field;

typedef struct Census
{
	Proposal *proposal;
	Field *columns;
	const char *pattern_texts[PATTERNS];
	const TimePattern *patterns[PATTERNS];
	Arena *scratch;
	int nested_fields;
	int nested_columns;
} Census;

static void observe(Census *census, Field *field, const Variant *value, int depth);

static Field *
child_named(Census *census, Field *field, Bytes name)
{
	ByteBuf copy = {.arena = census->proposal->arena};
	Field *child;
	ListCell *cell;

	foreach(cell, field->children)
	{
		if (bytes_equal(((Field *) lfirst(cell))->name, name))
			return lfirst(cell);
	}
	if (list_length(field->children) == MAX_OBJECT_FIELDS ||
		census->nested_fields == MAX_NESTED_FIELDS || !is_storable(name))
		return NULL;
	census->nested_fields++;
	buf_add(&copy, name.data, name.len);
	child = palloc(sizeof(Field));
	*child = (Field){buf_bytes(&copy), field->is_declared};
	field->children = lappend(field->children, child);
	return child;
}

static void
observe_members(Census *census, Field *field, const Variant *object, int depth)
{
	if (object->kind != VALUE_OBJECT || depth == MAX_NESTED_DEPTH)
		return;
	for (const Variant *member = object->first; member && !field->is_map;
		 member = member->next)
	{
		Field *child = child_named(census, field, member->name);

		if (child != NULL)
			observe(census, child, member, depth + 1);
		field->is_map = child == NULL;
	}
}

/* Notes a null word, or NaN or an infinity as a string.  False for other text. */
static bool
note_special(Field *field, Bytes text)
{
	bool is_nan = bytes_are(text, "NaN");
	bool is_infinity = bytes_are(text, "Infinity") || bytes_are(text, "-Infinity");

	for (int i = 0; i < lengthof(null_words); i++)
	{
		if (!bytes_are(text, null_words[i]))
			continue;
		field->has_several_null_words |=
			field->null_word != NULL && field->null_word != null_words[i];
		field->null_word = null_words[i];
		return true;
	}
	field->has_nan |= is_nan;
	field->has_infinity |= is_infinity;
	return is_nan || is_infinity;
}

static void
observe(Census *census, Field *field, const Variant *value, int depth)
{
	Arena *arena = census->proposal->arena;
	const Variant *document;
	Bytes text = {NULL, 0};
	CivilTime time;

	value = json_expand(value, census->scratch);
	if (value->kind == VALUE_NULL || value->kind == VALUE_INVALID)
		return;
	observe_members(census, field, value, depth);
	if (field->is_declared && (value->kind == VALUE_STRING || value->kind == VALUE_ARRAY))
	{
		outline_merge(
			&field->all,
			&(Variant){.kind = value->kind == VALUE_STRING ? VALUE_STRING : VALUE_JSON},
			arena);
		return;
	}
	outline_observe(&field->all, value, OUTLINE_DEPTH - 1, arena);
	if (field->is_declared)
		return;

	if (value->kind == VALUE_DOUBLE && !isfinite(value->real))
	{
		*(isnan(value->real) ? &field->has_nan : &field->has_infinity) = true;
		return;
	}
	if (value->kind == VALUE_TEXT)
		text = value->bytes;
	else if (!json_string_text(value, census->scratch, &text))
		text.data = NULL;
	if (text.data != NULL && note_special(field, text))
		return;

	outline_observe(&field->rest, value, OUTLINE_DEPTH - 1, arena);
	for (int i = 0; i < PATTERNS; i++)
		if (!(field->failed_patterns & 1U << i) &&
			(text.data == NULL || !time_pattern_parse(census->patterns[i], text, &time)))
			field->failed_patterns |= 1U << i;
	document = json_open_string(value, census->scratch);
	*(document != value ? &field->has_documents : &field->has_others) = true;
	if (document != value)
		observe_members(census, field, document, depth);
}

static void
visit_value(int column, const Variant *value, void *arg)
{
	Census *census = arg;

	arena_reset(census->scratch);
	observe(census, &census->columns[column], value, 0);
}

/* The only pattern that all of the rest fit, or -1. */
static int
only_pattern(const Field *field)
{
	uint32 fitting = ~field->failed_patterns & ((1U << PATTERNS) - 1);

	return __builtin_popcount(fitting) == 1 ? __builtin_ctz(fitting) : -1;
}

/* Gives a column a better type, if an option makes that one sure. */
static void
refine(const Census *census, const Field *field, ProposedColumn *column)
{
	ValueKind kind = field->rest.kind;
	int pattern = only_pattern(field);

	if (kind == VALUE_NULL || kind >= VALUE_OBJECT || field->has_several_null_words)
		return;
	if (field->has_nan || field->has_infinity)
	{
		if (kind != VALUE_INT && kind != VALUE_DECIMAL)
			return;

		/* Before PostgreSQL 14, numeric has no infinities. */
		column->type = field->has_infinity ? "double precision" : "numeric";
	}
	else if (kind != VALUE_STRING)
	{
		if (field->null_word == NULL)
			return;
		column->type = outline_type_name(&field->rest);
	}
	else if (pattern >= 0)
	{
		column->type = census->patterns[pattern]->has_time ? "timestamp" : "date";
		column->time_format = census->pattern_texts[pattern];
	}
	else if (field->has_documents && !field->has_others)
	{
		column->type = "jsonb";
		column->decode = "json";
	}
	else
		return;
	column->null_if = field->null_word;
}

static Bytes
join_bytes(Bytes first, const char *second, Bytes third, Arena *arena)
{
	ByteBuf out = {.arena = arena};

	buf_add(&out, first.data, first.len);
	buf_add_string(&out, second);
	buf_add(&out, third.data, third.len);
	return buf_bytes(&out);
}

static bool
has_own_fields(const Field *field)
{
	return field->children != NIL && !field->is_map;
}

/* Adds a column for each field inside another, whose column's name and path are given. */
static void
add_nested(Census *census, const Field *field, Bytes name, Bytes parent_path)
{
	Proposal *proposal = census->proposal;
	ListCell *cell;

	foreach(cell, field->children)
	{
		const Field *child = lfirst(cell);
		Bytes own_name = join_bytes(name, "_", child->name, proposal->arena);
		ByteBuf path = {.arena = proposal->arena};
		ProposedColumn *column;

		buf_add(&path, parent_path.data, parent_path.len);
		add_path_step(&path, child->name);
		if (has_own_fields(child) && !child->has_documents)
		{
			add_nested(census, child, own_name, buf_bytes(&path));
			continue;
		}
		if (census->nested_columns == MAX_NESTED_COLUMNS ||
			list_length(proposal->payload) >= OUTLINE_MAX_MEMBERS)
			return;
		census->nested_columns++;
		column = propose_column(proposal, own_name, outline_type_name(&child->all));
		column->path = server_string(buf_bytes(&path));
		column->is_nested = true;
		refine(census, child, column);
	}
}

static void
compile_patterns(Census *census)
{
	Fault fault;

	for (int i = 0; i < PATTERNS; i++)
	{
		census->pattern_texts[i] =
			psprintf("%s%s", date_patterns[i / lengthof(clock_patterns)],
					 clock_patterns[i % lengthof(clock_patterns)]);
		census->patterns[i] = time_pattern_compile(bytes_of(census->pattern_texts[i]),
												   census->proposal->arena, &fault);
	}
}

void
refine_by_values(Proposal *proposal, const List *messages)
{
	Format format = proposal->inference->format;
	List *columns = list_copy(proposal->payload);
	Census census = {proposal, palloc0(list_length(columns) * sizeof(Field))};
	Field *field = census.columns;
	ListCell *cell;

	if (columns == NIL || ((ProposedColumn *) linitial(columns))->member == NULL)
		return;
	census.scratch = arena_create();
	compile_patterns(&census);
	foreach(cell, columns)
		(field++)->is_declared = format == FORMAT_AVRO || format == FORMAT_PROTOBUF ||
								 ((ProposedColumn *) lfirst(cell))->member->declared;
	visit_values(proposal, messages, visit_value, &census);

	field = census.columns;
	foreach(cell, columns)
	{
		ProposedColumn *column = lfirst(cell);
		ByteBuf path = {.arena = proposal->arena};

		refine(&census, field, column);
		buf_add_char(&path, '$');
		add_path_step(&path, column->member->name);
		if (has_own_fields(field) && !field->has_documents &&
			is_storable(column->member->name))
			add_nested(&census, field, to_utf8(bytes_of(column->name)), buf_bytes(&path));
		field++;
	}
}
