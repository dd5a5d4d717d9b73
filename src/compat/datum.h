/*
 * datum.h
 *		What differs between server versions in making and reading values.
 */
#ifndef KAFKA_FDW_DATUM_H
#define KAFKA_FDW_DATUM_H

/* For extra_float_digits */
#if PG_VERSION_NUM >= 120000
#include "utils/float.h"
#else
#include "utils/builtins.h"
#endif

#include "compat/compat.h"

#if PG_VERSION_NUM < 100000 && !defined(HAVE_INT64_TIMESTAMP)
#error "kafka_fdw needs a server built with integer timestamps"
#endif

/* Greenplum 6's float8in calls strtold, and so rounds twice. */
#if defined(GP_VERSION_NUM) && PG_VERSION_NUM < 120000
#define FLOAT8IN_ROUNDS_TWICE true
#else
#define FLOAT8IN_ROUNDS_TWICE false
#endif

extern Datum call_input_function(FmgrInfo *input, char *text, Oid parameter,
								 int32 typmod);

#endif
