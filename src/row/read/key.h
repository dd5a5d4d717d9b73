/*
 * key.h
 *		Decoding a message's key, by the code that decodes values.
 */
#ifndef KAFKA_FDW_KEY_H
#define KAFKA_FDW_KEY_H

#include "row/column.h"
#include "row/convert/convert.h"
#include "row/read/wrapper.h"

#define KEY_FORMAT_HINT                                                                  \
	"Set key_format to text, int, json, avro or protobuf; or have the producer send keys as JSON objects or Avro."

typedef struct MessageKey
{
	/* An object, a bare value, VALUE_NULL, or VALUE_INVALID with why it cannot be read */
	Variant value;
	Format format;		  /* FORMAT_RAW for bare text or a bare integer */
	WriterSchema *schema; /* or NULL */
} MessageKey;

typedef struct KeyReader
{
	const ServerOptions *server;
	const TableOptions *options;
	MemoryContext context;
	bool wants_outline;

	/* Made when they are first needed */
	Arena *arena; /* lasts for a message */
	Wrapper wrapper;
	Shape *shape;
	Decoder *decoder;

	bool is_current; /* the key is the open message's */
	MessageKey key;
} KeyReader;

/* Fails if the options would keep every key from being read. */
extern void key_reader_check(KeyReader *reader);

/* Decodes once for each message.  A registry that cannot answer is an error. */
extern const MessageKey *key_read(KeyReader *reader, const Message *message);

/* Parses a header that has a key as JSON, or as Kafka Connect prints a struct. */
extern MessageKey key_in_header(KeyReader *reader, Wrapper *wrapper, Bytes header);

static inline bool
key_is_bare(const MessageKey *key)
{
	ValueKind kind = key->value.kind;

	return kind != VALUE_NULL && kind != VALUE_OBJECT && kind != VALUE_INVALID;
}

/* What a column's path, or else its name, leads to in a key.  NULL if nothing. */
extern const Variant *key_field(const MessageKey *key, const TableColumn *column,
								const Converter *converter);

#endif
