/*
 * version.h
 *		Keeps a library from working with SQL objects of another version.
 */
#ifndef KAFKA_FDW_VERSION_H
#define KAFKA_FDW_VERSION_H

extern void check_extension_version(void);
extern bool extension_is_uncommitted(void);

#endif
