/*
 * formats.c
 *		The decoder and the encoder for a table's format.
 */
#include "postgres.h"

#include "format/csv/csv.h"
#include "format/json/json.h"
#include "row/formats.h"
#include "row/schema.h"
#include "row/wire_text.h"
#include "util/encoding.h"

static CsvDialect
csv_dialect(const TableOptions *options)
{
	return (CsvDialect){
		.delimiter = to_utf8(bytes_of(options->csv_delimiter)),
		.quote = to_utf8(bytes_of(options->csv_quote)),
		.escape = to_utf8(
			bytes_of(options->csv_escape ? options->csv_escape : options->csv_quote)),
		.null = to_utf8(bytes_of(options->csv_null ? options->csv_null : "")),
		.header = options->csv_header != CSV_HEADER_FALSE,
		.by_name = options->csv_header == CSV_HEADER_MATCH};
}

Decoder *
decoder_create(const ServerOptions *server, const TableOptions *options,
			   const Shape *shape, Arena *plan)
{
	switch (options->format)
	{
		case FORMAT_JSON:
			return transcoding_decoder(json_decoder_create(plan), options);
		case FORMAT_CSV:
			return transcoding_decoder(csv_decoder_create(csv_dialect(options), plan),
									   options);
		case FORMAT_AVRO:
		case FORMAT_PROTOBUF:
			return schema_decoder_create(server, options, shape, plan);
		case FORMAT_RAW:
			break;
	}
	return NULL;
}

Encoder *
encoder_create(const ServerOptions *server, const TableOptions *options,
			   const List *columns, Arena *plan)
{
	switch (options->format)
	{
		case FORMAT_JSON:
			if (options->schema_subject != NULL)
				return schema_encoder_create(server, options, columns, plan);
			return json_encoder_create(plan);
		case FORMAT_CSV:
			return csv_encoder_create(csv_dialect(options), plan);
		case FORMAT_AVRO:
		case FORMAT_PROTOBUF:
			return schema_encoder_create(server, options, columns, plan);
		case FORMAT_RAW:
			break;
	}
	return NULL;
}
