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

/* Like pattern_problem, for one whose groups will be used, and for its replacement. */
extern const char *pattern_capture_problem(const char *pattern);
extern const char *replacement_problem(const char *pattern, const char *replacement);

/* Takes those that have no problem.  A name that does not match stays as it is. */
extern char *pattern_replace(const char *pattern, const char *replacement,
							 const char *name);

#endif
