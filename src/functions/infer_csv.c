/*
 * infer_csv.c
 *		The header and the outline of CSV, from a sample of messages.
 */
#include "postgres.h"

#include "format/text/number.h"
#include "functions/infer_sample.h"
#include "row/formats.h"

/* The number of fields in a message's first line; 0 if it is not CSV. */
static int
count_fields(Decoder *decoder, const Message *message, const Sample *sample)
{
	Decoding decoding = {message, 0, NULL, sample->scratch};
	DecodeStatus status;
	size_t count;

	arena_reset(sample->scratch);
	decoding.shape = shape_create(0, sample->scratch);
	status = decoder->next(decoder, &decoding);
	count = decoding.shape->nkeys;
	return status >= DECODE_LAST && count <= OUTLINE_MAX_MEMBERS ? (int) count : 0;
}

static void
add_line(Variant *row, const Shape *shape, Arena *arena)
{
	Variant *column = row->first;

	for (int i = 0; i < shape->nfields; i++, column = column->next)
		if (shape_value(shape, i) != NULL)
			outline_observe(column, shape_value(shape, i), OUTLINE_DEPTH, arena);
}

/* A number, a date or a NULL is no name. */
static bool
may_be_name(const Variant *value)
{
	Variant outline = {.kind = VALUE_NULL};

	if (value != NULL)
		outline_observe(&outline, value, OUTLINE_DEPTH, NULL);
	return outline.kind == VALUE_STRING;
}

static bool
has_typed_column(const Variant *row)
{
	for (const Variant *column = row->first; column; column = column->next)
		if (column->kind != VALUE_STRING && column->kind != VALUE_NULL)
			return true;
	return false;
}

/* Takes the names from the first line that comes; false if a later one differs. */
static bool
match_header(Bytes *names, const Shape *shape)
{
	for (int i = 0; i < shape->nfields; i++)
	{
		const Variant *value = shape_value(shape, i);

		if (!may_be_name(value))
			return false;
		if (names[i].data == NULL)
			names[i] = (Bytes){
				memcpy(palloc(value->bytes.len), value->bytes.data, value->bytes.len),
				value->bytes.len};
		if (!bytes_equal(names[i], value->bytes))
			return false;
	}
	return true;
}

/* Outlines the lines that are no header.  Returns whether all messages may have one. */
static bool
outline_lines(Inference *inference, Decoder *decoder, Shape *shape, const Sample *sample,
			  int *count)
{
	Bytes *names = palloc0(shape->nfields * sizeof(Bytes));
	Variant *column = NULL;
	bool headed = true;
	ListCell *cell;

	inference->row = (Variant){.kind = VALUE_OBJECT};
	for (int i = 0; i < shape->nfields; i++)
		column = variant_append(&inference->row, column, sample->arena);

	*count = 0;
	foreach(cell, sample->messages)
	{
		Decoding decoding = {lfirst(cell), 0, shape, sample->scratch};
		int lines = count_records(decoder, decoding);

		*count += lines > 0;
		for (int line = 0; line < lines; line++)
		{
			next_record(decoder, &decoding);
			if (line == 0 && inference->csv_header != CSV_HEADER_FALSE)
				headed &= lines > 1 && match_header(names, shape);
			else
				add_line(&inference->row, shape, sample->arena);
		}
	}

	column = inference->row.first;
	for (int i = 0; i < shape->nfields; i++, column = column->next)
		column->name = names[i].data ? names[i] : shape->fields[i].name;
	return headed && (has_typed_column(&inference->row) || *count > 1);
}

/* A shape with that many fields, by position. */
static Shape *
numbered_shape(int nfields, Arena *arena)
{
	Shape *shape = shape_create(nfields, arena);

	for (int i = 0; i < nfields; i++)
	{
		ByteBuf name = {.arena = arena};

		buf_add_string(&name, "column_");
		print_unsigned(&name, (uint64) i + 1);
		shape_add(shape, buf_bytes(&name), true, WANT_VALUE);
	}
	return shape;
}

/* What the messages' first lines show, taken as headers that may differ. */
typedef struct Headers
{
	Variant row;		/* an outline, with every name */
	bool differ;		/* in their names or in the order */
	bool differ_in_set; /* in their names */
	int count;
	Variant *columns[OUTLINE_MAX_MEMBERS]; /* of the current header's fields */
} Headers;

/*
 * False unless the current line has distinct names, and shares one with earlier
 * headers.
 */
static bool
add_header(Headers *headers, const Shape *shape, Arena *arena)
{
	uint32 known = headers->row.count;
	const Variant *expected = headers->row.first;
	int shared = 0;

	for (int i = 0; i < shape->nfields; i++)
	{
		const Variant *name = shape_value(shape, i);
		Variant *column;

		if (!may_be_name(name) || headers->row.count >= OUTLINE_MAX_MEMBERS)
			return false;
		column = variant_member_any_case(&headers->row, name->bytes);
		shared += column != NULL;
		for (int j = 0; j < i; j++)
			if (headers->columns[j] == column)
				return false;
		headers->differ |= known > 0 && (column == NULL || column != expected);
		expected = expected != NULL ? expected->next : NULL;
		headers->columns[i] =
			column != NULL ? column : outline_member(&headers->row, name->bytes, arena);
	}
	headers->differ_in_set |=
		known > 0 && (shared != shape->nfields || shared != (int) known);
	headers->differ |= headers->differ_in_set;
	return known == 0 || shared > 0;
}

/* Outlines the lines under each message's own header.  False if one has none. */
static bool
outline_by_name(Headers *headers, Decoder *decoder, bool is_known, const Sample *sample)
{
	Arena *shapes = arena_create();
	ListCell *cell;

	foreach(cell, sample->messages)
	{
		Decoding decoding = {lfirst(cell), 0, NULL, sample->scratch};
		int lines;

		arena_reset(shapes);
		decoding.shape =
			numbered_shape(count_fields(decoder, decoding.message, sample), shapes);
		if (decoding.shape->nfields == 0 ||
			(lines = count_records(decoder, decoding)) <= 0)
			continue;
		next_record(decoder, &decoding);
		if (!add_header(headers, decoding.shape, sample->arena))
		{
			if (!is_known)
				return false;
			continue;
		}
		headers->count++;
		while (--lines > 0)
		{
			next_record(decoder, &decoding);
			for (int i = 0; i < decoding.shape->nfields; i++)
				if (shape_value(decoding.shape, i) != NULL)
					outline_observe(headers->columns[i], shape_value(decoding.shape, i),
									OUTLINE_DEPTH, sample->arena);
		}
	}
	return true;
}

/*
 * Returns how many messages fit csv_header 'match', or 0 if there is no sure need of it.
 * Lines of text that only overlap may well be rows, unless numbers or dates follow them.
 */
static int
guess_varying_headers(Inference *inference, Decoder *decoder, CsvHeader given,
					  const Sample *sample)
{
	Headers *headers = palloc0(sizeof(Headers));

	headers->row.kind = VALUE_OBJECT;
	if (!outline_by_name(headers, decoder, given != CSV_HEADER_FALSE, sample))
		return 0;
	if (given != CSV_HEADER_MATCH &&
		(!headers->differ ||
		 (headers->differ_in_set &&
		  (given == CSV_HEADER_TRUE || !has_typed_column(&headers->row)))))
		return 0;
	inference->csv_header = CSV_HEADER_MATCH;
	inference->row = headers->row;
	return headers->count;
}

int
guess_csv(Inference *inference, TableOptions options, bool is_known, const Sample *sample)
{
	CsvHeader given = options.csv_header;
	Decoder *decoder;
	int nfields = 0;
	int count = 0;
	ListCell *cell;
	Shape *shape;

	options.format = FORMAT_CSV;
	options.csv_header = CSV_HEADER_FALSE;
	decoder = decoder_create(NULL, &options, NULL, sample->arena);

	/* Boyer and Moore's vote finds the number that most messages have, if any. */
	foreach(cell, sample->messages)
	{
		int own = count_fields(decoder, lfirst(cell), sample);

		if (count == 0)
			nfields = own;
		count += own == nfields ? 1 : -1;
	}
	if (nfields < (is_known ? 1 : 2))
		return 0;

	*inference = (Inference){FORMAT_CSV, .delimiter = options.csv_delimiter,
							 .csv_header = CSV_HEADER_TRUE};
	if ((count = guess_varying_headers(inference, decoder, given, sample)) > 0)
		return count;
	inference->csv_header = CSV_HEADER_TRUE;
	shape = numbered_shape(nfields, sample->arena);
	if (!outline_lines(inference, decoder, shape, sample, &count) &&
		given == CSV_HEADER_FALSE)
	{
		inference->csv_header = CSV_HEADER_FALSE;
		outline_lines(inference, decoder, shape, sample, &count);
	}
	return count;
}
