/*
 * sink.h
 *		A sink's topics, and what its batches and its offsets share.
 */
#ifndef KAFKA_FDW_SINK_H
#define KAFKA_FDW_SINK_H

#include "connector/batch.h"
#include "connector/request.h"
#include "connector/target.h"
#include "connector/topic_store.h"
#include "kafka/topic_list.h"
#include "position/manual.h"

/* The values of "topics" and "topics.regex". */
typedef struct Subscription
{
	List *topics;
	const char *regex;
} Subscription;

typedef struct SinkTopic
{
	TopicRecord record;
	bool has_positions;

	/* Set by list_sink_topics, if Kafka has it */
	const ListedTopic *listed;
	int64 *positions;	   /* for each partition, or NO_POSITION */
	const char **clusters; /* the ids that those were stored for, or NULL */
} SinkTopic;

typedef struct Sink
{
	Connector *connector;
	const char *group;
	ServerOptions *server;
	TablePair *foreign; /* NULL if it names its topics */
	List *stored_positions;
	const char *cluster; /* its id, set by list_sink_topics */
	bool has_started;	 /* so offsets.initial has done its work */

	/* By name: those that it names, has loaded or, once they are listed, matches */
	SinkTopic **topics;
	int ntopics;
} Sink;

/* One topic's way into its table, in one batch. */
typedef struct TopicPlan
{
	const Sink *sink;
	TopicRecord *record;
	bool has_positions;
	TablePair *source; /* whose columns are staged */
	TablePair
		*pair; /* whose columns are written: the same, but for mappings or a filter */
	Layout *layout;
	int npartitions; /* 0 for dead letters */

	/* Set by plan_topic */
	List *keys; /* NIL if it has none, or no message has shown them */
	StageRequest request;
	Target target;
} TopicPlan;

/* What can be known of a topic's next batch before its messages are. */
typedef struct Preview
{
	TopicPlan *plan;
	List *ddl;			 /* that it would begin with */
	bool has_statements; /* the table has its columns, and the key is known */
} Preview;

/* sink_topics.c */
extern Subscription subscription_of(const Sink *sink);
extern bool is_subscribed(const char *topic, void *subscription);
extern Sink *open_sink(Connector *connector);
extern int sink_topic_index(const Sink *sink, const char *name);
extern List *list_sink_topics(Sink *sink);
extern void refresh_positions(Sink *sink);
extern TablePair *kafka_table_for(const Sink *sink, const TopicRecord *record,
								  const Layout *layout);

/* sink_idle.c */
extern char *topics_idle_test(const Sink *sink, const List *listed);
extern char *table_idle_test(const Sink *sink, int64 end_sum);

/* plan.c */
extern TopicPlan *begin_topic_plan(const Sink *sink, SinkTopic *topic);
extern void plan_topic(TopicPlan *plan, const Layout *earlier);
extern void plan_columns(TopicPlan *plan, const Layout *earlier);
extern bool is_ready_for_ddl(const TopicPlan *plan);
extern void plan_request(TopicPlan *plan);
extern void plan_truncates(TopicPlan *plan);

/* preview.c */
extern void preview_topic(const Sink *sink, SinkTopic *topic, bool tries_creation,
						  void (*visit)(const Preview *preview, void *arg), void *arg);

/* topic_format.c */
extern void infer_topic_options(TopicPlan *plan);

/* topic_status.c */
extern void update_topic_record(TopicPlan *plan, const StageResult *staged);

/* load.c */
extern int64 load_topic(Batch *batch, const Sink *sink, SinkTopic *topic);
extern void replay_topic(Batch *batch, const Sink *sink, SinkTopic *topic);

/* sink_offsets.c */
extern void pin_initial_offsets(Sink *sink);
extern Positions *read_sink_positions(const TablePair *pair, bool for_update);
extern int64 *next_sink_offsets(const TablePair *pair, const GroupOffsets *group);

/* sink_lag.c */
extern void record_sink_topics(Batch *batch, Sink *sink);

#endif
