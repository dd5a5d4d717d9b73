/*
 * framing.c
 *		Naming the compressions and wrappings that producers put around a message.
 */
#include "postgres.h"

#include "format/text/simd.h"
#include "format/text/unicode.h"
#include "format/wire.h"
#include "row/framing.h"

#define UNCOMPRESS                                                                       \
	"Have the producer set Kafka's compression.type, and not compress each message itself. Format 'raw' gives the bytes as they are."
#define RESERIALIZE                                                                      \
	"Have the producer send JSON, CSV, Avro or Protobuf. Format 'raw' gives the bytes as they are."
#define RECODE                                                                           \
	"Have the producer send UTF-8, which in .NET is Encoding.UTF8 and not Encoding.Unicode. The encoding option cannot read this."
#define UNBASE                                                                           \
	"Have the producer send the bytes themselves, or use format 'raw' and decode(__value, 'base64')."
#define UNQUOTE                                                                          \
	"Have the producer serialize the object once. Or use format 'raw' with __value text, and (__value::jsonb #>> '{}')::jsonb."

/* A version, a compression and a schema's UUID */
#define GLUE_PREFIX_LENGTH 18

/* A zero byte and an id of eight */
#define APICURIO_PREFIX_LENGTH 9

/* How much of a message must have every other byte zero, for it to be UTF-16. */
#define UTF16_SAMPLE 32

typedef struct Signature
{
	Bytes start;			   /* what such a message begins with */
	bool (*test)(Bytes bytes); /* and what else must hold, if anything */
	Framing framing;
} Signature;

static bool
is_binary(Bytes bytes)
{
	return !is_utf8(bytes);
}

/* The second byte makes the pair a multiple of 31, and says that no dictionary is set. */
static bool
is_zlib(Bytes bytes)
{
	return bytes.len > 6 && bytes.data[1] != '\0' &&
		   strchr("\x01\x5E\x9C\xDA", bytes.data[1]) != NULL && is_binary(bytes);
}

static bool
is_glue(Bytes bytes)
{
	return bytes.len >= GLUE_PREFIX_LENGTH &&
		   (bytes.data[1] == '\0' || bytes.data[1] == '\5');
}

static bool
has_long_id(Bytes bytes)
{
	return bytes.len >= APICURIO_PREFIX_LENGTH && bytes.data[5] == '\0' &&
		   little_endian((Bytes){bytes.data + 5, 4}) != 0;
}

/* Without a byte order mark, ASCII or Cyrillic shows by the high byte of each pair. */
static bool
has_high_bytes_at(Bytes bytes, size_t side)
{
	bool has_ascii = false;

	if (bytes.len < 6 || bytes.len % 2 != 0)
		return false;
	for (size_t i = 0; i < Min(bytes.len, UTF16_SAMPLE); i += 2)
	{
		uint8 high = (uint8) bytes.data[i + side];
		uint8 low = (uint8) bytes.data[i + 1 - side];
		bool is_ascii = high == 0 && (low >= ' ' || (low >= '\t' && low <= '\r'));

		if (!is_ascii && high != 4)
			return false;
		has_ascii |= is_ascii;
	}
	return has_ascii;
}

static bool
is_unmarked_utf16(Bytes bytes)
{
	return has_high_bytes_at(bytes, 0) || has_high_bytes_at(bytes, 1);
}

static bool
is_pickle(Bytes bytes)
{
	return bytes.len > 3 && bytes.data[1] >= 2 && bytes.data[1] <= 5 &&
		   bytes.data[bytes.len - 1] == '.';
}

static bool
is_bson(Bytes bytes)
{
	return bytes.len >= 5 && little_endian((Bytes){bytes.data, 4}) == bytes.len &&
		   bytes.data[bytes.len - 1] == '\0';
}

/* A short map whose first key is a short string that begins with a letter. */
static bool
is_small_map(Bytes bytes, uint8 map, uint8 string)
{
	return bytes.len > 3 && ((uint8) bytes.data[0] & 0xF0) == map &&
		   ((uint8) bytes.data[1] & 0xE0) == string && (bytes.data[2] | 0x20) >= 'a' &&
		   (bytes.data[2] | 0x20) <= 'z';
}

static bool
is_message_pack(Bytes bytes)
{
	return is_small_map(bytes, 0x80, 0xA0);
}

static bool
is_cbor(Bytes bytes)
{
	return is_small_map(bytes, 0xA0, 0x60) || is_small_map(bytes, 0xB0, 0x60);
}

static bool
ends_as_tag(Bytes bytes)
{
	while (bytes.len > 1 && (uint8) bytes.data[bytes.len - 1] <= ' ')
		bytes.len--;
	return bytes.data[bytes.len - 1] == '>';
}

/* clang-format off */
#define START(text) {text, sizeof(text) - 1}

static const Signature signatures[] = {
	{START("\x1F\x8B"), NULL, {"gzip data", UNCOMPRESS}},
	{START("\x28\xB5\x2F\xFD"), NULL, {"zstd data", UNCOMPRESS}},
	{START("\x04\x22\x4D\x18"), NULL, {"lz4 data", UNCOMPRESS}},
	{START("\x82SNAPPY\0"), NULL, {"snappy data", UNCOMPRESS}},
	{START("\xFF\6\0\0sNaPpY"), NULL, {"snappy data", UNCOMPRESS}},
	{START("BZh"), is_binary, {"bzip2 data", UNCOMPRESS}},
	{START("\xFD" "7zXZ\0"), NULL, {"xz data", UNCOMPRESS}},
	{START("PK\3\4"), NULL, {"a zip archive", UNCOMPRESS}},
	{START("\x78"), is_zlib, {"zlib data", UNCOMPRESS}},

	{START("Obj\1"), NULL, {"an Avro container file", "Use format 'avro'.", .is_avro = true}},
	{START("\xC3\1"), NULL,
	 {"Avro's single-object encoding", "Use format 'avro', with the writer's avro_schema.", .is_avro = true}},
	{START("\3"), is_glue,
	 {"AWS Glue Schema Registry's framing",
	  "That registry is not supported. Have the producer use a Confluent-compatible registry, or none."}},

	{START("\xFF\xFE\0\0"), NULL, {"UTF-32 text", RECODE}},
	{START("\0\0\xFE\xFF"), NULL, {"UTF-32 text", RECODE}},
	{START("\xFF\xFE"), NULL, {"UTF-16 text", RECODE}},
	{START("\xFE\xFF"), NULL, {"UTF-16 text", RECODE}},
	{START(""), is_unmarked_utf16, {"UTF-16 text", RECODE}},

	{START("\0\0\0\0\0"), has_long_id,
	 {"Apicurio's framing with an id of 8 bytes",
	  "Have the producer write ids of 4 bytes, as with apicurio.registry.as-confluent=true."}},
	{START("\xAC\xED\0\5"), NULL, {"Java serialization", RESERIALIZE}},
	{START("\0\1\0\0\0\xFF\xFF\xFF\xFF"), NULL, {".NET's BinaryFormatter", RESERIALIZE}},
	{START("\x80"), is_pickle, {"a Python pickle", RESERIALIZE}},
	{START("PAR1"), is_binary, {"a Parquet file", RESERIALIZE}},
	{START(":)\n"), is_binary, {"Jackson's Smile", RESERIALIZE}},
	{START(""), is_bson, {"BSON", RESERIALIZE}},
	{START(""), is_message_pack, {"MessagePack", RESERIALIZE}},
	{START(""), is_cbor, {"CBOR", RESERIALIZE}},

	{START("\"{"), NULL, {"double-encoded JSON, a document inside a string", UNQUOTE, true}},
	{START("\"["), NULL, {"double-encoded JSON, a document inside a string", UNQUOTE, true}},
	{START("eyJ"), NULL, {"JSON in base64", UNBASE, true}},
	{START("H4sI"), NULL, {"gzip data in base64", UNCOMPRESS, true}},
	{START("{'"), NULL, {"a Python dict's str()", "Have the producer send json.dumps() of it.", true}},
	{START("[{'"), NULL, {"a Python list's str()", "Have the producer send json.dumps() of it.", true}},
	{START("Struct{"), NULL,
	 {"Kafka Connect's Struct{...}", "Set that connector's value.converter to JsonConverter.", true}},
	{START("<"), ends_as_tag, {"XML", "Use format 'raw' with __value text, and xpath().", true}},
};
/* clang-format on */

const Framing *
recognise_framing(Bytes bytes)
{
	bytes = skip_bom(bytes);
	for (int i = 0; i < lengthof(signatures); i++)
	{
		const Signature *known = &signatures[i];

		if (bytes.len > known->start.len &&
			memcmp(bytes.data, known->start.data, known->start.len) == 0 &&
			(known->test == NULL || known->test(bytes)))
			return &known->framing;
	}
	return NULL;
}
