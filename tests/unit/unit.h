/*
 * unit.h
 *		A small test runner.  Every TEST in this folder is found and run.
 */
#ifndef KAFKA_FDW_UNIT_H
#define KAFKA_FDW_UNIT_H

#include "format/codec.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* A string literal's bytes, which may include zeros. */
#define LITERAL(text) ((Bytes){(text), sizeof(text) - 1})

#define TEST(name)                                                                       \
	static void name(void);                                                              \
	static __attribute__((constructor)) void register_##name(void)                       \
	{                                                                                    \
		unit_register(#name, name);                                                      \
	}                                                                                    \
	static void name(void)

/* A check that fails ends its test. */
#define CHECK(condition) CHECK_FOR(condition, LITERAL(""))
#define CHECK_FOR(condition, input)                                                      \
	((condition) ? (void) 0 : unit_fail(__FILE__, __LINE__, #condition, input))
#define CHECK_TEXT(actual, expected) unit_check_text(__FILE__, __LINE__, actual, expected)

/* Emptied after each test. */
extern Arena *arena;
extern void empty_arena(void);

extern void unit_register(const char *name, void (*test)(void));
extern void unit_fail(const char *file, int line, const char *expected, Bytes actual)
	__attribute__((noreturn));
extern void unit_check_text(const char *file, int line, Bytes actual,
							const char *expected);

/* A copy with nothing readable on either side, so that the sanitizer sees overruns. */
extern Bytes fenced(Bytes bytes);

/* The same sequence in every test and run. */
extern uint64_t random_bits(void);
extern size_t random_below(size_t limit);

/* Overwrites, inserts or removes a few bytes, favouring those of an alphabet. */
extern Bytes mutated(Bytes bytes, const char *alphabet);

/* A shape that wants fields named by the letters of a string. */
extern Shape *shape_of(const char *letters, Want want);

/* Each record as a JSON array of the shape's fields; or only "fault at N: message". */
extern Bytes decoded(Decoder *decoder, Shape *shape, Bytes message);
extern bool is_fault(Bytes outcome);

#endif
