/*
 * wire_text.h
 *		The table's encoding, applied to a message's value and key.
 */
#ifndef KAFKA_FDW_WIRE_TEXT_H
#define KAFKA_FDW_WIRE_TEXT_H

#include "format/codec.h"
#include "row/column.h"
#include "util/transcode.h"

/* The encoding of the text that has this role: ROLE_VALUE, ROLE_KEY or a header's. */
extern int encoding_of_role(const TableOptions *options, ColumnRole role);

/* Gives each message to the JSON or CSV decoder in UTF-8. */
extern Decoder *transcoding_decoder(Decoder *inner, const TableOptions *options);

/*
 * A value's or key's UTF-8 text as it is sent.  A character that cannot be is an
 * error.
 */
extern Bytes text_to_wire(const TableOptions *options, ColumnRole role, Bytes utf8,
						  Arena *arena);

#endif
