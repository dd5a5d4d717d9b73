/*
 * import.h
 *		IMPORT FOREIGN SCHEMA, where the server has it.
 */
#ifndef KAFKA_FDW_IMPORT_H
#define KAFKA_FDW_IMPORT_H

#include "foreign/fdwapi.h"

typedef List *(*ImportTopics)(const char *server, const List *only, const List *except);

extern void set_import_routine(FdwRoutine *routine, ImportTopics import);

#endif
