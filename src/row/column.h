/*
 * column.h
 *		What each column of a table stands for.
 */
#ifndef KAFKA_FDW_COLUMN_H
#define KAFKA_FDW_COLUMN_H

#include "utils/rel.h"

#include "format/value/path.h"
#include "option/option.h"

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

extern bool is_number_type(Oid type);
extern bool is_epoch_type(Oid type);

/* The scale of numeric(p, s) or of an integer type.  False for any other. */
extern bool get_declared_scale(Oid type, int32 typmod, int *scale);

#endif
