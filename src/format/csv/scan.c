/*
 * scan.c
 *		Reading CSV.
 *
 * The scanning functions take the position of something and return the one
 * after it, or NULL once they have set the fault.
 */
#include "format/csv/csv.h"

#include "format/text/unicode.h"

typedef struct CsvDecoder
{
	Decoder base;
	CsvDialect dialect;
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

static inline const char *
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

/* Puts a line's first "nfields" fields in the shape, and counts them all. */
static const char *
scan_line(const Scanner *s, const char *p, size_t nfields)
{
	Shape *shape = s->decoding->shape;

	for (size_t i = 0;; i++)
	{
		bool wanted = i < nfields && shape->fields[i].want != WANT_NOTHING;
		Variant ignored;

		p = scan_field(s, p, wanted ? &shape->values[i] : &ignored, wanted);
		if (p == NULL)
			return NULL;
		if (!csv_is_at(p, s->end, s->dialect->delimiter))
		{
			shape->nkeys = i + 1;
			break;
		}
		p += s->dialect->delimiter.len;
	}

	if (p == s->end || line_end(s, p) > 0)
		return p + line_end(s, p);
	return fail(s, p, FAULT_SYNTAX,
				*p == '\r' ? "a carriage return outside quotes has no line feed after it"
						   : "there is text after a closing quote");
}

/* With a single column a blank line is a row, and so it stays. */
static const char *
skip_blank_lines(const Scanner *s, const char *p)
{
	while (p < s->end && s->decoding->shape->nfields > 1)
	{
		const char *after = skip_blanks(s, p);

		if (after < s->end && line_end(s, after) == 0)
			break;
		p = after + line_end(s, after);
	}
	return p;
}

/* Returns where the first record should be. */
static const char *
begin_message(const Scanner *s)
{
	Bytes message = bytes_between(s->start, s->end);
	const char *p = skip_bom(message).data;

	if (!check_text(message, p, &s->decoding->fault))
		return NULL;
	p = skip_blank_lines(s, p);
	if (s->dialect->header && (p = scan_line(s, p, 0)) != NULL)
		p = skip_blank_lines(s, p);
	return p;
}

static DecodeStatus
csv_next(Decoder *base, Decoding *decoding)
{
	Bytes text = decoding->message->value;
	Scanner s = {&((CsvDecoder *) base)->dialect, text.data, text.data + text.len,
				 decoding};
	Shape *shape = decoding->shape;
	size_t nfields = (size_t) shape->nfields;
	const char *line = s.start + decoding->position;
	const char *p;

	if (decoding->position == 0 && (line = begin_message(&s)) == NULL)
		return DECODE_MALFORMED;
	if (line == s.end)
		return DECODE_NONE;
	if ((p = scan_line(&s, line, nfields)) == NULL)
		return DECODE_MALFORMED;

	/* A table of system columns alone has no count to hold a line to. */
	if (nfields > 0 && shape->nkeys != nfields)
	{
		fault_set(&decoding->fault, FAULT_FIELD_COUNT, (size_t) (line - s.start),
				  "a line has %zu field%s where the table has %zu", shape->nkeys,
				  shape->nkeys == 1 ? "" : "s", nfields);
		return DECODE_MALFORMED;
	}
	memset(shape->matches, line_end(&s, line) > 0 ? MATCH_NONE : MATCH_EXACT, nfields);

	p = skip_blank_lines(&s, p);
	decoding->position = (size_t) (p - s.start);
	return p == s.end ? DECODE_LAST : DECODE_MORE;
}

Decoder *
csv_decoder_create(CsvDialect dialect, Arena *arena)
{
	CsvDecoder *decoder = arena_alloc(arena, sizeof(CsvDecoder));

	*decoder = (CsvDecoder){{csv_next}, dialect};
	return &decoder->base;
}
