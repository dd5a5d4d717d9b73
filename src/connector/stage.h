/*
 * stage.h
 *		Holds a sink's batch between reading it and applying it.
 *
 * A batch takes several statements, and more if the table refuses a row.  They read
 * its rows from the *stage*, through the function kafka._staged_rows.  The stage is
 * a pair of temporary files on each segment: one of rows and, where dead letters are
 * wanted, one of the messages as they came.  Unlike a temporary table it needs no
 * privilege, adds nothing to the catalog and ends with the transaction.  Results that
 * several statements must agree on are kept in such files on the coordinator.
 */
#ifndef KAFKA_FDW_STAGE_H
#define KAFKA_FDW_STAGE_H

#include "connector/stage_file.h"
#include "connector/tables.h"

/* Names a message in a batch.  Batches are applied in this order. */
typedef struct MessageId
{
	/*
	 * When a dead letter was set aside, since two may share an offset.  For an upsert
	 * from Kafka, the partition's latest timestamp so far.  Otherwise 0.
	 */
	int64 time;
	int64 partition;
	int64 offset;
} MessageId;

/* The messages from the first to the last, both included. */
typedef struct MessageRange
{
	MessageId first;
	MessageId last;

	/* If not 0, only the rows whose ordinals are between these are meant */
	int64 after;
	int64 before;
} MessageRange;

/* What a staged row stands for.  A change of key takes two, one after the other. */
typedef enum StagedKind
{
	STAGED_ROW,
	STAGED_DELETE,
	STAGED_TRUNCATE,
	STAGED_OLD_KEY, /* of the row that follows */
	STAGED_NEW_KEY	/* of the row that was just deleted, whose values a later one lacks */
} StagedKind;

/* The columns that every staged row has, before the paired ones. */
typedef enum StageColumn
{
	STAGE_TIME,
	STAGE_PARTITION,
	STAGE_OFFSET,
	STAGE_ORDINAL, /* unique in the stage, and rising within a segment's part of it */
	STAGE_TIMESTAMP,
	STAGE_KIND,
	STAGE_UNCHANGED, /* a ValueFlag for each paired column; NULL if all are given */
	STAGE_COLUMNS
} StageColumn;

/* Each statement of ours on a batch's rows has this before any text of a user's. */
#define OWN_SQL_MARK "kafka._stage"

/* An ordinal has the segment's number in its low bits. */
#define ORDINAL_STEP 65536

typedef enum ValueFlag
{
	VALUE_GIVEN = '0',
	VALUE_UNCHANGED = '1',	 /* the message left it out, or all that it is mapped from */
	VALUE_NOT_MAPPED = 'm',	 /* it left out only some of that */
	VALUE_NOT_FILTERED = 'f' /* it left out something that the filter reads */
} ValueFlag;

typedef struct StageColumnDef
{
	const char *name;
	Oid type;
} StageColumnDef;

/* What a dead letter needs of a message. */
typedef struct StagedMessage
{
	MessageId id;
	int64 timestamp;
	Bytes key;
	Bytes value;
	Bytes headers; /* JSON, in UTF-8 */
	Bytes error;   /* NULL unless it is bad */
} StagedMessage;

typedef struct StageWriter StageWriter;

extern const StageColumnDef stage_columns[STAGE_COLUMNS];
extern const MessageRange all_messages;
extern const MessageRange no_messages;

static inline int
compare_message_ids(const void *a, const void *b)
{
	const MessageId *x = a;
	const MessageId *y = b;

	if (x->time != y->time)
		return x->time < y->time ? -1 : 1;
	if (x->partition != y->partition)
		return x->partition < y->partition ? -1 : 1;
	return (x->offset > y->offset) - (x->offset < y->offset);
}

static inline bool
is_whole_stage(MessageRange range)
{
	return memcmp(&range, &all_messages, sizeof(MessageRange)) == 0;
}

extern StageWriter *stage_create(TupleDesc columns);
extern void stage_add_row(StageWriter *stage, const MessageId *id, Datum *values,
						  bool *nulls);
extern void stage_add_message(StageWriter *stage, const StagedMessage *message);
extern void stage_finish(StageWriter *stage);

extern void stage_clear(FileKind kind);
extern int64 stage_save(FileKind kind, const char *sql, bool replaces);

extern char *stage_function_call(FileKind kind, MessageRange range);
extern char *staged_column_definitions(const TablePair *pair);
extern void stage_visit_messages(Oid role,
								 void (*visit)(StagedMessage *message, void *arg),
								 void *arg);

#endif
