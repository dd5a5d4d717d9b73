/*
 * descriptor.c
 *		Protobuf types from compiled descriptors.
 */
#include "format/protobuf/proto.h"

/* The fields of descriptor.proto that we read */
#define SET_FILE 1
#define ANY_NAME 1
#define FILE_PACKAGE 2
#define FILE_MESSAGE 4
#define FILE_ENUM 5
#define FILE_OPTIONS 8
#define FILE_SYNTAX 12
#define FILE_OPTIONS_FEATURES 50
#define MESSAGE_FIELD 2
#define MESSAGE_MESSAGE 3
#define MESSAGE_ENUM 4
#define MESSAGE_OPTIONS 7
#define MESSAGE_OPTIONS_MAP_ENTRY 7
#define FIELD_NUMBER 3
#define FIELD_LABEL 4
#define FIELD_TYPE 5
#define FIELD_TYPE_NAME 6
#define FIELD_OPTIONS 8
#define FIELD_ONEOF 9
#define FIELD_PROTO3_OPTIONAL 17
#define FIELD_OPTIONS_PACKED 2
#define FIELD_OPTIONS_FEATURES 21
#define FEATURES_PRESENCE 1
#define FEATURES_REPETITION 3
#define FEATURES_NESTING 5
#define ENUM_VALUE 2
#define VALUE_NUMBER_FIELD 2

#define LABEL_REQUIRED 2
#define LABEL_REPEATED 3

/* A fault does not stop the reading; it is looked for at the end. */
typedef struct Reader
{
	ProtoPool *pool;
	bool failed;
} Reader;

/* Takes the next field of that number from the rest of a message. */
static bool
next_item(Reader *reader, Bytes *rest, int32_t number, ProtoItem *item)
{
	Wire wire = wire_open(*rest, NULL, reader->pool->fault);

	while (wire.p < wire.end && !reader->failed)
	{
		*item = (ProtoItem){.bytes = bytes_of("")};
		reader->failed = !proto_read_item(&wire, item);
		*rest = bytes_between(wire.p, wire.end);
		if (item->number == number)
			return !reader->failed;
	}
	return false;
}

/* Empty, with the number 0, if the message has no such field. */
static ProtoItem
get(Reader *reader, Bytes message, int32_t number)
{
	ProtoItem found = {.bytes = bytes_of("")};
	ProtoItem item;

	while (next_item(reader, &message, number, &item))
		found = item;
	return found;
}

static Bytes
get_text(Reader *reader, Bytes message, int32_t number)
{
	Bytes text = get(reader, message, number).bytes;

	if (!is_utf8(text))
		reader->failed = !proto_refuse(reader->pool, "a name is not valid UTF-8");
	return text;
}

static ProtoFeatures
get_features(Reader *reader, Bytes options, int32_t number)
{
	Bytes features = get(reader, options, number).bytes;

	return (ProtoFeatures){(int) get(reader, features, FEATURES_PRESENCE).bits,
						   (int) get(reader, features, FEATURES_REPETITION).bits,
						   (int) get(reader, features, FEATURES_NESTING).bits};
}

static void
add_field(Reader *reader, ProtoType *type, Bytes source)
{
	Bytes options = get(reader, source, FIELD_OPTIONS).bytes;
	ProtoItem packed = get(reader, options, FIELD_OPTIONS_PACKED);
	ProtoItem oneof = get(reader, source, FIELD_ONEOF);
	uint64_t label = get(reader, source, FIELD_LABEL).bits;
	uint64_t kind = get(reader, source, FIELD_TYPE).bits;
	ProtoField field = {.name = get_text(reader, source, ANY_NAME),
						.number = (int32_t) get(reader, source, FIELD_NUMBER).bits,
						.kind = kind < PROTO_KINDS ? (ProtoKind) kind : PROTO_UNRESOLVED,
						.repeated = label == LABEL_REPEATED,
						.features = get_features(reader, options, FIELD_OPTIONS_FEATURES),
						.type_name = get_text(reader, source, FIELD_TYPE_NAME)};

	if (label == LABEL_REQUIRED)
		field.features.presence = PRESENCE_REQUIRED;
	if (packed.number != 0)
		field.features.repetition = packed.bits ? REPETITION_PACKED : REPETITION_EXPANDED;

	if (get(reader, source, FIELD_PROTO3_OPTIONAL).bits)
		field.features.presence = PRESENCE_EXPLICIT;
	else if (oneof.number != 0 && (oneof.bits >= SCHEMA_MAX_NAMES || field.repeated))
		reader->failed = !proto_refuse(reader->pool, "field \"%.*s\" has no valid oneof",
									   NAME_ARGS(field.name));
	else if (oneof.number != 0)
		field.oneof = (int) oneof.bits + 1;
	proto_add_field(type, &field);
}

/* Adds the type that is in the next field of that number, or returns NULL. */
static ProtoType *
next_type(Reader *reader, const ProtoType *parent, Bytes *rest, int32_t number,
		  Bytes *source)
{
	ProtoItem item;
	ProtoType *type;

	if (!next_item(reader, rest, number, &item))
		return NULL;
	*source = item.bytes;
	type = proto_add_type(reader->pool, parent, get_text(reader, item.bytes, ANY_NAME));
	reader->failed |= type == NULL;
	return type;
}

static void
add_enums(Reader *reader, const ProtoType *parent, Bytes rest, int32_t number)
{
	ProtoType *type;
	ProtoItem item;
	Bytes source;

	while ((type = next_type(reader, parent, &rest, number, &source)) != NULL)
	{
		type->is_enum = true;
		while (next_item(reader, &source, ENUM_VALUE, &item))
		{
			ProtoField value = {
				.name = get_text(reader, item.bytes, ANY_NAME),
				.number = (int32_t) get(reader, item.bytes, VALUE_NUMBER_FIELD).bits};

			proto_add_field(type, &value);
		}
	}
}

static void
add_messages(Reader *reader, const ProtoType *parent, Bytes rest, int32_t number)
{
	ProtoType *type;
	ProtoItem item;
	Bytes source;

	while ((type = next_type(reader, parent, &rest, number, &source)) != NULL)
	{
		Bytes options = get(reader, source, MESSAGE_OPTIONS).bytes;

		type->is_indexed = true;
		type->is_map_entry = get(reader, options, MESSAGE_OPTIONS_MAP_ENTRY).bits != 0;
		add_messages(reader, type, source, MESSAGE_MESSAGE);
		add_enums(reader, type, source, MESSAGE_ENUM);
		while (next_item(reader, &source, MESSAGE_FIELD, &item))
			add_field(reader, type, item.bytes);
	}
}

bool
proto_add_descriptor(ProtoPool *pool, Bytes file)
{
	Reader reader = {pool, false};
	ProtoType *type = proto_add_type(pool, NULL, get_text(&reader, file, FILE_PACKAGE));

	if (type == NULL)
		return false;
	type->features = get_features(&reader, get(&reader, file, FILE_OPTIONS).bytes,
								  FILE_OPTIONS_FEATURES);
	proto_set_syntax(type, get(&reader, file, FILE_SYNTAX).bytes);
	add_messages(&reader, type, file, FILE_MESSAGE);
	add_enums(&reader, type, file, FILE_ENUM);
	return !reader.failed;
}

bool
proto_add_descriptor_set(ProtoPool *pool, Bytes set)
{
	Reader reader = {pool, false};
	ProtoItem item;

	while (next_item(&reader, &set, SET_FILE, &item))
		if (!proto_add_descriptor(pool, item.bytes))
			return false;
	return !reader.failed &&
		   (pool->last_file != NULL || proto_refuse(pool, "it describes no file"));
}
