/*
 * transcode.h
 *		Between UTF-8 and another encoding on the wire, by the server's conversions.
 */
#ifndef KAFKA_FDW_TRANSCODE_H
#define KAFKA_FDW_TRANSCODE_H

#include "mb/pg_wchar.h"

#include "format/value/arena.h"

/* The number of the encoding of that name; -1 unless it converts to UTF-8 and back. */
extern int find_wire_encoding(const char *name);

/* Its name for an error message. */
extern const char *wire_encoding_name(int encoding);

/* Appends the text as UTF-8.  Returns NULL, or else its first byte that is not valid. */
extern const char *transcode_to_utf8(int encoding, Bytes text, ByteBuf *out);

/* The same, but each invalid byte becomes one that is not valid in UTF-8 either. */
extern Bytes transcode_keeping_faults(int encoding, Bytes text, Arena *arena);

/* Appends UTF-8 text in the encoding.  Returns NULL, or a character that it lacks. */
extern const char *transcode_from_utf8(int encoding, Bytes utf8, ByteBuf *out);

#endif
