/*
 * connect.h
 *		The schemas that Kafka Connect's JSON converter sends with each value.
 */
#ifndef KAFKA_FDW_CONNECT_H
#define KAFKA_FDW_CONNECT_H

#include "format/variant.h"

typedef struct ConnectType ConnectType;

/* The result points into the schema's tree. */
extern const ConnectType *connect_compile(const Variant *schema, Arena *arena);

/*
 * Gives the values in a tree their logical types; one that does not fit its
 * type becomes VALUE_INVALID.  Returns whether anything changed.
 */
extern bool connect_apply(const ConnectType *type, Variant *value, Arena *arena);

/*
 * The same for one value, by the name that Connect or Debezium has for a
 * logical type; Avro schemas carry it as "connect.name".  NULL if it has none.
 */
extern const ConnectType *connect_named_type(Bytes name);

/* Makes a decimal of base64 text, or of bytes. */
extern void connect_decimal(Variant *value, int64_t scale, Arena *arena);

/* Likewise of {"scale": .., "value": ..}.  False if the value is something else. */
extern bool connect_variable_decimal(Variant *value, Arena *arena);

#endif
