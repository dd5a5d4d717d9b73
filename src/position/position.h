/*
 * position.h
 *		Where a group stands in a topic, and how that is kept.
 *
 * There is one life cycle, whichever the store.  A statement locks the group
 * and reads its positions; if it consumes what it read, the new ones become
 * pending; and they are stored as the transaction commits.
 */
#ifndef KAFKA_FDW_POSITION_H
#define KAFKA_FDW_POSITION_H

#include "nodes/nodes.h"
#include "storage/lock.h"
#include "utils/array.h"

#include "kafka/admin.h"

/* A sink's group is this, followed by its name. */
#define SINK_GROUP_PREFIX "connect-"

/* How to tell later that an offset still refers to the same log. */
typedef struct Fingerprint
{
	char cluster_id[64];
	char topic_id[32]; /* empty where librdkafka or the broker cannot tell */

	/* No message below this offset is from this time or later. */
	int64 offset;
	int64 time;
} Fingerprint;

typedef struct Position
{
	int64 offset; /* the next to read, or NO_POSITION */
	int64 pin;	  /* where start_offset put it in this transaction, or NO_POSITION */
	Fingerprint fingerprint; /* kept in the table only */
	bool is_left_alone;		 /* another task's, so this transaction does not store it */
	EpochMark mark;			 /* kept in Kafka only */
} Position;

/* Where a group's positions are looked for. */
typedef enum PositionSource
{
	FROM_KAFKA,
	FROM_TABLE,
	FROM_TABLE_OR_KAFKA /* Kafka's, while the table has none */
} PositionSource;

typedef struct Positions
{
	const ServerOptions *server;
	const char *group;
	const char *topic;
	bool in_table;	  /* or else in Kafka alone */
	bool has_rows;	  /* in kafka.positions, or pending */
	bool is_pinned;	  /* so a partition without a position is a new one */
	bool is_shared;	  /* other sessions may move those that are left alone */
	bool is_changed;  /* since it was read from its store */
	int nvanished;	  /* stored positions of partitions that the topic lacks */
	bool must_clear;  /* those are to be deleted */
	CmdType moved_by; /* the kind of statement that last took messages, if pending */
	int npartitions;
	Position at[FLEXIBLE_ARRAY_MEMBER];
} Positions;

typedef struct GroupSink
{
	const char *owner;			/* NULL if the group is no sink's */
	bool ignores_kafka_offsets; /* even while it has no stored position */
} GroupSink;

/* One row of kafka.positions, for those who want a whole group's. */
typedef struct StoredPosition
{
	const char *server;
	const char *topic;
	int partition;
	int64 offset;
	const char *cluster_id;
} StoredPosition;

/* lifecycle.c */
extern void positions_lock(const ServerOptions *server, const char *group,
						   const char *topic, LOCKMODE mode);
extern Positions *positions_create(const ServerOptions *server, const char *group,
								   const char *topic, int npartitions, bool in_table);
extern Positions *positions_read(const ServerOptions *server, const char *group,
								 const char *topic, int npartitions,
								 PositionSource source, bool for_update);
extern Positions *positions_keep(const Positions *positions);
extern bool positions_are_same(const Positions *a, const Positions *b);
extern Positions *positions_refresh(const Positions *positions);
extern void positions_defer(const Positions *positions, int nest_level);
extern void positions_rewind(const Positions *before, int nest_level);
extern List *pending_positions(void);
extern void positions_before_commit(void);
extern void positions_after_commit(void);
extern void positions_end_subtransaction(int nest_level, bool is_commit);
extern void positions_end_transaction(void);

/* listing.c */
extern bool read_listed_positions(Positions *positions, ArrayType *list);

/* kafka_store.c */
extern void kafka_store_read(Positions *positions);
extern void kafka_store_check_members(const Positions *positions);
extern void kafka_store_write(const Positions *positions);
extern void kafka_store_write_pins(const Positions *positions);

/* table_store.c */
extern GroupSink table_store_find_sink(const char *group);
extern List *table_store_list(const char *group);
extern void table_store_read(Positions *positions, bool for_update);
extern void table_store_write(const Positions *positions);

/* fingerprint.c */
extern bool ids_differ(const char *a, const char *b);
extern Fingerprint *take_fingerprints(Client *client, const char *topic, int npartitions,
									  const int64 *ends, const Deadline *deadline);
extern void check_cluster(Client *client, const Positions *positions);
extern void check_fingerprints(Client *client, const Positions *positions,
							   const Fingerprint *current, const Deadline *deadline);

#endif
