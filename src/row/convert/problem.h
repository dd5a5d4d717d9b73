/*
 * problem.h
 *		Telling the user where a bad message is, and why it is bad.
 */
#ifndef KAFKA_FDW_PROBLEM_H
#define KAFKA_FDW_PROBLEM_H

#include "format/value/arena.h"
#include "format/value/fault.h"
#include "option/option.h"

/* What is being read. */
typedef struct Place
{
	const TableOptions *options;
	const Message *message;
	const char *column; /* NULL between columns */
	bool named;			/* the error being raised says all this already */
} Place;

typedef struct Problem
{
	int sqlstate;
	char *message; /* names the place */
	char *detail;
	const char *hint;
	const char *column; /* the one that cannot take its value, or NULL */
} Problem;

extern char *describe_message(const char *topic, int32 partition, int64 offset);

/* An error context callback for a Place. */
extern void place_context(void *arg);

extern void unconvertible(Place *place, int sqlstate, const char *reason,
						  const char *hint) __attribute__((noreturn, cold));

extern Problem malformed_problem(const Place *place, int sqlstate, const char *reason,
								 const char *hint);
extern Problem problem_from_fault(const Place *place, const Fault *fault, Arena *arena);
extern Problem problem_from_error(Place *place, const ErrorData *error);

extern char *problem_text(const Problem *problem);
extern void problem_report(int elevel, const Problem *problem);

#endif
