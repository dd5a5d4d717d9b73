/*
 * time_pattern.c
 *		Dates and times by a to_timestamp pattern, from text and to it.
 */
#include <stdlib.h>

#include "format/text/time_pattern.h"

#include "format/text/cursor.h"

/* As to_timestamp has it, a year of two digits is from 1970 to 2069. */
#define FIRST_SHORT_YEAR 1970

typedef enum Field
{
	FIELD_YEAR,
	FIELD_MONTH,
	FIELD_DAY,
	FIELD_YEAR_DAY,
	FIELD_WEEKDAY,
	FIELD_HOUR,
	FIELD_HOUR12,
	FIELD_MERIDIEM,
	FIELD_MINUTE,
	FIELD_SECOND,
	FIELD_FRACTION,
	FIELD_ZONE_HOUR,
	FIELD_ZONE_MINUTE,
	FIELD_ZONE,
	FIELD_COUNT
} Field;

#define BIT(field) (1u << FIELD_##field)

typedef struct Keyword
{
	const char *text;
	Field field;
	int width;				  /* in digits; or the letters of a name, where 0 is all */
	const char *const *names; /* of the values from 1 on */
} Keyword;

typedef struct PatternStep
{
	const Keyword *keyword; /* NULL for text that stands for itself */
	Bytes text;
	bool unpadded;	   /* after FM */
	bool meets_digits; /* so only its full width shows where it ends */
} PatternStep;

static const char *const weekdays[] = {"Thursday", "Friday",  "Saturday",  "Sunday",
									   "Monday",   "Tuesday", "Wednesday", NULL};
static const char *const meridiems[] = {"AM", "PM", NULL};
static const char *const dotted_meridiems[] = {"A.M.", "P.M.", NULL};

/* Each comes before any that it begins with. */
static const Keyword keywords[] = {{"YYYY", FIELD_YEAR, 4, NULL},
								   {"YY", FIELD_YEAR, 2, NULL},
								   {"MONTH", FIELD_MONTH, 0, month_names},
								   {"MON", FIELD_MONTH, 3, month_names},
								   {"MM", FIELD_MONTH, 2, NULL},
								   {"DDD", FIELD_YEAR_DAY, 3, NULL},
								   {"DD", FIELD_DAY, 2, NULL},
								   {"DAY", FIELD_WEEKDAY, 0, weekdays},
								   {"DY", FIELD_WEEKDAY, 3, weekdays},
								   {"HH24", FIELD_HOUR, 2, NULL},
								   {"HH12", FIELD_HOUR12, 2, NULL},
								   {"HH", FIELD_HOUR12, 2, NULL},
								   {"AM", FIELD_MERIDIEM, 0, meridiems},
								   {"PM", FIELD_MERIDIEM, 0, meridiems},
								   {"A.M.", FIELD_MERIDIEM, 0, dotted_meridiems},
								   {"P.M.", FIELD_MERIDIEM, 0, dotted_meridiems},
								   {"MI", FIELD_MINUTE, 2, NULL},
								   {"SS", FIELD_SECOND, 2, NULL},
								   {"MS", FIELD_FRACTION, 3, NULL},
								   {"US", FIELD_FRACTION, 6, NULL},
								   {"FF1", FIELD_FRACTION, 1, NULL},
								   {"FF2", FIELD_FRACTION, 2, NULL},
								   {"FF3", FIELD_FRACTION, 3, NULL},
								   {"FF4", FIELD_FRACTION, 4, NULL},
								   {"FF5", FIELD_FRACTION, 5, NULL},
								   {"FF6", FIELD_FRACTION, 6, NULL},
								   {"FF7", FIELD_FRACTION, 7, NULL},
								   {"FF8", FIELD_FRACTION, 8, NULL},
								   {"FF9", FIELD_FRACTION, 9, NULL},
								   {"TZH", FIELD_ZONE_HOUR, 2, NULL},
								   {"TZM", FIELD_ZONE_MINUTE, 2, NULL},
								   {"OF", FIELD_ZONE, 2, NULL},
								   {NULL, 0, 0, NULL}};

/* A pattern that has any of the first fields needs one of the second, and no third. */
static const struct
{
	unsigned fields;
	unsigned needs;
	unsigned excludes;
	const char *rule;
} rules[] = {
	{BIT(MONTH) | BIT(YEAR_DAY), BIT(YEAR), 0, "a date needs a year"},
	{BIT(DAY), BIT(MONTH), 0, "DD needs a month"},
	{BIT(YEAR_DAY), ~0u, BIT(MONTH), "DDD cannot go with a month"},
	{BIT(WEEKDAY), BIT(DAY) | BIT(YEAR_DAY), 0, "a weekday needs a date"},
	{BIT(HOUR12), BIT(MERIDIEM), BIT(HOUR), "HH and HH12 need AM; HH24 counts 24 hours"},
	{BIT(MERIDIEM), BIT(HOUR12), 0, "AM needs HH12"},
	{BIT(MINUTE), BIT(HOUR) | BIT(HOUR12), 0, "MI, the minute, needs an hour"},
	{BIT(SECOND), BIT(MINUTE), 0, "SS needs MI"},
	{BIT(FRACTION), BIT(SECOND), 0, "a fraction needs SS"},
	{BIT(ZONE_MINUTE), BIT(ZONE_HOUR), 0, "TZM needs TZH"},
	{BIT(ZONE), ~0u, BIT(ZONE_HOUR), "OF cannot go with TZH"},
	{~0u, BIT(YEAR) | BIT(HOUR) | BIT(HOUR12), 0, "it has neither a year nor an hour"}};

static bool
compile_step(Cursor *text, PatternStep *step, Fault *fault)
{
	const char *start;

	step->unpadded = take_word(text, "FM", 2);
	start = text->p;
	for (const Keyword *keyword = keywords; keyword->text != NULL; keyword++)
	{
		if (take_word(text, keyword->text, strlen(keyword->text)))
		{
			step->keyword = keyword;
			step->text = bytes_between(start, text->p);
			return true;
		}
	}
	if (step->unpadded)
		return fault_set(fault, FAULT_SYNTAX, 0, "FM must come just before a field");
	if (take_char(text, '"'))
	{
		const char *quote = memchr(text->p, '"', (size_t) (text->end - text->p));

		if (quote == NULL)
			return fault_set(fault, FAULT_SYNTAX, 0, "a double quote is not closed");
		step->text = bytes_between(text->p, quote);
		text->p = quote + 1;
		return true;
	}
	while (text->p < text->end &&
		   (is_letter(*text->p) || is_digit(*text->p) || *text->p == '\\'))
		text->p++;
	if (text->p > start)
		return fault_set(fault, FAULT_SYNTAX, 0, "\"%.*s\" is not supported",
						 (int) (text->p - start), start);
	step->text = (Bytes){text->p++, 1};
	return true;
}

static bool
is_numeric(const PatternStep *step)
{
	return step->keyword != NULL && step->keyword->names == NULL;
}

static bool
check_fields(unsigned fields, Fault *fault)
{
	if (fields == 0)
		return fault_set(fault, FAULT_SYNTAX, 0, "it has no field");
	for (size_t i = 0; i < sizeof(rules) / sizeof(rules[0]); i++)
		if ((fields & rules[i].fields) &&
			(!(fields & rules[i].needs) || (fields & rules[i].excludes)))
			return fault_set(fault, FAULT_SYNTAX, 0, "%s", rules[i].rule);
	return true;
}

const TimePattern *
time_pattern_compile(Bytes text, Arena *arena, Fault *fault)
{
	TimePattern *pattern = arena_zero(arena, sizeof(TimePattern));
	Cursor rest = cursor_at(text);
	unsigned fields = 0;

	if (text.len > TIME_PATTERN_MAX_LENGTH)
	{
		fault_set(fault, FAULT_LIMIT, 0, "it is over %d bytes long",
				  TIME_PATTERN_MAX_LENGTH);
		return NULL;
	}
	pattern->steps = arena_zero(arena, text.len * sizeof(PatternStep));

	/* This asks to_timestamp for strictness. */
	take_word(&rest, "FX", 2);
	while (rest.p < rest.end)
	{
		PatternStep *step = &pattern->steps[pattern->nsteps++];
		Field field;

		if (!compile_step(&rest, step, fault))
			return NULL;
		if (step->keyword == NULL)
			continue;
		field = step->keyword->field;
		if (fields & 1u << field)
		{
			fault_set(fault, FAULT_SYNTAX, 0, "\"%.*s\" gives a field a second time%s",
					  (int) step->text.len, step->text.data,
					  field == FIELD_MONTH ? "; the minute is MI" : "");
			return NULL;
		}
		fields |= 1u << field;

		/* A zone begins with its sign. */
		if (step > pattern->steps && is_numeric(step) && is_numeric(step - 1) &&
			field != FIELD_ZONE && field != FIELD_ZONE_HOUR)
			step->meets_digits = step[-1].meets_digits = true;
	}
	pattern->has_date = (fields & BIT(YEAR)) != 0;
	pattern->has_time = (fields & (BIT(HOUR) | BIT(HOUR12))) != 0;
	pattern->has_zone = (fields & (BIT(ZONE) | BIT(ZONE_HOUR))) != 0;
	return check_fields(fields, fault) ? pattern : NULL;
}

static size_t
name_length(const Keyword *keyword, int value)
{
	return keyword->width > 0 ? (size_t) keyword->width
							  : strlen(keyword->names[value - 1]);
}

/* A space stands for several too, as where a day is padded with one. */
static bool
take_literal(Cursor *text, const PatternStep *step, const PatternStep *end)
{
	if (!take_bytes(text, step->text))
		return false;
	if (bytes_are(step->text, " ") && step + 1 < end && step[1].keyword != NULL)
		while (take_char(text, ' '))
			continue;
	return true;
}

static bool
take_field(Cursor *text, const PatternStep *step, int *values, bool *is_west)
{
	const Keyword *keyword = step->keyword;
	Field field = keyword->field;
	bool is_full = step->meets_digits || field == FIELD_YEAR || field >= FIELD_ZONE_HOUR;
	const char *start;

	if (keyword->names != NULL)
	{
		for (int i = values[field] = 1; keyword->names[i - 1]; values[field] = ++i)
			if (take_word(text, keyword->names[i - 1], name_length(keyword, i)))
				return true;
		return false;
	}
	if (field == FIELD_ZONE && take_char(text, 'Z'))
		return true;
	if (field == FIELD_ZONE || field == FIELD_ZONE_HOUR)
	{
		*is_west = take_char(text, '-');
		if (!*is_west && !take_char(text, '+'))
			return false;
		field = FIELD_ZONE_HOUR;
	}

	start = text->p;
	if (!take_number(text, is_full ? keyword->width : 1, keyword->width, &values[field]))
		return false;
	if (field == FIELD_FRACTION)
		values[field] *= (int) powers_of_ten[SCALE_NANOS - (text->p - start)];
	else if (field == FIELD_YEAR && keyword->width == 2)
		values[field] =
			FIRST_SHORT_YEAR + (values[field] + 100 - FIRST_SHORT_YEAR % 100) % 100;
	else if (keyword->field == FIELD_ZONE &&
			 (take_char(text, ':') || (text->p < text->end && is_digit(*text->p))))
		return take_number(text, 2, 2, &values[FIELD_ZONE_MINUTE]);
	return true;
}

/* The number of its name in "weekdays". */
static int
weekday_of(const CivilTime *time)
{
	return (int) ((civil_days(time) % 7 + 7) % 7) + 1;
}

static int64_t
first_day_of(int year)
{
	return civil_days(&(CivilTime){.year = year, .month = 1, .day = 1});
}

bool
time_pattern_parse(const TimePattern *pattern, Bytes text, CivilTime *time)
{
	const PatternStep *end = pattern->steps + pattern->nsteps;
	int values[FIELD_COUNT] = {
		[FIELD_YEAR] = 1970, [FIELD_MONTH] = 1, [FIELD_DAY] = 1, [FIELD_YEAR_DAY] = -1};
	Cursor rest = cursor_at(text);
	bool is_west = false;

	for (const PatternStep *step = pattern->steps; step < end; step++)
		if (!(step->keyword ? take_field(&rest, step, values, &is_west)
							: take_literal(&rest, step, end)))
			return false;
	if (rest.p < rest.end || values[FIELD_YEAR] == 0 ||
		values[FIELD_ZONE_HOUR] > MAX_ZONE_HOURS || values[FIELD_ZONE_MINUTE] > 59)
		return false;

	*time = (CivilTime){.year = values[FIELD_YEAR],
						.month = values[FIELD_MONTH],
						.day = values[FIELD_DAY]};
	if (values[FIELD_YEAR_DAY] >= 0)
		*time = civil_time_of(first_day_of(time->year) + values[FIELD_YEAR_DAY] - 1, 0);
	if (values[FIELD_MERIDIEM] != 0)
	{
		if (values[FIELD_HOUR12] < 1 || values[FIELD_HOUR12] > 12)
			return false;
		values[FIELD_HOUR] =
			values[FIELD_HOUR12] % 12 + 12 * (values[FIELD_MERIDIEM] - 1);
	}
	time->hour = values[FIELD_HOUR];
	time->minute = values[FIELD_MINUTE];
	time->second = values[FIELD_SECOND];
	time->micros = (values[FIELD_FRACTION] + 500) / 1000;
	time->has_zone = pattern->has_zone;
	time->zone =
		(values[FIELD_ZONE_HOUR] * 60 + values[FIELD_ZONE_MINUTE]) * (is_west ? -60 : 60);
	return time->year == values[FIELD_YEAR] && is_valid_civil_time(time) &&
		   (values[FIELD_WEEKDAY] == 0 || values[FIELD_WEEKDAY] == weekday_of(time));
}

/* The keyword's case is the name's: MON, Mon or mon. */
static void
print_name(ByteBuf *out, const PatternStep *step, int value)
{
	const char *name = step->keyword->names[value - 1];

	for (size_t i = 0; i < name_length(step->keyword, value); i++)
	{
		char model = step->text.data[i == 0 ? 0 : step->text.data[1] == '.' ? 2 : 1];
		char c = ascii_upper(name[i]);

		buf_add_char(out,
					 is_letter(c) && model != ascii_upper(model) ? (char) (c | 0x20) : c);
	}
}

static void
print_field(ByteBuf *out, const PatternStep *step, const CivilTime *time)
{
	Field field = step->keyword->field;
	int width = step->keyword->width;
	int zone = abs(time->zone) / 60;
	const int values[FIELD_COUNT] = {
		[FIELD_YEAR] = time->year,
		[FIELD_MONTH] = time->month,
		[FIELD_DAY] = time->day,
		[FIELD_YEAR_DAY] = (int) (civil_days(time) - first_day_of(time->year)) + 1,
		[FIELD_WEEKDAY] = weekday_of(time),
		[FIELD_HOUR] = time->hour,
		[FIELD_HOUR12] = (time->hour + 11) % 12 + 1,
		[FIELD_MERIDIEM] = time->hour / 12 + 1,
		[FIELD_MINUTE] = time->minute,
		[FIELD_SECOND] = time->second,
		[FIELD_FRACTION] = time->micros * 1000 / (int) powers_of_ten[SCALE_NANOS - width],
		[FIELD_ZONE_HOUR] = zone / 60,
		[FIELD_ZONE_MINUTE] = zone % 60,
		[FIELD_ZONE] = zone / 60};

	if (field == FIELD_ZONE || field == FIELD_ZONE_HOUR)
		buf_add_char(out, time->zone < 0 ? '-' : '+');
	if (step->keyword->names != NULL)
		print_name(out, step, values[field]);
	else if (step->unpadded && !step->meets_digits && field > FIELD_YEAR &&
			 field < FIELD_FRACTION)
		print_signed(out, values[field]);
	else
		print_digits(out, (uint64_t) values[field], width);
	if (field == FIELD_ZONE && zone % 60 != 0)
	{
		buf_add_char(out, ':');
		print_digits(out, (uint64_t) zone % 60, 2);
	}
}

bool
time_pattern_print(const TimePattern *pattern, const CivilTime *time, ByteBuf *out)
{
	size_t start = out->len;
	CivilTime read;

	if (time->year < 1 || !is_valid_civil_time(time))
		return false;
	for (int i = 0; i < pattern->nsteps; i++)
	{
		const PatternStep *step = &pattern->steps[i];

		if (step->keyword != NULL)
			print_field(out, step, time);
		else
			buf_add(out, step->text.data, step->text.len);
	}
	return time_pattern_parse(pattern, (Bytes){out->data + start, out->len - start},
							  &read) &&
		   civil_seconds(&read) == civil_seconds(time) && read.micros == time->micros &&
		   (!pattern->has_zone || read.zone == time->zone);
}
