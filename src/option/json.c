/*
 * json.c
 *		Lists of options as JSON objects, to be stored or sent to a segment.
 */
#include "postgres.h"

#include "commands/defrem.h"

#include "option/json.h"
#include "option/option.h"
#include "util/encoding.h"
#include "util/json.h"
#include "util/strings.h"

char *
options_to_json(const List *options)
{
	List *members = NIL;
	ListCell *cell;

	foreach(cell, options)
		members = lappend(
			members, psprintf("%s:%s", json_quote(((DefElem *) lfirst(cell))->defname),
							  json_quote(defGetString(lfirst(cell)))));
	return psprintf("{%s}", join_strings(members, ","));
}

/* A DefElem for each member of an object.  Anything else has none. */
List *
options_from_json(const Variant *object)
{
	List *options = NIL;

	if (object == NULL || object->kind != VALUE_OBJECT)
		return NIL;
	for (const Variant *member = object->first; member; member = member->next)
		if (member->kind != VALUE_NULL)
			options = lappend(
				options, make_option(server_string(member->name), json_text(member)));
	return options;
}
