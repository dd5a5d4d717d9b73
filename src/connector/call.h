/*
 * call.h
 *		What the SQL functions of connectors share.
 */
#ifndef KAFKA_FDW_CALL_H
#define KAFKA_FDW_CALL_H

#include "fmgr.h"

extern void check_connector_call(void);
extern char *connector_name_argument(FunctionCallInfo fcinfo);

#endif
