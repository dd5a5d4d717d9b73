/*
 * parse.c
 *		Fills an options struct from a list of options, by the catalog.
 */
#include "postgres.h"

#include <limits.h>

#include "commands/defrem.h"
#include "lib/stringinfo.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"

#include "option/catalog.h"

/* Collects the valid choices for a hint, and the one nearest to a typo. */
typedef struct Choices
{
	const char *given;
	StringInfoData all;
	const char *nearest;
	int distance;
} Choices;

/* Levenshtein's distance, ignoring case, over no more than a name's length. */
static int
edit_distance(const char *a, const char *b)
{
	int row[NAMEDATALEN + 1];
	int alen = (int) strnlen(a, NAMEDATALEN);
	int blen = (int) strnlen(b, NAMEDATALEN);

	for (int j = 0; j <= blen; j++)
		row[j] = j;
	for (int i = 0; i < alen; i++)
	{
		int diagonal = row[0]++;

		for (int j = 0; j < blen; j++)
		{
			int replaced = diagonal + (pg_strncasecmp(a + i, b + j, 1) != 0);

			diagonal = row[j + 1];
			row[j + 1] = Min(replaced, Min(row[j], diagonal) + 1);
		}
	}
	return row[blen];
}

static void
begin_choices(Choices *choices, const char *given)
{
	choices->given = given;
	choices->nearest = NULL;
	choices->distance = Max(2, (int) strlen(given) / 3) + 1;
	initStringInfo(&choices->all);
}

static void
add_choice(Choices *choices, const char *choice)
{
	int distance = edit_distance(choices->given, choice);

	appendStringInfo(&choices->all, "%s%s", choices->all.len > 0 ? ", " : "", choice);
	if (distance < choices->distance)
	{
		choices->nearest = choice;
		choices->distance = distance;
	}
}

static int
errhint_choices(const Choices *choices, const char *what)
{
	if (choices->nearest != NULL)
		return errhint("Perhaps you meant \"%s\". Valid %s are: %s.", choices->nearest,
					   what, choices->all.data);
	return errhint("Valid %s are: %s.", what, choices->all.data);
}

static const char *
level_name(int levels)
{
	if (levels & LEVEL_TABLE)
		return "foreign table";
	if (levels & LEVEL_MAPPING)
		return "user mapping";
	if (levels & LEVEL_SERVER)
		return "server";
	return (levels & LEVEL_COLUMN) ? "column" : "foreign-data wrapper";
}

static bool
takes_tuning(OptionLevel level)
{
	return level == LEVEL_SERVER || level == LEVEL_TABLE;
}

const OptionDef *
option_by_name(const char *name)
{
	for (const OptionDef *def = option_catalog; def->name != NULL; def++)
		if (strcmp(def->name, name) == 0)
			return def;
	return NULL;
}

DefElem *
make_option(const char *name, const char *value)
{
	DefElem *option = makeNode(DefElem);

	option->defname = (char *) name;
	option->arg = (Node *) makeString((char *) value);
	return option;
}

const char *
option_keyword(const char *name, int value)
{
	return option_by_name(name)->keywords[value];
}

static void
reject_option(const char *name, OptionLevel level)
{
	const OptionDef *elsewhere = option_by_name(name);
	Choices choices;

	begin_choices(&choices, name);
	for (const OptionDef *def = option_catalog; def->name != NULL; def++)
		if (def->levels & level)
			add_choice(&choices, def->name);
	if (takes_tuning(level))
		add_choice(&choices, TUNING_PREFIX "<property>");
	if (elsewhere != NULL)
		choices.nearest = NULL;

	ereport(ERROR, (errcode(ERRCODE_FDW_INVALID_OPTION_NAME),
					errmsg("invalid option \"%s\" for a %s", name, level_name(level)),
					elsewhere != NULL ? errdetail("It belongs on the %s.",
												  level_name(elsewhere->levels))
									  : 0,
					errhint_choices(&choices, "options")));
}

static int
parse_keyword(const OptionDef *def, const char *value)
{
	Choices choices;
	bool truth;

	if ((def->flags & OPTION_TAKES_BOOL) && parse_bool(value, &truth))
		return truth;
	for (int i = 0; def->keywords[i] != NULL; i++)
		if (pg_strcasecmp(def->keywords[i], value) == 0)
			return i;

	begin_choices(&choices, value);
	for (int i = 0; def->keywords[i] != NULL; i++)
		add_choice(&choices, def->keywords[i]);
	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("invalid value for option \"%s\": \"%s\"", def->name, value),
					errhint_choices(&choices, "values")));
	pg_unreachable();
}

static int
parse_integer(const OptionDef *def, const char *value)
{
	char *end;
	long long number = strtoll(value, &end, 10);

	if (end == value || *end != '\0' || number < def->min || number > INT_MAX)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("invalid value for option \"%s\": \"%s\"", def->name, value),
				 errhint("Valid values are integers from %d to %d.", def->min, INT_MAX)));
	return (int) number;
}

static void
set_option(const OptionDef *def, const char *value, void *target)
{
	void *field = (char *) target + def->offset;

	switch (def->kind)
	{
		case OPTION_TEXT:
			if (value[0] == '\0' && !(def->flags & OPTION_MAY_BE_EMPTY))
				ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
								errmsg("option \"%s\" must not be empty", def->name)));
			if (def->check != NULL)
				def->check(def->name, value);
			*(const char **) field = value;
			break;
		case OPTION_INT:
			*(int *) field = parse_integer(def, value);
			break;
		case OPTION_BOOL:
			if (!parse_bool(value, field))
				ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
								errmsg("invalid value for option \"%s\": \"%s\"",
									   def->name, value),
								errhint("Valid values are: true, false.")));
			break;
		case OPTION_KEYWORD:
			*(int *) field = parse_keyword(def, value);
			break;
		case OPTION_GREENPLUM:
			if (def->keywords != NULL)
				parse_keyword(def, value);
			else
				parse_integer(def, value);
			break;
	}
}

static DefElem *
parse_tuning(DefElem *option)
{
	char *property = option->defname + strlen(TUNING_PREFIX);
	Choices choices;

	for (const char *const *known = tuning_properties; *known != NULL; known++)
	{
		if (strcmp(*known, property) == 0)
		{
			DefElem *tuning = copyObject(option);

			if (strcmp(option->defname, partitioner_option.name) == 0)
			{
				int choice = parse_keyword(&partitioner_option, defGetString(option));

				tuning->arg =
					(Node *) makeString(pstrdup(partitioner_option.keywords[choice]));
			}
			tuning->defname = property;
			return tuning;
		}
	}

	begin_choices(&choices, property);
	for (const char *const *known = tuning_properties; *known != NULL; known++)
		add_choice(&choices, *known);
	ereport(ERROR, (errcode(ERRCODE_FDW_INVALID_OPTION_NAME),
					errmsg("invalid option \"%s\"", option->defname),
					errdetail("Only tuning properties of librdkafka are allowed."),
					errhint_choices(&choices, "properties")));
	pg_unreachable();
}

/* Fails for options that disagree.  The hint may be NULL. */
void
require_option(bool condition, const char *message, const char *hint)
{
	if (!condition)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("%s", message),
						hint != NULL ? errhint("%s", hint) : 0));
}

/* The target must be zeroed.  With no default, an option is -1 if 0 would be a value. */
void
set_default_options(OptionLevel level, void *target)
{
	for (const OptionDef *def = option_catalog; def->name != NULL; def++)
	{
		if (!(def->levels & level))
			continue;
		if (def->fallback != NULL)
			set_option(def, def->fallback, target);
		else if (def->kind == OPTION_KEYWORD ||
				 (def->kind == OPTION_INT && def->min == 0))
			*(int *) ((char *) target + def->offset) = -1;
	}
}

/* Text in the target points into the list.  Returns the "rdkafka.*" options. */
List *
parse_options(List *options, OptionLevel level, void *target)
{
	List *tuning = NIL;
	ListCell *cell;

	foreach(cell, options)
	{
		DefElem *option = lfirst(cell);
		const OptionDef *def = option_by_name(option->defname);

		if (def != NULL && (def->levels & level))
			set_option(def, defGetString(option), target);
		else if (takes_tuning(level) &&
				 strncmp(option->defname, TUNING_PREFIX, strlen(TUNING_PREFIX)) == 0)
			tuning = lappend(tuning, parse_tuning(option));
		else
			reject_option(option->defname, level);
	}

	for (const OptionDef *def = option_catalog; def->name != NULL; def++)
		if ((def->levels & level) && (def->flags & OPTION_REQUIRED) &&
			*(char **) ((char *) target + def->offset) == NULL)
			ereport(ERROR, (errcode(ERRCODE_FDW_OPTION_NAME_NOT_FOUND),
							errmsg("option \"%s\" is required for a %s", def->name,
								   level_name(level))));
	return tuning;
}
