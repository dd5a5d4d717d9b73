/*
 * strings.h
 *		Lists of strings.
 */
#ifndef KAFKA_FDW_STRINGS_H
#define KAFKA_FDW_STRINGS_H

#include "nodes/pg_list.h"

extern bool list_has_string(const List *strings, const char *wanted);
extern char *join_strings(const List *strings, const char *separator);
extern char *join_identifiers(const List *names, const char *suffix,
							  const char *separator);
extern Datum text_array(const List *strings);
extern List *text_array_items(Datum array);

#endif
