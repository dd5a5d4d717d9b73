/*
 * transcode.c
 *		Between UTF-8 and another encoding on the wire, by the server's conversions.
 *
 * pg_do_encoding_conversion looks along the search path, where a user may have put a
 * conversion of their own.  So the ones in pg_catalog are called directly.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "compat/catalog.h"
#include "util/guard.h"
#include "util/transcode.h"

#define NEVER_IN_UTF8 '\xFF'

typedef struct Request
{
	FmgrInfo *function;
	int from;
	int to;
	Bytes text;
	ByteBuf *out;
} Request;

typedef bool (*Converter)(int encoding, Bytes text, ByteBuf *out);

int
find_wire_encoding(const char *name)
{
	int encoding = pg_char_to_encoding(name);

	if (encoding < 0 || encoding == PG_UTF8)
		return encoding;

	/* SQL_ASCII is no encoding, though older servers have a conversion for it. */
	if (encoding != PG_SQL_ASCII &&
		OidIsValid(FindDefaultConversion(PG_CATALOG_NAMESPACE, encoding, PG_UTF8)) &&
		OidIsValid(FindDefaultConversion(PG_CATALOG_NAMESPACE, PG_UTF8, encoding)))
		return encoding;
	return -1;
}

const char *
wire_encoding_name(int encoding)
{
	return encoding == PG_UTF8 ? "UTF-8" : pg_encoding_to_char(encoding);
}

/* One of the two encodings is UTF-8. */
static FmgrInfo *
conversion_function(int from, int to)
{
	static FmgrInfo readers[_PG_LAST_ENCODING_];
	static FmgrInfo writers[_PG_LAST_ENCODING_];
	FmgrInfo *function = to == PG_UTF8 ? &readers[from] : &writers[to];

	if (!OidIsValid(function->fn_oid))
		fmgr_info_cxt(FindDefaultConversion(PG_CATALOG_NAMESPACE, from, to), function,
					  TopMemoryContext);
	return function;
}

/* The server's functions refuse zero bytes, so they get the pieces between those. */
static void
run_conversion(void *arg)
{
	Request *request = arg;
	ByteBuf *out = request->out;
	const char *end = request->text.data + request->text.len;

	for (const char *p = request->text.data; p < end;)
	{
		size_t len = strnlen(p, (size_t) (end - p));

		/* Servers before 14 take five arguments, and never look at the sixth. */
		FunctionCall6(request->function, Int32GetDatum(request->from),
					  Int32GetDatum(request->to), CStringGetDatum(p),
					  CStringGetDatum(out->data + out->len), Int32GetDatum((int32) len),
					  BoolGetDatum(false));
		out->len += strlen(out->data + out->len) + (p + len < end);
		p += len + (p + len < end);
	}
}

/* Appends all of the text, or nothing. */
static bool
convert(int from, int to, Bytes text, ByteBuf *out)
{
	Request request = {conversion_function(from, to), from, to, text, out};
	size_t start = out->len;
	ErrorData *error;

	buf_reserve(out, text.len * MAX_CONVERSION_GROWTH + 1);
	if ((error = run_guarded(run_conversion, &request, false)) == NULL)
		return true;
	FreeErrorData(error);
	out->len = start;
	return false;
}

static bool
decode(int encoding, Bytes text, ByteBuf *out)
{
	return convert(encoding, PG_UTF8, text, out);
}

/* Some conversions take a look-alike, as SJIS makes a backslash of the yen sign. */
static bool
encode_exactly(int encoding, Bytes utf8, ByteBuf *out)
{
	ByteBuf again = {.arena = out->arena};
	size_t start = out->len;

	if (convert(PG_UTF8, encoding, utf8, out) &&
		decode(encoding, (Bytes){out->data + start, out->len - start}, &again) &&
		bytes_equal(buf_bytes(&again), utf8))
		return true;
	out->len = start;
	return false;
}

/* Converts a character at a time.  Returns the first that fails, or NULL. */
static const char *
convert_until_fault(Converter converter, int encoding, int from, Bytes text, ByteBuf *out)
{
	const char *end = text.data + text.len;

	for (const char *p = text.data; p < end;)
	{
		size_t left = (size_t) (end - p);
		char head[] = {p[0], (char) (left > 1 ? p[1] : '\0'), '\0'};
		size_t len = Min((size_t) pg_encoding_mblen(from, head), left);

		CHECK_FOR_INTERRUPTS();
		if (!IS_HIGHBIT_SET(*p))
			buf_add_char(out, *p);
		else if (!converter(encoding, (Bytes){p, len}, out))
			return p;
		p += len;
	}
	return NULL;
}

const char *
transcode_to_utf8(int encoding, Bytes text, ByteBuf *out)
{
	if (decode(encoding, text, out))
		return NULL;
	return convert_until_fault(decode, encoding, encoding, text, out);
}

Bytes
transcode_keeping_faults(int encoding, Bytes text, Arena *arena)
{
	ByteBuf out = {.arena = arena};
	const char *end = text.data + text.len;
	const char *bad;

	if (encoding == PG_UTF8)
		return text;
	bad = transcode_to_utf8(encoding, text, &out);
	while (bad != NULL)
	{
		buf_add_char(&out, NEVER_IN_UTF8);
		bad = convert_until_fault(decode, encoding, encoding, bytes_between(bad + 1, end),
								  &out);
	}
	return buf_bytes(&out);
}

const char *
transcode_from_utf8(int encoding, Bytes utf8, ByteBuf *out)
{
	if (encode_exactly(encoding, utf8, out))
		return NULL;
	return convert_until_fault(encode_exactly, encoding, PG_UTF8, utf8, out);
}
