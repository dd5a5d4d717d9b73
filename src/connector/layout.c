/*
 * layout.c
 *		What a sink has learnt of a topic's messages, as JSON.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "connector/layout.h"
#include "format/json/json.h"
#include "format/text/number.h"
#include "format/text/simd.h"
#include "option/json.h"
#include "util/arena.h"
#include "util/encoding.h"
#include "util/json.h"
#include "util/sql.h"

/* These are stored, so they may never change. */
static const char *const kind_names[VALUE_INVALID + 1] = {
	[VALUE_NULL] = "unknown",
	[VALUE_STRING] = "string",
	[VALUE_BOOL] = "bool",
	[VALUE_INT] = "int",
	[VALUE_FLOAT] = "float",
	[VALUE_DOUBLE] = "double",
	[VALUE_BYTES] = "bytes",
	[VALUE_UUID] = "uuid",
	[VALUE_DECIMAL] = "decimal",
	[VALUE_DATE] = "date",
	[VALUE_TIME] = "time",
	[VALUE_TIMESTAMP] = "timestamp",
	[VALUE_INTERVAL] = "interval",
	[VALUE_TIMESTAMPTZ] = "timestamptz",
	[VALUE_OBJECT] = "object",
	[VALUE_ARRAY] = "array",
	[VALUE_BITS] = "bits",
	[VALUE_TIMETZ] = "timetz",
	[VALUE_TEXT] = "json in a string",
	[VALUE_JSON] = "json",
	[VALUE_INVALID] = "invalid"};

static bool
has_children(const Variant *outline)
{
	return outline->kind == VALUE_OBJECT || outline->kind == VALUE_ARRAY;
}

static void
print_outline(ByteBuf *out, const Variant *outline)
{
	if (kind_names[outline->kind] == NULL)
		elog(ERROR, "an outline has the unexpected kind %d", outline->kind);
	buf_add_string(out, "{\"kind\":");
	json_print_string(out, bytes_of(kind_names[outline->kind]));
	if (outline->name.data != NULL)
	{
		buf_add_string(out, ",\"name\":");
		json_print_string(out, outline->name);
	}
	if (outline->declared)
		buf_add_string(out, ",\"declared\":true");

	if (has_children(outline))
	{
		buf_add_string(out, ",\"children\":[");
		for (const Variant *child = outline->first; child; child = child->next)
		{
			buf_add_string(out, child != outline->first ? "," : "");
			print_outline(out, child);
		}
		buf_add_string(out, "]}");
		return;
	}

	buf_add_string(out, ",\"width\":");
	print_signed(out, outline_width(outline));
	buf_add_string(out, ",\"scale\":");
	print_signed(out, outline->scale);
	if (outline->bytes.data != NULL)
	{
		buf_add_string(out, ",\"default\":");
		json_print_string(out, outline->bytes);
	}
	buf_add_char(out, '}');
}

Bytes
layout_print(const Layout *layout)
{
	ByteBuf out = {.arena = arena_create()};
	Bytes start = to_utf8(bytes_of(psprintf(
		"{\"options\":%s,\"made_columns\":%s,\"row\":", options_to_json(layout->options),
		strings_to_json(layout->made_columns))));

	buf_add(&out, start.data, start.len);
	print_outline(&out, &layout->row);
	buf_add_string(&out, ",\"key\":");
	print_outline(&out, &layout->key);
	buf_add_string(&out,
				   layout->has_foreign_bare_key ? ",\"has_foreign_bare_key\":true" : "");
	buf_add_string(&out, layout->lacks_schema ? ",\"lacks_schema\":true}" : "}");
	return buf_bytes(&out);
}

bool
layouts_equal(const Layout *a, const Layout *b)
{
	return bytes_equal(layout_print(a), layout_print(b));
}

static Bytes
string_member(const Variant *object, const char *name, Arena *arena)
{
	Bytes text;

	return json_string_text(json_member(object, name), arena, &text) ? text
																	 : (Bytes){NULL, 0};
}

static int32
integer_member(const Variant *object, const char *name)
{
	const char *text = json_text(json_member(object, name));

	return text != NULL ? (int32) int64_of(text) : 0;
}

static ValueKind
kind_named(Bytes name)
{
	for (ValueKind kind = 0; name.data != NULL && kind < lengthof(kind_names); kind++)
		if (kind_names[kind] != NULL && bytes_are(name, kind_names[kind]))
			return kind;
	ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("a sink has stored a field of a kind that is unknown"),
					errhint("Install the release that wrote it, or a later one.")));
	pg_unreachable();
}

static void
parse_outline(const Variant *json, Variant *outline, Arena *arena)
{
	Variant *child = NULL;

	check_stack_depth();
	outline->kind = kind_named(string_member(json, "kind", arena));
	outline->declared = json_member(json, "declared") != NULL;
	if (!has_children(outline))
	{
		outline_width(outline) = integer_member(json, "width");
		outline->scale = integer_member(json, "scale");
		outline->bytes = string_member(json, "default", arena);
		return;
	}
	for (const Variant *item = variant_element(json_member(json, "children"), 0); item;
		 item = item->next)
	{
		child = variant_append(outline, child, arena);
		child->name = string_member(item, "name", arena);
		parse_outline(item, child, arena);
	}
}

/* The result points into the JSON. */
Layout *
layout_parse(Bytes json)
{
	Layout *layout = palloc0(sizeof(Layout));
	Arena *arena;
	Variant tree = {0};
	Fault fault;

	if (json.len == 0)
		return layout;
	arena = arena_create();
	if (!is_utf8(json) || !json_parse(json, &tree, arena, &fault))
		elog(ERROR, "a topic's layout is not JSON");
	layout->options = options_from_json(json_member(&tree, "options"));
	layout->made_columns = strings_from_json(json_member(&tree, "made_columns"));
	parse_outline(json_member(&tree, "row"), &layout->row, arena);
	parse_outline(json_member(&tree, "key"), &layout->key, arena);
	layout->has_foreign_bare_key = json_member(&tree, "has_foreign_bare_key") != NULL;
	layout->lacks_schema = json_member(&tree, "lacks_schema") != NULL;
	return layout;
}

/* If the first key's fields are the whole key, the other layout adds none to them. */
void
layout_merge(Layout *layout, const Layout *other, bool keys_are_whole)
{
	Arena *arena = arena_create();

	outline_merge(&layout->row, &other->row, arena);
	if (!keys_are_whole || layout->key.kind == VALUE_NULL ||
		outline_has_same_members(&layout->key, &other->key))
		outline_merge(&layout->key, &other->key, arena);
	layout->has_foreign_bare_key |= other->has_foreign_bare_key;
	layout->lacks_schema |= other->lacks_schema;
}
