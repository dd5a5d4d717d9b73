/*
 * problem.c
 *		Telling the user where a bad message is, and why it is bad.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "row/convert/problem.h"
#include "row/cure.h"
#include "util/encoding.h"

char *
describe_message(const char *topic, int32 partition, int64 offset)
{
	return psprintf("topic \"%s\", partition %d, offset %lld", topic, partition,
					(long long) offset);
}

static char *
describe_place(const Place *place)
{
	char *message = describe_message(place->options->topic, place->message->partition,
									 place->message->offset);

	return place->column ? psprintf("%s, column \"%s\"", message, place->column)
						 : message;
}

void
place_context(void *arg)
{
	const Place *place = arg;
	const char *cure;

	if (place->named)
		return;
	errcontext("%s", describe_place(place));
	if ((cure = cure_for_value(place->options, place->message->value, place->column)) !=
		NULL)
		errhint("%s", cure);
}

static char *
describe_unconvertible(const Place *place, const char *reason)
{
	return psprintf("unconvertible value at %s: %s", describe_place(place), reason);
}

void
unconvertible(Place *place, int sqlstate, const char *reason, const char *hint)
{
	const char *cure =
		cure_for_value(place->options, place->message->value, place->column);
	Problem problem = {sqlstate, describe_unconvertible(place, reason), NULL,
					   cure != NULL ? cure : hint};

	place->named = true;
	problem_report(ERROR, &problem);
	pg_unreachable();
}

Problem
problem_from_error(Place *place, const ErrorData *error)
{
	Problem problem = {error->sqlerrcode, error->message, error->detail, error->hint,
					   place->column};

	if (!place->named)
		problem.message = describe_unconvertible(place, error->message);
	place->named = false;
	return problem;
}

static int
fault_sqlstate(const Fault *fault, Format format)
{
	if (fault->code == FAULT_ENCODING)
		return ERRCODE_CHARACTER_NOT_IN_REPERTOIRE;
	if (format == FORMAT_CSV)
		return ERRCODE_BAD_COPY_FILE_FORMAT;
	return format == FORMAT_JSON ? ERRCODE_INVALID_TEXT_REPRESENTATION
								 : ERRCODE_INVALID_BINARY_REPRESENTATION;
}

Problem
malformed_problem(const Place *place, int sqlstate, const char *reason, const char *hint)
{
	return (Problem){
		sqlstate, psprintf("malformed message at %s: %s", describe_place(place), reason),
		NULL, hint};
}

Problem
problem_from_fault(const Place *place, const Fault *fault, Arena *arena)
{
	Bytes value = place->message->value;
	const TableOptions *options = place->options;
	const Framing *framing = framing_for_fault(options, value, fault);
	const char *reason = excerpt(bytes_of(fault->message), arena);
	Problem problem = malformed_problem(
		place, fault_sqlstate(fault, options->format),
		framing != NULL ? psprintf("%s; it looks like %s", reason, framing->name)
						: reason,
		framing != NULL ? framing->cure : cure_for_fault(options, value, fault));

	/* Once a message is converted, positions are no longer those of its own bytes. */
	if (fault->code < FAULT_ENVELOPE && value.len > 0 &&
		(options->wire_encoding == PG_UTF8 || fault->code == FAULT_ENCODING))
		problem.detail = psprintf("The fault is after %zu of its %zu bytes.",
								  fault->position, value.len);
	return problem;
}

/* The problem and its cure in one line, as __error and dead letters have it. */
char *
problem_text(const Problem *problem)
{
	return problem->hint != NULL ? psprintf("%s. %s", problem->message, problem->hint)
								 : problem->message;
}

void
problem_report(int elevel, const Problem *problem)
{
	ereport(elevel, (errcode(problem->sqlstate), errmsg("%s", problem->message),
					 problem->detail ? errdetail("%s", problem->detail) : 0,
					 problem->hint ? errhint("%s", problem->hint) : 0));
}
