/*
 * bulk_insert.h
 *		Runs an INSERT so that it stores many rows at a time, as COPY does.
 */
#ifndef KAFKA_FDW_BULK_INSERT_H
#define KAFKA_FDW_BULK_INSERT_H

extern int64 run_bulk_insert(const char *sql);

#endif
