/*
 * survey.c
 *		What a sink's messages show of their fields: outlines, and those passed over.
 */
#include "postgres.h"

#include "format/json/json.h"
#include "format/outline.h"
#include "format/text/binary.h"
#include "row/read/filler.h"
#include "row/read/guess.h"
#include "row/read/survey.h"
#include "util/encoding.h"
#include "util/strings.h"

/* A field that tells of the change, and is none of the row's. */
static bool
is_flag(const Survey *survey, Bytes name)
{
	if (envelope_of(&survey->plan->conversion) == ENVELOPE_GOLDENGATE)
		return missing_flag_stem(name) > 0;
	return survey->obeys_flags &&
		   (bytes_are(name, OP_FLAG) || bytes_are(name, DELETED_FLAG));
}

static bool
has_named_fields(const RowPlan *plan)
{
	Format format = plan->conversion.place.options->format;

	return format != FORMAT_CSV && format != FORMAT_RAW;
}

void
survey_begin(Survey *survey)
{
	RowPlan *plan = survey->plan;
	Shape *shape = plan->shape;

	plan->unwrapper->wrapper.wants_outline = survey->rules->row_outline != NULL;
	plan->keys.wants_outline = survey->rules->key_outline != NULL;

	/* A path of "$" takes every field. */
	if (!has_named_fields(plan) || shape->whole_wanted)
		return;
	survey->is_taken = palloc0(shape->nfields * sizeof(bool));
	for (int i = 0; i < plan->per_record.count; i++)
	{
		const ColumnPlan *item = &plan->per_record.items[i];

		if (item->shape == shape && item->field != NO_FIELD)
			survey->is_taken[item->field] = true;
		if (item->shape == shape && item->fallback != NO_FIELD)
			survey->is_taken[item->fallback] = true;
	}
	survey->idle_fields = palloc(shape->nfields * sizeof(int));
	for (int i = 0; i < shape->nfields; i++)
		if (!survey->is_taken[i] && !is_flag(survey, shape->fields[i].name))
			survey->idle_fields[survey->nidle++] = i;

	survey->ignored = shape_create(MAX_IGNORED_FIELDS, plan->conversion.plan);
	survey->has_new_stray = true;
	shape->strays = survey->ignored;
	shape->has_new_stray = &survey->has_new_stray;
}

static void
list_ignored(Survey *survey, Bytes name)
{
	Conversion *conversion = &survey->plan->conversion;
	MemoryContext caller;
	KeyMatch match;
	char *text;

	if (survey->ignored->nfields == MAX_IGNORED_FIELDS ||
		shape_find(survey->ignored, name, &match) != NO_FIELD)
		return;
	name.data = memcpy(arena_alloc(conversion->plan, name.len), name.data, name.len);
	shape_add(survey->ignored, name, true, WANT_NOTHING);

	caller = MemoryContextSwitchTo(survey->context);
	text = server_string(make_storable(name, conversion->scratch));
	if (!list_has_string(survey->ignored_fields, text))
		survey->ignored_fields = lappend(survey->ignored_fields, text);
	MemoryContextSwitchTo(caller);
}

static void
note_extra_name(void *survey, Bytes name)
{
	list_ignored(survey, name);
}

void
survey_watch_headers(Survey *survey, Decoding *decoding)
{
	Conversion *conversion = &survey->plan->conversion;

	if (conversion->place.options->csv_header != CSV_HEADER_MATCH)
		return;
	survey->ignored = shape_create(MAX_IGNORED_FIELDS, conversion->plan);
	decoding->note_extra_name = note_extra_name;
	decoding->note_arg = survey;
}

static bool
takes_every_key(const Survey *survey, const Shape *shape)
{
	size_t taken = 0;

	for (int i = 0; i < shape->nfields; i++)
		taken += shape->matches[i] != MATCH_NONE && survey->is_taken[i];
	return taken == shape->nkeys;
}

static void
note_ignored(Survey *survey)
{
	const Shape *shape = survey->plan->shape;

	/* The shape knows these keys, so it does not report them. */
	for (int i = survey->nidle - 1; i >= 0; i--)
	{
		if (shape->matches[survey->idle_fields[i]] != MATCH_NONE)
		{
			survey->idle_fields[i] = survey->idle_fields[--survey->nidle];
			survey->has_new_stray = true;
		}
	}
	if (!survey->has_new_stray || survey->ignored->nfields == MAX_IGNORED_FIELDS)
		return;
	survey->has_new_stray = false;
	if (takes_every_key(survey, shape))
		return;

	for (const Variant *member =
			 json_expand(&shape->whole, survey->plan->conversion.scratch)->first;
		 member; member = member->next)
	{
		KeyMatch match;
		int field = shape_find(shape, member->name, &match);

		if ((field == NO_FIELD || !survey->is_taken[field] ||
			 match < shape->matches[field]) &&
			!is_flag(survey, member->name))
			list_ignored(survey, member->name);
	}
}

/* Fields mostly come in the same order, so the one after the last is tried first. */
static Variant *
next_member(Variant *outline, const Variant *last, Bytes name, Arena *arena)
{
	Variant *guess = last ? last->next : outline->first;

	if (guess != NULL && bytes_equal(guess->name, name))
		return guess;
	if (outline->count >= OUTLINE_MAX_MEMBERS)
		return variant_member(outline, name);
	return outline_member(outline, name, arena);
}

/* Widens an outline by the members of an object, or by those of a schema's outline. */
static void
widen_members(Survey *survey, Variant *outline, const Variant *object, bool is_schema)
{
	RowPlan *plan = survey->plan;
	Arena *arena = survey->rules->outline_arena;
	bool is_row = outline == survey->rules->row_outline;
	Variant *place = NULL;

	outline_merge(outline, &(Variant){.kind = VALUE_OBJECT, .declared = is_schema},
				  arena);
	if (outline->kind != VALUE_OBJECT)
		return;
	for (const Variant *member = object->first; member; member = member->next)
	{
		bool shows_no_type =
			!is_schema && is_row &&
			(is_placeholder(survey->placeholder, member, plan->conversion.scratch) ||
			 (plan->unwrapper->event.op == 'd' && is_empty_string(member)));

		if ((is_row && is_flag(survey, member->name)) ||
			(place = next_member(outline, place, member->name, arena)) == NULL ||
			shows_no_type)
			continue;
		if (is_schema)
			outline_merge(place, member, arena);
		else
			outline_observe(place, member, OUTLINE_DEPTH - 1, arena);
	}
}

static void
outline_row(Survey *survey)
{
	RowPlan *plan = survey->plan;
	Envelope envelope = envelope_of(&plan->conversion);
	WriterSchema *schema = plan->unwrapper->schema;
	const Variant *declared = schema ? &schema->outline : NULL;
	const Variant *row;
	bool is_schema;

	if (declared != NULL && has_events(envelope))
		declared = event_row_outline(envelope, declared);
	is_schema = declared != NULL && declared->kind == VALUE_OBJECT;
	if (!is_schema && plan->shape->whole.kind == VALUE_NULL)
		return;

	row =
		is_schema ? declared : json_expand(&plan->shape->whole, plan->conversion.scratch);
	if (survey->rules->refuses_events && guess_envelope(row, is_schema) != ENVELOPE_AUTO)
		survey->stray_event = guess_envelope(row, is_schema);
	else if (!is_schema || !schema->is_merged)
	{
		widen_members(survey, survey->rules->row_outline, row, is_schema);
		if (is_schema)
			schema->is_merged = true;
	}
}

static void
outline_key(Survey *survey)
{
	const MessageKey *key = &survey->plan->keys.key;
	Variant *outline = survey->rules->key_outline;
	WriterSchema *schema = key->schema;

	if (key->value.kind == VALUE_NULL || key->value.kind == VALUE_INVALID)
		return;

	/* No outline covers both a bare key and one with fields, so the first kind stays. */
	if (outline->kind != VALUE_NULL &&
		(outline->kind != VALUE_OBJECT) != key_is_bare(key))
		return;
	if (survey->rules->keys_are_whole && outline->kind != VALUE_NULL &&
		!outline_has_same_members(outline, &key->value))
		return;
	if (schema != NULL && schema->outline.kind != VALUE_JSON)
	{
		if (!schema->is_merged)
			outline_merge(outline, &schema->outline, survey->rules->outline_arena);
		schema->is_merged = true;
	}
	else if (key->value.kind == VALUE_OBJECT)
		widen_members(survey, outline, &key->value, false);
	else
		outline_observe(outline, &key->value, OUTLINE_DEPTH - 1,
						survey->rules->outline_arena);
}

/* Other tools write Debezium's format too, but spell dates and decimals as text. */
static bool
is_from_debezium(const RowPlan *plan)
{
	Arena *scratch = plan->conversion.scratch;
	const Variant *source =
		json_expand(shape_value(plan->unwrapper->outer, EVENT_DETAIL), scratch);
	Bytes connector;

	return json_string_text(variant_member(source, bytes_of("connector")), scratch,
							&connector) &&
		   !bytes_are(connector, "mongodb") &&
		   variant_member(source, bytes_of("version")) != NULL;
}

/* Such a string may be a decimal or bytes, whoever wrote the event. */
static bool
has_padded_base64(const RowPlan *plan)
{
	Arena *scratch = plan->conversion.scratch;
	const Variant *row = json_expand(&plan->shape->whole, scratch);
	Bytes text;

	for (const Variant *member = row->kind == VALUE_OBJECT ? row->first : NULL; member;
		 member = member->next)
		if (json_string_text(member, scratch, &text) && text.len > 0 &&
			text.data[text.len - 1] == '=' && parse_base64(text, scratch, &text))
			return true;
	return false;
}

void
survey_record(Survey *survey)
{
	RowPlan *plan = survey->plan;
	const Unwrapper *unwrapper = plan->unwrapper;

	if (survey->is_taken != NULL && plan->shape->nkeys > 0)
		note_ignored(survey);
	if (survey->rules->key_outline != NULL)
		outline_key(survey);
	if (survey->rules->row_outline == NULL || !has_named_fields(plan) ||
		unwrapper->null_payload)
		return;
	outline_row(survey);
	if (!survey->lacks_schema && unwrapper->schema == NULL &&
		envelope_of(&plan->conversion) == ENVELOPE_DEBEZIUM)
		survey->lacks_schema = is_from_debezium(plan) || has_padded_base64(plan);
}
