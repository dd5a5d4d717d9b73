/*
 * json.c
 *		Values to json and jsonb.
 *
 * A jsonb is laid out straight from the tree, byte for byte as jsonb_in would
 * have it; utils/jsonb.h describes the form.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/jsonb.h"

#include "format/json/json.h"
#include "row/convert/convert.h"
#include "row/convert/numeric.h"
#include "util/encoding.h"

#define INSERTION_SORT_LIMIT 24

typedef struct JsonbBuilder
{
	Conversion *conversion;
	ByteBuf out;
} JsonbBuilder;

typedef struct Member
{
	Bytes name;
	const Variant *value;
	uint32 order;
} Member;

/* A container whose children are being added. */
typedef struct Container
{
	size_t entries; /* where the next child's entry goes */
	size_t data;	/* where the first child begins */
	size_t end;		/* where the last one ended */
	uint32 count;
} Container;

static JEntry add_value(JsonbBuilder *builder, const Variant *value);

static inline void
align_to_int(ByteBuf *out)
{
	memset(buf_reserve(out, sizeof(int32)), 0, sizeof(int32));
	out->len = INTALIGN(out->len);
}

static inline Container
begin_container(ByteBuf *out, uint32 header, size_t nentries)
{
	size_t entries;

	align_to_int(out);
	buf_add(out, &header, sizeof(header));
	entries = out->len;
	buf_reserve(out, nentries * sizeof(JEntry));
	out->len += nentries * sizeof(JEntry);
	return (Container){entries, out->len, out->len, 0};
}

/* Records the child that was just appended: its length, or now and then its end. */
static inline void
end_child(ByteBuf *out, Container *container, JEntry type)
{
	JEntry entry = type | (JEntry) (out->len - container->end);

	if (container->count++ % JB_OFFSET_STRIDE == 0)
		entry = type | JENTRY_HAS_OFF | (JEntry) (out->len - container->data);
	memcpy(out->data + container->entries, &entry, sizeof(entry));
	container->entries += sizeof(entry);
	container->end = out->len;
}

static void
add_array(JsonbBuilder *builder, const Variant *array)
{
	Container container =
		begin_container(&builder->out, JB_FARRAY | array->count, array->count);

	for (const Variant *element = array->first; element; element = element->next)
		end_child(&builder->out, &container, add_value(builder, element));
}

static inline int
compare_members(const void *left, const void *right)
{
	const Member *a = left;
	const Member *b = right;
	int order;

	if (a->name.len != b->name.len)
		return a->name.len < b->name.len ? -1 : 1;
	order = memcmp(a->name.data, b->name.data, a->name.len);
	if (order != 0)
		return order;
	return a->order < b->order ? -1 : 1;
}

static void
sort_members(Member *members, uint32 count)
{
	if (count > INSERTION_SORT_LIMIT)
	{
		qsort(members, count, sizeof(Member), compare_members);
		return;
	}
	for (uint32 i = 1; i < count; i++)
	{
		Member member = members[i];
		uint32 j = i;

		for (; j > 0 && compare_members(&members[j - 1], &member) > 0; j--)
			members[j] = members[j - 1];
		members[j] = member;
	}
}

static void
add_object(JsonbBuilder *builder, const Variant *object)
{
	Conversion *conversion = builder->conversion;
	ByteBuf *out = &builder->out;
	Member *members = arena_alloc(conversion->scratch, object->count * sizeof(Member));
	Container container;
	uint32 count = 0;

	for (const Variant *value = object->first; value; value = value->next, count++)
	{
		Bytes name = value->name;

		if (value->name_check == NAME_HALF_SURROGATE)
			refuse_half_surrogate(conversion);
		if (value->name_check == NAME_UNCHECKED)
			name = apply_nul_chars(conversion, name);
		members[count] = (Member){server_text(conversion, name), value, count};
	}
	sort_members(members, count);

	count = 0;
	for (uint32 i = 0; i < object->count; i++)
	{
		if (count > 0 && bytes_equal(members[count - 1].name, members[i].name))
		{
			/* The last value of a key wins, but jsonb_in judges the others too. */
			size_t len = out->len;

			add_value(builder, members[--count].value);
			out->len = len;
		}
		members[count++] = members[i];
	}

	container = begin_container(out, JB_FOBJECT | count, 2 * (size_t) count);
	for (uint32 i = 0; i < count; i++)
	{
		buf_add(out, members[i].name.data, members[i].name.len);
		end_child(out, &container, JENTRY_ISSTRING);
	}
	for (uint32 i = 0; i < count; i++)
		end_child(out, &container, add_value(builder, members[i].value));
}

static void
add_number(ByteBuf *out, Bytes text)
{
	char *numeric;

	align_to_int(out);
	numeric = buf_reserve(out, NUMERIC_ROOM(NUMERIC_TEXT_LIMIT));
	if (build_numeric(text, -1, numeric))
	{
		out->len += VARSIZE(numeric);
		return;
	}
	numeric = DatumGetPointer(
		DirectFunctionCall3(numeric_in, CStringGetDatum(server_string(text)),
							ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));
	buf_add(out, numeric, VARSIZE(numeric));
}

/* Appends a value, and returns the type for its entry. */
static JEntry
add_value(JsonbBuilder *builder, const Variant *value)
{
	Bytes text;

	switch (value->kind)
	{
		case VALUE_NULL:
			return JENTRY_ISNULL;
		case VALUE_BOOL:
			return value->integer ? JENTRY_ISBOOL_TRUE : JENTRY_ISBOOL_FALSE;
		case VALUE_NUMBER:
			add_number(&builder->out, value->bytes);
			return JENTRY_ISNUMERIC;
		case VALUE_OBJECT:
			check_stack_depth();
			add_object(builder, value);
			return JENTRY_ISCONTAINER;
		case VALUE_ARRAY:
			check_stack_depth();
			add_array(builder, value);
			return JENTRY_ISCONTAINER;
		case VALUE_JSON:
			return add_value(builder, json_expand(value, builder->conversion->scratch));
		default:
			break;
	}

	text = value_text(builder->conversion, value);
	if (value->kind != VALUE_STRING && json_is_number(value))
	{
		add_number(&builder->out, text);
		return JENTRY_ISNUMERIC;
	}
	text = server_text(builder->conversion, text);
	buf_add(&builder->out, text.data, text.len);
	return JENTRY_ISSTRING;
}

Datum
convert_jsonb(Converter *converter, const Variant *value)
{
	Conversion *conversion = converter->conversion;
	JsonbBuilder builder = {conversion, {.arena = conversion->scratch}};
	Variant tree;
	Fault fault;

	if (value->kind == VALUE_TEXT)
	{
		if (!json_parse(value_text(conversion, value), &tree, conversion->scratch,
						&fault))
			return convert_by_input(converter, value);
		value = &tree;
	}
	else if (is_untyped_string(conversion, value))
		value = json_open_string(value, conversion->scratch);
	value = json_expand(value, conversion->scratch);

	buf_reserve(&builder.out, 2 * value->bytes.len);
	if (variant_is_nested(value))
		add_value(&builder, value);
	else
	{
		Container container =
			begin_container(&builder.out, JB_FARRAY | JB_FSCALAR | 1, 1);

		end_child(&builder.out, &container, add_value(&builder, value));
	}

	/* Within this, every length and offset fitted its entry too. */
	if (builder.out.len > JENTRY_OFFLENMASK)
		unconvertible(&conversion->place, ERRCODE_PROGRAM_LIMIT_EXCEEDED,
					  "the value is too large for jsonb", NULL);
	return varlena_of(buf_bytes(&builder.out));
}

Datum
convert_json(Converter *converter, const Variant *value)
{
	Conversion *conversion = converter->conversion;
	NulChars action = conversion->place.options->nul_chars;
	ByteBuf literal = {.arena = conversion->scratch};
	Bytes text;
	Fault fault;

	if (is_untyped_string(conversion, value))
		value = json_open_string(value, conversion->scratch);
	if (value->kind == VALUE_TEXT || value->kind == VALUE_INVALID ||
		variant_is_nested(value))
		text = value_text(conversion, value);
	else
	{
		json_print(&literal, value);
		text = buf_bytes(&literal);
	}
	if (value->kind == VALUE_TEXT && !json_parse(text, NULL, conversion->scratch, &fault))
		return convert_by_input(converter, value);

	text = json_quote_nonfinite(text, conversion->scratch);

	/* json can hold \u0000, but its operators then fail. */
	if (action != NUL_FAIL)
		text = json_replace_nuls(text, action == NUL_STRIP ? "" : replacement_character(),
								 conversion->scratch);
	return varlena_of(server_text(conversion, text));
}
