/*
 * path.c
 *		Parsing and following paths.
 */
#include "format/value/path.h"

#include "format/json/json.h"

/* Each of these takes what follows a "." or "[", and returns its end or NULL. */

static const char *
parse_plain_key(const char *start, const char *end, PathStep *step)
{
	const char *p = start;

	/* The excluded characters mean more in JSONPath than we do here. */
	while (p < end && (uint8_t) *p > ' ' && strchr(".[]\"'*()?", *p) == NULL)
		p++;
	step->key = bytes_between(start, p);
	return p > start ? p : NULL;
}

static const char *
parse_quoted_key(const char *start, const char *end, PathStep *step, Arena *arena)
{
	const char *p = start + 1;
	Variant string;
	Fault fault;

	while (p < end && *p != '"')
		p += *p == '\\' && p + 1 < end ? 2 : 1;
	if (p == end || !json_parse(bytes_between(start, p + 1), &string, arena, &fault) ||
		!json_string_text(&string, arena, &step->key))
		return NULL;
	return p + 1;
}

static const char *
parse_subscript(const char *start, const char *end, PathStep *step, Arena *arena)
{
	const char *p = skip_digits(start, end);
	int64_t index;

	if (start < end && *start == '"')
		p = parse_quoted_key(start, end, step, arena);
	else if (parse_integer(bytes_between(start, p), &index) && index <= PATH_MAX_INDEX)
		step->index = (size_t) index;
	else
		return NULL;
	return p != NULL && p < end && *p == ']' ? p + 1 : NULL;
}

bool
path_parse(Bytes text, Arena *arena, PathStep **steps, Fault *fault)
{
	const char *end = text.data + text.len;
	int count = 0;

	*steps = NULL;
	if (text.len == 0 || text.data[0] != '$')
		return fault_set(fault, FAULT_SYNTAX, 0, "a path must begin with \"$\"");

	for (const char *p = text.data + 1; p < end; steps = &(*steps)->next)
	{
		size_t position = (size_t) (p - text.data);

		if (++count > PATH_MAX_STEPS)
			return fault_set(fault, FAULT_LIMIT, position,
							 "a path can have at most %d steps", PATH_MAX_STEPS);
		*steps = arena_zero(arena, sizeof(PathStep));
		if (*p == '.')
			p = parse_plain_key(p + 1, end, *steps);
		else
			p = *p == '[' ? parse_subscript(p + 1, end, *steps, arena) : NULL;
		if (p == NULL)
			return fault_set(
				fault, FAULT_SYNTAX, position,
				"step %d is not .key, [\"key\"] or an index from [0] to [%d]", count,
				PATH_MAX_INDEX);
	}
	return true;
}

static const Variant *
follow_key(const Variant *value, Bytes key)
{
	const Variant *member = variant_member(value, key);

	if (member == NULL && value->branch && value->branch->is_named(value->branch, key))
		return value;
	return member;
}

const Variant *
path_follow(const PathStep *step, const Variant *value, bool opens_strings, Arena *arena)
{
	for (; step != NULL && value != NULL; step = step->next)
	{
		if (value->kind == VALUE_TEXT || (opens_strings && !value->declared))
			value = json_open_string(value, arena);
		value = json_expand(value, arena);
		value = step->key.data ? follow_key(value, step->key)
							   : variant_element(value, step->index);
	}
	return value;
}

bool
path_is_inside(const PathStep *inner, const PathStep *outer)
{
	for (; inner != NULL && outer != NULL; inner = inner->next, outer = outer->next)
	{
		if ((inner->key.data == NULL) != (outer->key.data == NULL) ||
			(inner->key.data ? !bytes_equal(inner->key, outer->key)
							 : inner->index != outer->index))
			return false;
	}
	return inner != NULL;
}
