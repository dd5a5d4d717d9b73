/*
 * stack.h
 *		What the server was doing when it called us.
 */
#ifndef KAFKA_FDW_COMPAT_STACK_H
#define KAFKA_FDW_COMPAT_STACK_H

extern bool is_planning(void);
extern bool is_estimating(void);
extern bool is_closing_portal(void);

#endif
