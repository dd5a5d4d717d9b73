/*
 * bounds.h
 *		Conditions on __partition, __offset and __timestamp, as bounds on reading.
 */
#ifndef KAFKA_FDW_BOUNDS_H
#define KAFKA_FDW_BOUNDS_H

#include "nodes/execnodes.h"

#include "position/topic_state.h"

typedef struct Bounds Bounds;

extern Bounds *bounds_compile(ForeignScanState *node, const TableOptions *table);

/* Whether some depend on values that only the running plan has. */
extern bool bounds_are_late(const Bounds *bounds);
extern bool bounds_call_user_function(const Bounds *bounds);

/* Until the plan is running, a late bound lets everything through. */
extern void bounds_evaluate(Bounds *bounds, bool is_running);
extern Window *bounds_windows(const Bounds *bounds, const Range *ranges, int count);

/* Returns NULL if there are none. */
extern char *bounds_describe(const Bounds *bounds);

#endif
