/*
 * bare.c
 *		librdkafka with no database around it: the floor for scans and INSERTs.
 *
 * Usage: bare consume TOPIC MESSAGES PROPERTY=VALUE...
 *		  bare produce TOPIC FILE PROPERTY=VALUE...		(a message for each line)
 *		  bare ping TOPIC TIMES PROPERTY=VALUE...
 *
 * Prints wall seconds, CPU seconds, messages and bytes.  The clocks start once
 * it is connected and has its input in memory.  With no arguments, prints the
 * library's version.
 */
#include <fcntl.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>

#include <librdkafka/rdkafka.h>

#define TIMEOUT_MS 60000
#define SLICE_MS 100
#define MESSAGES_PER_POLL 4096

static rd_kafka_t *client;
static rd_kafka_topic_t *topic;
static int npartitions;
static long messages;
static long bytes;
static double wall;
static double cpu;

static void
require(int condition, const char *complaint)
{
	if (condition)
		return;
	fprintf(stderr, "bare: %s\n", complaint);
	exit(1);
}

static void
check(rd_kafka_resp_err_t err)
{
	if (err != RD_KAFKA_RESP_ERR_NO_ERROR)
		require(0, rd_kafka_err2str(err));
}

static double
seconds(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (double) now.tv_sec + (double) now.tv_nsec / 1e9;
}

/* Called once to start the clocks, and once to stop them. */
static void
toggle_clocks(void)
{
	wall = seconds(CLOCK_MONOTONIC) - wall;
	cpu = seconds(CLOCK_PROCESS_CPUTIME_ID) - cpu;
}

static void
count_message(rd_kafka_message_t *message, void *opaque)
{
	check(message->err);
	messages++;
	bytes += (long) message->len;
}

static void
count_delivery(rd_kafka_t *rk, const rd_kafka_message_t *message, void *opaque)
{
	count_message((rd_kafka_message_t *) message, opaque);
}

static void
ask_for_end(void)
{
	rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);

	rd_kafka_topic_partition_list_add(list, rd_kafka_topic_name(topic), 0)->offset =
		RD_KAFKA_OFFSET_END;
	check(rd_kafka_offsets_for_times(client, list, TIMEOUT_MS));
	rd_kafka_topic_partition_list_destroy(list);
}

static void
connect_to(rd_kafka_type_t type, const char *name, char **properties)
{
	rd_kafka_conf_t *conf = rd_kafka_conf_new();
	const struct rd_kafka_metadata *metadata;
	char reason[512];

	for (; *properties != NULL; properties++)
	{
		char *property = strsep(properties, "=");

		require(rd_kafka_conf_set(conf, property, *properties, reason, sizeof(reason)) ==
					RD_KAFKA_CONF_OK,
				reason);
	}
	if (type == RD_KAFKA_PRODUCER)
		rd_kafka_conf_set_dr_msg_cb(conf, count_delivery);
	client = rd_kafka_new(type, conf, reason, sizeof(reason));
	require(client != NULL, reason);

	topic = rd_kafka_topic_new(client, name, NULL);
	check(rd_kafka_metadata(client, 0, topic, &metadata, TIMEOUT_MS));
	check(metadata->topics[0].err);
	npartitions = metadata->topics[0].partition_cnt;
	ask_for_end();
}

static void
consume(long expected)
{
	rd_kafka_queue_t *queue = rd_kafka_queue_new(client);
	int waited_ms = 0;

	toggle_clocks();
	for (int p = 0; p < npartitions; p++)
		rd_kafka_consume_start_queue(topic, p, 0, queue);
	while (messages < expected)
	{
		if (rd_kafka_consume_callback_queue(queue, SLICE_MS, count_message, NULL) == 0)
			waited_ms += SLICE_MS;
		require(waited_ms < TIMEOUT_MS, "the topic has too few messages");
	}
	toggle_clocks();
}

/* Each partition gets an equal run of the file, which makes for full batches. */
static void
produce(const char *path)
{
	int file = open(path, O_RDONLY);
	struct stat status;
	char *text;
	long sent = 0;

	require(file >= 0 && fstat(file, &status) == 0, "could not open the file");
	text = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, file, 0);
	require(text != MAP_FAILED && text[status.st_size - 1] == '\n',
			"the file must end with a line feed");

	toggle_clocks();
	for (char *line = text, *end; line < text + status.st_size; line = end + 1)
	{
		int partition = (int) ((line - text) * npartitions / status.st_size);

		end = rawmemchr(line, '\n');
		while (rd_kafka_produce(topic, partition, 0, line, end - line, NULL, 0, NULL) !=
			   0)
		{
			if (rd_kafka_last_error() != RD_KAFKA_RESP_ERR__QUEUE_FULL)
				check(rd_kafka_last_error());
			rd_kafka_poll(client, SLICE_MS);
		}
		if (++sent % MESSAGES_PER_POLL == 0)
			rd_kafka_poll(client, 0);
	}
	check(rd_kafka_flush(client, TIMEOUT_MS));
	toggle_clocks();
}

static void
ping(long times)
{
	toggle_clocks();
	for (; messages < times; messages++)
		ask_for_end();
	toggle_clocks();
}

int
main(int argc, char **argv)
{
	int is_producer;

	if (argc == 1)
		return puts(rd_kafka_version_str()) == EOF;
	require(argc > 4,
			"usage: bare consume|produce|ping TOPIC ARGUMENT PROPERTY=VALUE...");
	is_producer = strcmp(argv[1], "produce") == 0;

	/* Keep freed buffers, rather than fault their pages in again. */
	mallopt(M_MMAP_THRESHOLD, 32 << 20);
	mallopt(M_TRIM_THRESHOLD, 1 << 30);
	mallopt(M_TOP_PAD, 64 << 20);

	connect_to(is_producer ? RD_KAFKA_PRODUCER : RD_KAFKA_CONSUMER, argv[2], argv + 4);
	if (is_producer)
		produce(argv[3]);
	else if (strcmp(argv[1], "consume") == 0)
		consume(strtol(argv[3], NULL, 10));
	else
		ping(strtol(argv[3], NULL, 10));
	printf("%.6f %.6f %ld %ld\n", wall, cpu, messages, bytes);
	return 0;
}
