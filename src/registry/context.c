/*
 * context.c
 *		Finding the schema that an id means for a table.
 *
 * Confluent's registry has contexts, each with ids of its own.  A subject in one is
 * spelled ":.context:name".  Given a plain subject with an id, it looks for the two
 * together in every context, and failing that for the id in the default one.  Registries
 * without contexts ignore the subject, or deny an id that is not under it.
 */
#include "postgres.h"

#include "format/json/json.h"
#include "registry/request.h"
#include "util/encoding.h"

#define DEFAULT_CONTEXT ":.:"

/* What a subject's name says of whether a topic's messages have its schemas. */
typedef enum Likelihood
{
	OTHER_TOPICS, /* as in "other-value" */
	ANY_TOPICS,	  /* a record's name, which has no hyphen */
	THIS_TOPICS
} Likelihood;

typedef struct Candidate
{
	const char *subject; /* NULL if there is none */
	Likelihood likelihood;
} Candidate;

/* In UTF-8 */
const char *
registry_subject(const TableOptions *table)
{
	Bytes subject =
		to_utf8(bytes_of(table->schema_subject ? table->schema_subject
											   : psprintf("%s-value", table->topic)));

	return pnstrdup(subject.data, subject.len);
}

static const char *
without_context(const char *subject)
{
	const char *colon = strncmp(subject, ":.", 2) == 0 ? strchr(subject + 2, ':') : NULL;

	return colon != NULL ? colon + 1 : subject;
}

/* Empty for a plain subject. */
static char *
context_of(const char *subject)
{
	return pnstrdup(subject, without_context(subject) - subject);
}

/* A plain subject that a schema refers to is in that schema's context. */
const char *
subject_beside(const char *subject, const char *parent)
{
	return without_context(subject) == subject
			   ? psprintf("%s%s", context_of(parent), subject)
			   : subject;
}

static Likelihood
likelihood_of(const TableOptions *table, const char *subject)
{
	const char *name = without_context(subject);
	const char *own = without_context(registry_subject(table));
	const char *hyphen = strrchr(name, '-');

	if (hyphen == NULL)
		return strcmp(name, own) == 0 ? THIS_TOPICS : ANY_TOPICS;

	/* A mirror's name is "cluster.topic", and its subjects may keep the first name. */
	for (const char *dot = own; dot != NULL; dot = strchr(dot + 1, '.'))
		if (strcmp(name, dot == own ? own : dot + 1) == 0)
			return THIS_TOPICS;

	/* TopicRecordNameStrategy's "topic-record" */
	return bytes_are(bytes_between(name, hyphen), table->topic) &&
				   strcmp(hyphen, "-key") != 0 && strcmp(hyphen, "-value") != 0
			   ? THIS_TOPICS
			   : OTHER_TOPICS;
}

static Answer
ask_under(const Registry *registry, uint32 id, const char *subject)
{
	return registry_ask_cached(registry, psprintf("/schemas/ids/%u%s%s", id,
												  subject[0] ? "?subject=" : "",
												  url_escape(subject)));
}

/* The first item of a list that a registry need not offer, nor show to everyone. */
static const Variant *
ask_for_list(const Registry *registry, const char *path)
{
	Answer answer = registry_ask_cached(registry, path);

	if (answer_may_pass(&answer))
		refuse_answer(registry, &answer);
	return variant_element(&answer.json, 0);
}

/* Each as ":.name:", without the default one. */
static List *
other_contexts(const Registry *registry)
{
	List *contexts = NIL;

	for (const Variant *item = ask_for_list(registry, "/contexts"); item;
		 item = item->next)
	{
		Bytes name;

		if (json_string_text(item, registry->arena, &name) && !bytes_are(name, ".") &&
			!bytes_are(name, DEFAULT_CONTEXT))
			contexts = lappend(contexts, psprintf(":%.*s:", (int) name.len, name.data));
	}
	return contexts;
}

/* The likeliest of the subjects that have an id, in the context that "under" leads to. */
static Candidate
likeliest_subject(const Registry *registry, uint32 id, const char *under)
{
	char *path = psprintf("/schemas/ids/%u/versions?deleted=true%s%s", id,
						  under[0] ? "&subject=" : "", url_escape(under));
	Candidate best = {NULL, OTHER_TOPICS};

	for (const Variant *item = ask_for_list(registry, path); item; item = item->next)
	{
		const char *subject = text_member(registry, item, "subject");

		if (subject != NULL &&
			(best.subject == NULL ||
			 likelihood_of(registry->table, subject) > best.likelihood))
			best = (Candidate){subject, likelihood_of(registry->table, subject)};
	}
	return best;
}

static void
refuse_ambiguity(const Registry *registry, uint32 id, const char *one, const char *other)
{
	ereport(
		ERROR,
		(errcode(ERRCODE_FDW_ERROR),
		 errmsg("cannot tell which schema %u the messages of topic \"%s\" have", id,
				registry->table->topic),
		 errdetail("Subjects \"%s\" and \"%s\" have different schemas with that id.",
				   excerpt(bytes_of(one), registry->arena),
				   excerpt(bytes_of(other), registry->arena)),
		 errhint(
			 "Set the table's schema_subject, or for keys key_schema_subject, to the "
			 "right one with its context: ':.context:subject', or ':.:subject' for the "
			 "default one.")));
}

/*
 * The registry has fallen back on its default context, where the id is under another
 * subject.  That stands unless some other context has it under a likelier one.
 */
static Answer
compare_contexts(const Registry *registry, uint32 id, Answer answer, const char *subject)
{
	Candidate chosen = {subject, likelihood_of(registry->table, subject)};
	List *contexts = chosen.likelihood == THIS_TOPICS ? NIL : other_contexts(registry);
	Likelihood in_default;
	ListCell *cell;

	if (contexts == NIL)
		return answer;
	in_default = likeliest_subject(registry, id, DEFAULT_CONTEXT).likelihood;
	chosen.likelihood = in_default = Max(in_default, chosen.likelihood);

	foreach(cell, contexts)
	{
		Candidate rival = likeliest_subject(registry, id, lfirst(cell));
		Answer other;

		if (rival.likelihood <= in_default)
			continue;

		other = ask_under(registry, id, rival.subject);
		if (!answer_has_schema(registry, &other))
			refuse_answer(registry, &other);
		if (strcmp(text_member(registry, &other.json, "schema"),
				   text_member(registry, &answer.json, "schema")) == 0)
			continue;
		if (rival.likelihood != THIS_TOPICS || chosen.likelihood != OTHER_TOPICS)
			refuse_ambiguity(registry, id, chosen.subject, rival.subject);
		chosen = rival;
		answer = other;
	}
	return answer;
}

/* Also gives a subject in the schema's context, for its references. */
Answer
ask_for_id(const Registry *registry, uint32 id, const char **subject)
{
	const char *own = registry_subject(registry->table);
	const char *context = context_of(own);
	const char *found;

	/* Given ":.:name", Confluent's registry prefers that name in any other context. */
	const char *under = strcmp(context, DEFAULT_CONTEXT) == 0 ? context : own;
	Answer answer = ask_under(registry, id, under);

	/* The topic's subjects may be named otherwise, and the user's rights with them. */
	if (answer_is_missing(&answer) || answer.status == HTTP_FORBIDDEN)
	{
		if (answer.status == HTTP_FORBIDDEN && context[0] == '\0' &&
			other_contexts(registry) != NIL)
		{
			Candidate other = likeliest_subject(registry, id, context);

			/* The id that was refused may be another context's. */
			if (other.subject != NULL && other.likelihood == OTHER_TOPICS)
				return answer;
		}
		answer = ask_under(registry, id, under = context);
	}
	if (!answer_has_schema(registry, &answer))
		return answer;

	found = text_member(registry, &answer.json, "subject");
	if (found != NULL && context[0] == '\0' && strcmp(without_context(found), own) != 0 &&
		strstr(registry->server->schema_registry_url, "/contexts/") == NULL)
	{
		answer = compare_contexts(registry, id, answer, found);
		found = text_member(registry, &answer.json, "subject");
	}

	/* Older releases do not say where they found it. */
	if (found == NULL && context[0] == '\0' && under == own &&
		variant_element(variant_member(&answer.json, bytes_of("references")), 0) != NULL)
		found = likeliest_subject(registry, id, own).subject;
	*subject = found != NULL ? found : own;
	return answer;
}
