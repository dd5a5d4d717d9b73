/*
 * wire_text.c
 *		The table's encoding, applied to a message's value and key.
 *
 * A message is converted whole before it is parsed, since in some encodings the
 * second byte of a character may look like a backslash or a delimiter.
 */
#include "postgres.h"

#include "format/text/unicode.h"
#include "row/wire_text.h"
#include "util/arena.h"
#include "util/encoding.h"

typedef struct TranscodingDecoder
{
	Decoder base;
	Decoder *inner;
	const TableOptions *options;
	Arena *arena; /* lasts for a pass over a message */
	Message converted;
} TranscodingDecoder;

int
encoding_of_role(const TableOptions *options, ColumnRole role)
{
	KeyFormat key = options->key_format;

	if (role == ROLE_VALUE ||
		(role == ROLE_KEY && (key == KEY_AUTO || key == KEY_TEXT || key == KEY_JSON)))
		return options->wire_encoding;
	return PG_UTF8;
}

static bool
convert_message(TranscodingDecoder *decoder, const Message *message, Fault *fault)
{
	int encoding = decoder->options->wire_encoding;
	Bytes value = message->value;
	ByteBuf out = {.arena = decoder->arena};
	const char *bad;

	/* A schema's id is no text. */
	size_t prefix = decoder->options->format == FORMAT_JSON &&
							value.len > CONFLUENT_PREFIX_LENGTH && value.data[0] == '\0'
						? CONFLUENT_PREFIX_LENGTH
						: 0;

	arena_reset(decoder->arena);
	buf_add(&out, value.data, prefix);
	bad = transcode_to_utf8(encoding, (Bytes){value.data + prefix, value.len - prefix},
							&out);
	if (bad != NULL)
		return fault_set(fault, FAULT_ENCODING, (size_t) (bad - value.data),
						 "the text is not valid %s", wire_encoding_name(encoding));
	decoder->converted = *message;
	decoder->converted.value = buf_bytes(&out);
	return true;
}

static DecodeStatus
transcoding_next(Decoder *base, Decoding *decoding)
{
	TranscodingDecoder *decoder = (TranscodingDecoder *) base;
	const Message *original = decoding->message;
	DecodeStatus status;

	if (decoding->position == 0 && !convert_message(decoder, original, &decoding->fault))
		return DECODE_MALFORMED;
	decoding->message = &decoder->converted;
	status = decoder->inner->next(decoder->inner, decoding);
	decoding->message = original;
	return status;
}

Decoder *
transcoding_decoder(Decoder *inner, const TableOptions *options)
{
	TranscodingDecoder *decoder;

	if (options->wire_encoding == PG_UTF8)
		return inner;
	decoder = palloc(sizeof(TranscodingDecoder));
	*decoder = (TranscodingDecoder){{transcoding_next}, inner, options, arena_create()};
	return &decoder->base;
}

Bytes
text_to_wire(const TableOptions *options, ColumnRole role, Bytes utf8, Arena *arena)
{
	int encoding = encoding_of_role(options, role);
	ByteBuf out = {.arena = arena};
	const char *lacking;
	Bytes character;

	if (encoding == PG_UTF8)
		return utf8;
	if ((lacking = transcode_from_utf8(encoding, utf8, &out)) == NULL)
		return buf_bytes(&out);

	character = (Bytes){lacking, (size_t) utf8_length(lacking, utf8.data + utf8.len)};
	ereport(
		ERROR,
		(errcode(ERRCODE_UNTRANSLATABLE_CHARACTER),
		 errmsg(
			 "cannot write a row to topic \"%s\": %sencoding %s has no character \"%s\"",
			 options->topic, role == ROLE_KEY ? "in its key, " : "",
			 wire_encoding_name(encoding), excerpt(character, arena)),
		 errhint(
			 "Replace the character, or write through a table in another encoding.")));
	pg_unreachable();
}
