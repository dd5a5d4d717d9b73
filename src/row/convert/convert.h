/*
 * convert.h
 *		Values to Datums.
 *
 * A value's text goes to the type's input function.  The common types have a
 * direct way to the same result, and leave all that is unusual, and every error,
 * to that function.  Datums are made in the current memory context.
 */
#ifndef KAFKA_FDW_CONVERT_H
#define KAFKA_FDW_CONVERT_H

#include "utils/builtins.h"

#include "compat/compat.h"
#include "format/text/time_pattern.h"
#include "format/value/path.h"
#include "row/convert/cure.h"
#include "row/convert/problem.h"
#include "row/null_if.h"
#include "util/encoding.h"

/* What all of a scan's converters share. */
typedef struct Conversion
{
	Place place;
	Arena *plan;	/* lasts for the scan */
	Arena *scratch; /* lasts for a record */
	Format format;	/* of what is being converted, which may be a key */
	bool server_takes_utf8;
	bool needs_subtransaction; /* to catch an error: some type may run a user's code */
} Conversion;

typedef struct Converter Converter;
typedef Datum (*ConvertFunction)(Converter *converter, const Variant *value);

struct Converter
{
	ConvertFunction convert;
	ConvertFunction convert_decoded; /* takes over from convert_decimal */
	Conversion *conversion;
	const ColumnOptions *options;
	Oid type; /* under any domain */
	int32 typmod;
	bool is_plain; /* it has no domain, null_if or decode */
	Oid domain;	   /* or InvalidOid */
	void *domain_cache;
	FmgrInfo input;
	Oid input_param;
	void *parts;		  /* an array's or a composite's own plan */
	bool splits_literals; /* its own or a part's text is not left to the input function */
	NullIf null_if;
	const TimePattern *pattern; /* of time_format */
	Oid decoded_type; /* its own or its elements', if that takes base64 or hex */
};

/* convert.c */
extern bool is_plain_type(Oid type);
extern Converter *converter_create(Conversion *conversion, Oid type, int32 typmod,
								   const ColumnOptions *options);

/* These check any domain; the first also applies null_if and decode. */
extern Datum convert_with_options(Converter *converter, const Variant *value,
								  bool *isnull);
extern Datum convert_and_check(Converter *converter, const Variant *value, bool *isnull);

/* decode.c */
extern const Variant *decode_value(const Converter *converter, const Variant *value);

/* Follows a path, and decodes each string that a step leads into.  Raises no error. */
extern const Variant *follow_decoding(const Converter *converter, const PathStep *step,
									  const Variant *value);

/* text.c */
extern Bytes make_text(Conversion *conversion, const Variant *value);
extern Bytes apply_nul_chars(Conversion *conversion, Bytes text);
extern void refuse_half_surrogate(Conversion *conversion) __attribute__((noreturn));

extern Datum convert_by_input(Converter *converter, const Variant *value);

/* Has an array's or a composite's input function make another type of the same form. */
extern Datum call_input(Converter *converter, const Variant *value, Oid parameter,
						int32 typmod);

/* number.c */
extern void plan_number(Converter *converter);

/* time.c */
extern void plan_time(Converter *converter);

/* time_text.c: each gives text that the input function reads rightly, or refuses */
extern Bytes spell_time_text(const Converter *converter, Bytes text);
extern Bytes spell_time_array(const Converter *converter, const Variant *value);

/* Whether an array inside an array is one date or time, such as [2024, 3, 5]. */
extern bool is_time_array(const Converter *converter, const Variant *array);

/* json.c */
extern Datum convert_json(Converter *converter, const Variant *value);
extern Datum convert_jsonb(Converter *converter, const Variant *value);

/* debezium.c: types that it spells otherwise than their input functions do */
extern ConvertFunction debezium_conversion(const Converter *converter);

/* nested.c */
extern void plan_array(Converter *converter, Oid element_type);
extern void plan_composite(Converter *converter);

/* Whether a converter needs nested values as trees. */
extern bool converter_wants_tree(const Converter *converter);

/* The other cure for a value whose meaning only a schema tells */
#define SCHEMA_CURE                                                                      \
	"Or have the source send schemas: value.converter.schemas.enable=true and key.converter.schemas.enable=true, or Avro."

static inline Envelope
envelope_of(const Conversion *conversion)
{
	return conversion->place.options->envelope;
}

/* Whether a string with no schema may stand for bytes, a document or the like. */
static inline bool
has_untyped_strings(const Conversion *conversion)
{
	return is_change_envelope(envelope_of(conversion)) &&
		   conversion->format == FORMAT_JSON;
}

static inline bool
is_untyped_string(const Conversion *conversion, const Variant *value)
{
	return value->kind == VALUE_STRING && !value->declared &&
		   has_untyped_strings(conversion);
}

/* Whether a schema has made the value a date, a time or an interval. */
static inline bool
is_typed_time(const Variant *value)
{
	return value->kind >= VALUE_DATE && value->kind <= VALUE_INTERVAL;
}

/* A value's text, unescaped and with nul_chars applied; still UTF-8. */
static inline Bytes
value_text(Conversion *conversion, const Variant *value)
{
	if (variant_is_textual(value) && value->no_nul && !value->escaped)
		return value->bytes;
	return make_text(conversion, value);
}

static inline Bytes
server_text(const Conversion *conversion, Bytes utf8)
{
	return conversion->server_takes_utf8 ? utf8 : to_server(utf8);
}

/* A missing value is a NULL pointer. */
static inline Datum
convert_value(Converter *converter, const Variant *value, bool *isnull)
{
	if (unlikely(!converter->is_plain))
		return convert_with_options(converter, value, isnull);
	*isnull = value == NULL || value->kind == VALUE_NULL;
	return *isnull ? (Datum) 0 : converter->convert(converter, value);
}

/* Follows some steps of a column's path.  Under decode, they may lead into any string. */
static inline const Variant *
follow_path(const Converter *converter, const PathStep *step, const Variant *value,
			bool opens_strings)
{
	if (converter->options->decode != CONTENT_UNSET)
		return follow_decoding(converter, step, value);
	return path_follow(step, value, opens_strings, converter->conversion->scratch);
}

/* Makes a text, a bytea or the like. */
static inline Datum
varlena_of(Bytes bytes)
{
	char *result = palloc(VARHDRSZ + bytes.len);

	SET_VARSIZE(result, VARHDRSZ + bytes.len);
	quick_copy(result + VARHDRSZ, bytes.data, bytes.len);
	return PointerGetDatum(result);
}

#endif
