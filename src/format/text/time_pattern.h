/*
 * time_pattern.h
 *		Dates and times by a to_timestamp pattern, from text and to it.
 *
 * The server's own function differs between versions, and the older ones make
 * some date of any text.  Here all of the text must match, and be on the calendar.
 */
#ifndef KAFKA_FDW_TIME_PATTERN_H
#define KAFKA_FDW_TIME_PATTERN_H

#include "format/text/calendar.h"
#include "format/value/fault.h"

#define TIME_PATTERN_MAX_LENGTH 200

#define TIME_PATTERN_HINT                                                                \
	"A pattern has YYYY, YY, MM, Mon, Month, DD, DDD, Dy, Day, HH24, HH12 with AM, MI, SS, MS, US, FF1 to FF9, TZH, TZM, OF and FM. Other letters and digits go in double quotes."

typedef struct TimePattern
{
	bool has_date;
	bool has_time;
	bool has_zone;
	int nsteps;
	struct PatternStep *steps;
} TimePattern;

/* The result points into the text, which is UTF-8.  NULL after setting the fault. */
extern const TimePattern *time_pattern_compile(Bytes text, Arena *arena, Fault *fault);

/* What the pattern lacks is as at the start of 1970. */
extern bool time_pattern_parse(const TimePattern *pattern, Bytes text, CivilTime *time);

/* False if the text would not read back as this time, in this zone if it has one. */
extern bool time_pattern_print(const TimePattern *pattern, const CivilTime *time,
							   ByteBuf *out);

#endif
