/*
 * formats.h
 *		The decoder and the encoder for a table's format.
 */
#ifndef KAFKA_FDW_FORMATS_H
#define KAFKA_FDW_FORMATS_H

#include "format/codec.h"
#include "option/option.h"

/* Both return NULL for format 'raw'. */
extern Decoder *decoder_create(const ServerOptions *server, const TableOptions *options,
							   const Shape *shape, Arena *plan);
extern Encoder *encoder_create(const ServerOptions *server, const TableOptions *options,
							   const List *columns, Arena *plan);

#endif
