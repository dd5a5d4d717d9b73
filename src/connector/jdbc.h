/*
 * jdbc.h
 *		The configurations of Kafka Connect's two JDBC sinks, Debezium's and Confluent's.
 */
#ifndef KAFKA_FDW_JDBC_H
#define KAFKA_FDW_JDBC_H

#include "connector/config.h"
#include "connector/jdbc_secrets.h"

/* A RegexRouter */
typedef struct Route
{
	const char *regex;
	const char *replacement;
} Route;

/* What such a configuration says that native keys cannot. */
typedef struct Jdbc
{
	bool is_debezium;
	Config written; /* by the user, less the credentials */
	Config origins; /* for a native key, the written one that it came from */
	List *problems; /* ConfigProblems, under written keys */

	const char *table_format;
	bool keeps_case;
	List *included_fields; /* NIL for all */
	List *excluded_fields;
	List *key_fields;

	List *routes;
	bool unwraps; /* has ExtractNewRecordState */
	bool drops_deletes;
} Jdbc;

/* jdbc.c: returns a configuration of any other class as it is. */
extern Config jdbc_translate(Config written);

/* jdbc_transforms.c */
extern void jdbc_read_transforms(Jdbc *jdbc, const Config *given);

/* jdbc_names.c */
extern const char *jdbc_format_problem(const Jdbc *jdbc);
extern const char *jdbc_routed_topic(const Jdbc *jdbc, const char *topic);
extern List *jdbc_table_names(const Jdbc *jdbc, const char *topic);
extern char *jdbc_folded_name(const Jdbc *jdbc, const char *name);
extern bool jdbc_takes_field(const Jdbc *jdbc, const char *field);

#endif
