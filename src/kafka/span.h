/*
 * span.h
 *		A run of offsets to read from one partition, and how far that has got.
 *
 * Positions are taken from "next", so it must never pass a message that was not
 * delivered.  This needs only libc, and is tested alone.
 */
#ifndef KAFKA_FDW_SPAN_H
#define KAFKA_FDW_SPAN_H

#include "format/value/message.h"

#define UNLIMITED INT64_MAX
#define NO_EPOCH (-1)

/*
 * Says that the log up to an offset was written in a leader's epoch or before it.
 * An epoch that is too early would look like a cut log, so one is never guessed:
 * a mark at offset 0 says nothing.
 */
typedef struct EpochMark
{
	int64_t offset;
	int32_t epoch;
} EpochMark;

typedef struct Span
{
	int32_t partition;
	int64_t start;
	int64_t end;		/* the first offset not to read, or UNLIMITED */
	int64_t log_end;	/* the partition's end when the statement started */
	int64_t quota;		/* most messages to read, or UNLIMITED */
	int64_t spare;		/* more of them, which any span of the same consumer may use */
	EpochMark position; /* the group's, to be checked if the span starts there */
	EpochMark known; /* the furthest that the look-up of log_end, or a reader, has seen */

	/* Kept by the functions below */
	int64_t next; /* everything from the start up to here has been read */
	int64_t messages;
} Span;

static inline EpochMark
epoch_mark(int64_t offset, int32_t epoch)
{
	return (EpochMark){epoch == NO_EPOCH ? 0 : offset, epoch};
}

/* The epoch to keep with an offset, or NO_EPOCH if the mark does not reach it. */
static inline int32_t
epoch_at(EpochMark mark, int64_t offset)
{
	return offset > 0 && offset <= mark.offset ? mark.epoch : NO_EPOCH;
}

static inline EpochMark
mark_at(EpochMark mark, int64_t offset)
{
	return epoch_mark(offset, epoch_at(mark, offset));
}

/* The epoch to check before reading, or NO_EPOCH if no leader can have cut the log. */
static inline int32_t
span_epoch_to_check(const Span *span)
{
	int32_t epoch = epoch_at(span->position, span->start);

	if (span->start != span->position.offset ||
		epoch == epoch_at(span->known, span->start))
		return NO_EPOCH;
	return epoch;
}

static inline bool
span_is_empty(const Span *span)
{
	return span->start >= span->end || (span->quota == 0 && span->spare == 0);
}

static inline void
span_begin(Span *span)
{
	span->next = span->start;
	span->messages = 0;
}

/* "spare" is what is left of the spare messages of all the consumer's spans. */
static inline bool
span_wants_more(const Span *span, int64_t spare)
{
	return span->next < span->end && (span->messages < span->quota || spare > 0);
}

/* Notes that the partition has no message to deliver below an offset. */
static inline void
span_skip_to(Span *span, int64_t offset)
{
	if (offset > span->next)
		span->next = offset < span->end ? offset : span->end;
}

/*
 * Moves a span that wants more over a message, and says whether the message is its
 * own.
 */
static inline bool
span_take(Span *span, int64_t offset, int64_t *spare)
{
	if (offset < span->next || offset >= span->end)
	{
		span_skip_to(span, offset);
		return false;
	}
	span->next = offset + 1;
	if (span->messages++ >= span->quota)
		(*spare)--;
	return true;
}

#endif
