/*
 * fields.h
 *		The columns that a topic's fields go to.
 */
#ifndef KAFKA_FDW_FIELDS_H
#define KAFKA_FDW_FIELDS_H

#include "connector/layout.h"
#include "connector/tables.h"

extern void make_up_columns(TablePair *pair, const Config *config, const Layout *layout,
							const Layout *earlier);
extern bool learns_key_from_messages(const TablePair *pair, const Config *config);
extern List *find_key_columns(const TablePair *pair, const Config *config,
							  const Layout *layout);

#endif
