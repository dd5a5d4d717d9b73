/*
 * kafka_fdw.c
 *		The library's entry point.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/builtins.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(kafka_fdw_version);

Datum
kafka_fdw_version(PG_FUNCTION_ARGS)
{
	PG_RETURN_TEXT_P(cstring_to_text(KAFKA_FDW_VERSION));
}
