/*
 * calendar.h
 *		Dates and times in ISO 8601, on the proleptic Gregorian calendar.
 */
#ifndef KAFKA_FDW_CALENDAR_H
#define KAFKA_FDW_CALENDAR_H

#include "format/value/arena.h"

#define NANOS_PER_SECOND 1000000000
#define MICROS_PER_SECOND INT64_C(1000000)
#define SECONDS_PER_DAY INT64_C(86400)
#define MICROS_PER_DAY (SECONDS_PER_DAY * MICROS_PER_SECOND)

/* Scales: the number of decimal places of a second that a count stands for. */
#define SCALE_MILLIS 3
#define SCALE_MICROS 6
#define SCALE_NANOS 9

#define MAX_ZONE_HOURS 15

typedef struct CivilTime
{
	int year;
	int month;
	int day;
	int hour;
	int minute;
	int second;
	int micros; /* up to a whole second, when rounded */
	bool has_zone;
	int zone; /* seconds east of Greenwich */
} CivilTime;

/* In English, and ended by NULL. */
extern const char *const month_names[];

static inline int64_t
floor_divide(int64_t dividend, int64_t divisor)
{
	return dividend / divisor - (dividend % divisor < 0);
}

/*
 * Takes YYYY-MM-DD[(T| )HH:MM:SS[.fraction][Z|+HH|+HHMM|+HH:MM]] with every
 * field in its usual range.  False means "ask the type's input function".
 */
extern bool parse_civil_time(Bytes text, CivilTime *time);

/* Whether the month has the day, and the clock is before 24:00. */
extern bool is_valid_civil_time(const CivilTime *time);

/* Since 1970, for years from 1 on. */
extern int64_t civil_days(const CivilTime *time);

static inline int64_t
civil_seconds(const CivilTime *time)
{
	return civil_days(time) * SECONDS_PER_DAY + (time->hour * 60 + time->minute) * 60 +
		   time->second;
}

/* Takes days since 1970 within 32 bits, and microseconds since midnight. */
extern CivilTime civil_time_of(int64_t days, int64_t micros);

/* Years before the first end in " BC", which is how SQL reads them. */
extern void print_date(ByteBuf *out, int64_t days);
extern void print_time(ByteBuf *out, int64_t count, int scale);
extern void print_timestamp(ByteBuf *out, int64_t count, int scale, bool utc);
extern void print_civil_time(ByteBuf *out, const CivilTime *time, bool with_date);
extern void print_zone(ByteBuf *out, int zone);
extern void print_interval(ByteBuf *out, int32_t months, int32_t days, int64_t micros);

/* count / 10^scale, with no trailing zeros. */
extern void print_scaled(ByteBuf *out, int64_t count, int scale);

#endif
