/*
 * nested.c
 *		Arrays to SQL arrays, and objects to composite types.
 *
 * Any other value is an SQL literal, such as "{1,2}".  Where integers or times are in
 * one, the input function only takes it apart, and each is read as it would be alone.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "format/json/json.h"
#include "row/column.h"
#include "row/convert/convert.h"
#include "util/encoding.h"

typedef struct ArrayPlan
{
	Converter *element;
	Oid element_type;
	int16 length;
	bool by_value;
	char alignment;
	int max_dims;
} ArrayPlan;

typedef struct ArrayBuilder
{
	Converter *element;
	int ndims;
	int dims[MAXDIM];
	Datum *values;
	bool *nulls;
	size_t count;
} ArrayBuilder;

typedef struct CompositePlan
{
	TupleDesc desc;
	TupleDesc text_desc; /* the same with fields of type text, once a literal has come */
	Shape *shape;		 /* has a field for each live attribute, in order */
	Converter **fields;	 /* by attribute; NULL if dropped */
} CompositePlan;

/* A literal has its own NULL, and spells a decimal as text. */
static Datum
convert_literal_part(Converter *converter, Datum part, bool *isnull)
{
	Variant value = {.declared = true, .no_nul = true};

	if (!*isnull)
		variant_set_bytes(&value, VALUE_TEXT,
						  to_utf8(bytes_of(TextDatumGetCString(part))));
	return convert_and_check(converter, &value, isnull);
}

static Datum
convert_array_literal(Converter *converter, const Variant *value)
{
	const ArrayPlan *plan = converter->parts;
	ArrayType *texts;
	Datum *values;
	bool *nulls;
	int count;

	if (!converter->splits_literals)
		return convert_by_input(converter, value);
	texts = DatumGetArrayTypeP(call_input(converter, value, TEXTOID, -1));
	deconstruct_array(texts, TEXTOID, -1, false, 'i', &values, &nulls, &count);
	for (int i = 0; i < count; i++)
		values[i] = convert_literal_part(plan->element, values[i], &nulls[i]);
	return PointerGetDatum(construct_md_array(
		values, nulls, ARR_NDIM(texts), ARR_DIMS(texts), ARR_LBOUND(texts),
		plan->element_type, plan->length, plan->by_value, plan->alignment));
}

/* Counts the elements, having checked that the array is rectangular. */
static size_t
count_elements(const ArrayBuilder *builder, const Variant *array, int dim)
{
	size_t count = 0;

	if (array->kind != VALUE_ARRAY || array->count != (uint32) builder->dims[dim])
		unconvertible(
			&builder->element->conversion->place, ERRCODE_INVALID_TEXT_REPRESENTATION,
			"the arrays inside an array differ in length",
			"An SQL array is rectangular. Use jsonb or jsonb[] for the column.");
	if (dim == builder->ndims - 1)
		return array->count;
	for (const Variant *child = array->first; child; child = child->next)
		count += count_elements(builder, child, dim + 1);
	return count;
}

static void
convert_elements(ArrayBuilder *builder, const Variant *array, int dim)
{
	for (const Variant *child = array->first; child; child = child->next)
	{
		if (dim < builder->ndims - 1)
			convert_elements(builder, child, dim + 1);
		else
		{
			size_t i = builder->count++;

			builder->values[i] =
				convert_value(builder->element, child, &builder->nulls[i]);
		}
	}
}

static Datum
convert_array(Converter *converter, const Variant *value)
{
	const ArrayPlan *plan = converter->parts;
	Arena *scratch = converter->conversion->scratch;
	const Variant *array = json_expand(value, scratch);
	ArrayBuilder builder = {.element = plan->element};
	int lower_bounds[MAXDIM];
	size_t count;

	if (array->kind != VALUE_ARRAY)
		return convert_array_literal(converter, value);

	for (const Variant *level = array;
		 level && level->kind == VALUE_ARRAY && builder.ndims < plan->max_dims &&
		 (level == array || !is_time_array(plan->element, level));
		 level = level->first)
	{
		lower_bounds[builder.ndims] = 1;
		builder.dims[builder.ndims++] = (int) level->count;
	}
	count = count_elements(&builder, array, 0);
	if (count == 0)
		return PointerGetDatum(construct_empty_array(plan->element_type));

	builder.values = arena_alloc(scratch, count * sizeof(Datum));
	builder.nulls = arena_alloc(scratch, count * sizeof(bool));
	convert_elements(&builder, array, 0);
	return PointerGetDatum(construct_md_array(
		builder.values, builder.nulls, builder.ndims, builder.dims, lower_bounds,
		plan->element_type, plan->length, plan->by_value, plan->alignment));
}

void
plan_array(Converter *converter, Oid element_type)
{
	ArrayPlan *plan = palloc(sizeof(ArrayPlan));

	plan->element =
		converter_create(converter->conversion, element_type, converter->typmod,
						 options_for_parts(converter->options));
	converter->splits_literals = plan->element->splits_literals;
	plan->element_type = element_type;
	get_typlenbyvalalign(element_type, &plan->length, &plan->by_value, &plan->alignment);
	plan->max_dims = element_takes_arrays(element_type) ? 1 : MAXDIM;
	converter->parts = plan;
	converter->convert = convert_array;
}

static TupleDesc
describe_as_text(TupleDesc desc, MemoryContext context)
{
	MemoryContext caller = MemoryContextSwitchTo(context);
	TupleDesc copy = CreateTupleDescCopy(desc);

	for (int i = 0; i < desc->natts; i++)
		if (!TupleDescAttr(desc, i)->attisdropped)
			TupleDescInitEntry(copy, i + 1, "", TEXTOID, -1, 0);
	copy->tdtypeid = RECORDOID;
	copy->tdtypmod = -1;
	BlessTupleDesc(copy);
	MemoryContextSwitchTo(caller);
	return copy;
}

static Datum
convert_composite_literal(Converter *converter, const Variant *value, Datum *values,
						  bool *nulls)
{
	CompositePlan *plan = converter->parts;
	HeapTupleData texts = {0};

	if (!converter->splits_literals)
		return convert_by_input(converter, value);
	if (plan->text_desc == NULL)
		plan->text_desc = describe_as_text(plan->desc, converter->input.fn_mcxt);
	texts.t_data = DatumGetHeapTupleHeader(
		call_input(converter, value, RECORDOID, plan->text_desc->tdtypmod));
	texts.t_len = HeapTupleHeaderGetDatumLength(texts.t_data);
	heap_deform_tuple(&texts, plan->text_desc, values, nulls);
	for (int i = 0; i < plan->desc->natts; i++)
		if (plan->fields[i] != NULL)
			values[i] = convert_literal_part(plan->fields[i], values[i], &nulls[i]);
	return HeapTupleGetDatum(heap_form_tuple(plan->desc, values, nulls));
}

static Datum
convert_composite(Converter *converter, const Variant *value)
{
	const CompositePlan *plan = converter->parts;
	Arena *scratch = converter->conversion->scratch;
	const Variant *object = json_expand(value, scratch);
	int natts = plan->desc->natts;
	Datum *values = arena_zero(scratch, natts * sizeof(Datum));
	bool *nulls = arena_alloc(scratch, natts * sizeof(bool));
	int field = 0;

	if (object->kind != VALUE_OBJECT)
		return convert_composite_literal(converter, value, values, nulls);

	shape_fill(plan->shape, object);
	for (int i = 0; i < natts; i++)
	{
		nulls[i] = true;
		if (plan->fields[i] != NULL)
			values[i] = convert_value(plan->fields[i], shape_value(plan->shape, field++),
									  &nulls[i]);
	}
	return HeapTupleGetDatum(heap_form_tuple(plan->desc, values, nulls));
}

void
plan_composite(Converter *converter)
{
	CompositePlan *plan = palloc0(sizeof(CompositePlan));

	plan->desc = lookup_rowtype_tupdesc_copy(converter->type, -1);
	plan->shape = shape_create(plan->desc->natts, converter->conversion->plan);
	plan->fields = palloc0(plan->desc->natts * sizeof(Converter *));
	for (int i = 0; i < plan->desc->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(plan->desc, i);

		if (attribute->attisdropped)
			continue;
		shape_add(plan->shape, to_utf8(bytes_of(NameStr(attribute->attname))), false,
				  WANT_TREE);
		plan->fields[i] =
			converter_create(converter->conversion, attribute->atttypid,
							 attribute->atttypmod, options_for_parts(converter->options));
		converter->splits_literals |= plan->fields[i]->splits_literals;
	}
	converter->parts = plan;
	converter->convert = convert_composite;
}
