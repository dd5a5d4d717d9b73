/*
 * pattern.h
 *		Regular expressions for topics' names, as Kafka Connect reads them.
 */
#ifndef KAFKA_FDW_PATTERN_H
#define KAFKA_FDW_PATTERN_H

/* What is wrong with it, in words that follow its key's name; or NULL. */
extern const char *pattern_problem(const char *pattern);

/* Whether all of the name matches. */
extern bool pattern_matches(const char *pattern, const char *name);

#endif
