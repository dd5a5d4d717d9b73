/*
 * owner.h
 *		Runs a connector's work with its owner's rights.
 */
#ifndef KAFKA_FDW_OWNER_H
#define KAFKA_FDW_OWNER_H

#include "connector/store.h"

extern void run_as_owner(const Connector *connector, void (*work)(void *arg), void *arg);
extern ErrorData *try_as_owner(const Connector *connector, void (*work)(void *arg),
							   void *arg);
extern bool is_running_as(const Connector *connector);
extern void fire_deferred_triggers(void);
extern void install_owner_hook(void);

#endif
