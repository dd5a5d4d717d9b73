/*
 * decode.h
 *		Turns a sink's messages into staged rows.
 *
 * This runs on each segment, as the connector's owner.
 */
#ifndef KAFKA_FDW_DECODE_H
#define KAFKA_FDW_DECODE_H

#include "fmgr.h"

#include "connector/stage.h"
#include "connector/tables.h"

/* What a sink asks of its messages, beyond what its Kafka table's options say. */
typedef struct DecodeRules
{
	bool keeps_tombstones;
	bool is_tolerant; /* a bad message is staged for a dead letter, and is no error */
} DecodeRules;

typedef struct SinkDecoder SinkDecoder;

extern void check_decodable(const TablePair *pair);
extern char *decoder_arguments(const TablePair *pair, DecodeRules rules);

/* The number of arguments that the above gives, and the next one takes. */
#define DECODER_ARGUMENTS 4

extern SinkDecoder *sink_decoder_begin(FunctionCallInfo fcinfo);
extern const TablePair *sink_decoder_tables(const SinkDecoder *decoder);
extern bool sink_decoder_needs_headers(const SinkDecoder *decoder);
extern bool sink_decoder_add(SinkDecoder *decoder, const Message *message,
							 int64 set_aside_at);
extern void sink_decoder_end(SinkDecoder *decoder);

#endif
