/*
 * wrapper.h
 *		Kafka Connect's {"schema": .., "payload": ..}, around a value or a key.
 */
#ifndef KAFKA_FDW_WRAPPER_H
#define KAFKA_FDW_WRAPPER_H

#include "format/codec.h"
#include "format/connect.h"

#define WRAPPER_FIELDS 2

/* The schema that came last, which nearly always comes again. */
typedef struct Wrapper
{
	Arena *arena;
	bool wants_outline;
	Bytes text;
	const ConnectType *type;
	WriterSchema schema;
} Wrapper;

/* Takes an object's number of keys, and its members of those two names or NULL. */
static inline bool
is_wrapper(size_t nkeys, const Variant *schema, const Variant *payload)
{
	/* Connect sends a null schema with a value that has none. */
	return nkeys == WRAPPER_FIELDS && schema != NULL && payload != NULL &&
		   (schema->kind == VALUE_NULL ||
			(variant_is_nested(schema) && *schema->bytes.data == '{'));
}

/* Gives the payload's values their logical types.  Returns NULL for a null schema. */
extern WriterSchema *wrapper_apply(Wrapper *wrapper, const Variant *schema,
								   Variant *payload, Arena *scratch);

/* The same for a tree, which it replaces by its payload if it is a wrapper. */
extern WriterSchema *wrapper_remove(Wrapper *wrapper, Variant *tree, Arena *scratch);

#endif
