/*
 * json.h
 *		Reads and makes the jsonb values that functions take and return.
 */
#ifndef KAFKA_FDW_UTIL_JSON_H
#define KAFKA_FDW_UTIL_JSON_H

#include "nodes/pg_list.h"

#include "format/value/variant.h"

extern char *jsonb_to_string(Datum jsonb);
extern Datum jsonb_from_string(const char *json);

/* Takes valid JSON in the database's encoding. */
extern const Variant *json_tree(const char *json);

/* These take NULL, and return it for what is missing or a JSON null. */
extern const Variant *json_member(const Variant *object, const char *name);
extern char *json_text(const Variant *value);

extern char *json_quote(const char *text);
extern char *strings_to_json(const List *strings);
extern List *strings_from_json(const Variant *array);

#endif
