/*
 * headers.h
 *		A message's headers, as the __headers column has them.
 */
#ifndef KAFKA_FDW_HEADERS_H
#define KAFKA_FDW_HEADERS_H

#include "format/value/variant.h"

/* The value of the last header of a name; NULL bytes if there is none. */
extern Bytes find_header(const Message *message, const char *name);

/* Makes [{"key": .., "value": ..}], with "base64" for a value that is not text. */
extern void headers_to_tree(const Message *message, Variant *tree, Arena *arena);
extern Bytes headers_to_json(const Message *message, Arena *arena);

/* Appends MessageHeaders for such an array, or for a plain object. */
extern void headers_from_tree(const Variant *tree, ByteBuf *headers);

#endif
