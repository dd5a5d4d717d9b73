/*
 * naming.h
 *		Which topics a sink takes, and the names that their tables and columns get.
 */
#ifndef KAFKA_FDW_NAMING_H
#define KAFKA_FDW_NAMING_H

#include "nodes/primnodes.h"

#include "connector/config.h"

/* Whether all of a topic's name matches the regex or, with none, it is listed. */
extern bool topic_is_wanted(const char *topic, const List *topics, const char *regex);

/* The table's schema is NULL if it is to be found along the search path. */
extern RangeVar *table_for_topic(const Config *config, const char *topic);

/* What is wrong with a value of "table.name.format", or NULL. */
extern const char *table_format_problem(const char *format);

/* Whether it is the user's wish that two topics have one table, and no collision. */
extern bool topics_share_table(const Config *config, const char *a, const char *b);

/* The name of a new column for a field, or NULL if the sink is to leave it out. */
extern char *column_for_field(const Config *config, const char *field);

/* The same for a field of the row's key, which is never left out. */
extern char *column_for_key_field(const Config *config, const char *field);

#endif
