/*
 * placeholder.h
 *		What Debezium sends in place of a large value that an update left alone.
 */
#ifndef KAFKA_FDW_PLACEHOLDER_H
#define KAFKA_FDW_PLACEHOLDER_H

#include "format/value/variant.h"

typedef struct Placeholder
{
	Bytes bytes;
	Bytes text;
	Bytes base64;
	Bytes base64_url;
	Bytes hex; /* NULL if it is so short that a real value might be spelt so */
	Bytes uuid;
	size_t max_length;		   /* of any form's JSON text */
	bool may_begin[256];	   /* the first bytes of all forms, inside any brackets */
	struct Placeholder *other; /* the setting, as another connector reads it */
} Placeholder;

/* Takes Debezium's unavailable.value.placeholder, in the database's encoding. */
extern Placeholder *placeholder_create(const char *setting, Arena *plan);

extern bool placeholder_matches(const Placeholder *placeholder, const Variant *value,
								Arena *scratch);

/* Most values are ruled out by their kind or first byte. */
static inline bool
is_placeholder(const Placeholder *placeholder, const Variant *value, Arena *scratch)
{
	if (placeholder == NULL || value == NULL)
		return false;
	if (value->kind == VALUE_STRING || value->kind == VALUE_TEXT)
		return (value->bytes.len == 0 ||
				placeholder->may_begin[(uint8_t) value->bytes.data[0]]) &&
			   placeholder_matches(placeholder, value, scratch);
	return (value->kind == VALUE_BYTES || variant_is_nested(value)) &&
		   placeholder_matches(placeholder, value, scratch);
}

#endif
