/*
 * role.h
 *		Who may use what a role owns.
 */
#ifndef KAFKA_FDW_ROLE_H
#define KAFKA_FDW_ROLE_H

extern bool may_act_as(Oid user, const char *role);

#endif
