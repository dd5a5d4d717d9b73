/*
 * time_spelling.h
 *		Other languages' dates, times and durations, respelt for SQL's input functions.
 *
 * Those functions refuse some common spellings, and take others to mean something else:
 * to them GMT+3 is west of Greenwich, and -1h30m is minus half an hour.
 */
#ifndef KAFKA_FDW_TIME_SPELLING_H
#define KAFKA_FDW_TIME_SPELLING_H

#include "format/value/arena.h"

typedef struct TimeSpelling
{
	Bytes text;
	bool has_swappable_date; /* 05.03.2024 */
	bool has_split_minute;	 /* 10:30.5 after a date, which SQL reads as 00:10:30.5 */
	bool has_posix_zone;	 /* MSK+3, which may be east or west */
	Bytes shared_zone;		 /* in the text: AST, CST or IST, which several zones go by */
} TimeSpelling;

/* Leaves all that it does not know as it is.  The text is UTF-8, and stays so. */
extern TimeSpelling respell_time(Bytes text, Arena *arena);

typedef enum DurationDoubt
{
	DURATION_CLEAR,
	DURATION_UNKNOWN, /* it has marks that SQL would pass over, or units that it would
						 mistake */
	DURATION_SIGN	  /* -1 02:03:04, whose sign may be the first part's or the whole's */
} DurationDoubt;

extern DurationDoubt respell_duration(Bytes text, Arena *arena, Bytes *result);

#endif
