/*
 * topic_list.h
 *		Finds many topics and their offsets at once.
 */
#ifndef KAFKA_FDW_TOPIC_LIST_H
#define KAFKA_FDW_TOPIC_LIST_H

#include "option/option.h"

typedef struct ListedTopic
{
	char *name;
	int npartitions;
	bool lacks_leader; /* so its offsets are not known */
	int64 *log_starts; /* for each partition, if they were asked for */
	int64 *ends;
} ListedTopic;

typedef bool (*TopicFilter)(const char *topic, void *arg);

extern List *list_topics(const ServerOptions *server, const TableOptions *table,
						 TopicFilter is_wanted, void *arg, bool with_log_starts);

#endif
