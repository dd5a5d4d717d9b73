/*
 * epoch.h
 *		Counts since 1970, and the server's since 2000.
 */
#ifndef KAFKA_FDW_EPOCH_H
#define KAFKA_FDW_EPOCH_H

#include "utils/timestamp.h"

#include "format/text/calendar.h"
#include "option/option.h"

#define DAYS_1970_TO_2000 (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE)
#define MICROS_1970_TO_2000 (DAYS_1970_TO_2000 * MICROS_PER_DAY)

/* The decimal places of a second that a unit other than days stands for. */
static inline int
epoch_scale(EpochUnit unit)
{
	return 3 * (unit - EPOCH_S);
}

#endif
