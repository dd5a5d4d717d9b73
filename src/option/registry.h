/*
 * registry.h
 *		The options that say where a schema registry is, and how to log in to it.
 */
#ifndef KAFKA_FDW_OPTION_REGISTRY_H
#define KAFKA_FDW_OPTION_REGISTRY_H

#include "option/option.h"

extern List *split_urls(const char *list);
extern void check_urls(const char *name, const char *value);
extern void check_bearer_token(const char *name, const char *value);
extern void check_registry_login(const ServerOptions *server);

#endif
