/*
 * origin.c
 *		What a value in a plan is computed from, and which tests of it are safe.
 *
 * A condition whose result depends on a scan's offsets may drop messages for where
 * they stand, so the position must stay.  The tests below are the exceptions: their
 * results count as the user's choice of rows, and depend on no offset.
 */
#include "postgres.h"

#include "trace/origin.h"

/* May return one of the two. */
Bitmapset *
set_union(Bitmapset *a, Bitmapset *b)
{
	if (bms_is_subset(b, a))
		return a;
	return bms_is_empty(a) ? b : bms_union(a, b);
}

Origin
origin_merge(Origin a, Origin b)
{
	return (Origin){.relations = set_union(a.relations, b.relations),
					.scans = set_union(a.scans, b.scans),
					.offsets = set_union(a.offsets, b.offsets),
					.has_offset = a.has_offset || b.has_offset,
					.times = set_union(a.times, b.times),
					.has_key = a.has_key || b.has_key,
					.is_tested = a.is_tested || b.is_tested,
					.is_per_key = a.is_per_key || b.is_per_key,
					.may_meet_subquery_test =
						a.may_meet_subquery_test || b.may_meet_subquery_test,
					.match = Max(a.match, b.match)};
}

/* Of a value that shows how an unsafe test of these scans' offsets came out. */
Origin
origin_of_test(Bitmapset *offsets)
{
	return (Origin){.offsets = offsets, .is_tested = !bms_is_empty(offsets)};
}

Origin
origin_without_offsets(Origin origin)
{
	origin.offsets = origin.times = NULL;
	origin.has_offset = origin.may_meet_subquery_test = false;
	return origin;
}

/* The planner may turn IN or EXISTS into a plain join. */
static Match
match_of(const Origin *value)
{
	return value->match == MATCH_JOIN && value->may_meet_subquery_test ? MATCH_IN
																	   : value->match;
}

/* Whether rows with equal values are about the same thing, or the same message. */
static bool
is_key(const Origin *value)
{
	if (bms_is_empty(value->offsets))
		return value->has_key;
	return value->has_offset && !value->is_tested && match_of(value) != MATCH_IN;
}

static List *
merge_match(List *matched, Bitmapset *relations)
{
	List *others = NIL;
	ListCell *cell;

	foreach(cell, matched)
	{
		if (bms_overlap(lfirst(cell), relations))
			relations = set_union(lfirst(cell), relations);
		else
			others = lappend(others, lfirst(cell));
	}
	return lappend(others, relations);
}

static bool
are_matched(List *matched, const Origin *a, const Origin *b)
{
	ListCell *cell;

	foreach(cell, matched)
		if (bms_overlap(lfirst(cell), a->relations) &&
			bms_overlap(lfirst(cell), b->relations))
			return true;
	return false;
}

/*
 * Whether "value <name> another relation's" is safe without a key: in an equality
 * join, or in an anti-join that drops what lies below a mark, as having been seen.
 * "below" is how the operator begins if it says that the value is the lower.
 */
static bool
is_safe_join(const Origin *value, const char *name, char below)
{
	Match match = match_of(value);

	if (bms_is_empty(value->offsets))
		return true;
	if (strcmp(name, "=") == 0)
		return match != MATCH_IN && match != MATCH_NOT_IN;
	return match == MATCH_NOT_EXISTS && name[0] == below &&
		   (name[1] == '\0' || strcmp(name + 1, "=") == 0);
}

/*
 * The origin of "left <name> right".  Notes in "matched" if it joins relations by a
 * key.  Only a second pass over the plan sees all of those in time.
 */
Origin
origin_of_operator(Matched *matched, const char *name, Origin left, Origin right)
{
	Origin result = origin_merge(left, right);
	bool is_safe;

	if (bms_is_empty(left.relations) || bms_is_empty(right.relations))
		return result;

	/* A look-up by __timestamp is a choice, though a cut at a fixed time is not. */
	result.times = NULL;
	if (result.is_tested)
		return result;

	if (bms_overlap(left.relations, right.relations))
		is_safe = result.is_per_key;
	else
	{
		if (strcmp(name, "=") == 0 && is_key(&left) && is_key(&right))
		{
			if (result.has_offset)
				matched->by_offset = lappend(matched->by_offset, result.relations);
			else
				matched->by_key = merge_match(matched->by_key, result.relations);
		}
		is_safe = are_matched(matched->by_key, &left, &right) ||
				  are_matched(matched->by_offset, &left, &right) ||
				  (is_safe_join(&left, name, '<') && is_safe_join(&right, name, '>'));
	}
	return is_safe ? origin_without_offsets(result) : result;
}
