/*
 * container.c
 *		Avro's object container files: a schema, then blocks of records.
 *
 * All blocks are checked and inflated before a record is read, so a file that is
 * past a limit is refused at once.
 */
#define ZLIB_CONST
#include <zlib.h>

#include "format/avro/avro.h"

#define SYNC_BYTES 16
#define MEGABYTE ((size_t) 1024 * 1024)
#define MAX_INFLATED (AVRO_MAX_INFLATED_MB * MEGABYTE)

/* Room for the first try at inflating: some, and more for each byte of the message. */
#define FIRST_ROOM 4096
#define LIKELY_RATIO 8

static bool
refuse_size(Fault *fault)
{
	fault->hint = "Have the producer put fewer records in each message.";
	return false;
}

static bool
read_metadata(Wire *wire, Bytes *schema, Bytes *codec)
{
	int64_t count;
	int64_t size;

	while (avro_read_long(wire, &count))
	{
		if (count == 0)
			return true;
		if (count < 0 && !avro_read_long(wire, &size))
			return false;
		for (; count != 0; count += count < 0 ? 1 : -1)
		{
			Bytes key;
			Bytes value;

			if (!avro_read_bytes(wire, &key) || !avro_read_bytes(wire, &value))
				return false;
			if (bytes_are(key, "avro.schema"))
				*schema = value;
			else if (bytes_are(key, "avro.codec"))
				*codec = value;
		}
	}
	return false;
}

bool
avro_container_peek(AvroContainer *container, Wire *wire)
{
	Bytes codec = bytes_of("null");
	Bytes mark;

	*container = (AvroContainer){.values_left = AVRO_MAX_CONTAINED_VALUES};
	if (!wire_take(wire, strlen(AVRO_CONTAINER_MARK), &mark) ||
		!(bytes_are(mark, AVRO_CONTAINER_MARK) ||
		  wire_fail(wire, FAULT_SYNTAX, "it is not a container file")) ||
		!read_metadata(wire, &container->schema, &codec) ||
		!wire_take(wire, SYNC_BYTES, &container->sync))
		return false;
	if (container->schema.data == NULL)
		return wire_fail(wire, FAULT_SYNTAX, "the container file has no schema");
	if (container->schema.len > AVRO_MAX_EMBEDDED_SCHEMA_MB * MEGABYTE)
		return wire_fail(wire, FAULT_LIMIT, "the container file's schema is over %d MB",
						 AVRO_MAX_EMBEDDED_SCHEMA_MB);
	if (!wire_check_text(wire, container->schema) || !wire_check_text(wire, codec))
		return false;

	container->is_deflated = bytes_are(codec, "deflate");
	if (container->is_deflated || bytes_are(codec, "null"))
		return true;
	(void) wire_fail(wire, FAULT_SYNTAX, "the container file has codec \"%.*s\"",
					 NAME_ARGS(codec));
	wire->fault->hint = "Have the producer use Avro's codec null or deflate.";
	return false;
}

static bool
find_blocks(AvroContainer *container, Wire *wire)
{
	ByteBuf blocks = {.arena = wire->arena};

	buf_reserve(&blocks, sizeof(AvroBlock));
	while (wire->p < wire->end)
	{
		AvroBlock block = {.position = (size_t) (wire->p - wire->start)};
		int64_t records;
		Bytes sync;

		if (!avro_read_long(wire, &records) || !avro_read_bytes(wire, &block.data) ||
			!wire_take(wire, SYNC_BYTES, &sync))
			return false;
		if (records < 0)
			return wire_fail(wire, FAULT_SYNTAX, "a block's count is negative");
		if (!bytes_equal(sync, container->sync))
			return wire_fail(wire, FAULT_SYNTAX,
							 "a block does not end in the container file's sync marker");
		block.records = (uint64_t) records;
		buf_add(&blocks, &block, sizeof(block));
	}
	container->block = (AvroBlock *) blocks.data;
	container->end = (AvroBlock *) (blocks.data + blocks.len);
	return true;
}

static void *
allocate_for_zlib(void *arena, unsigned count, unsigned size)
{
	return arena_alloc(arena, (size_t) count * size);
}

static void
leave_to_arena(void *arena, void *piece)
{
	(void) arena;
	(void) piece;
}

/*
 * Inflates the blocks into "room" bytes, and gives each one's size and their total.
 * When the room is full it starts over in it, so the sizes are right in any case.
 */
static bool
inflate_into(const AvroContainer *container, z_stream *stream, char *space, size_t room,
			 size_t *sizes, size_t *total, Fault *fault)
{
	*total = 0;
	for (const AvroBlock *block = container->block; block < container->end; block++)
	{
		size_t before = *total;
		int status = inflateReset(stream);

		/* Python's writers leave some bytes after the stream, so those are let be. */
		stream->next_in = (const Bytef *) block->data.data;
		stream->avail_in = (uInt) block->data.len;
		while (status == Z_OK && *total <= MAX_INFLATED)
		{
			stream->next_out = (Bytef *) space + *total % room;
			stream->avail_out = (uInt) (room - *total % room);
			status = inflate(stream, Z_NO_FLUSH);
			*total = before + stream->total_out;
		}
		if (*total > MAX_INFLATED)
			return fault_set(fault, FAULT_LIMIT, block->position,
							 "the container file inflates to more than %d MB",
							 AVRO_MAX_INFLATED_MB) ||
				   refuse_size(fault);
		if (status != Z_STREAM_END)
			return fault_set(fault, FAULT_SYNTAX, block->position,
							 "a block cannot be inflated: %s",
							 stream->msg ? stream->msg : "it is cut short");
		*sizes++ = *total - before;
	}
	return true;
}

static bool
inflate_blocks(AvroContainer *container, size_t message_size, Arena *arena, Fault *fault)
{
	z_stream stream = {
		.zalloc = allocate_for_zlib, .zfree = leave_to_arena, .opaque = arena};
	size_t *sizes =
		arena_alloc(arena, (size_t) (container->end - container->block) * sizeof(size_t));
	size_t total = FIRST_ROOM + LIKELY_RATIO * message_size;
	size_t room;
	char *space;

	if (inflateInit2(&stream, -MAX_WBITS) != Z_OK)
		return fault_set(fault, FAULT_SYNTAX, 0, "zlib cannot be started");
	do
	{
		room = total < MAX_INFLATED ? total : MAX_INFLATED;
		space = arena_alloc(arena, room + 1);
		if (!inflate_into(container, &stream, space, room + 1, sizes, &total, fault))
			return false;
	} while (total > room);

	for (AvroBlock *block = container->block; block < container->end; block++)
	{
		block->data = (Bytes){space, *sizes++};
		space += block->data.len;
	}
	return true;
}

/* Some records take no bytes, so a short file could stand for any number of rows. */
static bool
count_records(AvroContainer *container, Fault *fault)
{
	uint64_t allowed = FREE_VALUES;

	for (const AvroBlock *block = container->block; block < container->end; block++)
	{
		allowed += block->data.len;
		if (block->records > allowed - container->records_left)
			return fault_set(fault, FAULT_LIMIT, block->position,
							 "the container file has too many records for its size") ||
				   refuse_size(fault);
		if (block->records == 0 && block->data.len > 0)
			return fault_set(fault, FAULT_SYNTAX, block->position,
							 "a block has bytes, and no records");
		container->records_left += block->records;
	}
	return true;
}

bool
avro_container_open(AvroContainer *container, Bytes message, Arena *arena, Fault *fault)
{
	Wire wire = wire_open(message, arena, fault);

	return avro_container_peek(container, &wire) && find_blocks(container, &wire) &&
		   (!container->is_deflated ||
			inflate_blocks(container, message.len, arena, fault)) &&
		   count_records(container, fault);
}

static DecodeStatus
refuse_record(const AvroContainer *container, Fault *fault)
{
	Fault inner = *fault;

	fault_set(fault, inner.code, container->block->position,
			  "in the container file's record %llu, %s",
			  (unsigned long long) container->records_read, inner.message);
	fault->hint = inner.hint;
	return DECODE_MALFORMED;
}

DecodeStatus
avro_container_next(AvroContainer *container, const Decoder *decoder, Decoding *decoding)
{
	AvroBlock *block;
	Wire wire = wire_open(decoding->message->value, decoding->arena, &decoding->fault);
	size_t values;

	if (container->records_left == 0)
		return DECODE_NONE;
	while (container->block->records == 0)
		container->block++;
	block = container->block;
	container->records_read++;

	/*
	 * A record's tree is bounded by the size of the message, and not by what that
	 * inflates to.
	 */
	values = wire.values_left;
	wire.start = wire.p = block->data.data;
	wire.end = wire.p + block->data.len;
	if (!avro_read_record(decoder, &wire, decoding) ||
		(--block->records == 0 && wire.p < wire.end &&
		 !wire_fail(&wire, FAULT_SYNTAX, "bytes are left over in the block")))
		return refuse_record(container, &decoding->fault);
	block->data = bytes_between(wire.p, wire.end);

	values -= wire.values_left;
	if (values > container->values_left)
	{
		fault_set(&decoding->fault, FAULT_LIMIT, block->position,
				  "the container file has more than %d values",
				  AVRO_MAX_CONTAINED_VALUES);
		refuse_size(&decoding->fault);
		return DECODE_MALFORMED;
	}
	container->values_left -= values;
	return --container->records_left > 0 ? DECODE_MORE : DECODE_LAST;
}
