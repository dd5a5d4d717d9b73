/*
 * admin.h
 *		Requests that go through librdkafka's admin interface.
 */
#ifndef KAFKA_FDW_ADMIN_H
#define KAFKA_FDW_ADMIN_H

#include "kafka/client.h"

#define NO_POSITION (-1)

/* A partition's committed offset, or NO_POSITION. */
typedef struct Commit
{
	int64 offset;
	const char *metadata; /* ASCII; never NULL */
} Commit;

typedef struct GroupListing
{
	char *name;
	const char *state;
	bool has_members;
} GroupListing;

extern Commit *group_fetch_offsets(Client *client, const char *group, const char *topic,
								   int npartitions, const Deadline *deadline);
extern void group_commit_offsets(Client *client, const char *group, const char *topic,
								 int npartitions, const Commit *commits,
								 const Deadline *deadline);
extern List *list_groups(Client *client, const Deadline *deadline);
extern const rd_kafka_ConsumerGroupDescription_t *
group_describe(Client *client, const char *group, const Deadline *deadline);
extern bool group_has_members(Client *client, const char *group,
							  const Deadline *deadline);
extern char *topic_id(Client *client, const char *topic, const Deadline *deadline);

#endif
