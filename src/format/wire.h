/*
 * wire.h
 *		What Avro and Protobuf share: varints, and limits on what is decoded.
 */
#ifndef KAFKA_FDW_WIRE_H
#define KAFKA_FDW_WIRE_H

#include "format/codec.h"

#define VARINT_MAX_BYTES 10

/*
 * Some values take no bytes, so a short message can stand for a huge tree.  A
 * message may have this many values, and a few more for each of its bytes.
 */
#define FREE_VALUES 1000000
#define VALUES_PER_BYTE 2

/* The most that the schema of one message may have, references included. */
#define SCHEMA_MAX_DEPTH 100
#define SCHEMA_MAX_NAMES 10000
#define SCHEMA_MAX_NAME_LENGTH 1000

/* Bytes being decoded.  All functions on it return false after setting the fault. */
typedef struct Wire
{
	const char *p;
	const char *end;
	const char *start; /* of the whole message, for faults */
	size_t values_left;
	int depth;
	Arena *arena;
	Fault *fault;
} Wire;

static inline Wire
wire_open(Bytes bytes, Arena *arena, Fault *fault)
{
	return (Wire){.p = bytes.data,
				  .end = bytes.data + bytes.len,
				  .start = bytes.data,
				  .values_left = FREE_VALUES + VALUES_PER_BYTE * bytes.len,
				  .arena = arena,
				  .fault = fault};
}

#define wire_fail(wire, code, ...)                                                       \
	(fault_set((wire)->fault, code, (size_t) ((wire)->p - (wire)->start), __VA_ARGS__),  \
	 false)

extern bool wire_long_varint(Wire *wire, uint64_t *value);
extern void print_varint(ByteBuf *out, uint64_t value);
extern void print_little_endian(ByteBuf *out, uint64_t value, size_t len);
extern void print_ieee(ByteBuf *out, double value, bool single);

static inline bool
wire_varint(Wire *wire, uint64_t *value)
{
	if (wire->p == wire->end || (*wire->p & 0x80) != 0)
		return wire_long_varint(wire, value);
	*value = (uint8_t) *wire->p++;
	return true;
}

static inline bool
wire_take(Wire *wire, uint64_t len, Bytes *bytes)
{
	if (len > (uint64_t) (wire->end - wire->p))
		return wire_fail(wire, FAULT_CUT_SHORT, "a value runs past the end");
	*bytes = (Bytes){wire->p, (size_t) len};
	wire->p += len;
	return true;
}

static inline bool
wire_check_text(Wire *wire, Bytes text)
{
	uint8_t all = 0;

	/* Short strings are the most common, and nearly always ASCII. */
	for (size_t i = 0; text.len < 16 && i < text.len; i++)
		all |= (uint8_t) text.data[i];
	return (text.len < 16 && all < 0x80) || is_utf8(text) ||
		   wire_fail(wire, FAULT_ENCODING, "a string is not valid UTF-8");
}

static inline bool
wire_count_values(Wire *wire, uint64_t count)
{
	if (count > wire->values_left)
		return wire_fail(wire, FAULT_LIMIT, "it has too many values for its size");
	wire->values_left -= (size_t) count;
	return true;
}

/* The caller takes one from the depth when it leaves. */
static inline bool
wire_descend(Wire *wire)
{
	return ++wire->depth <= MAX_DEPTH ||
		   wire_fail(wire, FAULT_LIMIT, "it is nested more than %d deep", MAX_DEPTH);
}

/* Of at most eight bytes. */
static inline uint64_t
little_endian(Bytes bytes)
{
	uint64_t value = 0;

	memcpy(&value, bytes.data, bytes.len);
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
	value = __builtin_bswap64(value);
#endif
	return value;
}

static inline void
variant_set_ieee(Variant *value, uint64_t bits, bool single)
{
	uint32_t low = (uint32_t) bits;
	float narrow;

	value->kind = single ? VALUE_FLOAT : VALUE_DOUBLE;
	memcpy(&value->real, &bits, sizeof(bits));
	memcpy(&narrow, &low, sizeof(low));
	if (single)
		value->real = narrow;
}

static inline int64_t
unzigzag(uint64_t value)
{
	return (int64_t) (value >> 1) ^ -(int64_t) (value & 1);
}

static inline uint64_t
zigzag(int64_t value)
{
	return ((uint64_t) value << 1) ^ (value < 0 ? UINT64_MAX : 0);
}

/* For "%.*s": a name, cut so that it leaves room in a fault's message. */
#define NAME_ARGS(name) (int) ((name).len < 64 ? (name).len : 64), (name).data

/* Gives "scope.name", or the name alone if the scope is empty. */
extern Bytes qualify_name(Bytes scope, Bytes name, Arena *arena);

/* All before a name's last dot; empty if it has none. */
extern Bytes name_scope(Bytes name);

/* Both formats name a field by a letter or underscore, then also digits. */
extern bool check_field_name(Bytes name, Fault *fault);

#endif
