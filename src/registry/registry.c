/*
 * registry.c
 *		A client for schema registries that speak Confluent's protocol.
 *
 * Protobuf schemas are asked for as text.  Some registries can compile them, but
 * Karapace's descriptors lack the types of maps.
 */
#include "postgres.h"

#include "compat/compat.h"
#include "format/json/json.h"
#include "format/text/binary.h"
#include "option/registry.h"
#include "registry/request.h"
#include "util/clock.h"
#include "util/strings.h"

#define MAX_REFERENCES 200
#define REPLICA_PAUSE_MS 100

static char *
versions_path(const char *subject)
{
	return psprintf("/subjects/%s/versions", url_escape(subject));
}

/* Adds what a schema refers to and has not been seen, then the schema itself. */
static void
add_texts(const Registry *registry, const Answer *answer, const char *subject,
		  RegistrySchema *schema, List **seen)
{
	const Variant *references = variant_member(&answer->json, bytes_of("references"));
	const char *stated = text_member(registry, &answer->json, "subject");
	Bytes *text = palloc(sizeof(Bytes));

	if (!answer_has_schema(registry, answer))
		refuse_answer(registry, answer);
	schema->size += answer->body.len;
	if (schema->unsafe_rule == NULL)
		schema->unsafe_rule = find_unsafe_rule(registry, &answer->json);

	for (const Variant *reference = variant_element(references, 0); reference != NULL;
		 reference = reference->next)
	{
		const char *name = text_member(registry, reference, "subject");
		int32 version = number_member(reference, "version");
		Answer referred;
		char *path;

		name = subject_beside(name ? name : "", stated ? stated : subject);

		/* Messages outlive their schemas, and those that these refer to. */
		path = psprintf("%s/%s", versions_path(name),
						version < 0 ? "latest" : psprintf("%d?deleted=true", version));
		if (list_has_string(*seen, path))
			continue;
		*seen = lappend(*seen, path);
		if (list_length(*seen) > MAX_REFERENCES || schema->size > MAX_SCHEMA_SIZE)
			ereport(ERROR,
					(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					 errmsg("a schema refers to more than %d others, or %d bytes of them",
							MAX_REFERENCES, (int) MAX_SCHEMA_SIZE)));
		referred = version < 0 ? registry_ask(registry, path, NULL)
							   : registry_ask_cached(registry, path);
		add_texts(registry, &referred, name, schema, seen);
	}
	json_string_text(variant_member(&answer->json, bytes_of("schema")), registry->arena,
					 text);
	schema->texts = lappend(schema->texts, text);
}

/* Fails unless the answer has a schema, or says that there is none. */
static RegistrySchema *
schema_from(const Registry *registry, const Answer *answer, const char *subject)
{
	const char *type = text_member(registry, &answer->json, "schemaType");
	RegistrySchema *schema;
	List *seen = NIL;

	if (answer_is_missing(answer))
		return NULL;
	schema = palloc0(sizeof(RegistrySchema));
	schema->id = number_member(&answer->json, "id");
	schema->format = type == NULL || strcmp(type, "AVRO") == 0 ? FORMAT_AVRO
					 : strcmp(type, "PROTOBUF") == 0		   ? FORMAT_PROTOBUF
															   : FORMAT_JSON;
	add_texts(registry, answer, subject, schema, &seen);
	return schema;
}

RegistrySchema *
registry_by_id(const Registry *registry, uint32 id)
{
	const char *subject = "";
	Answer answer;

	/* A registry takes a larger number for a bad request, not for a missing schema. */
	if (id > PG_INT32_MAX)
		return NULL;
	answer = ask_for_id(registry, id, &subject);
	return schema_from(registry, &answer, subject);
}

RegistrySchema *
registry_by_guid(const Registry *registry, const char *guid)
{
	ByteBuf path = {.arena = registry->arena};
	Answer answer;

	buf_add_string(&path, "/schemas/guids/");
	print_uuid(&path, guid);
	buf_add_char(&path, '\0');
	answer = registry_ask_cached(registry, path.data);
	return schema_from(registry, &answer, registry_subject(registry->table));
}

RegistrySchema *
registry_latest(const Registry *registry, const char *subject)
{
	Answer answer =
		registry_ask(registry, psprintf("%s/latest", versions_path(subject)), NULL);
	RegistrySchema *schema = schema_from(registry, &answer, subject);

	if (schema != NULL && schema->id < 0)
		refuse_answer(registry, &answer);
	return schema;
}

/* The node that is asked may hear of a new schema a moment after the leader. */
static const char *
rule_of_new_schema(const Registry *registry, int32 id)
{
	int64 deadline = clock_ms() + registry->server->connect_timeout_ms;
	const char *subject;
	Answer answer = ask_for_id(registry, (uint32) id, &subject);

	while (answer_is_missing(&answer) && clock_ms() + REPLICA_PAUSE_MS < deadline)
	{
		registry_pause(REPLICA_PAUSE_MS);
		answer = ask_for_id(registry, (uint32) id, &subject);
	}
	if (!answer_has_schema(registry, &answer))
		refuse_answer(registry, &answer);
	return find_unsafe_rule(registry, &answer.json);
}

RegistrySchema *
registry_register(const Registry *registry, Bytes text, bool conflict_ok)
{
	RegistrySchema *schema = palloc0(sizeof(RegistrySchema));
	ByteBuf body = {.arena = registry->arena};
	Answer answer;

	buf_add_char(&body, '{');
	if (registry->format != FORMAT_AVRO)
		buf_add_string(&body, registry->format == FORMAT_PROTOBUF
								  ? "\"schemaType\":\"PROTOBUF\","
								  : "\"schemaType\":\"JSON\",");
	buf_add_string(&body, "\"schema\":");
	json_print_string(&body, text);
	buf_add(&body, "}", sizeof("}"));

	answer = registry_ask(registry, versions_path(registry_subject(registry->table)),
						  body.data);
	if (answer.status == HTTP_CONFLICT && conflict_ok)
		return NULL;
	schema->id = number_member(&answer.json, "id");
	if (answer.status != HTTP_SUCCESS || schema->id < 0)
		refuse_answer(registry, &answer);
	schema->format = registry->format;
	schema->texts = list_make1(memcpy(palloc(sizeof(Bytes)), &text, sizeof(Bytes)));

	/* It inherits rules from the version before, and from the registry's settings. */
	schema->unsafe_rule = find_unsafe_rule(registry, &answer.json);
	if (schema->unsafe_rule == NULL)
		schema->unsafe_rule = rule_of_new_schema(registry, schema->id);
	return schema;
}

/* To say that it has no such schema, a registry must accept our login. */
void
registry_check(const ServerOptions *server, Arena *arena)
{
	ListCell *cell;

	foreach(cell, split_urls(server->schema_registry_url))
	{
		ServerOptions one = *server;
		Registry registry = {&one, FORMAT_RAW, arena};
		Answer answer;

		one.schema_registry_url = lfirst(cell);
		answer = registry_ask(&registry, psprintf("/schemas/ids/%d", PG_INT32_MAX), NULL);

		/* Under its ACLs, Redpanda forbids everyone an id that it lacks. */
		if (answer.status == HTTP_FORBIDDEN &&
			registry_ask(&registry, "/schemas/types", NULL).status == HTTP_SUCCESS)
			continue;
		answer.path = psprintf("%s at %s", answer.path, one.schema_registry_url);
		if (!answer_is_missing(&answer) && !answer_has_schema(&registry, &answer))
			refuse_answer(&registry, &answer);
	}
}
