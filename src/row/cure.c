/*
 * cure.c
 *		Hints for a message that is not what its table says.
 */
#include "postgres.h"

#include "format/csv/csv.h"
#include "format/json/json.h"
#include "format/text/unicode.h"
#include "row/cure.h"
#include "row/schema.h"
#include "util/transcode.h"

static bool
is_textual(Format format)
{
	return format == FORMAT_JSON || format == FORMAT_CSV;
}

static bool
begins_with_any(Bytes text, const char *characters)
{
	return text.len > 0 && text.data[0] != '\0' &&
		   strchr(characters, text.data[0]) != NULL;
}

static Bytes
first_line(Bytes text)
{
	const char *end;

	text = skip_bom(text);
	end = memchr(text.data, '\n', text.len);
	return end != NULL ? bytes_between(text.data, end) : text;
}

/* Counts a character outside double quotes. */
static size_t
count_unquoted(Bytes text, char wanted)
{
	bool is_quoted = false;
	size_t count = 0;

	for (size_t i = 0; i < text.len; i++)
	{
		is_quoted ^= text.data[i] == '"';
		count += !is_quoted && text.data[i] == wanted;
	}
	return count;
}

/* The usual delimiter that a line has most of, unless that is the table's own. */
static const char *
likely_delimiter(Bytes line, const char *current)
{
	static const char delimiters[] = ",;\t|";
	static const char *const literals[] = {"','", "';'", "E'\\t'", "'|'"};
	size_t own = current[0] != '\0' ? count_unquoted(line, current[0]) : 0;
	size_t most = own > 0 ? own - 1 : 0;
	const char *best = NULL;

	for (int i = 0; i < lengthof(literals); i++)
	{
		size_t count = count_unquoted(line, delimiters[i]);

		if (count > most && current[0] != delimiters[i])
		{
			best = literals[i];
			most = count;
		}
	}
	return best;
}

const Framing *
framing_for_fault(const TableOptions *options, Bytes value, const Fault *fault)
{
	const Framing *framing = recognise_framing(value);

	if (framing == NULL || fault->code == FAULT_ENVELOPE ||
		(fault->hint != NULL && fault->code != FAULT_UNFRAMED &&
		 !is_textual(options->format)) ||
		(framing->is_avro && options->format == FORMAT_AVRO) ||
		(framing->is_text && options->format == FORMAT_CSV && value.data[0] == '"'))
		return NULL;
	return framing;
}

static const char *
cure_for_schema_format(const TableOptions *options, Bytes value, const Fault *fault)
{
	if (fault->code == FAULT_SCHEMA)
		return "Check the table's format, and the server's schema_registry_url.";
	if (fault->code == FAULT_UNFRAMED)
		return "For bare messages, set the table's avro_schema or protobuf_descriptor.";
	if (is_bare(options) && value.len >= CONFLUENT_PREFIX_LENGTH &&
		memcmp(value.data, "\0\0", 2) == 0)
		return "The message begins as a schema registry's do. Set the server's schema_registry_url in place of the table's schema.";
	return NULL;
}

static const char *
cure_for_csv(const TableOptions *options, Bytes value, const Fault *fault)
{
	Bytes line = first_line(value);
	const char *delimiter = likely_delimiter(line, options->csv_delimiter);

	if (fault->code == FAULT_HEADER)
		return "Have the producer name each field once, or set csv_header to 'true' to go by position.";
	if (line.len > 4 && line.len < 7 && memcmp(line.data, "sep=", 4) == 0)
		return CSV_TITLE_HINT;
	if (memchr(value.data, '\n', value.len) == NULL &&
		memchr(value.data, '\r', value.len) != NULL)
		return "Have the producer end lines with LF or CRLF, and quote a field that has a CR.";
	if (delimiter != NULL)
		return psprintf("The message may have another delimiter. Try csv_delimiter %s.",
						delimiter);
	if (fault->code == FAULT_SYNTAX && strcmp(options->csv_escape, "\\") != 0 &&
		memchr(value.data, '\\', value.len) != NULL)
		return "The message may escape quotes with a backslash. Try csv_escape E'\\\\'.";
	if (fault->code == FAULT_FIELD_COUNT && options->csv_header == CSV_HEADER_TRUE)
		return "If the header has that many names too, set csv_header to 'match' to take fields by name.";
	return NULL;
}

static const char *
cure_for_json(Bytes value, const Fault *fault)
{
	if (memchr(value.data, '{', value.len) != NULL)
		return NULL;
	if (is_utf8(value) && json_parse(skip_bom(value), NULL, NULL, &(Fault){0}))
		return "Only an object gives a row. For other JSON, use format 'raw' with __value text, and __value::jsonb.";
	if (fault->position == 0 && likely_delimiter(first_line(value), "") != NULL)
		return "The message may be CSV. Try format 'csv'.";
	return NULL;
}

const char *
cure_for_fault(const TableOptions *options, Bytes value, const Fault *fault)
{
	Format format = options->format;
	bool like_json = begins_with_any(json_skip_prefix(value), "{[");

	if (fault->hint != NULL)
		return fault->hint;
	if (fault->code == FAULT_ENVELOPE)
		return "Check the table's envelope option.";
	if (format != FORMAT_JSON && like_json && is_utf8(json_skip_prefix(value)))
		return "The message looks like JSON. Try format 'json'.";
	if (!is_textual(format))
		return cure_for_schema_format(options, value, fault);
	if (fault->code == FAULT_LIMIT || value.len == 0)
		return NULL;

	if (value.len >= CONFLUENT_PREFIX_LENGTH && value.data[0] == '\0' &&
		!(like_json && fault->position > CONFLUENT_PREFIX_LENGTH + 1))
		return "The message begins as a schema registry's do. Try format 'avro' or 'protobuf'.";
	if (options->wire_encoding != PG_UTF8 &&
		(fault->code == FAULT_ENCODING || skip_bom(value).len < value.len))
		return is_utf8(value) ? "The message is valid UTF-8. Check the table's encoding."
							  : "Check the table's encoding.";
	if (fault->code == FAULT_ENCODING)
		return ENCODING_HINT;
	if (memchr(json_skip_prefix(value).data, '\0', json_skip_prefix(value).len) != NULL)
		return "The message has zero bytes. For binary messages try format 'avro', 'protobuf' or 'raw'.";
	return format == FORMAT_CSV ? cure_for_csv(options, value, fault)
								: cure_for_json(value, fault);
}

/* Whether one of a line's fields is the name, whatever its case, quotes and blanks. */
static bool
has_field_named(Bytes line, char delimiter, Bytes name)
{
	const char *end = line.data + line.len;

	for (const char *p = line.data; p < end;)
	{
		const char *next = memchr(p, delimiter, (size_t) (end - p));
		const char *stop = next != NULL ? next : end;

		while (p < stop && (*p == '"' || *p == ' '))
			p++;
		while (p < stop && (stop[-1] == '"' || stop[-1] == ' ' || stop[-1] == '\r'))
			stop--;
		if (is_utf8(bytes_between(p, stop)) && folded_equal(bytes_between(p, stop), name))
			return true;
		p = next != NULL ? next + 1 : end;
	}
	return false;
}

/* Nearly any text is valid CSV, so there a wrong framing shows only in its values. */
const char *
cure_for_value(const TableOptions *options, Bytes value, const char *column)
{
	const Framing *framing;

	if (options->format != FORMAT_CSV || value.data == NULL || column == NULL)
		return NULL;
	if ((framing = recognise_framing(value)) != NULL && !framing->is_text)
		return psprintf("The message looks like %s. %s", framing->name, framing->cure);

	for (int i = 0; i <= CSV_TITLE_LINES && value.len > 0 && is_utf8(bytes_of(column));
		 i++)
	{
		Bytes line = first_line(value);
		const char *end = value.data + value.len;

		if ((i > 0 || options->csv_header == CSV_HEADER_FALSE) &&
			has_field_named(line, options->csv_delimiter[0], bytes_of(column)))
			return i > 0 ? CSV_TITLE_HINT : CSV_HEADER_HINT;
		value = bytes_between(line.data + line.len + (line.data + line.len < end), end);
	}
	return NULL;
}
