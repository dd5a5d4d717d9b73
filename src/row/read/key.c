/*
 * key.c
 *		Decoding a message's key, by the code that decodes values.
 */
#include "postgres.h"

#include "compat/compat.h"
#include "format/json/json.h"
#include "row/framing.h"
#include "row/read/key.h"
#include "row/schema.h"
#include "row/wire_text.h"
#include "util/arena.h"
#include "util/encoding.h"

/* What Kafka Connect's StringConverter makes of a key with fields */
#define STRUCT_PREFIX "Struct{"

static MessageKey
unreadable(const char *reason, Arena *arena)
{
	ByteBuf text = {.arena = arena};

	buf_add_string(&text, reason);
	return (MessageKey){{.kind = VALUE_INVALID, .bytes = buf_bytes(&text)}};
}

static void
prepare(KeyReader *reader)
{
	MemoryContext caller = MemoryContextSwitchTo(reader->context);
	KeyFormat given = reader->options->key_format;
	Format format = given == KEY_AVRO		? FORMAT_AVRO
					: given == KEY_PROTOBUF ? FORMAT_PROTOBUF
											: FORMAT_RAW;

	if (format != FORMAT_RAW ||
		(given == KEY_AUTO && reader->server->schema_registry_url != NULL))
	{
		Arena *plan = arena_create();

		reader->shape = shape_create(0, plan);
		reader->shape->whole_wanted = true;
		reader->decoder = key_decoder_create(
			reader->server, options_for_key(reader->server, reader->options, format),
			reader->shape, plan);
	}
	reader->wrapper.arena = arena_create();
	reader->arena = arena_create();
	MemoryContextSwitchTo(caller);
}

void
key_reader_check(KeyReader *reader)
{
	if (reader->arena == NULL)
		prepare(reader);
}

static MessageKey
read_by_schema(KeyReader *reader, const Message *message)
{
	Decoding decoding = {message, 0, reader->shape, reader->arena,
						 .takes_any_value = true};

	if (reader->decoder->next(reader->decoder, &decoding) == DECODE_MALFORMED)
		return unreadable(decoding.fault.message, reader->arena);
	return (MessageKey){reader->shape->whole, decoding.schema ? FORMAT_AVRO : FORMAT_JSON,
						decoding.schema};
}

static MessageKey
read_json(Wrapper *wrapper, Bytes text, Arena *arena)
{
	MessageKey key = {.format = FORMAT_JSON};
	Fault fault;

	if (!check_text(text, text.data, &fault) ||
		!json_parse(text, &key.value, arena, &fault))
		return unreadable(fault.message, arena);
	key.schema = wrapper_remove(wrapper, &key.value, arena);
	return key;
}

static MessageKey
read_text(Bytes text, Arena *arena)
{
	if (!is_utf8(text))
		return unreadable("it is not UTF-8 text", arena);
	return (MessageKey){{.kind = VALUE_TEXT, .bytes = text}, FORMAT_RAW};
}

/* Reads JSON or bare text that is in the table's encoding. */
static MessageKey
read_encoded(KeyReader *reader, Bytes bytes, bool is_json)
{
	int encoding = reader->options->wire_encoding;
	ByteBuf utf8 = {.arena = reader->arena};

	if (encoding != PG_UTF8)
	{
		if (transcode_to_utf8(encoding, bytes, &utf8) != NULL)
			return unreadable(psprintf("it is not %s text", wire_encoding_name(encoding)),
							  reader->arena);
		bytes = buf_bytes(&utf8);
	}
	return is_json ? read_json(&reader->wrapper, bytes, reader->arena)
				   : read_text(bytes, reader->arena);
}

/* As Java's serializers write it: with a sign, and the highest byte first. */
static MessageKey
read_integer(Bytes bytes, Arena *arena)
{
	uint64 bits;

	if (bytes.len != 2 && bytes.len != 4 && bytes.len != 8)
		return unreadable("it is not an integer of 2, 4 or 8 bytes", arena);
	bits = (bytes.data[0] & 0x80) != 0 ? ~(uint64) 0 : 0;
	for (size_t i = 0; i < bytes.len; i++)
		bits = bits << 8 | (uint8) bytes.data[i];
	return (MessageKey){{.kind = VALUE_INT, .integer = (int64) bits}, FORMAT_RAW};
}

/* The first byte that is not white space, or 0. */
static char
first_mark(Bytes text)
{
	for (size_t i = 0; i < text.len; i++)
		if (memchr(" \t\r\n", text.data[i], 4) == NULL)
			return text.data[i];
	return '\0';
}

static MessageKey
read_any(KeyReader *reader, const Message *message)
{
	Bytes bytes = message->value;
	Bytes json = json_skip_prefix(bytes);
	char first = first_mark(bytes);

	if (reader->decoder != NULL && names_key_schema(message))
		return read_by_schema(reader, message);

	/* After a registry's prefix, a quote is as likely to be Avro's 17. */
	if (first_mark(json) == '{' || first == '"')
		return read_encoded(reader, json, true);
	if (names_key_schema(message))
		return unreadable("it is binary, and the server has no schema_registry_url",
						  reader->arena);
	if (memchr(bytes.data, '\0', bytes.len) != NULL ||
		(reader->options->wire_encoding == PG_UTF8 && !is_utf8(bytes)) ||
		(first != '\0' && (uint8) first < ' '))
		return unreadable("it is binary, and names no schema", reader->arena);
	if (bytes.len >= strlen(STRUCT_PREFIX) &&
		memcmp(bytes.data, STRUCT_PREFIX, strlen(STRUCT_PREFIX)) == 0)
		return unreadable(
			"it is Kafka Connect's Struct{...}, whose fields cannot be told apart",
			reader->arena);
	return read_encoded(reader, bytes, false);
}

static MessageKey
read_key(KeyReader *reader, const Message *message)
{
	Message as_value = *message;

	as_value.value = message->key;
	switch (reader->options->key_format)
	{
		case KEY_AUTO:
			return read_any(reader, &as_value);
		case KEY_TEXT:
			return read_encoded(reader, message->key, false);
		case KEY_INT:
			return read_integer(message->key, reader->arena);
		case KEY_JSON:
			return read_encoded(reader, json_skip_prefix(message->key), true);
		default:
			return read_by_schema(reader, &as_value);
	}
}

/* Adds what the key seems to be to the reason why it cannot be read. */
static void
name_framing(Variant *invalid, Bytes key, Arena *arena)
{
	const Framing *framing = recognise_framing(key);
	ByteBuf reason = {.arena = arena};

	if (framing == NULL || framing->is_text)
		return;
	buf_add(&reason, invalid->bytes.data, invalid->bytes.len);
	buf_add_string(&reason, "; it looks like ");
	buf_add_string(&reason, framing->name);
	invalid->bytes = buf_bytes(&reason);
}

const MessageKey *
key_read(KeyReader *reader, const Message *message)
{
	if (reader->is_current)
		return &reader->key;
	key_reader_check(reader);
	arena_reset(reader->arena);
	reader->wrapper.wants_outline = reader->wants_outline;
	reader->key = (MessageKey){{.kind = VALUE_NULL}, FORMAT_RAW};
	if (message->key.data != NULL)
		reader->key = read_key(reader, message);
	if (unlikely(reader->key.value.kind == VALUE_INVALID))
		name_framing(&reader->key.value, message->key, reader->arena);
	reader->is_current = true;
	return &reader->key;
}

/* Connect's SimpleHeaderConverter escapes only quotes and backslashes in a string. */
static Bytes
escape_controls(Bytes text, Arena *arena)
{
	ByteBuf out = {.arena = arena};

	for (size_t i = 0; i < text.len; i++)
	{
		if ((uint8) text.data[i] < ' ')
			out.len +=
				(size_t) snprintf(buf_reserve(&out, 7), 7, "\\u%04x", text.data[i]);
		else
			buf_add_char(&out, text.data[i]);
	}
	return buf_bytes(&out);
}

MessageKey
key_in_header(KeyReader *reader, Wrapper *wrapper, Bytes header)
{
	MessageKey key = read_json(wrapper, header, reader->arena);

	if (key.value.kind != VALUE_INVALID)
		return key;
	return read_json(wrapper, escape_controls(header, reader->arena), reader->arena);
}

const Variant *
key_field(const MessageKey *key, const TableColumn *column, const Converter *converter)
{
	bool has_changes = is_change_envelope(envelope_of(converter->conversion));
	const Variant *found;

	if (column->options->path == NULL)
		return variant_member_any_case(&key->value, column->path->key);
	found = follow_path(converter, column->path, &key->value,
						has_changes && key->format == FORMAT_JSON);

	/*
	 * The path of a row's column need not be that of its field in the key.  But a change
	 * event's key has the row's own names, so there this would find another field.
	 */
	if (found == NULL && column->role == ROLE_PAYLOAD && !has_changes)
		found = variant_member_any_case(&key->value, to_utf8(bytes_of(column->name)));
	return found;
}
