/*
 * extract.c
 *		Datums to values, the same under every session's settings.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/bytea.h"
#include "utils/date.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "compat/datum.h"
#include "row/column.h"
#include "row/convert/epoch.h"
#include "row/convert/numeric.h"
#include "row/write/extract.h"
#include "util/encoding.h"

struct Extractor
{
	Oid type; /* under any domain */
	Speller speller;
	Arena *scratch;
	FmgrInfo output;

	/* Of an array */
	Extractor *element;
	int16 length;
	bool by_value;
	char alignment;
	int max_dims;

	/* Of a composite, by attribute; NULL if dropped */
	TupleDesc desc;
	Extractor **fields;
	Bytes *names;
};

/* The settings that change what output functions print. */
typedef struct OutputStyle
{
	int date_style;
	int interval_style;
	int float_digits;
	int bytea_output;
	pg_tz *zone;
} OutputStyle;

/* Where the next element of an array comes from. */
typedef struct Elements
{
	const Datum *values;
	const bool *nulls;
} Elements;

static void
plan_fields(Extractor *extractor, const ColumnOptions *options, Medium medium)
{
	TupleDesc desc = extractor->desc = lookup_rowtype_tupdesc_copy(extractor->type, -1);

	extractor->fields = palloc0(desc->natts * sizeof(Extractor *));
	extractor->names = palloc0(desc->natts * sizeof(Bytes));
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(desc, i);

		if (attribute->attisdropped)
			continue;
		extractor->names[i] = to_utf8(bytes_of(NameStr(attribute->attname)));
		extractor->fields[i] = extractor_create(attribute->atttypid, attribute->atttypmod,
												options, medium, extractor->scratch);
	}
}

Extractor *
extractor_create(Oid type, int32 typmod, const ColumnOptions *options, Medium medium,
				 Arena *scratch)
{
	Extractor *extractor = palloc0(sizeof(Extractor));
	Oid element_type;
	Oid output;
	bool is_varlena;

	check_stack_depth();
	extractor->type = getBaseTypeAndTypmod(type, &typmod);
	extractor->speller = plan_speller(extractor->type, typmod, options, medium, scratch);
	extractor->scratch = scratch;
	getTypeOutputInfo(extractor->type, &output, &is_varlena);
	fmgr_info(output, &extractor->output);
	if (options->decode != CONTENT_UNSET)
		medium = MEDIUM_JSON;
	if (medium == MEDIUM_TEXT)
		return extractor;

	options = options_for_parts(options);
	element_type = array_element_type(extractor->type);
	if (OidIsValid(element_type))
	{
		extractor->element =
			extractor_create(element_type, typmod, options, medium, scratch);
		get_typlenbyvalalign(element_type, &extractor->length, &extractor->by_value,
							 &extractor->alignment);
		extractor->max_dims = element_takes_arrays(element_type) ? 1 : MAXDIM;
	}
	else if (type_is_rowtype(extractor->type))
		plan_fields(extractor, options, medium);
	return extractor;
}

/* Goes round the GUC machinery, which is slow and would tell the client. */
static OutputStyle
swap_style(OutputStyle style)
{
	OutputStyle old = {DateStyle, IntervalStyle, extra_float_digits, bytea_output,
					   session_timezone};

	DateStyle = style.date_style;
	IntervalStyle = style.interval_style;
	extra_float_digits = style.float_digits;
	bytea_output = style.bytea_output;
	session_timezone = style.zone;
	return old;
}

static void
extract_by_output(Extractor *extractor, Datum datum, Variant *value)
{
	static OutputStyle portable = {USE_ISO_DATES, INTSTYLE_ISO_8601, 3, BYTEA_OUTPUT_HEX,
								   NULL};
	OutputStyle session;

	if (portable.zone == NULL)
		portable.zone = pg_tzset("GMT");
	session = swap_style(portable);
	PG_TRY();
	{
		value->bytes = bytes_of(OutputFunctionCall(&extractor->output, datum));
	}
	PG_CATCH();
	{
		swap_style(session);
		PG_RE_THROW();
	}
	PG_END_TRY();
	swap_style(session);
	variant_set_bytes(value, VALUE_STRING, to_utf8(value->bytes));
}

static Bytes
varlena_bytes(Datum datum)
{
	struct varlena *stored = PG_DETOAST_DATUM_PACKED(datum);

	return (Bytes){VARDATA_ANY(stored), VARSIZE_ANY_EXHDR(stored)};
}

static void
extract_elements(Extractor *extractor, Elements *elements, const int *dims, int ndims,
				 Variant *array)
{
	Variant *child = NULL;

	array->kind = VALUE_ARRAY;
	for (int i = 0; ndims > 0 && i < dims[0]; i++)
	{
		child = variant_append(array, child, extractor->scratch);
		if (ndims > 1)
			extract_elements(extractor, elements, dims + 1, ndims - 1, child);
		else
			extract_value(extractor->element, *elements->values++, *elements->nulls++,
						  child);
	}
}

/* Declines an array that would not read back equal from nested lists. */
static bool
extract_array(Extractor *extractor, Datum datum, Variant *value)
{
	ArrayType *array = DatumGetArrayTypeP(datum);
	Datum *values;
	bool *nulls;
	int count;

	if (ARR_NDIM(array) > extractor->max_dims)
		return false;
	for (int i = 0; i < ARR_NDIM(array); i++)
		if (ARR_LBOUND(array)[i] != 1)
			return false;

	deconstruct_array(array, ARR_ELEMTYPE(array), extractor->length, extractor->by_value,
					  extractor->alignment, &values, &nulls, &count);
	extract_elements(extractor, &(Elements){values, nulls}, ARR_DIMS(array),
					 ARR_NDIM(array), value);
	return true;
}

static void
extract_composite(Extractor *extractor, Datum datum, Variant *value)
{
	int natts = extractor->desc->natts;
	Datum *values = arena_alloc(extractor->scratch, natts * sizeof(Datum));
	bool *nulls = arena_alloc(extractor->scratch, natts * sizeof(bool));
	HeapTupleData tuple = {.t_data = DatumGetHeapTupleHeader(datum)};
	Variant *member = NULL;

	tuple.t_len = HeapTupleHeaderGetDatumLength(tuple.t_data);
	heap_deform_tuple(&tuple, extractor->desc, values, nulls);
	value->kind = VALUE_OBJECT;
	for (int i = 0; i < natts; i++)
	{
		if (extractor->fields[i] == NULL)
			continue;
		member = variant_append(value, member, extractor->scratch);
		member->name = extractor->names[i];
		extract_value(extractor->fields[i], values[i], nulls[i], member);
	}
}

static bool
extract_numeric(Extractor *extractor, Datum datum, Variant *value)
{
	ByteBuf text = {.arena = extractor->scratch};

	if (!print_numeric(&text, datum))
		return false;
	variant_set_bytes(value, VALUE_NUMBER, buf_bytes(&text));
	return true;
}

static bool
extract_timestamp(Timestamp timestamp, ValueKind kind, Variant *value)
{
	if (TIMESTAMP_NOT_FINITE(timestamp) || timestamp > PG_INT64_MAX - MICROS_1970_TO_2000)
		return false;
	variant_set_integer(value, kind, timestamp + MICROS_1970_TO_2000, SCALE_MICROS);
	return true;
}

static bool
extract_interval(const Interval *interval, Variant *value)
{
	/* Newer servers spell the infinities with these. */
	if (interval->month == INT32_MAX || interval->month == INT32_MIN)
		return false;
	value->kind = VALUE_INTERVAL;
	value->months = interval->month;
	value->days = interval->day;
	value->integer = interval->time;
	return true;
}

static void
extract_jsonb(Datum datum, Variant *value)
{
	Jsonb *jsonb = (Jsonb *) PG_DETOAST_DATUM(datum);

	variant_set_bytes(
		value, VALUE_JSON,
		to_utf8(bytes_of(JsonbToCString(NULL, &jsonb->root, VARSIZE(jsonb)))));
}

/* Returns false if it takes the type's output function. */
static bool
extract_directly(Extractor *extractor, Datum datum, Variant *value)
{
	switch (extractor->type)
	{
		case BOOLOID:
			variant_set_integer(value, VALUE_BOOL, DatumGetBool(datum), 0);
			return true;
		case INT2OID:
			variant_set_integer(value, VALUE_INT, DatumGetInt16(datum), 0);
			return true;
		case INT4OID:
			variant_set_integer(value, VALUE_INT, DatumGetInt32(datum), 0);
			return true;
		case INT8OID:
			variant_set_integer(value, VALUE_INT, DatumGetInt64(datum), 0);
			return true;
		case FLOAT4OID:
			value->kind = VALUE_FLOAT;
			value->real = DatumGetFloat4(datum);
			return true;
		case FLOAT8OID:
			value->kind = VALUE_DOUBLE;
			value->real = DatumGetFloat8(datum);
			return true;
		case NUMERICOID:
			return extract_numeric(extractor, datum, value);
		case TEXTOID:
		case VARCHAROID:
		case BPCHAROID:
			variant_set_bytes(value, VALUE_STRING, to_utf8(varlena_bytes(datum)));
			return true;
		case JSONOID:
			variant_set_bytes(value, VALUE_JSON, to_utf8(varlena_bytes(datum)));
			return true;
		case JSONBOID:
			extract_jsonb(datum, value);
			return true;
		case BYTEAOID:
			variant_set_bytes(value, VALUE_BYTES, varlena_bytes(datum));
			return true;
		case UUIDOID:
			variant_set_bytes(value, VALUE_UUID,
							  (Bytes){DatumGetPointer(datum), UUID_BYTES});
			return true;
		case DATEOID:
			if (DATE_NOT_FINITE(DatumGetDateADT(datum)))
				return false;
			variant_set_integer(value, VALUE_DATE,
								(int64) DatumGetDateADT(datum) + DAYS_1970_TO_2000, 0);
			return true;
		case TIMEOID:
			variant_set_integer(value, VALUE_TIME, DatumGetTimeADT(datum), SCALE_MICROS);
			return true;
		case TIMESTAMPOID:
			return extract_timestamp(DatumGetTimestamp(datum), VALUE_TIMESTAMP, value);
		case TIMESTAMPTZOID:
			return extract_timestamp(DatumGetTimestampTz(datum), VALUE_TIMESTAMPTZ,
									 value);
		case INTERVALOID:
			return extract_interval(DatumGetIntervalP(datum), value);
		default:
			break;
	}
	if (extractor->desc == NULL)
		return extractor->element != NULL && extract_array(extractor, datum, value);
	extract_composite(extractor, datum, value);
	return true;
}

void
extract_value(Extractor *extractor, Datum datum, bool isnull, Variant *value)
{
	memset(value, 0, offsetof(Variant, name));
	if (!isnull && !extract_directly(extractor, datum, value))
		extract_by_output(extractor, datum, value);
	if (unlikely(extractor->speller.is_needed))
		spell_value(&extractor->speller, value);
}
