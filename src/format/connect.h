/*
 * connect.h
 *		The schemas that Kafka Connect's JSON converter sends with each value.
 */
#ifndef KAFKA_FDW_CONNECT_H
#define KAFKA_FDW_CONNECT_H

#include "format/value/variant.h"

#define CONNECT_DECIMAL "org.apache.kafka.connect.data.Decimal"
#define CONNECT_PRECISION "connect.decimal.precision"
#define DEBEZIUM_JSON "io.debezium.data.Json"

/* What Debezium sends by default for a large value that an update left alone. */
#define DEBEZIUM_PLACEHOLDER "__debezium_unavailable_value"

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
extern const ConnectType *connect_named_type(Bytes name, const Variant *parameters,
											 Arena *arena);

/* What a named type's values become; VALUE_TEXT is JSON. */
extern ValueKind connect_kind(const ConnectType *type);
extern int connect_scale(const ConnectType *type);

/* What stands for a named type in an outline. */
extern ValueKind connect_outline_kind(const ConnectType *type);

/*
 * Gives a value from JSON with no schema the logical type of one that had a schema.
 * False if it is not spelt as Connect spells that type.
 */
extern bool connect_type_like(Variant *value, const Variant *model, Arena *arena);

/* "infinity" or "-infinity" if Debezium's count of days or time means that; or NULL. */
extern const char *connect_infinity(ValueKind kind, int64_t count, int scale);

/* Makes an outline, as outline.h has them, of a schema's tree. */
extern void connect_outline(const Variant *schema, Variant *outline, Arena *arena);

/* Makes a decimal of base64 text, or of bytes. */
extern void connect_decimal(Variant *value, int64_t scale, Arena *arena);

/* Likewise of {"scale": .., "value": ..}.  False if the value is something else. */
extern bool connect_variable_decimal(Variant *value, Arena *arena);

#endif
