/*
 * registry.h
 *		A client for schema registries that speak Confluent's protocol.
 *
 * A registry that cannot answer is an error.  All text is UTF-8, and results are
 * in the current memory context.
 */
#ifndef KAFKA_FDW_REGISTRY_H
#define KAFKA_FDW_REGISTRY_H

#include "format/value/arena.h"
#include "option/option.h"

#define MAX_SCHEMA_SIZE ((size_t) 8 * 1024 * 1024)

typedef struct Registry
{
	const ServerOptions *server;
	Format format; /* that the caller expects, and registers in */
	Arena *arena;
	const TableOptions *table; /* whose topic and subject say what an id means */
} Registry;

/* What a registry has said of the ids that a scan's values, or its keys, name. */
typedef struct IdAnswers
{
	bool found_any;
	bool denied_any;
} IdAnswers;

typedef struct RegistrySchema
{
	int32 id; /* of a subject's latest schema, or a new one */
	Format format;
	List *texts; /* of Bytes: all that it refers to, in order, then its own */
	size_t size;
	const char *unsafe_rule; /* names one that forbids writing by it, if any does */
} RegistrySchema;

/* These return NULL if the registry says that it has no such thing. */
extern RegistrySchema *registry_by_id(const Registry *registry, uint32 id);
extern RegistrySchema *registry_by_guid(const Registry *registry, const char *guid);
extern RegistrySchema *registry_latest(const Registry *registry, const char *subject);

/*
 * Registers a schema under the table's subject.  Its id is the same for the same text.
 * If another schema is in the way, returns NULL or fails.
 */
extern RegistrySchema *registry_register(const Registry *registry, Bytes text,
										 bool conflict_ok);

/* The table's schema_subject, or its topic's default. */
extern const char *registry_subject(const TableOptions *table);

/* Fails unless each of the server's URLs answers, and accepts the login. */
extern void registry_check(const ServerOptions *server, Arena *arena);

#endif
