/*
 * lock.h
 *		The extension's advisory locks, which SQL's functions cannot take.
 */
#ifndef KAFKA_FDW_LOCK_H
#define KAFKA_FDW_LOCK_H

/* SQL's advisory locks have the classes 1 and 2. */
typedef enum LockClass
{
	LOCK_POSITIONS = 0x6b66,
	LOCK_CONNECTOR = 0x6b67,
	LOCK_TASK_CLAIM = 0x6b68
} LockClass;

extern void lock_name(LockClass class, const char *name);

#endif
