/*
 * json.h
 *		JSON, as RFC 8259 has it.
 *
 * Bare NaN, Infinity and -Infinity are read too, as VALUE_DOUBLE.  The text of a nested
 * value keeps them, so it needs json_quote_nonfinite wherever it must be strict JSON.
 */
#ifndef KAFKA_FDW_JSON_H
#define KAFKA_FDW_JSON_H

#include "format/codec.h"

/* scan.c */
extern Decoder *json_decoder_create(Arena *arena);

/* Passes over Confluent's prefix and a byte order mark. */
extern Bytes json_skip_prefix(Bytes message);

/* Parses one value, whose text is known to be UTF-8; with no tree, only checks it. */
extern bool json_parse(Bytes text, Variant *tree, Arena *arena, Fault *fault);

/* open.c */

/* Turns a VALUE_JSON into a tree, and leaves any other value as it is. */
extern const Variant *json_expand(const Variant *value, Arena *arena);

/* The same for a string that holds an object or array. */
extern const Variant *json_open_string(const Variant *value, Arena *arena);

/* A document's strings are only strings: none of them stands for bytes or a decimal. */
extern void json_declare_strings(Variant *value);

/* string.c */

/* Undoes escapes that are known to be well-formed.  Fails on half a surrogate pair. */
extern bool json_unescape(Bytes escaped, Arena *arena, Bytes *text);

/* A VALUE_STRING's text.  Fails for other values too, and for NULL. */
extern bool json_string_text(const Variant *value, Arena *arena, Bytes *text);

/* Puts other text in place of each \u0000 in valid JSON. */
extern Bytes json_replace_nuls(Bytes json, const char *replacement, Arena *arena);

/* Puts quotes round each bare NaN and infinity in text that json_parse takes. */
extern Bytes json_quote_nonfinite(Bytes json, Arena *arena);

extern void json_print_string(ByteBuf *out, Bytes text);

/* write.c */
extern Encoder *json_encoder_create(Arena *arena);

/* Whether a scalar is a number that JSON can spell. */
extern bool json_is_number(const Variant *value);

/* Returns NULL, or the VALUE_INVALID that stopped it. */
extern const Variant *json_print(ByteBuf *out, const Variant *value);

#endif
