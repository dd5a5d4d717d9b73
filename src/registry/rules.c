/*
 * rules.c
 *		The rules that a registry keeps with a schema, for serializers to carry out.
 *
 * We carry out none.  A message that skipped a rule to encrypt or transform would pass
 * for one that had not, so only conditions, which change nothing, are safe to skip.
 */
#include "postgres.h"

#include "registry/request.h"

static bool
is_condition(const Registry *registry, const Variant *rule)
{
	const char *kind = text_member(registry, rule, "kind");
	const char *type = text_member(registry, rule, "type");

	return kind != NULL && strcmp(kind, "CONDITION") == 0 &&
		   (type == NULL || strstr(type, "ENCRYPT") == NULL);
}

/* Returns the name of the first rule that is not safe to skip, or NULL. */
const char *
find_unsafe_rule(const Registry *registry, const Variant *schema)
{
	const Variant *set = variant_member(schema, bytes_of("ruleSet"));

	if (set == NULL || set->kind == VALUE_NULL)
		return NULL;
	if (set->kind != VALUE_OBJECT)
		return "ruleSet";

	/* Every list counts, since releases add new ones. */
	for (const Variant *list = set->first; list != NULL; list = list->next)
	{
		for (const Variant *rule = variant_element(list, 0); rule; rule = rule->next)
		{
			const char *name = text_member(registry, rule, "name");

			if (!is_condition(registry, rule))
				return name != NULL ? name : "";
		}
	}
	return NULL;
}
