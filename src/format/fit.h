/*
 * fit.h
 *		Making a value into what a schema's field takes.
 *
 * Each function returns false if the value is of another sort, or would not
 * read back equal.  Text is taken as our own JSON spells each sort.
 */
#ifndef KAFKA_FDW_FIT_H
#define KAFKA_FDW_FIT_H

#include "format/value/fault.h"
#include "format/value/variant.h"

extern bool fit_bool(const Variant *value, bool *result);
extern bool fit_integer(const Variant *value, int64_t min, int64_t max, int64_t *result);
extern bool fit_unsigned(const Variant *value, uint64_t max, uint64_t *result);

/* This one rounds, as a cast to the type would. */
extern bool fit_real(const Variant *value, bool single, Arena *arena, double *result);

extern bool fit_text(const Variant *value, Arena *arena, Bytes *result);
extern bool fit_bytes(const Variant *value, Arena *arena, Bytes *result);

/* A negative *scale is replaced by the value's own.  A precision of 0 is no limit. */
extern bool fit_decimal(const Variant *value, int precision, int *scale, Arena *arena,
						Bytes *unscaled);

/* A date's days; or the seconds and nanoseconds of a time, timestamp or interval. */
extern bool fit_moment(const Variant *value, ValueKind kind, Arena *arena, int64_t *whole,
					   int32_t *nanos);

/* The same as one count, of days or of 10^-scale seconds. */
extern bool fit_count(const Variant *value, ValueKind kind, int scale, Arena *arena,
					  int64_t *result);

extern bool fit_interval(const Variant *value, Variant *result);

/*
 * Gives each of a type's fields the object's member of that name, or else of
 * that name ignoring case, or NULL.  Fails if a member that is not NULL is left
 * over.  The fields are "stride" bytes apart, and each begins with its name.
 */
extern const Variant **fit_members(const Variant *object, const void *fields,
								   size_t stride, size_t count, Arena *arena,
								   Fault *fault);

/* Sets the fault for a value that fits nowhere, and returns false. */
extern bool fit_refuse(const Variant *value, Bytes field, Bytes type, Arena *arena,
					   Fault *fault);

#endif
