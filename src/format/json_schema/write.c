/*
 * write.c
 *		Writes JSON that keeps to a JSON Schema, as far as we check it.
 *
 * A keyword that we do not check allows everything, so no valid row is refused.  For that
 * reason "oneOf" counts as "anyOf".  JSON Schema has optional members where SQL has NULL,
 * so a NULL that the schema does not allow is left out.
 */
#include "format/json/json.h"
#include "format/json_schema/json_schema.h"
#include "format/text/unicode.h"

/* References can circle, and nested choices multiply. */
#define MAX_SCHEMA_DEPTH 1000
#define MAX_STEPS 100000
#define MORE_STEPS_PER_BYTE 10

typedef struct SchemaEncoder
{
	Encoder base;
	Variant schema;
} SchemaEncoder;

typedef struct Fitting
{
	const Variant *root;
	Arena *arena;
	Fault *fault;
	int depth;
	int64_t steps_left; /* negative once a limit is passed */
} Fitting;

/*
 * Each of the functions named "fit" returns the value; or a copy that lacks some NULLs,
 * or has names in another case; or NULL with the fault set.  An object or array with no
 * text is the table's own.  Those with text are documents from json columns, which are
 * never changed.
 */
static const Variant *fit(Fitting *fitting, const Variant *schema, const Variant *value,
						  Bytes name);

static const Variant *
refuse(Fitting *fitting, Bytes name, const char *reason, Bytes keyword)
{
	int length = name.len < 60 ? (int) name.len : 60;

	while (length > 0 && (size_t) length < name.len && (name.data[length] & 0xC0) == 0x80)
		length--;
	if (name.data == NULL)
		fault_set(fitting->fault, FAULT_SCHEMA, 0, "the value %s \"%.*s\"", reason,
				  (int) keyword.len, keyword.data);
	else
		fault_set(fitting->fault, FAULT_SCHEMA, 0, "field \"%.*s\" %s \"%.*s\"", length,
				  name.data, reason, (int) keyword.len, keyword.data);
	return NULL;
}

static const Variant *
keyword_of(const Variant *schema, const char *name)
{
	return variant_member(schema, bytes_of(name));
}

static bool
is_only_spelling(const Variant *object, Bytes name)
{
	size_t count = 0;

	for (const Variant *member = object->first; member; member = member->next)
		count += folded_equal(member->name, name);
	return count == 1;
}

/*
 * SQL folds a column's name, so it goes to a property in another case if none is
 * exact.
 */
static Bytes
property_name(const Variant *schema, const Variant *object, Bytes name)
{
	const Variant *properties = keyword_of(schema, "properties");

	if (properties == NULL || properties->kind != VALUE_OBJECT ||
		variant_member(properties, name) != NULL)
		return name;
	for (const Variant *property = properties->first; property; property = property->next)
		if (folded_equal(property->name, name) && is_only_spelling(object, name))
			return property->name;
	return name;
}

/* The schema of a member or element, or NULL for one that we do not check. */
static const Variant *
schema_of_child(const Variant *schema, const Variant *parent, Bytes name)
{
	const Variant *own;

	if (parent->kind == VALUE_ARRAY)
		return keyword_of(schema, "prefixItems") ? NULL : keyword_of(schema, "items");
	own = variant_member(keyword_of(schema, "properties"), name);
	return own != NULL || keyword_of(schema, "patternProperties") != NULL
			   ? own
			   : keyword_of(schema, "additionalProperties");
}

static const Variant *
fit_children(Fitting *fitting, const Variant *schema, const Variant *value, Bytes name)
{
	bool is_own = value->bytes.data == NULL;
	bool is_object = value->kind == VALUE_OBJECT;
	Variant copy = {.kind = value->kind};
	Variant *last = NULL;
	bool is_changed = false;

	for (const Variant *child = value->first; child; child = child->next)
	{
		Bytes key =
			is_own && is_object ? property_name(schema, value, child->name) : child->name;
		const Variant *fitted = fit(fitting, schema_of_child(schema, value, key), child,
									is_object ? key : name);

		if (fitted == NULL && !(is_own && is_object && child->kind == VALUE_NULL))
			return NULL;
		is_changed |= fitted != child || key.data != child->name.data;
		if (fitted == NULL || !is_own)
			continue;
		last = variant_append(&copy, last, fitting->arena);
		*last = *fitted;
		last->name = key;
		last->next = NULL;
	}
	return is_changed
			   ? memcpy(arena_alloc(fitting->arena, sizeof(copy)), &copy, sizeof(copy))
			   : value;
}

static const Variant *
fit_required(Fitting *fitting, const Variant *required, const Variant *object)
{
	for (const Variant *item = variant_element(required, 0); item; item = item->next)
	{
		Bytes name;

		if (json_string_text(item, fitting->arena, &name) &&
			variant_member(object, name) == NULL)
			return refuse(fitting, name, "has no value, and the schema makes it",
						  required->name);
	}
	return object;
}

/* If no branch fits, the fault is that of the last one that has the value's type. */
static const Variant *
fit_any(Fitting *fitting, const Variant *branches, const Variant *value, Bytes name)
{
	bool has_fault = false;

	for (const Variant *branch = variant_element(branches, 0); branch;
		 branch = branch->next)
	{
		const Variant *type = keyword_of(branch, "type");
		const Variant *fitted;

		if (type != NULL && !json_schema_allows(type, value, fitting->arena))
			continue;
		if ((fitted = fit(fitting, branch, value, name)) != NULL)
			return fitted;
		has_fault = true;
	}
	return has_fault
			   ? NULL
			   : refuse(fitting, name, "fits no branch of the schema's", branches->name);
}

static const Variant *
fit_keyword(Fitting *fitting, const Variant *keyword, const Variant *value, Bytes name)
{
	if (bytes_are(keyword->name, "anyOf") || bytes_are(keyword->name, "oneOf"))
		return fit_any(fitting, keyword, value, name);
	if (bytes_are(keyword->name, "required") && value->kind == VALUE_OBJECT)
		return fit_required(fitting, keyword, value);
	if (!bytes_are(keyword->name, "allOf"))
		return json_schema_allows(keyword, value, fitting->arena)
				   ? value
				   : refuse(fitting, name, "does not keep to the schema's",
							keyword->name);

	for (const Variant *part = variant_element(keyword, 0); part && value;
		 part = part->next)
		value = fit(fitting, part, value, name);
	return value;
}

static const Variant *
fit(Fitting *fitting, const Variant *schema, const Variant *value, Bytes name)
{
	const Variant *reference = keyword_of(schema, "$ref");

	if (fitting->depth >= MAX_SCHEMA_DEPTH)
		fitting->steps_left = 0;
	if (--fitting->steps_left < 0)
		return NULL;
	if (schema != NULL && schema->kind == VALUE_BOOL && !schema->integer)
		return refuse(fitting, name, "is not among the schema's", bytes_of("properties"));
	if (schema == NULL || schema->kind != VALUE_OBJECT)
		return value;

	fitting->depth++;

	/* Up to draft 7, what stands beside a reference is ignored. */
	if (reference != NULL)
		value = fit(fitting, json_schema_follow(fitting->root, reference, fitting->arena),
					value, name);
	else if (variant_is_nested(value))
		value = fit_children(fitting, schema, value, name);
	for (const Variant *keyword = schema->first; !reference && keyword && value;
		 keyword = keyword->next)
		value = fit_keyword(fitting, keyword, value, name);
	fitting->depth--;
	return value;
}

/* Takes the text off the parts of a parsed record that the table's columns built. */
static void
mark_own(Variant *parsed, const Variant *record)
{
	const Variant *original = record->first;

	if (record->kind != VALUE_OBJECT && record->kind != VALUE_ARRAY)
		return;
	parsed->bytes = (Bytes){NULL, 0};
	for (Variant *child = parsed->first; child; child = child->next)
	{
		mark_own(child, original);
		original = original->next;
	}
}

/* What is checked is the record's JSON, parsed again, as a consumer will see it. */
static bool
schema_encode(Encoder *base, const Variant *record, ByteBuf *out, Fault *fault)
{
	const Variant *schema = &((SchemaEncoder *) base)->schema;
	Fitting fitting = {.root = schema, .arena = out->arena, .fault = fault};
	ByteBuf text = {.arena = out->arena};
	Variant parsed = {.kind = VALUE_NULL};
	const Variant *fitted = &parsed;
	const Variant *before;

	json_print(&text, record);
	if (!json_parse(buf_bytes(&text), &parsed, out->arena, fault))
		return false;
	mark_own(&parsed, record);
	fitting.steps_left = MAX_STEPS + MORE_STEPS_PER_BYTE * (int64_t) text.len;

	/* One part of the schema may drop a NULL that an earlier part requires. */
	do
	{
		before = fitted;
		fitted = fit(&fitting, schema, before, (Bytes){NULL, 0});
	} while (fitted != NULL && fitted != before);

	if (fitting.steps_left < 0)
		return fault_set(fault, FAULT_LIMIT, 0,
						 "the schema is too deep, or has too many choices, to check");
	if (fitted == &parsed)
		buf_add(out, text.data, text.len);
	else if (fitted != NULL)
		json_print(out, fitted);
	return fitted != NULL;
}

Encoder *
json_schema_encoder_create(Bytes text, Arena *arena, Fault *fault)
{
	SchemaEncoder *encoder = arena_zero(arena, sizeof(SchemaEncoder));

	encoder->base.encode = schema_encode;
	if (!json_parse(text, &encoder->schema, arena, fault))
		return NULL;
	if (encoder->schema.kind == VALUE_OBJECT || encoder->schema.kind == VALUE_BOOL)
		return &encoder->base;
	fault_set(fault, FAULT_SCHEMA, 0, "it is not an object");
	return NULL;
}
