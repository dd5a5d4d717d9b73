/*
 * compat.h
 *		One spelling for the basics that differ between server versions.
 *
 * Greenplum 6 is PostgreSQL 9.4, Greenplum 7 is 12 and Cloudberry is 14.
 * Where we can, we give the older servers the newest one's names.
 */
#ifndef KAFKA_FDW_COMPAT_H
#define KAFKA_FDW_COMPAT_H

#include "access/htup_details.h"
#include "access/tupdesc.h"
#include "fmgr.h"
#include "utils/memutils.h"

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

#ifndef TupleDescAttr
#if PG_VERSION_NUM < 110000
#define TupleDescAttr(desc, i) ((desc)->attrs[(i)])
#endif
#endif

#ifndef ALLOCSET_DEFAULT_SIZES
#define ALLOCSET_DEFAULT_SIZES                                                           \
	ALLOCSET_DEFAULT_MINSIZE, ALLOCSET_DEFAULT_INITSIZE, ALLOCSET_DEFAULT_MAXSIZE
#endif

#ifndef ALLOCSET_SMALL_SIZES
#define ALLOCSET_SMALL_SIZES                                                             \
	ALLOCSET_SMALL_MINSIZE, ALLOCSET_SMALL_INITSIZE, ALLOCSET_SMALL_MAXSIZE
#endif

#ifndef PG_INT64_MAX
#define PG_INT32_MAX INT32_MAX
#define PG_INT64_MIN INT64_MIN
#define PG_INT64_MAX INT64_MAX
#endif

#ifndef likely
#define likely(x) __builtin_expect((x) != 0, 1)
#define unlikely(x) __builtin_expect((x) != 0, 0)
#endif

/* Only servers before 10 need these, and the newest have dropped them. */
#if PG_VERSION_NUM >= 170000
#define SPI_push_conditional() false
#define SPI_pop_conditional(pushed) ((void) 0)
#endif

#if PG_VERSION_NUM >= 90500 && PG_VERSION_NUM < 170000
#define parallel_mode_forbids_subtransactions() IsInParallelMode()
#else
#define parallel_mode_forbids_subtransactions() false
#endif

/* Declares a function that SQL calls, prototype included. */
#define SQL_FUNCTION(name)                                                               \
	extern Datum name(PG_FUNCTION_ARGS);                                                 \
	PG_FUNCTION_INFO_V1(name)

#endif
