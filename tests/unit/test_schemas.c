/*
 * test_schemas.c
 *		Avro and Protobuf, on damaged messages and schemas.
 */
#include "format/avro/avro.h"
#include "format/json/json.h"
#include "format/outline.h"
#include "format/protobuf/proto.h"
#include "unit.h"

#define ROUNDS 5000

static const char avro_text[] =
	"{\"type\":\"record\",\"name\":\"R\",\"fields\":["
	"{\"name\":\"a\",\"type\":{\"type\":\"array\",\"items\":[\"null\",\"long\",\"R\"]}},"
	"{\"name\":\"b\",\"type\":{\"type\":\"map\",\"values\":\"string\"}},"
	"{\"name\":\"c\",\"type\":{\"type\":\"bytes\",\"logicalType\":\"big-decimal\"}},"
	"{\"name\":\"d\",\"type\":{\"type\":\"long\",\"logicalType\":\"timestamp-nanos\"}}]}";
static const char avro_row[] =
	"{\"a\":[null,-1,{\"a\":[],\"b\":{},\"c\":0,\"d\":\"1970-01-01T00:00:00Z\"}],"
	"\"b\":{\"k\":\"v\"},\"c\":-1.50,\"d\":\"1969-12-31T23:59:59.000000001+00:00\"}";

static const char proto_text[] =
	"syntax = 'proto3'; message R { repeated sint64 a = 1; map<int32, R> b = 2;"
	"oneof o { confluent.type.Decimal c = 3; string e = 5; }"
	"google.protobuf.Timestamp d = 4; google.protobuf.Value f = 6; }";
static const char proto_row[] =
	"{\"a\":[1,-1],\"b\":{\"7\":{\"a\":[],\"b\":{},\"e\":\"x\",\"f\":[{\"k\":null}]}},"
	"\"c\":-1.50,\"d\":\"1969-12-31T23:59:59.000000001+00:00\"}";

static const AvroType *
avro_of(Bytes text)
{
	AvroNames names = {0};
	Fault fault;

	return avro_compile(text, &names, arena, &fault);
}

static const ProtoType *
proto_of(Bytes text)
{
	Fault fault;
	ProtoPool pool = {.arena = arena, .fault = &fault};

	if (!proto_add_source(&pool, text) || !proto_link(&pool))
		return NULL;
	return proto_child(pool.last_file, 0);
}

/* NULL if the encoder refuses it. */
static Bytes
encoded(Encoder *encoder, const char *json)
{
	ByteBuf out = {.arena = arena};
	Variant row = {.kind = VALUE_NULL};
	Fault fault;

	CHECK(json_parse(bytes_of(json), &row, arena, &fault));
	return encoder->encode(encoder, &row, &out, &fault) ? buf_bytes(&out)
														: (Bytes){NULL, 0};
}

/* Whether a message is bad must not depend on the fields that are wanted. */
static void
check_damage(Decoder *all, Shape *wide, Decoder *none, Shape *narrow, Bytes message)
{
	int faults = 0;

	for (int i = 0; i < ROUNDS; i++)
	{
		Bytes damaged = mutated(message, "\1\2\4\x0a\x12\x80\xff");
		bool bad = is_fault(decoded(all, wide, damaged));

		CHECK_FOR(bad == is_fault(decoded(none, narrow, damaged)), damaged);
		faults += bad;
	}
	CHECK(faults > 0 && faults < ROUNDS);
}

TEST(avro_reads_back_and_survives_damage)
{
	const AvroType *type = avro_of(LITERAL(avro_text));
	Bytes message = encoded(avro_encoder_create(type, arena), avro_row);
	Shape *wide = shape_of("abcd", WANT_TREE);
	Shape *narrow = shape_of("abcd", WANT_NOTHING);
	Shape *last = shape_of("cd", WANT_TREE);

	CHECK_TEXT(decoded(avro_decoder_create(type, last, arena), last, message),
			   "[-1.50,\"1969-12-31T23:59:59.000000001+00:00\"]");
	check_damage(avro_decoder_create(type, wide, arena), wide,
				 avro_decoder_create(type, narrow, arena), narrow, message);
}

TEST(protobuf_reads_back_and_survives_damage)
{
	const ProtoType *type = proto_of(LITERAL(proto_text));
	Bytes message = encoded(proto_encoder_create(type, arena), proto_row);
	Shape *wide = shape_of("abcd", WANT_TREE);
	Shape *narrow = shape_of("abcd", WANT_NOTHING);
	Decoder *decoder = proto_decoder_create(type, wide, arena);

	CHECK_TEXT(
		decoded(decoder, wide, message),
		"[[1,-1],{\"7\":{\"a\":[],\"b\":{},\"e\":\"x\",\"f\":[{\"k\":null}]}},-1.50,"
		"\"1969-12-31T23:59:59.000000001+00:00\"]");
	check_damage(decoder, wide, proto_decoder_create(type, narrow, arena), narrow,
				 message);
}

TEST(damaged_schemas_are_refused_or_usable)
{
	Shape *shape = shape_of("abcd", WANT_TREE);
	int usable = 0;

	for (int i = 0; i < ROUNDS / 5; i++)
	{
		Bytes text = fenced(mutated(LITERAL(avro_text), "\"[]{}:,R"));
		const AvroType *avro = is_utf8(text) ? avro_of(text) : NULL;
		const ProtoType *proto =
			proto_of(fenced(mutated(LITERAL(proto_text), "{}<>;=/*'R1")));
		Variant outlines[2] = {{.kind = VALUE_NULL}, {.kind = VALUE_NULL}};

		if (avro != NULL)
		{
			avro_outline(avro, &outlines[0], arena);
			decoded(avro_decoder_create(avro, shape, arena), shape,
					encoded(avro_encoder_create(avro_of(LITERAL(avro_text)), arena),
							avro_row));
			encoded(avro_encoder_create(avro, arena), avro_row);
		}
		if (proto != NULL)
		{
			proto_outline(proto, &outlines[1], arena);
			encoded(proto_encoder_create(proto, arena), proto_row);
			CHECK(outlines[1].count == proto->nfields);
		}
		usable += avro != NULL && proto != NULL;
	}
	CHECK(usable > 0 && usable < ROUNDS / 5);
}

TEST(two_fields_cannot_share_a_number)
{
	CHECK(proto_of(LITERAL("message R { int32 a = 2; string b = 1; R c = 3; }")));
	CHECK(!proto_of(LITERAL("message R { int32 a = 2; string b = 1; R c = 2; }")));
}

TEST(an_outline_does_not_multiply_repeated_fields)
{
	Variant outline = {.kind = VALUE_NULL};

	avro_outline(avro_of(LITERAL("{\"type\":\"record\",\"name\":\"R\",\"fields\":["
								 "{\"name\":\"after\",\"type\":\"R\"},"
								 "{\"name\":\"after\",\"type\":\"R\"},"
								 "{\"name\":\"after\",\"type\":\"R\"}]}")),
				 &outline, arena);
	CHECK(outline.first->next->kind == VALUE_OBJECT);
	CHECK(outline.first->next->next->kind == VALUE_JSON);
}
