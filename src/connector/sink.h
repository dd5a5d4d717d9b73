/*
 * sink.h
 *		What a sink's batches and its offsets share.
 */
#ifndef KAFKA_FDW_SINK_H
#define KAFKA_FDW_SINK_H

#include "connector/batch.h"
#include "connector/tables.h"

/* sink_offsets.c */
extern List *sink_topics(const Connector *connector);
extern void record_sink_lag(Batch *batch, const TablePair *pair);

#endif
