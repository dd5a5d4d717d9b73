/*
 * json_schema.h
 *		Writing JSON by a JSON Schema, and deriving one.
 */
#ifndef KAFKA_FDW_JSON_SCHEMA_H
#define KAFKA_FDW_JSON_SCHEMA_H

#include "format/codec.h"

/* The encoder takes any value.  NULL if the text, which must last, is no schema. */
extern Encoder *json_schema_encoder_create(Bytes text, Arena *arena, Fault *fault);

/* Takes an outline, and lets every member be null. */
extern void json_schema_derive(const Variant *outline, ByteBuf *text);

/* keyword.c: these two are for write.c */

/*
 * Whether a value keeps to a keyword that has no schema in it.  Unknown ones allow
 * all.
 */
extern bool json_schema_allows(const Variant *keyword, const Variant *value,
							   Arena *arena);

/* What a "$ref" within the same document points to, or NULL. */
extern const Variant *json_schema_follow(const Variant *root, const Variant *reference,
										 Arena *arena);

#endif
