/*
 * branch.c
 *		The names by which a path's step can stand for a union's branch.
 *
 * A step is a key first of all.  So a branch does not go by a name that might be
 * one, or a message that lacks the key would give the whole branch in place of NULL.
 */
#include "format/avro/avro.h"

static bool
has_field(const AvroType *type, Bytes name)
{
	for (size_t i = 0; type->kind == AVRO_RECORD && i < type->count; i++)
		if (bytes_equal(type->parts[i].name, name))
			return true;
	return false;
}

static bool
is_named(const Branch *base, Bytes key)
{
	const AvroBranch *branch = (const AvroBranch *) base;
	const AvroType *type = branch->type;
	size_t not_null = 0;

	if (!bytes_equal(key, type->name) && !bytes_equal(key, type->short_name))
		return false;
	for (size_t i = 0; i < branch->owner->count; i++)
	{
		if (has_field(branch->owner->parts[i].type, key))
			return false;
		not_null += branch->owner->parts[i].type->kind != AVRO_NULL;
	}

	/* A map or a JSON document can have any key.  If it is only nullable, keys win. */
	return not_null > 1 || (type->kind != AVRO_MAP && type->connect_kind != VALUE_TEXT);
}

AvroBranch
avro_branch(const AvroType *owner, const AvroType *type)
{
	return (AvroBranch){{is_named}, owner, type};
}

bool
avro_may_be_row(const AvroType *type)
{
	for (size_t i = 0; type->kind == AVRO_UNION && i < type->count; i++)
		if (avro_may_be_row(type->parts[i].type))
			return true;
	return type->yields == VALUE_OBJECT;
}
