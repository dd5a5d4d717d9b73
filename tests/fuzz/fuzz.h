/*
 * fuzz.h
 *		What the fuzz targets share.
 */
#ifndef KAFKA_FDW_FUZZ_H
#define KAFKA_FDW_FUZZ_H

#include "format/avro/avro.h"
#include "format/json/json.h"
#include "format/outline.h"
#include "format/protobuf/proto.h"

#include "../unit/unit.h"

/* Each target has this.  Nothing is readable on either side of the input. */
extern void fuzz(Bytes input);

/* For what outlives one input; a file is found in this folder. */
extern Arena *lasting_arena;
extern Bytes read_file(const char *name);

/* Takes what comes before the first "%%" line off the input. */
extern Bytes take_section(Bytes *input);

/* The fields of every shape; the seeds use these names. */
#define FIELDS "abcdefghijklmnopqrstuvwxyz"

/* One of the two is set. */
typedef struct Schema
{
	const AvroType *avro;
	const ProtoType *proto;
} Schema;

/* What is printed must be JSON, unless it is too deep for that. */
extern void check_printing(const Variant *value);

/* Reads the input as a message, and also writes it if it is a row in JSON. */
extern void check_data(Schema schema, Bytes input);

/* As when a table is inferred from two versions of the schema. */
extern void check_outline(Schema schema);

#endif
