/*
 * tables.h
 *		A connector's Kafka table and ordinary table, and the columns that they share.
 *
 * All of this must run as the connector's owner.
 */
#ifndef KAFKA_FDW_TABLES_H
#define KAFKA_FDW_TABLES_H

#include "nodes/parsenodes.h"

#include "connector/store.h"
#include "option/option.h"

typedef struct Column
{
	char *name;
	int attnum;
	Oid type;
	int32 typmod;
	bool needs_value;	  /* it is NOT NULL, and has no default */
	bool fixes_partition; /* no UPDATE can give it a value of another partition */
} Column;

typedef struct TablePair
{
	Oid foreign_table;
	List *foreign_columns;
	ServerOptions *server; /* with the owner's user mapping */
	TableOptions *options;

	/* Set by pair_table */
	Oid table; /* invalid if auto.create has yet to make it */
	List *table_columns;
	List *paired; /* the names that both have, in the foreign table's order */
} TablePair;

extern TablePair *find_foreign_table(const Connector *connector);
extern TablePair *open_foreign_table(Oid relid, AclMode privilege);
extern void pair_table(TablePair *pair, const Connector *connector);
extern char *table_ddl(const TablePair *pair, const Connector *connector);
extern void check_statement(const char *sql);

extern const Column *column_named(const List *columns, const char *name);
extern char *qualified_name(Oid relid);

#endif
