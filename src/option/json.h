/*
 * json.h
 *		Lists of options as JSON objects, to be stored or sent to a segment.
 */
#ifndef KAFKA_FDW_OPTION_JSON_H
#define KAFKA_FDW_OPTION_JSON_H

#include "nodes/pg_list.h"

#include "format/value/variant.h"

extern char *options_to_json(const List *options);
extern List *options_from_json(const Variant *object);

#endif
