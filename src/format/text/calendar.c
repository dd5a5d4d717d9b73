/*
 * calendar.c
 *		Dates and times in ISO 8601.
 *
 * Internally a year begins in March, which puts the leap day at its end.
 */
#include <stdlib.h>

#include "format/text/calendar.h"

#include "format/text/number.h"

#define DAYS_PER_4_YEARS 1461
#define DAYS_PER_400_YEARS 146097
#define DAYS_BEFORE_1970 719468 /* from March of the year 0 */

#define DATE_LENGTH 10
#define CLOCK_LENGTH 8

const char *const month_names[] = {
	"January", "February",	"March",   "April",	   "May",	   "June", "July",
	"August",  "September", "October", "November", "December", NULL};

static const int month_days[] = {0, 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};

static inline bool
two_digits(const char *p, int max, int *result)
{
	*result = (p[0] - '0') * 10 + (p[1] - '0');
	return is_digit(p[0]) && is_digit(p[1]) && *result <= max;
}

static inline bool
parse_date(const char *p, CivilTime *time)
{
	int century;
	int year;

	if (!two_digits(p, 99, &century) || !two_digits(p + 2, 99, &year) || p[4] != '-' ||
		!two_digits(p + 5, 12, &time->month) || p[7] != '-' ||
		!two_digits(p + 8, month_days[time->month], &time->day))
		return false;
	time->year = century * 100 + year;
	if (time->month == 2 && time->day == 29 && (year ? year : century) % 4 != 0)
		return false;
	return time->year > 0 && time->day > 0;
}

static inline const char *
parse_fraction(const char *p, const char *end, CivilTime *time)
{
	const char *start = p;
	unsigned nanos = 0;

	for (; p < end && p - start < SCALE_NANOS && is_digit(*p); p++)
		nanos = nanos * 10 + (unsigned) (*p - '0');
	nanos *= (unsigned) powers_of_ten[SCALE_NANOS - (p - start)];
	time->micros = (int) ((nanos + 500) / 1000);

	/* The server settles a tie in floating point. */
	return p == start || nanos % 1000 == 500 ? NULL : p;
}

static inline bool
parse_zone(const char *p, const char *end, CivilTime *time)
{
	ptrdiff_t len = end - p;
	int hours;
	int minutes = 0;

	time->has_zone = true;
	if (len == 1)
		return *p == 'Z';
	if (len < 3 || (*p != '+' && *p != '-') || !two_digits(p + 1, MAX_ZONE_HOURS, &hours))
		return false;
	if (len > 3 && (len != 5 + (p[3] == ':') || !two_digits(end - 2, 59, &minutes)))
		return false;
	time->zone = (hours * 60 + minutes) * (*p == '-' ? -60 : 60);
	return true;
}

bool
parse_civil_time(Bytes text, CivilTime *time)
{
	const char *end = text.data + text.len;
	const char *p;

	*time = (CivilTime){0};
	if (text.len < DATE_LENGTH || !parse_date(text.data, time))
		return false;
	p = text.data + DATE_LENGTH;
	if (p == end)
		return true;

	if (end - p <= CLOCK_LENGTH || (*p != 'T' && *p != ' ') ||
		!two_digits(p + 1, 23, &time->hour) || p[3] != ':' ||
		!two_digits(p + 4, 59, &time->minute) || p[6] != ':' ||
		!two_digits(p + 7, 59, &time->second))
		return false;
	p += 1 + CLOCK_LENGTH;
	if (p < end && *p == '.')
		p = parse_fraction(p + 1, end, time);
	return p != NULL && (p == end || parse_zone(p, end, time));
}

bool
is_valid_civil_time(const CivilTime *time)
{
	bool is_leap = (time->year % 100 != 0 ? time->year : time->year / 100) % 4 == 0;

	return time->month >= 1 && time->month <= 12 && time->day >= 1 &&
		   time->day <= month_days[time->month] - (time->month == 2 && !is_leap) &&
		   (unsigned) time->hour < 24 && (unsigned) time->minute < 60 &&
		   (unsigned) time->second < 60;
}

/* From March on, every five months have 153 days. */
static unsigned
days_before_month(unsigned months_since_march)
{
	return (153 * months_since_march + 2) / 5;
}

int64_t
civil_days(const CivilTime *time)
{
	unsigned year = (unsigned) time->year - (time->month < 3);

	return (int64_t) (year * 365 + year / 4 - year / 100 + year / 400 +
					  days_before_month(((unsigned) time->month + 9) % 12)) +
		   time->day - 1 - DAYS_BEFORE_1970;
}

static inline void
put_field(char *p, char separator, unsigned value)
{
	p[0] = separator;
	put_digits(p + 1, value, 2);
}

static inline CivilTime
civil_date_of(int64_t days, int64_t *year)
{
	int64_t quarters = 4 * (days + DAYS_BEFORE_1970) + 3;
	int64_t century = floor_divide(quarters, DAYS_PER_400_YEARS);
	unsigned in_century = (unsigned) (quarters - century * DAYS_PER_400_YEARS) | 3;
	unsigned in_year = in_century % DAYS_PER_4_YEARS / 4;
	unsigned month = (5 * in_year + 2) / 153;

	*year = century * 100 + in_century / DAYS_PER_4_YEARS + (month >= 10);
	return (CivilTime){.month = (int) ((month + 2) % 12 + 1),
					   .day = (int) (in_year - days_before_month(month) + 1)};
}

CivilTime
civil_time_of(int64_t days, int64_t micros)
{
	int64_t year;
	CivilTime time = civil_date_of(days, &year);
	int seconds = (int) (micros / MICROS_PER_SECOND);

	time.year = (int) year;
	time.hour = seconds / 3600;
	time.minute = seconds / 60 % 60;
	time.second = seconds % 60;
	time.micros = (int) (micros % MICROS_PER_SECOND);
	return time;
}

/* Returns whether the year is BC. */
static inline bool
print_year_month_day(ByteBuf *out, int64_t year, int month, int day)
{
	uint64_t shown = (uint64_t) (year > 0 ? year : 1 - year);
	char *p;

	if (shown >= 10000)
		print_unsigned(out, shown / 10000);
	p = buf_reserve(out, DATE_LENGTH);
	put_digits(p, shown, 4);
	put_field(p + 4, '-', (unsigned) month);
	put_field(p + 7, '-', (unsigned) day);
	out->len += DATE_LENGTH;
	return year <= 0;
}

static bool
print_day(ByteBuf *out, int64_t days)
{
	int64_t year;
	CivilTime date = civil_date_of(days, &year);

	return print_year_month_day(out, year, date.month, date.day);
}

static void
print_fraction(ByteBuf *out, uint64_t fraction, int scale)
{
	char *p;

	if (fraction == 0)
		return;
	p = buf_reserve(out, (size_t) scale + 1);
	*p = '.';
	put_digits(p + 1, fraction, scale);
	while (p[scale] == '0')
		scale--;
	out->len += (size_t) scale + 1;
}

static uint64_t
print_sign(ByteBuf *out, int64_t value)
{
	if (value >= 0)
		return (uint64_t) value;
	buf_add_char(out, '-');
	return 0 - (uint64_t) value;
}

void
print_scaled(ByteBuf *out, int64_t count, int scale)
{
	uint64_t magnitude = print_sign(out, count);

	print_unsigned(out, magnitude / powers_of_ten[scale]);
	print_fraction(out, magnitude % powers_of_ten[scale], scale);
}

void
print_date(ByteBuf *out, int64_t days)
{
	if (print_day(out, days))
		buf_add_string(out, " BC");
}

void
print_time(ByteBuf *out, int64_t count, int scale)
{
	uint64_t magnitude = print_sign(out, count);
	uint64_t seconds = magnitude / powers_of_ten[scale];
	char *p;

	if (seconds / 3600 < 10)
		buf_add_char(out, '0');
	print_unsigned(out, seconds / 3600);
	p = buf_reserve(out, 6);
	put_field(p, ':', (unsigned) (seconds / 60 % 60));
	put_field(p + 3, ':', (unsigned) (seconds % 60));
	out->len += 6;
	print_fraction(out, magnitude % powers_of_ten[scale], scale);
}

void
print_timestamp(ByteBuf *out, int64_t count, int scale, bool utc)
{
	int64_t per_day = SECONDS_PER_DAY * (int64_t) powers_of_ten[scale];
	int64_t in_day = count % per_day;
	bool bc = print_day(out, floor_divide(count, per_day));

	buf_add_char(out, 'T');
	print_time(out, in_day < 0 ? in_day + per_day : in_day, scale);
	if (utc)
		buf_add_string(out, "+00:00");
	if (bc)
		buf_add_string(out, " BC");
}

void
print_zone(ByteBuf *out, int zone)
{
	char *p = buf_reserve(out, 6);

	put_field(p, zone < 0 ? '-' : '+', (unsigned) abs(zone) / 3600);
	put_field(p + 3, ':', (unsigned) abs(zone) / 60 % 60);
	out->len += 6;
}

void
print_civil_time(ByteBuf *out, const CivilTime *time, bool with_date)
{
	int64_t seconds = (time->hour * 60 + time->minute) * 60 + time->second;
	bool bc = with_date && print_year_month_day(out, time->year, time->month, time->day);

	if (with_date)
		buf_add_char(out, 'T');
	print_time(out, seconds * MICROS_PER_SECOND + time->micros, SCALE_MICROS);
	if (time->has_zone)
		print_zone(out, time->zone);
	if (bc)
		buf_add_string(out, " BC");
}

static void
print_part(ByteBuf *out, int64_t count, int scale, char unit)
{
	if (count == 0)
		return;
	print_scaled(out, count, scale);
	buf_add_char(out, unit);
}

void
print_interval(ByteBuf *out, int32_t months, int32_t days, int64_t micros)
{
	int64_t minutes = micros / (60 * MICROS_PER_SECOND);

	buf_add_string(out, months || days || micros ? "P" : "PT0S");
	print_part(out, months / 12, 0, 'Y');
	print_part(out, months % 12, 0, 'M');
	print_part(out, days, 0, 'D');
	if (micros != 0)
		buf_add_char(out, 'T');
	print_part(out, minutes / 60, 0, 'H');
	print_part(out, minutes % 60, 0, 'M');
	print_part(out, micros % (60 * MICROS_PER_SECOND), SCALE_MICROS, 'S');
}
