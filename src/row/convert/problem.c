/*
 * problem.c
 *		Telling the user where a bad message is, and what may cure it.
 */
#include "postgres.h"

#include "format/codec.h"
#include "format/json/json.h"
#include "row/convert/problem.h"
#include "row/schema.h"
#include "util/encoding.h"

static char *
describe_place(const Place *place)
{
	char *message =
		psprintf("topic \"%s\", partition %d, offset %lld", place->options->topic,
				 place->message->partition, (long long) place->message->offset);

	return place->column ? psprintf("%s, column \"%s\"", message, place->column)
						 : message;
}

void
place_context(void *arg)
{
	const Place *place = arg;

	if (!place->named)
		errcontext("%s", describe_place(place));
}

static char *
describe_unconvertible(const Place *place, const char *reason)
{
	return psprintf("unconvertible value at %s: %s", describe_place(place), reason);
}

void
unconvertible(Place *place, int sqlstate, const char *reason, const char *hint)
{
	Problem problem = {sqlstate, describe_unconvertible(place, reason), NULL, hint};

	place->named = true;
	problem_report(ERROR, &problem);
	pg_unreachable();
}

Problem
problem_from_error(Place *place, const ErrorData *error)
{
	Problem problem = {error->sqlerrcode, error->message, error->detail, error->hint};

	if (!place->named)
		problem.message = describe_unconvertible(place, error->message);
	place->named = false;
	return problem;
}

/* The usual delimiter, other than the table's, that a message has most of. */
static const char *
likely_delimiter(Bytes text, const char *current)
{
	static const char delimiters[] = ",;\t|";
	static const char *const literals[] = {"','", "';'", "E'\\t'", "'|'"};
	const char *best = NULL;
	size_t most = 0;

	for (int i = 0; i < lengthof(literals); i++)
	{
		size_t count = 0;

		for (size_t j = 0; j < text.len; j++)
			count += text.data[j] == delimiters[i];
		if (count > most && current[0] != delimiters[i])
		{
			best = literals[i];
			most = count;
		}
	}
	return best;
}

static bool
begins_with_any(Bytes text, const char *characters)
{
	return text.len > 0 && text.data[0] != '\0' &&
		   strchr(characters, text.data[0]) != NULL;
}

/* What the message seems to be, if that is not what the table says. */
static const char *
suggest_cure(const TableOptions *options, Bytes value, const Fault *fault)
{
	Format format = options->format;
	bool textual = format == FORMAT_JSON || format == FORMAT_CSV;
	bool like_json = begins_with_any(json_skip_prefix(value), "{[");
	const char *delimiter;

	if (fault->code == FAULT_ENVELOPE)
		return "Check the table's envelope option.";
	if (format != FORMAT_JSON && like_json && is_utf8(json_skip_prefix(value)))
		return "The message looks like JSON. Try format 'json'.";
	if (fault->code == FAULT_SCHEMA)
		return "Check the table's format, and the server's schema_registry_url.";
	if (fault->code == FAULT_UNFRAMED)
		return "For bare messages, set the table's avro_schema or protobuf_descriptor.";
	if (!textual && is_bare(options) && value.len >= CONFLUENT_PREFIX_LENGTH &&
		memcmp(value.data, "\0\0", 2) == 0)
		return "The message begins as a schema registry's do. Set the server's schema_registry_url in place of the table's schema.";
	if (!textual || fault->code == FAULT_LIMIT)
		return NULL;

	if (value.len >= CONFLUENT_PREFIX_LENGTH && value.data[0] == '\0' &&
		!(like_json && fault->position > CONFLUENT_PREFIX_LENGTH + 1))
		return "The message begins as a schema registry's do. Try format 'avro' or 'protobuf'.";
	if (fault->code == FAULT_ENCODING || memchr(value.data, '\0', value.len) != NULL)
		return "Text must be in UTF-8. For binary messages try format 'avro', 'protobuf' or 'raw'.";

	delimiter =
		likely_delimiter(value, format == FORMAT_CSV ? options->csv_delimiter : "");
	if (format == FORMAT_CSV && delimiter != NULL)
		return psprintf("The message may have another delimiter. Try csv_delimiter %s.",
						delimiter);
	if (format == FORMAT_JSON && delimiter != NULL && fault->position == 0 &&
		memchr(value.data, '{', value.len) == NULL)
		return "The message may be CSV. Try format 'csv'.";
	return NULL;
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
	Problem problem =
		malformed_problem(place, fault_sqlstate(fault, place->options->format),
						  excerpt(bytes_of(fault->message), arena),
						  suggest_cure(place->options, value, fault));

	if (fault->code < FAULT_ENVELOPE && value.len > 0)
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
