/*
 * path.c
 *		Fuzzes paths.  The input is a path, then a document to follow it in.
 */
#include "fuzz.h"

#include "format/value/path.h"

void
fuzz(Bytes input)
{
	Bytes text = take_section(&input);
	const Variant *found;
	PathStep *steps;
	Variant tree;
	Fault fault;

	if (!is_utf8(text))
		return;
	if (!path_parse(text, arena, &steps, &fault))
		CHECK(fault.position <= text.len && is_utf8(bytes_of(fault.message)));
	else if (is_utf8(input) && json_parse(input, &tree, arena, &fault) &&
			 (found = path_follow(steps, &tree, true, arena)) != NULL)
		check_printing(found);
}
