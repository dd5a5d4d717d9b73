/*
 * key_encoder.h
 *		A message's key, from the columns with origin 'key'.
 */
#ifndef KAFKA_FDW_KEY_ENCODER_H
#define KAFKA_FDW_KEY_ENCODER_H

#include "format/codec.h"
#include "option/option.h"

typedef struct KeyEncoding
{
	Encoder *encoder;
	bool is_bare; /* it takes the one column's value, and no object */
	bool is_text; /* so arrays and composites go as SQL literals */
} KeyEncoding;

/* Takes the table's TableColumns.  The encoder is NULL if none has that origin. */
extern KeyEncoding key_encoding_create(const ServerOptions *server,
									   const TableOptions *options, const List *columns,
									   Arena *plan);

#endif
