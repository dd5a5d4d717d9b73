/*
 * lock.h
 *		The extension's advisory locks, which SQL's functions cannot take.
 */
#ifndef KAFKA_FDW_LOCK_H
#define KAFKA_FDW_LOCK_H

#include "storage/lock.h"

/* SQL's advisory locks have the classes 1 and 2. */
typedef enum LockClass
{
	LOCK_POSITIONS = 0x6b66,
	LOCK_CONNECTOR = 0x6b67,
	LOCK_TASK_CLAIM = 0x6b68,
	LOCK_TASK = 0x6b69,
	LOCK_CONNECTOR_TURN = 0x6b6a
} LockClass;

extern void lock_name(LockClass class, const char *name, LOCKMODE mode);
extern void unlock_name(LockClass class, const char *name, LOCKMODE mode);

#endif
