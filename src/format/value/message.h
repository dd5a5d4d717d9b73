/*
 * message.h
 *		A Kafka message, as it passes between the client and the formats.
 */
#ifndef KAFKA_FDW_MESSAGE_H
#define KAFKA_FDW_MESSAGE_H

#include <stddef.h>
#include <stdint.h>

/* Older servers have a one-byte bool of their own, which must not be replaced. */
#ifndef true
#include <stdbool.h>
#endif

#define NO_TIMESTAMP (-1)
#define ANY_PARTITION (-1)

/* Borrowed bytes: not terminated and not padded.  NULL differs from empty. */
typedef struct Bytes
{
	const char *data;
	size_t len;
} Bytes;

typedef struct MessageHeader
{
	const char *name;
	Bytes value;
} MessageHeader;

typedef struct Message
{
	int32_t partition;
	int64_t offset;
	int64_t timestamp; /* milliseconds since 1970, or NO_TIMESTAMP */
	Bytes key;
	Bytes value; /* NULL in a tombstone */
	MessageHeader *headers;
	int nheaders;
} Message;

#endif
