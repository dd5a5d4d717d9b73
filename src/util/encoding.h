/*
 * encoding.h
 *		Between UTF-8 on the wire and the database's encoding.
 */
#ifndef KAFKA_FDW_ENCODING_H
#define KAFKA_FDW_ENCODING_H

#include "format/value/arena.h"

extern bool server_takes_utf8(void);

/* Both return their argument if it needs no change, and may raise an error. */
extern Bytes to_server(Bytes utf8);
extern Bytes to_utf8(Bytes text);

/* Like to_server, but copied and terminated. */
extern char *server_string(Bytes utf8);

/* U+FFFD, or "?" where the database has no such character. */
extern const char *replacement_character(void);

/* Whether any bytes are text that the database can hold. */
extern bool is_storable(Bytes bytes);

/* Makes them so, by replacing what it must.  The result is still UTF-8. */
extern Bytes make_storable(Bytes bytes, Arena *arena);

/* The start of any bytes, in the database's encoding, for an error message. */
extern char *excerpt(Bytes bytes, Arena *arena);

#endif
