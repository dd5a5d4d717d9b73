/*
 * range.h
 *		What a scan is to read of each partition, and what became of that.
 */
#ifndef KAFKA_FDW_RANGE_H
#define KAFKA_FDW_RANGE_H

#include "kafka/consumer.h"
#include "position/position.h"

/* Why a position must stay where it is. */
typedef enum Hold
{
	HOLD_NONE,
	HOLD_LIMIT,
	HOLD_FETCH,
	HOLD_DISCARDED,
	HOLD_SAVEPOINT,
	HOLD_LOWER_BOUND,
	HOLD_FILTER,
	HOLD_UNFINISHED,
	HOLD_OVERTAKEN
} Hold;

#define NO_LOWER_BOUND PG_INT64_MIN

/* The least that a query's conditions may want of a partition. */
typedef struct Window
{
	int64 low;	   /* or NO_LOWER_BOUND */
	int64 high;	   /* exclusive, or UNLIMITED */
	int64 since;   /* the earliest message time, or NO_TIMESTAMP */
	bool is_exact; /* they want all of it, as far as metadata goes */
} Window;

typedef struct Range
{
	Span span;
	int64 floor; /* how far back a lower bound may take the start */
	bool is_excluded;
	bool is_finished;
	Hold hold;
} Range;

/* A topic as a statement found it.  All scans of a table share one. */
typedef struct Extent
{
	const ServerOptions *server;
	const TableOptions *table;
	Positions *positions; /* or NULL */
	bool may_move;
	int npartitions;
	int64 *log_starts;
	int64 *starts;
	int64 *ends;
	Fingerprint *fingerprints; /* or NULL */
} Extent;

/* One scan's part in moving the positions. */
typedef struct Claim
{
	const Extent *extent;
	const Range *planned; /* one for each partition */
	List *reported;		  /* Ranges, as readers left them, any number for each */
	Hold hold;
} Claim;

/* extent.c */
extern bool peek_only;
extern Extent *survey_extent(const ServerOptions *server, const TableOptions *table);

/* range.c */
extern Range *extent_ranges(const Extent *extent);
extern void narrow_ranges(const ServerOptions *server, const TableOptions *table,
						  Range *ranges, const Window *windows, int count);
extern void skip_lost_messages(const Extent *extent, const Range *ranges);
extern void share_messages(Range *ranges, int count, int64 max_messages);

/* settle.c */
extern void settle_claims(List *claims, bool wrote_rows, int nest_level);

#endif
