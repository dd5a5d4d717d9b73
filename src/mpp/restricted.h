/*
 * restricted.h
 *		What Greenplum needs to run one role's statements safely in another's session.
 */
#ifndef KAFKA_FDW_RESTRICTED_H
#define KAFKA_FDW_RESTRICTED_H

#include "nodes/plannodes.h"

extern void mpp_prepare_restricted_write(const PlannedStmt *statement);
extern void mpp_dispatch_to_all_processes(const char *sql);
extern void mpp_end_idle_readers(void);
extern List *mpp_session_settings(void);

#endif
