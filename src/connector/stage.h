/*
 * stage.h
 *		Holds a sink's batch between reading it and applying it.
 *
 * A batch takes several statements, and more if the table refuses a row.  They read
 * its rows from the *stage*, through the function kafka._staged_rows.  The stage is
 * a pair of temporary files on each segment: one of rows and, where dead letters are
 * wanted, one of the messages as they came.  Unlike a temporary table it needs no
 * privilege, adds nothing to the catalog and ends with the transaction.
 */
#ifndef KAFKA_FDW_STAGE_H
#define KAFKA_FDW_STAGE_H

#include "access/tupdesc.h"

#include "format/value/message.h"

/* Names a message in a batch.  Batches are applied in this order. */
typedef struct MessageId
{
	int64 set_aside_at; /* for a dead letter, since two may share an offset; else 0 */
	int64 partition;
	int64 offset;
} MessageId;

/* The messages from the first to the last, both included. */
typedef struct MessageRange
{
	MessageId first;
	MessageId last;
} MessageRange;

/* The columns that every staged row has, before the paired ones. */
typedef enum StageColumn
{
	STAGE_SET_ASIDE_AT,
	STAGE_PARTITION,
	STAGE_OFFSET,
	STAGE_ORDINAL, /* of the row in its message */
	STAGE_OP,	   /* as __op, but "d" for a tombstone too */
	STAGE_KEY,	   /* of a tombstone */
	STAGE_NEW_KEY, /* of a delete that is the first half of Debezium's change of key */
	STAGE_COLUMNS
} StageColumn;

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
extern int compare_message_ids(const void *a, const void *b);

extern StageWriter *stage_create(TupleDesc columns);
extern void stage_add_row(StageWriter *stage, const MessageId *id, Datum *values,
						  bool *nulls);
extern void stage_add_message(StageWriter *stage, const StagedMessage *message);
extern void stage_finish(StageWriter *stage);

extern void stage_visit_messages(Oid role,
								 void (*visit)(StagedMessage *message, void *arg),
								 void *arg);

#endif
