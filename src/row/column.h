/*
 * column.h
 *		What each column of a table stands for.
 */
#ifndef KAFKA_FDW_COLUMN_H
#define KAFKA_FDW_COLUMN_H

#include "utils/rel.h"

#include "format/text/time_pattern.h"
#include "format/value/path.h"
#include "option/option.h"

#define BYTES_FIT_THESE_TYPES                                                            \
	"Base64 and hex are for bytea, uuid, text, json, arrays and composite types. For a number in base64, use the decimal option."

typedef enum ColumnRole
{
	ROLE_PAYLOAD,
	ROLE_HEADER,	/* has the "header" option */
	ROLE_KEY_FIELD, /* these three have the "origin" option */
	ROLE_ENVELOPE_FIELD,
	ROLE_SCHEMA_FIELD,
	ROLE_OFFSET,
	ROLE_PARTITION,
	ROLE_TIMESTAMP,
	ROLE_KEY,
	ROLE_TOPIC,
	ROLE_HEADERS,
	ROLE_VALUE,
	ROLE_TOMBSTONE,
	ROLE_ERROR,
	ROLE_OP
} ColumnRole;

typedef struct TableColumn
{
	int index; /* in a row's values: the attribute number less one */
	const char *name;
	Oid type;
	int32 typmod;
	ColumnRole role;
	const ColumnOptions *options;
	PathStep *path;		/* to a field: the option, or else the column's name */
	const char *header; /* the option, in UTF-8 */
} TableColumn;

extern TableColumn *describe_column(int index, const char *name, Oid type, int32 typmod,
									const ColumnOptions *column_options,
									const TableOptions *options, Arena *arena);

/* Returns a TableColumn for each live column, having checked it against the options. */
extern List *describe_columns(Relation rel, const TableOptions *options, Arena *arena);

extern int count_columns(const List *columns, ColumnRole role);
extern bool is_system_column(const char *name);
extern const TableColumn *find_column(const List *columns, ColumnRole role);

/* The type of a true array's elements, or InvalidOid. */
extern Oid array_element_type(Oid type);

/* Whether a JSON array inside a JSON array is an element, not a dimension. */
extern bool element_takes_arrays(Oid element_type);

extern bool is_integer_type(Oid type);
extern bool is_number_type(Oid type);
extern bool is_epoch_type(Oid type);

/* A date, or a time of day, or both: what the time_format option is for. */
extern bool is_moment_type(Oid type);

/* Whether the decode option can make a value of the type from bytes. */
extern bool takes_decoded_bytes(Oid type);

/* Whether an array is written with each element in base64 or hex, and not as a whole. */
extern bool encodes_each_element(Oid type, const ColumnOptions *options);

/* Whether time_format or decode makes a string of a type that is no domain. */
extern bool is_written_as_string(Oid type, const ColumnOptions *options);

/* For the elements of an array and the fields of a composite: all but decode. */
extern const ColumnOptions *options_for_parts(const ColumnOptions *options);

/* The time_format option, checked against a type that it applies to. */
extern const TimePattern *compile_time_format(const char *format, Oid type, Arena *arena);

/* The scale of numeric(p, s) or of an integer type.  False for any other. */
extern bool get_declared_scale(Oid type, int32 typmod, int *scale);

#endif
