/*
 * offsets.c
 *		The functions that show and set a group's positions.
 */
#include "postgres.h"

#include "functions/functions.h"
#include "option/catalog.h"
#include "position/position.h"

SQL_FUNCTION(kafka_fdw_offsets_info);
SQL_FUNCTION(kafka_fdw_set_offset);
SQL_FUNCTION(kafka_fdw_reset_offsets);

/* A group in a topic, from the first three arguments. */
typedef struct Standing
{
	Client *client;
	const char *topic;
	Deadline deadline;
	Positions *positions;
	int npartitions;
	int64 *lows;
	int64 *highs;
} Standing;

static Positions *
listed_positions(const ServerOptions *server, const char *group, const char *topic,
				 int npartitions, ArrayType *list)
{
	Positions *positions = positions_create(server, group, topic, npartitions, false);

	if (!read_listed_positions(positions, list))
		kafka_store_read(positions);
	return positions;
}

/* The list, if there is one, stands in for kafka.positions. */
static void
find_standing(Standing *standing, FunctionCallInfo fcinfo, ArrayType *list,
			  bool for_update)
{
	ServerOptions *server = usable_server(PG_GETARG_STRING(0));
	char *group = PG_GETARG_STRING(1);
	char *topic = PG_GETARG_STRING(2);
	Client *client;

	if (group[0] == '\0')
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("a consumer group's name must not be empty")));
	check_topic("topic", topic);
	if (mpp_is_segment() &&
		(for_update || (list == NULL && !mpp_can_read_replicated_tables())))
		refuse_call_on_segment();
	if (for_update)
		positions_lock(server, group, topic);

	client = client_lease(CLIENT_ADMIN, server, NULL, CurrentResourceOwner);
	standing->npartitions = topic_count_partitions(client, server, topic);
	client_release(client);

	/* Before the watermarks, so that no lag comes out negative. */
	standing->positions =
		list != NULL
			? listed_positions(server, group, topic, standing->npartitions, list)
			: positions_find(server, group, topic, standing->npartitions, for_update);
	standing->npartitions = standing->positions->npartitions;

	standing->client = client =
		client_lease(CLIENT_ADMIN, server, NULL, CurrentResourceOwner);
	standing->topic = topic;
	standing->deadline = lookup_deadline(server);
	standing->lows = topic_offsets_at(client, topic, standing->npartitions,
									  OFFSET_EARLIEST, &standing->deadline);
	standing->highs = topic_offsets_at(client, topic, standing->npartitions,
									   OFFSET_LATEST, &standing->deadline);
}

Datum
kafka_fdw_offsets_info(PG_FUNCTION_ARGS)
{
	Standing standing;

	result_begin(fcinfo);
	if (PG_ARGISNULL(0) || PG_ARGISNULL(1) || PG_ARGISNULL(2))
		return (Datum) 0;

	find_standing(&standing, fcinfo, PG_ARGISNULL(3) ? NULL : PG_GETARG_ARRAYTYPE_P(3),
				  false);
	client_release(standing.client);

	for (int p = 0; p < standing.npartitions; p++)
	{
		int64 position = standing.positions->at[p].offset;
		bool is_unset = position == NO_POSITION;

		result_add(fcinfo,
				   (Datum[]){Int32GetDatum(p), Int64GetDatum(position),
							 Int64GetDatum(standing.highs[p]),
							 Int64GetDatum(standing.highs[p] -
										   (is_unset ? standing.lows[p] : position)),
							 Int64GetDatum(position - 1),
							 Int64GetDatum(standing.lows[p])},
				   (bool[]){false, is_unset, false, false, is_unset, false});
	}
	return (Datum) 0;
}

static void
set_positions(Standing *standing, const int64 *offsets)
{
	Fingerprint *fingerprints;

	topic_count_partitions(standing->client, standing->positions->server,
						   standing->topic);
	fingerprints =
		take_fingerprints(standing->client, standing->topic, standing->npartitions,
						  standing->highs, &standing->deadline);
	client_release(standing->client);
	positions_set(standing->positions, offsets, fingerprints);
}

Datum
kafka_fdw_set_offset(PG_FUNCTION_ARGS)
{
	int32 partition = PG_GETARG_INT32(3);
	int64 offset = PG_GETARG_INT64(4);
	Standing standing;
	int64 *offsets;

	find_standing(&standing, fcinfo, NULL, true);
	if (partition < 0 || partition >= standing.npartitions)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("topic \"%s\" has no partition %d", standing.topic, partition),
				 errdetail("Its partitions are 0 to %d.", standing.npartitions - 1)));
	if (offset < standing.lows[partition] || offset > standing.highs[partition])
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("offset " INT64_FORMAT " is outside the range [" INT64_FORMAT
					", " INT64_FORMAT "] of topic \"%s\" partition %d",
					offset, standing.lows[partition], standing.highs[partition],
					standing.topic, partition),
			 errhint(
				 "Give the next offset to read, from the low watermark to the high one.")));

	offsets = palloc(standing.npartitions * sizeof(int64));
	for (int p = 0; p < standing.npartitions; p++)
		offsets[p] = p == partition ? offset : NO_POSITION;
	set_positions(&standing, offsets);
	PG_RETURN_INT64(standing.positions->at[partition].offset);
}

Datum
kafka_fdw_reset_offsets(PG_FUNCTION_ARGS)
{
	int64 point = parse_start_point(PG_GETARG_STRING(3));
	Standing standing;

	find_standing(&standing, fcinfo, NULL, true);
	set_positions(&standing,
				  topic_seek(standing.client, standing.topic, standing.npartitions, point,
							 standing.highs, &standing.deadline));

	result_begin(fcinfo);
	for (int p = 0; p < standing.npartitions; p++)
		result_add(
			fcinfo,
			(Datum[]){Int32GetDatum(p), Int64GetDatum(standing.positions->at[p].offset)},
			(bool[]){false, false});
	return (Datum) 0;
}
