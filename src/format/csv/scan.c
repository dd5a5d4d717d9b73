/*
 * scan.c
 *		Reading CSV.
 *
 * The scanning functions take the position of something and return the one
 * after it, or NULL once they have set the fault.
 */
#include "format/csv/csv.h"

#include "format/csv/header.h"
#include "format/text/unicode.h"

/* A longer header is matched anew in each message. */
#define REMEMBERED_HEADER_SIZE 4096

typedef struct CsvDecoder
{
	Decoder base;
	CsvDialect dialect;
	Arena *arena;
	bool has_begun; /* some message */

	/* The last header */
	CsvNames names;
	bool names_place_fields;
	size_t header_length; /* 0 if its text is not kept */
	char header[REMEMBERED_HEADER_SIZE];
} CsvDecoder;

typedef struct Scanner
{
	const CsvDialect *dialect;
	const char *start;
	const char *end;
	Decoding *decoding;
} Scanner;

static __attribute__((cold)) const char *
fail(const Scanner *s, const char *p, FaultCode code, const char *message)
{
	fault_set(&s->decoding->fault, code, (size_t) (p - s->start), "%s", message);
	return NULL;
}

/* The length of the line end at p, or 0. */
static inline int
line_end(const Scanner *s, const char *p)
{
	int cr = p < s->end && *p == '\r';

	return p + cr < s->end && p[cr] == '\n' ? cr + 1 : 0;
}

static inline const char *
skip_blanks(const Scanner *s, const char *p)
{
	while (p < s->end && (*p == ' ' || *p == '\t') &&
		   *p != s->dialect->delimiter.data[0] && *p != s->dialect->quote.data[0])
		p++;
	return p;
}

/* If p escapes the character after it, the length of that character; or 0. */
static inline size_t
escaped_length(const Scanner *s, const char *p, const char **escaped)
{
	Bytes quote = s->dialect->quote;
	Bytes escape = s->dialect->escape;
	bool by_escape = csv_is_at(p, s->end, escape);

	if (!by_escape && !csv_is_at(p, s->end, quote))
		return 0;
	*escaped = p + (by_escape ? escape.len : quote.len);
	if (csv_is_at(*escaped, s->end, quote))
		return quote.len;
	return by_escape && csv_is_at(*escaped, s->end, escape) ? escape.len : 0;
}

static const char *
scan_quoted(const Scanner *s, const char *opening, Variant *field, bool wanted)
{
	Bytes quote = s->dialect->quote;
	ByteBuf text = {.arena = s->decoding->arena};
	const char *copied = opening + quote.len;
	const char *p = copied;

	for (;;)
	{
		const char *escaped;
		size_t len;

		p = find_stop(p, s->end, quote.data[0], s->dialect->escape.data[0]);
		if (p == s->end)
			return fail(s, opening, FAULT_CUT_SHORT, "a quoted field is never closed");
		if ((len = escaped_length(s, p, &escaped)) > 0)
		{
			if (wanted)
				buf_add(&text, copied, (size_t) (p - copied));
			copied = escaped;
			p = escaped + len;
		}
		else if (csv_is_at(p, s->end, quote))
			break;
		else
			field->no_nul &= *p++ != '\0';
	}

	field->bytes = bytes_between(copied, p);
	if (text.data != NULL)
	{
		buf_add(&text, copied, field->bytes.len);
		field->bytes = buf_bytes(&text);
	}
	return p + quote.len;
}

static inline __attribute__((always_inline)) const char *
scan_field(const Scanner *s, const char *start, Variant *field, bool wanted)
{
	Bytes delimiter = s->dialect->delimiter;
	const char *p = skip_blanks(s, start);

	*field = (Variant){.kind = VALUE_TEXT, .no_nul = true};
	if (csv_is_at(p, s->end, s->dialect->quote))
		return scan_quoted(s, p, field, wanted);

	for (;; p++)
	{
		p = find_stop(p, s->end, delimiter.data[0], delimiter.data[0]);
		if (p == s->end || csv_is_at(p, s->end, delimiter) || *p == '\n' || *p == '\r')
			break;
		field->no_nul &= *p != '\0';
	}
	field->bytes = bytes_between(start, p);
	if (bytes_equal(field->bytes, s->dialect->null))
		field->kind = VALUE_NULL;
	return p;
}

/* Takes the position after a line's last field. */
static inline const char *
end_line(const Scanner *s, const char *p)
{
	if (p == s->end || line_end(s, p) > 0)
		return p + line_end(s, p);
	return fail(s, p, FAULT_SYNTAX,
				*p == '\r' ? "a carriage return outside quotes has no line feed after it"
						   : "there is text after a closing quote");
}

/* Puts a line's fields in the shape, by position unless "names" is set; counts them. */
static const char *
scan_line(const Scanner *s, const char *p, const CsvNames *names)
{
	Shape *shape = s->decoding->shape;
	size_t nfields = (size_t) shape->nfields;
	int slot = 0;

	for (size_t i = 0;; i++)
	{
		size_t field = i;
		bool wanted;
		Variant ignored;

		if (names != NULL)
			field = slot < names->nslots && names->slots[slot].position == i
						? (size_t) names->slots[slot++].field
						: nfields;
		wanted = field < nfields && shape->fields[field].want != WANT_NOTHING;
		p = scan_field(s, p, wanted ? &shape->values[field] : &ignored, wanted);
		if (p == NULL)
			return NULL;
		if (!csv_is_at(p, s->end, s->dialect->delimiter))
		{
			shape->nkeys = i + 1;
			return end_line(s, p);
		}
		p += s->dialect->delimiter.len;
	}
}

static const char *
skip_blank_lines(const Scanner *s, const char *p)
{
	while (p < s->end)
	{
		const char *after = skip_blanks(s, p);

		if (after < s->end && line_end(s, after) == 0)
			break;
		p = after + line_end(s, after);
	}
	return p;
}

/* Where a line has one field and the table one column, a blank line is a NULL row. */
static inline const char *
skip_to_record(const CsvDecoder *decoder, const Scanner *s, const char *p)
{
	bool is_narrow = s->decoding->shape->nfields <= 1 &&
					 (!s->dialect->by_name || decoder->names.width == 1);

	return is_narrow ? p : skip_blank_lines(s, p);
}

/* Matches a line's fields, as names, to the shape's. */
static const char *
scan_names(CsvDecoder *decoder, const Scanner *s, const char *p, bool is_header)
{
	csv_names_begin(&decoder->names, s->decoding->shape, decoder->arena);
	for (;; p += s->dialect->delimiter.len)
	{
		Variant name;

		if ((p = scan_field(s, p, &name, true)) == NULL)
			return NULL;
		if (!csv_names_add(&decoder->names, name.bytes) && is_header &&
			s->decoding->note_extra_name != NULL)
			s->decoding->note_extra_name(s->decoding->note_arg, name.bytes);
		if (!csv_is_at(p, s->end, s->dialect->delimiter))
			break;
	}
	csv_names_end(&decoder->names);
	return end_line(s, p);
}

static void
note_doubt(const Scanner *s, DoubtKind kind, int field)
{
	const Decoding *decoding = s->decoding;

	if (decoding->doubt != NULL && decoding->doubt->kind == DOUBT_NONE)
		*decoding->doubt =
			(Doubt){kind, decoding->shape->fields[field].name,
					decoding->message->partition, decoding->message->offset};
}

/*
 * Under a header that names no field every value is NULL.  So a message is bad if there
 * is a sign that the line is not its header, or not split rightly.
 */
static bool
accept_unknown_names(CsvDecoder *decoder, const Scanner *s, const char *start,
					 const char *end)
{
	Fault *fault = &s->decoding->fault;
	size_t position = (size_t) (start - s->start);
	const char *p = end;

	if (skip_blank_lines(s, end) == s->end)
		return fault_set(fault, FAULT_FIELD_COUNT, position,
						 "its only line names no column, and so is no header");
	for (const char *other = ",;\t|"; decoder->names.width == 1 && *other; other++)
		if (memchr(start, *other, (size_t) (end - start)) != NULL)
			return fault_set(fault, FAULT_FIELD_COUNT, position,
							 "the header is one field, which names no column");

	for (int i = 0; i < CSV_TITLE_LINES && p < s->end; i++)
	{
		if ((p = scan_names(decoder, s, p, false)) == NULL)
			return false;
		if (decoder->names.nslots > 1)
		{
			fault_set(fault, FAULT_HEADER, position,
					  "the first line names no column, and a later one does");
			fault->hint = CSV_TITLE_HINT;
			return false;
		}
	}
	note_doubt(s, DOUBT_NO_NAMES, 0);
	return true;
}

/* Decides whether the header just scanned places the fields.  False if it is bad. */
static bool
judge_header(CsvDecoder *decoder, const Scanner *s, const char *start, const char *end)
{
	const CsvNames *names = &decoder->names;
	const Shape *shape = names->shape;
	size_t position = (size_t) (start - s->start);

	decoder->names_place_fields = s->dialect->by_name || (csv_names_are_exact(names) &&
														  names->misplaced != NO_FIELD);
	if (!decoder->names_place_fields && names->misplaced != NO_FIELD)
		note_doubt(s, DOUBT_MISPLACED_NAME, names->misplaced);
	if (!s->dialect->by_name)
		return true;

	if (names->repeated != NO_FIELD)
		return fault_set(&s->decoding->fault, FAULT_HEADER, position,
						 "the header names column \"%.*s\" twice",
						 (int) shape->fields[names->repeated].name.len,
						 shape->fields[names->repeated].name.data);
	if (names->nslots == 0 && shape->nfields > 0 &&
		!accept_unknown_names(decoder, s, start, end))
		return false;

	/* Other lines may have been tried since, and only now are its extra names fields. */
	return scan_names(decoder, s, start, true) != NULL;
}

/* Most messages have the last one's header, which then costs one comparison. */
static const char *
scan_header(CsvDecoder *decoder, const Scanner *s, const char *start)
{
	size_t length = decoder->header_length;
	const char *end;

	if (length > 0 && decoder->names.shape == s->decoding->shape &&
		length <= (size_t) (s->end - start) &&
		memcmp(start, decoder->header, length) == 0)
		return start + length;

	decoder->header_length = 0;
	end = scan_names(decoder, s, start, false);
	if (end == NULL || !judge_header(decoder, s, start, end))
		return NULL;

	/* What follows a header with no known name decides whether it is one. */
	length = (size_t) (end - start);
	if (end[-1] == '\n' && length <= sizeof(decoder->header) &&
		(decoder->names.nslots > 0 || !s->dialect->by_name))
	{
		memcpy(decoder->header, start, length);
		decoder->header_length = length;
	}
	return end;
}

/* Returns where the first record should be. */
static const char *
begin_message(CsvDecoder *decoder, const Scanner *s)
{
	Bytes message = bytes_between(s->start, s->end);
	const char *p = skip_bom(message).data;
	bool has_several = s->decoding->shape->nfields > 1;

	if (!check_text(message, p, &s->decoding->fault))
		return NULL;
	if (has_several || s->dialect->by_name)
		p = skip_blank_lines(s, p);
	if (p == s->end)
		return p;
	if (s->dialect->header)
		return (p = scan_header(decoder, s, p)) ? skip_to_record(decoder, s, p) : NULL;

	/* Only the first message is looked at for a header that the table does not expect. */
	if (!decoder->has_begun && has_several && scan_names(decoder, s, p, false) != NULL &&
		csv_names_are_exact(&decoder->names))
		note_doubt(s, DOUBT_UNEXPECTED_HEADER, 0);
	decoder->has_begun = true;
	return p;
}

static DecodeStatus
csv_next(Decoder *base, Decoding *decoding)
{
	CsvDecoder *decoder = (CsvDecoder *) base;
	Bytes text = decoding->message->value;
	Scanner s = {&decoder->dialect, text.data, text.data + text.len, decoding};
	Shape *shape = decoding->shape;
	size_t nfields = (size_t) shape->nfields;
	const char *line = s.start + decoding->position;
	const CsvNames *names;
	size_t width;
	const char *p;

	if (decoding->position == 0 && (line = begin_message(decoder, &s)) == NULL)
		return DECODE_MALFORMED;
	if (line == s.end)
		return DECODE_NONE;
	names = decoder->names_place_fields ? &decoder->names : NULL;
	if ((p = scan_line(&s, line, names)) == NULL)
		return DECODE_MALFORMED;

	/* A table of system columns alone has no count to hold a line to. */
	width = names != NULL ? names->width : nfields;
	if (width > 0 && shape->nkeys != width)
	{
		fault_set(&decoding->fault, FAULT_FIELD_COUNT, (size_t) (line - s.start),
				  "a line has %zu field%s where the %s has %zu", shape->nkeys,
				  shape->nkeys == 1 ? "" : "s", names != NULL ? "header" : "table",
				  width);
		return DECODE_MALFORMED;
	}
	if (line_end(&s, line) > 0)
		memset(shape->matches, MATCH_NONE, nfields);
	else if (names != NULL)
		memcpy(shape->matches, names->matches, nfields);
	else
		memset(shape->matches, MATCH_EXACT, nfields);

	p = skip_to_record(decoder, &s, p);
	decoding->position = (size_t) (p - s.start);
	return p == s.end ? DECODE_LAST : DECODE_MORE;
}

Decoder *
csv_decoder_create(CsvDialect dialect, Arena *arena)
{
	CsvDecoder *decoder = arena_alloc(arena, sizeof(CsvDecoder));

	*decoder = (CsvDecoder){.base.next = csv_next, .dialect = dialect, .arena = arena};
	return &decoder->base;
}
