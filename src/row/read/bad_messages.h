/*
 * bad_messages.h
 *		What becomes of a scan's bad messages: error_action and error_limit.
 */
#ifndef KAFKA_FDW_BAD_MESSAGES_H
#define KAFKA_FDW_BAD_MESSAGES_H

#include "row/convert/problem.h"

typedef struct BadMessages
{
	int64 count;
	int64 before_restart; /* error_limit counts from here */
	int64 reported;		  /* by the last closing warning */
} BadMessages;

/* Fails the scan, or else counts the message; and warns of it, unless it is kept. */
extern void bad_messages_add(BadMessages *bad, const TableOptions *options,
							 Problem *problem, bool is_kept);

/* Gives the total, if more were skipped than had a warning of their own. */
extern void bad_messages_report(BadMessages *bad, const TableOptions *options);

#endif
