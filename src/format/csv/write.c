/*
 * write.c
 *		Writing CSV.
 */
#include "format/csv/csv.h"

#include "format/text/unicode.h"

typedef struct CsvEncoder
{
	Encoder base;
	CsvDialect dialect;
} CsvEncoder;

static bool
needs_quotes(const CsvDialect *dialect, Bytes text)
{
	const char *end = text.data + text.len;

	if (text.len == 0 || bytes_equal(text, dialect->null) ||
		skip_bom(text).len < text.len)
		return true;
	for (const char *p = text.data;; p++)
	{
		p = find_stop(p, end, dialect->delimiter.data[0], dialect->quote.data[0]);
		if (p == end)
			return false;
		if (*p == '\n' || *p == '\r' || csv_is_at(p, end, dialect->delimiter) ||
			csv_is_at(p, end, dialect->quote))
			return true;
	}
}

static void
print_field(ByteBuf *out, const CsvDialect *dialect, Bytes text)
{
	const char *end = text.data + text.len;
	const char *copied = text.data;

	if (!needs_quotes(dialect, text))
	{
		buf_add(out, text.data, text.len);
		return;
	}

	buf_add(out, dialect->quote.data, dialect->quote.len);
	for (const char *p = copied;; p++)
	{
		p = find_stop(p, end, dialect->quote.data[0], dialect->escape.data[0]);
		buf_add(out, copied, (size_t) (p - copied));
		copied = p;
		if (p == end)
			break;
		if (csv_is_at(p, end, dialect->quote) || csv_is_at(p, end, dialect->escape))
			buf_add(out, dialect->escape.data, dialect->escape.len);
	}
	buf_add(out, dialect->quote.data, dialect->quote.len);
}

static void
print_line(ByteBuf *out, const CsvDialect *dialect, const Variant *record, bool names)
{
	for (const Variant *field = record->first; field; field = field->next)
	{
		if (field != record->first)
			buf_add(out, dialect->delimiter.data, dialect->delimiter.len);
		if (names)
			print_field(out, dialect, field->name);
		else if (field->kind == VALUE_NULL)
			buf_add(out, dialect->null.data, dialect->null.len);
		else
			print_field(out, dialect, variant_text(field, out->arena));
	}
}

static bool
csv_encode(Encoder *base, const Variant *record, ByteBuf *out, Fault *fault)
{
	const CsvDialect *dialect = &((CsvEncoder *) base)->dialect;
	size_t start;

	(void) fault;
	if (dialect->header)
	{
		print_line(out, dialect, record, true);
		buf_add_char(out, '\n');
	}
	start = out->len;
	print_line(out, dialect, record, false);

	/* A lone NULL leaves nothing, and it takes a line end to make that a line. */
	if (out->len == start)
		buf_add_char(out, '\n');
	return true;
}

Encoder *
csv_encoder_create(CsvDialect dialect, Arena *arena)
{
	CsvEncoder *encoder = arena_alloc(arena, sizeof(CsvEncoder));

	*encoder = (CsvEncoder){{csv_encode}, dialect};
	return &encoder->base;
}
