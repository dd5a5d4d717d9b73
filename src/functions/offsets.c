/*
 * offsets.c
 *		The functions that show and set a group's positions.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "functions/functions.h"
#include "option/catalog.h"
#include "position/age.h"
#include "position/manual.h"

SQL_FUNCTION(kafka_fdw_offsets_info);
SQL_FUNCTION(kafka_fdw_time_lag);
SQL_FUNCTION(kafka_fdw_set_offset);
SQL_FUNCTION(kafka_fdw_reset_offsets);

static Positions *
listed_positions(const ServerOptions *server, const char *group, const char *topic,
				 int npartitions, ArrayType *list)
{
	Positions *positions = positions_create(server, group, topic, npartitions, false);

	if (!read_listed_positions(positions, list))
		kafka_store_read(positions);
	return positions;
}

/*
 * For the server, group and topic in the first three arguments.  The list, if there
 * is one, is from kafka._list_positions, and stands in for kafka.positions.
 */
static GroupOffsets *
find_group(FunctionCallInfo fcinfo, ArrayType *list, bool for_update)
{
	ServerOptions *server = usable_server(PG_GETARG_STRING(0));
	char *group = PG_GETARG_STRING(1);
	char *topic = PG_GETARG_STRING(2);
	int npartitions;

	if (group[0] == '\0')
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("a consumer group's name must not be empty")));
	check_topic("topic", topic);
	if (mpp_is_segment() &&
		(for_update || (list == NULL && !mpp_can_read_replicated_tables())))
		refuse_call_on_segment();
	if (for_update)
		positions_lock(server, group, topic, ExclusiveLock);

	npartitions = count_partitions(server, topic);
	return group_offsets(
		list != NULL ? listed_positions(server, group, topic, npartitions, list)
					 : positions_find(server, group, topic, npartitions, for_update));
}

/* The same for a function that only shows positions; NULL if an argument is. */
static GroupOffsets *
find_group_to_show(FunctionCallInfo fcinfo)
{
	GroupOffsets *group;

	if (PG_ARGISNULL(0) || PG_ARGISNULL(1) || PG_ARGISNULL(2))
		return NULL;
	group = find_group(fcinfo, PG_ARGISNULL(3) ? NULL : PG_GETARG_ARRAYTYPE_P(3), false);
	positions_check_cluster(group->positions);
	return group;
}

/* With no position, it counts from the log's start. */
static int64
lag_of(const GroupOffsets *group, int partition)
{
	int64 position = group->positions->at[partition].offset;

	return group->highs[partition] -
		   (position == NO_POSITION ? group->lows[partition] : position);
}

Datum
kafka_fdw_offsets_info(PG_FUNCTION_ARGS)
{
	GroupOffsets *group = find_group_to_show(fcinfo);

	result_begin(fcinfo);
	for (int p = 0; group != NULL && p < group->npartitions; p++)
	{
		int64 position = group->positions->at[p].offset;
		bool is_unset = position == NO_POSITION;

		result_add(fcinfo,
				   (Datum[]){Int32GetDatum(p), Int64GetDatum(position),
							 Int64GetDatum(group->highs[p]),
							 Int64GetDatum(lag_of(group, p)), Int64GetDatum(position - 1),
							 Int64GetDatum(group->lows[p])},
				   (bool[]){false, is_unset, false, false, is_unset, false});
	}
	return (Datum) 0;
}

Datum
kafka_fdw_time_lag(PG_FUNCTION_ARGS)
{
	GroupOffsets *group = find_group_to_show(fcinfo);
	const TimestampTz *times;
	TimestampTz now;
	int64 *next;

	result_begin(fcinfo);
	if (group == NULL)
		return (Datum) 0;

	next = palloc(group->npartitions * sizeof(int64));
	for (int p = 0; p < group->npartitions; p++)
		next[p] = Max(group->positions->at[p].offset, group->lows[p]);
	times = first_unread_times(group->positions->server,
							   options_for_topic(group->positions->topic),
							   group->npartitions, next, READ_TO_END);

	now = GetCurrentTimestamp();
	for (int p = 0; p < group->npartitions; p++)
	{
		bool is_unknown = times[p] == TIME_UNKNOWN;
		int64 age = is_unknown || times[p] > now ? 0 : now - times[p];

		result_add(fcinfo,
				   (Datum[]){Int32GetDatum(p), Int64GetDatum(lag_of(group, p)),
							 Float8GetDatum((double) age / USECS_PER_SEC)},
				   (bool[]){false, false, is_unknown});
	}
	return (Datum) 0;
}

Datum
kafka_fdw_set_offset(PG_FUNCTION_ARGS)
{
	int32 partition = PG_GETARG_INT32(3);
	int64 offset = PG_GETARG_INT64(4);
	GroupOffsets *group = find_group(fcinfo, NULL, true);
	int64 *offsets;

	group_check_offset(group, partition, offset);
	offsets = palloc(group->npartitions * sizeof(int64));
	for (int p = 0; p < group->npartitions; p++)
		offsets[p] = p == partition ? offset : NO_POSITION;
	group_set(group, offsets);
	PG_RETURN_INT64(group->positions->at[partition].offset);
}

Datum
kafka_fdw_reset_offsets(PG_FUNCTION_ARGS)
{
	int64 point = parse_start_point(PG_GETARG_STRING(3));
	GroupOffsets *group = find_group(fcinfo, NULL, true);

	group_set(group, group_seek(group, point));

	result_begin(fcinfo);
	for (int p = 0; p < group->npartitions; p++)
		result_add(
			fcinfo,
			(Datum[]){Int32GetDatum(p), Int64GetDatum(group->positions->at[p].offset)},
			(bool[]){false, false});
	return (Datum) 0;
}
