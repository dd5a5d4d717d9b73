/*
 * reader_state.h
 *		A RowReader's fields, for the two files that make it up.
 */
#ifndef KAFKA_FDW_READER_STATE_H
#define KAFKA_FDW_READER_STATE_H

#include "row/read/bad_messages.h"
#include "row/read/follower.h"
#include "row/read/reader.h"
#include "row/read/unmatched.h"

typedef enum ReaderState
{
	READER_CLOSED,
	READER_OPENED,	 /* nothing of the message has been read */
	READER_REPLAYING /* it has several records, and all are good */
} ReaderState;

struct RowReader
{
	RowPlan plan;
	const TableOptions *options;
	int natts;
	bool skip_tombstones;
	Decoder *decoder;	   /* NULL for format 'raw' */
	bool prepares_records; /* some need more than decoding before they are converted */

	/* For a sink */
	Follower *follower;
	int64 unread_tombstones;

	ReaderState state;
	Decoding decoding;
	DecodeStatus decoded; /* what the decoder said of the last record */
	bool is_bad;		  /* the open or last message is */
	Problem problem;	  /* why */

	/* For a message with several records */
	MemoryContext message_context;
	MemoryContext trial_context;
	Datum *shared_values; /* what all its rows have in common */
	bool *shared_nulls;

	Unmatched unmatched;
	BadMessages bad;
};

#endif
