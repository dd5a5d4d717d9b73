/*
 * request.h
 *		What the parts of the registry's client share.
 */
#ifndef KAFKA_FDW_REGISTRY_REQUEST_H
#define KAFKA_FDW_REGISTRY_REQUEST_H

#include "format/value/variant.h"
#include "registry/registry.h"

#define HTTP_SUCCESS 200
#define HTTP_FORBIDDEN 403
#define HTTP_CONFLICT 409

typedef struct Answer
{
	const char *path; /* that was asked for */
	long status;
	Bytes body;
	Variant json; /* NULL unless the body is JSON */
} Answer;

/* cache.c */
extern const Bytes *registry_recall(const ServerOptions *server, const char *path);
extern void registry_remember(const ServerOptions *server, const char *path, Bytes body);

/* answer.c */
extern Answer make_answer(const Registry *registry, const char *path, long status,
						  Bytes body);
extern char *text_member(const Registry *registry, const Variant *object,
						 const char *name);
extern int32 number_member(const Variant *object, const char *name);
extern bool answer_may_pass(const Answer *answer);
extern bool answer_is_missing(const Answer *answer);
extern bool answer_has_schema(const Registry *registry, const Answer *answer);
extern void refuse_answer(const Registry *registry, const Answer *answer)
	__attribute__((noreturn));

/* request.c */
extern char *url_escape(const char *text);
extern Answer registry_ask(const Registry *registry, const char *path, const char *body);
extern Answer registry_ask_cached(const Registry *registry, const char *path);
extern void registry_pause(int ms);

/* context.c */
extern const char *subject_beside(const char *subject, const char *parent);
extern Answer ask_for_id(const Registry *registry, uint32 id, const char **subject);

/* rules.c */
extern const char *find_unsafe_rule(const Registry *registry, const Variant *schema);

#endif
