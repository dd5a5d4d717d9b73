/*
 * spell.c
 *		A column's options, applied in reverse to a value that is being written.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "parser/parse_coerce.h"
#include "utils/datetime.h"
#include "utils/lsyscache.h"

#include "format/json/json.h"
#include "format/text/binary.h"
#include "format/text/decimal.h"
#include "format/text/number.h"
#include "row/column.h"
#include "row/convert/epoch.h"
#include "row/write/spell.h"
#include "util/arena.h"
#include "util/encoding.h"

/* Spells a date or time as a count, unless no count in the unit would be exact. */
static void
apply_epoch(const Speller *speller, Variant *value)
{
	EpochUnit unit = speller->options->epoch;
	ByteBuf text = {.arena = speller->scratch};
	int64_t micros = value->integer;
	int64_t count;

	if (value->kind < VALUE_DATE || value->kind > VALUE_INTERVAL ||
		(value->kind == VALUE_INTERVAL && (value->months != 0 || value->days != 0)) ||
		(value->kind == VALUE_DATE &&
		 __builtin_mul_overflow(value->integer, MICROS_PER_DAY, &micros)) ||
		(unit == EPOCH_DAYS && micros % MICROS_PER_DAY != 0))
		return;

	if (unit == EPOCH_DAYS)
		print_signed(&text, micros / MICROS_PER_DAY);
	else
		print_scaled(&text, micros, SCALE_MICROS - Min(epoch_scale(unit), SCALE_MICROS));
	if (unit == EPOCH_NS && micros != 0)
		buf_add_string(&text, "000");

	if (parse_integer(buf_bytes(&text), &count))
		variant_set_integer(value, VALUE_INT, count, 0);
	else
		variant_set_bytes(value, VALUE_NUMBER, buf_bytes(&text));
	value->declared = true;
}

static void
apply_base64(const Speller *speller, Variant *value)
{
	ByteBuf text = {.arena = speller->scratch};
	Bytes unscaled;
	int scale;

	if (!get_declared_scale(speller->type, speller->typmod, &scale) ||
		!parse_decimal(variant_text(value, speller->scratch), scale, speller->scratch,
					   &unscaled))
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg(
				 "a base64 decimal must be finite, and its column must have a scale")));
	print_base64(&text, unscaled);
	variant_set_bytes(value, VALUE_STRING, buf_bytes(&text));
}

/* Puts a string in a value's place in its tree.  No schema may take it for a date. */
static void
replace_with_string(Variant *value, Bytes text)
{
	*value = (Variant){.kind = VALUE_STRING,
					   .declared = true,
					   .bytes = text,
					   .name = value->name,
					   .next = value->next};
}

/*
 * Text with no zone is read in the session's.  False in an hour that comes twice
 * there.
 */
static bool
session_time(int64 micros, CivilTime *time)
{
	struct pg_tm tm;
	fsec_t fraction;
	int zone;

	if (timestamp2tm(micros - MICROS_1970_TO_2000, &zone, &tm, &fraction, NULL, NULL) !=
		0)
		return false;
	*time = (CivilTime){tm.tm_year, tm.tm_mon, tm.tm_mday, tm.tm_hour,
						tm.tm_min,	tm.tm_sec, fraction};
	return DetermineTimeZoneOffset(&tm, session_timezone) == zone;
}

static bool
civil_time_for(const Speller *speller, const Variant *value, CivilTime *time)
{
	const TimePattern *pattern = speller->pattern;
	int64 days = floor_divide(value->integer, MICROS_PER_DAY);

	if (speller->type == TIMETZOID)
		return pattern->has_zone && !pattern->has_date &&
			   parse_civil_time(
				   bytes_of(psprintf("1970-01-01T%.*s", (int) value->bytes.len,
									 value->bytes.data)),
				   time);
	if (value->kind == VALUE_TIMESTAMPTZ && !pattern->has_zone)
		return session_time(value->integer, time);
	*time = value->kind == VALUE_DATE
				? civil_time_of(value->integer, 0)
				: civil_time_of(days, value->integer - days * MICROS_PER_DAY);

	/* The infinities come as strings. */
	return value->kind != VALUE_STRING &&
		   !(value->kind == VALUE_TIME && pattern->has_date);
}

static void
apply_pattern(const Speller *speller, Variant *value)
{
	ByteBuf text = {.arena = speller->scratch};
	CivilTime time;

	if (!civil_time_for(speller, value, &time) ||
		!time_pattern_print(speller->pattern, &time, &text))
		ereport(
			ERROR,
			(errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
			 errmsg("%s would not read back equal from time_format \"%s\"",
					excerpt(variant_text(value, speller->scratch), speller->scratch),
					speller->options->time_format),
			 errhint(
				 "Round the value with date_trunc(), or add to the pattern what it lacks, such as US for a fraction or OF for a zone.")));
	replace_with_string(value, buf_bytes(&text));
}

static void
check_not_null_text(const Speller *speller, const Variant *value)
{
	Arena *scratch = speller->scratch;

	/* JSON text is read back as it is from CSV, and as its value from JSON. */
	if (speller->null_if.text.data != NULL &&
		(is_null_text(&speller->null_if, value, scratch) ||
		 is_null_text(&speller->null_if, json_expand(value, scratch), scratch)))
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("the value would read back as NULL, since null_if is \"%s\"",
					speller->options->null_if),
			 errhint(
				 "Write NULL in its place, or write through a table without that option.")));
}

static Bytes
as_document(const Speller *speller, const Variant *value)
{
	ByteBuf text = {.arena = speller->scratch};
	Fault fault;

	json_print(&text, value);
	if (text.len / 2 > MAX_DEPTH &&
		!json_parse(buf_bytes(&text), NULL, speller->scratch, &fault))
		ereport(ERROR,
				(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("%s", fault.message)));
	return buf_bytes(&text);
}

static void
encode_as_string(const Speller *speller, Variant *value, Bytes bytes)
{
	StringContent content = speller->options->decode;
	ByteBuf text = {.arena = speller->scratch};

	if (content != CONTENT_JSON)
		(content == CONTENT_HEX ? print_hex : print_base64)(&text, bytes);
	replace_with_string(value, content == CONTENT_JSON ? bytes : buf_bytes(&text));
	check_not_null_text(speller, value);
}

static void
encode_elements(const Speller *speller, Variant *array)
{
	for (Variant *child = array->first; child; child = child->next)
	{
		if (child->kind == VALUE_ARRAY)
			encode_elements(speller, child);

		/* A declared one is the text of null_if. */
		else if (child->kind != VALUE_NULL && !child->declared)
			encode_as_string(speller, child, child->bytes);
	}
}

static void
apply_decode(const Speller *speller, Variant *value)
{
	if (speller->encodes_elements && value->kind == VALUE_ARRAY)
		encode_elements(speller, value);
	else if (speller->has_parts || speller->options->decode == CONTENT_JSON)
		encode_as_string(speller, value, as_document(speller, value));
	else
		encode_as_string(speller, value, value->bytes);
}

void
spell_value(const Speller *speller, Variant *value)
{
	const ColumnOptions *options = speller->options;

	if (value->kind == VALUE_NULL)
	{
		memcpy(value, &speller->null, offsetof(Variant, name));
		return;
	}
	if (options->epoch != EPOCH_UNSET)
		apply_epoch(speller, value);
	if (options->decimal == DECIMAL_BASE64 && is_number_type(speller->type))
		apply_base64(speller, value);
	if (speller->pattern != NULL)
		apply_pattern(speller, value);
	else if (options->time_format != NULL && speller->has_parts &&
			 value->kind == VALUE_STRING)
		ereport(
			ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("time_format cannot be applied inside an SQL literal"),
			 errhint(
				 "Set the column's decode option to 'json', and give arrays a lower bound of 1.")));
	check_not_null_text(speller, value);
	if (options->decode != CONTENT_UNSET)
		apply_decode(speller, value);
}

/* The text of null_if, unless a field that fits the column would not take it. */
static Variant
spell_null(const Speller *speller, Medium medium)
{
	Bytes text = speller->null_if.text;
	Variant null = {.kind = VALUE_NULL};
	Fault fault;

	if (text.data == NULL || (medium == MEDIUM_TEXT && text.len == 0))
		return null;
	if (speller->null_if.is_number && json_parse(text, NULL, speller->scratch, &fault))
		variant_set_bytes(&null, VALUE_NUMBER, text);
	else if (medium != MEDIUM_SCHEMA ||
			 TypeCategory(speller->type) == TYPCATEGORY_STRING ||
			 is_written_as_string(speller->type, speller->options))
		variant_set_bytes(&null, VALUE_STRING, text);
	null.declared = true;
	return null;
}

Speller
plan_speller(Oid type, int32 typmod, const ColumnOptions *options, Medium medium,
			 Arena *scratch)
{
	Speller speller = {
		.is_needed =
			options->epoch != EPOCH_UNSET || options->decimal == DECIMAL_BASE64 ||
			options->decode != CONTENT_UNSET || options->time_format || options->null_if,
		.type = type,
		.typmod = typmod,
		.options = options,
		.scratch = scratch,
		.has_parts = OidIsValid(array_element_type(type)) || type_is_rowtype(type),
		.encodes_elements = medium != MEDIUM_TEXT && encodes_each_element(type, options),
		.null_if = plan_null_if(options, type)};

	if (options->time_format != NULL && is_moment_type(type))
		speller.pattern = compile_time_format(options->time_format, type, arena_create());
	speller.null = spell_null(&speller, medium);
	return speller;
}
